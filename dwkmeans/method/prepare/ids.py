"""Tells row counters and keys from measurements."""

import re

import numpy as np

#: Measurements that lie as close as the sampled values would have repeated this often.
EXPECTED_REPEATS = 10
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|uid|index))$|[a-z](Id|ID|Key)$|(?i:^id[^a-z])")


def is_id(name: str, ordered: np.ndarray, span: float, n_rows: int) -> bool:
    """`ordered` has the sampled cells, sorted, and `span` is that of the whole column.

    An id is a whole number that never repeats. Chance can do that to a measurement too, unless the values lie close
    together or fill their span. Keys that lie far apart are known by their name alone.
    """
    gaps = np.diff(ordered.astype(float))
    is_rounded = np.abs(ordered).max() >= 2**53  # so that neighbours may have become equal
    if not ((gaps > 0) | is_rounded).all() or (ordered != np.round(ordered)).any():
        return False
    if is_rounded or ID_NAME.search(name):
        return bool(ID_NAME.search(name)) or span < n_rows * 2**11
    step = np.gcd.reduce(gaps.astype(np.int64))
    return bool((step / gaps).sum() >= EXPECTED_REPEATS and (step == 1 or span <= step * n_rows)) or span < n_rows
