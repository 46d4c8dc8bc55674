"""The settings of a fit, with their defaults and checks."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from dwkmeans.errors import InputError

AUTO_K = (2, 12)
MAX_CLUSTERS = 10_000
MAX_ADAPTIVE_CLUSTERS = 500
MAX_CANDIDATES = 200


@dataclass(frozen=True)
class Settings:
    n_clusters: int | str | tuple[int, int] | list[int] = 8
    n_features_to_select: int | str = "auto"
    skip_duplicates: bool = True
    rule: str = "absolute"
    beta: float = 3.0
    smoothing: float = 1.0
    l1_bound: float | str = "auto"
    scaling: str = "auto"
    solver: str = "fused"
    init: str | list[list[float]] = "auto"
    n_init: int | str = "auto"
    max_iter: int = 100
    tol: float = 3e-5
    random_state: int | None = None
    column_weights: dict[str, float] | None = None
    column_groups: dict[str, str | list[str]] | None = None
    shape: str = "round"
    normalize: str | None = None

    def __post_init__(self) -> None:
        k = self.n_clusters
        is_range = isinstance(k, tuple) and len(k) == 2 and _is_count(k[0]) and _is_count(k[1], k[0])
        is_list = isinstance(k, list) and len(k) > 0 and all(map(_is_count, k))
        expected = 'a count, "auto", a range (fewest, most) or a list of counts'
        self._require("n_clusters", _is_count(k) or k == "auto" or is_range or is_list, expected)
        self._require("n_clusters", self.k_range[1] <= MAX_CLUSTERS, f"at most {MAX_CLUSTERS:,}")
        self._require("n_clusters", len(self.k_candidates) <= MAX_CANDIDATES, f"a choice of at most {MAX_CANDIDATES}")
        for name in ("n_features_to_select", "n_init"):
            value = getattr(self, name)
            self._require(name, _is_count(value) or value == "auto", 'at least 1, or "auto"')
        self._require("skip_duplicates", isinstance(self.skip_duplicates, bool), "True or False")
        self._require("beta", _is_number(self.beta) and not 0 < self.beta < 1, "at least 1, or at most 0")
        self._require("smoothing", _is_number(self.smoothing, 0), "at least 0")
        self._require("l1_bound", _is_number(self.l1_bound, 1) or self.l1_bound == "auto", 'at least 1, or "auto"')
        self._require(
            "scaling", self.scaling in ("auto", "standard", "shared", "none"), '"auto", "standard", "shared" or "none"'
        )
        self._require("normalize", self.normalize in (None, "unit", "log"), '"unit", "log" or None')
        self._require("shape", self.shape in ("round", "adaptive"), '"round" or "adaptive"')
        most = MAX_ADAPTIVE_CLUSTERS
        self._require(
            "n_clusters", self.shape == "round" or self.k_range[1] <= most, f"at most {most} for adaptive shapes"
        )
        self._require("solver", self.solver in ("fused", "dask-ml"), '"fused" or "dask-ml"')
        self._require("max_iter", _is_count(self.max_iter), "a whole number, at least 1")
        self._require("tol", _is_number(self.tol, 0), "at least 0")
        self._require(
            "random_state",
            self.random_state is None or _is_count(self.random_state, 0),
            "a whole number, at least 0, or None",
        )
        self._require("rule", self.rule in ("absolute", "squared", "sparse"), '"absolute", "squared" or "sparse"')
        weights, groups = self.column_weights or {}, self.column_groups or {}
        are_weights = isinstance(weights, dict) and all(
            isinstance(name, str) and _is_number(each, 0) for name, each in weights.items()
        )
        self._require(
            "column_weights", are_weights, 'names or globs with a number of at least 0 each, as in {"income": 2}'
        )
        are_groups = isinstance(groups, dict) and all(isinstance(each, str | list) for each in groups.values())
        self._require(
            "column_groups", are_groups, 'a name for each group with its columns, as in {"spend": "amount_*"}'
        )
        self.initial_centers()

    @staticmethod
    def parse(values: dict[str, Any]) -> Settings:
        """Settings from whatever a caller gives, as plain Python values."""
        plain = {name: _plain(value) for name, value in values.items()}
        if isinstance(values.get("n_clusters"), tuple):
            plain["n_clusters"] = tuple(plain["n_clusters"])
        return Settings(**plain)

    def stored(self) -> dict[str, Any]:
        """JSON and TOML have no tuples. There a pair is a range, and a list of counts is spelt as in 3,5,8."""
        k = self.n_clusters
        return asdict(self) | (
            {"n_clusters": ",".join(map(str, k)) + "," * (len(k) == 1)} if isinstance(k, list) else {}
        )

    @staticmethod
    def from_stored(values: dict[str, Any]) -> Settings:
        k = values["n_clusters"]
        if isinstance(k, list):
            k = tuple(k)
        elif isinstance(k, str) and "," in k:
            k = [int(part) for part in k.split(",") if part]
        return Settings.parse(values | {"n_clusters": k})

    @property
    def k_range(self) -> tuple[int, int]:
        k = self.n_clusters
        return AUTO_K if isinstance(k, str) else (k, k) if isinstance(k, int) else (min(k), max(k))

    @property
    def k_candidates(self) -> Sequence[int]:
        fewest, most = self.k_range
        return sorted(set(self.n_clusters)) if isinstance(self.n_clusters, list) else range(fewest, most + 1)

    @property
    def seed(self) -> int:
        """A fit draws one if none is given, before anything asks for it."""
        assert self.random_state is not None
        return self.random_state

    def initial_centers(self) -> np.ndarray | None:
        if self.init == "auto":
            return None
        try:
            centers = np.array(self.init, dtype=float)
        except TypeError, ValueError:
            centers = np.empty(0)
        self._require(
            "init",
            centers.ndim == 2 and not np.isinf(centers).any() and not np.isnan(centers).all(),
            '"auto" or a table of centres',
        )
        if self.k_range != (len(centers), len(centers)):
            raise InputError(f"init has {len(centers)} centres, so n_clusters must be {len(centers)}.")
        return centers

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        if n_rows < self.k_range[0]:
            raise InputError(
                f"There are more clusters ({self.k_range[0]}) than usable rows (n_samples={n_rows}). "
                "Ask for fewer clusters."
            )
        if isinstance(self.n_features_to_select, int) and self.n_features_to_select > n_columns:
            raise InputError(
                f"n_features_to_select is {self.n_features_to_select}, but the table has {n_columns} "
                "usable feature(s). Ask for fewer."
            )

    def _require(self, name: str, holds: Any, expected: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {expected}; got {getattr(self, name)!r:.60}.")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and _is_number(value, least)


def _is_number(value: Any, least: float = -math.inf) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value) and not value < least
