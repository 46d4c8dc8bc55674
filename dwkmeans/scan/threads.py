"""Spreads work on a sample over this machine's cores. No result depends on how many there are."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

#: Multiplications that are worth starting threads for.
LEAST_WORK = 2e7
MOST_THREADS = 8


def pieces(length: int, work: float) -> list[slice]:
    """A range in parts that are each worth a thread. Their number follows from the work alone."""
    count = min(2 ** int(math.log2(max(2 * work / LEAST_WORK, 1))), MOST_THREADS, max(length, 1))
    return [slice(*ends) for ends in itertools.pairwise(length * at // count for at in range(count + 1))]


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], work: float) -> list[Result]:
    """`work` is the multiplications of all the items together."""
    threads = min(os.process_cpu_count() or 1, MOST_THREADS, len(items))
    if work < LEAST_WORK or threads < 2:
        return [*map(function, items)]
    with ThreadPoolExecutor(threads) as pool:
        return [*pool.map(function, items)]
