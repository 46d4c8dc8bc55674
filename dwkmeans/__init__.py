"""Cluster a table of any size, and find the columns that matter."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dwkmeans.errors import ClusterError, InputError
    from dwkmeans.estimator import WKMeans
    from dwkmeans.jobs.opening import open_table

__all__ = ["ClusterError", "InputError", "WKMeans", "open_table"]
_HOMES = {"ClusterError": "errors", "InputError": "errors", "WKMeans": "estimator", "open_table": "jobs.opening"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dwkmeans --help` and a worker load only what they need."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
