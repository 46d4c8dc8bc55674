"""Frozen dataclasses to and from the values of strict JSON, guided by their type annotations."""

import dataclasses
import math
import typing
from typing import Any

import numpy as np


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        return {name: to_plain(getattr(value, name)) for name in typing.get_type_hints(type(value))}
    if isinstance(value, np.ndarray):
        cells = value.ravel().tolist()
        cells = cells if np.isfinite(value).all() else to_plain(cells)
        return {"dtype": value.dtype.name, "shape": list(value.shape), "cells": cells}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def from_plain(kind: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if np.ndarray in (kind, origin):
        return np.array(value["cells"], dtype=value["dtype"]).reshape(value["shape"])
    if hasattr(kind, "parse"):
        return kind.parse(value)
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return kind(**{name: from_plain(hint, value[name]) for name, hint in typing.get_type_hints(kind).items()})  # type: ignore[operator]
    if origin is list or Ellipsis in arguments:
        return origin(from_plain(arguments[0], item) for item in value)
    if origin is tuple:
        return tuple(value)
    return float(value) if kind is float else value
