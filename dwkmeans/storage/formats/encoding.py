"""Records as JSON."""

from typing import Any

import msgspec
import numpy as np


def encode(record: Any) -> bytes:
    return msgspec.json.encode(record, enc_hook=_from_numpy)


def plain(value: Any) -> Any:
    """As it would come back from a file."""
    return msgspec.json.decode(encode(value))


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(type(value))
