"""The scikit-learn interface."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import dask
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from dwkmeans.errors import InputError
from dwkmeans.jobs.apply import match_for_labels, match_selected
from dwkmeans.jobs.fit import fit_table
from dwkmeans.jobs.inputs import Input
from dwkmeans.jobs.last_round import to_the_caller
from dwkmeans.jobs.opening import as_input
from dwkmeans.jobs.refit import read_earlier
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Column, Role
from dwkmeans.model.settings import Settings
from dwkmeans.report import notes, reasons, tables
from dwkmeans.storage.checkpoint import Checkpoint, checkpoint_in
from dwkmeans.storage.locations import Location, Options, PathLike, outages_as_os_errors, redact
from dwkmeans.storage.model_file import read_model, write_model

if TYPE_CHECKING:
    import pandas as pd

    from dwkmeans.report.charts import Charts


class WKMeans(ClusterMixin, SelectorMixin, BaseEstimator):
    """Feature-weighted k-means, which clusters a table and selects the columns that matter.

    It takes arrays, DataFrames, Zarr and xarray objects, paths, and the result of `open_table`. It
    runs on the current Dask client if there is one, and on threads if not. docs/python.md lists the
    fitted attributes.

    Parameters
    ----------
    n_clusters
        A count; or a range (fewest, most) or a list of counts to choose from; or "auto" for (2, 12).
    n_features_to_select
        A count; or "auto" for every column that the clusters clearly explain.
    skip_duplicates
        Whether each selected column is chosen for what it adds to those before it. If not, weight alone decides.
    rule
        How dispersion becomes weight: "absolute", "squared" or "sparse".
    beta
        The exponent of the "absolute" and "squared" rules. 0 is plain k-means; 1 keeps one column.
    smoothing
        This many times the mean dispersion is added to each column's, so that none takes all weight.
    l1_bound
        For the "sparse" rule, the most that the weights may add up to. "auto" keeps the relevant columns.
    scaling
        "auto" also sees to outliers, long tails and copies; "standard" only z-scores; "shared" takes all numbers to
        be in one unit; "none" is the bare formula.
    solver
        "fused" reads each block once in a round; "dask-ml" clusters with `dask_ml.cluster.KMeans`.
    init
        "auto"; or an earlier model or its path, whose columns, transforms, weights and cluster numbers are kept; or
        centres in the data's units: an array, or a DataFrame that is matched by name.
    n_init
        The k-means++ starts of the first kind. "auto" is 10, and fewer where one is slow.
    max_iter
        The most updates of centres and weights, on the sample and again on the table.
    tol
        The fit stops once an update would lower the inertia, and move the weights, by less than this share.
    cache
        Whether to keep the blocks in memory between passes. "auto" does so if they fit well.
    checkpoint
        A folder or URL to save progress in. The same fit resumes from it, and removes it at the end.
    random_state
        The seed. The same seed and blocks give the same bits on any scheduler.
    column_weights
        Names or globs, each with a number that multiplies those columns' factors. Above 1 insists on a column.
    column_groups
        A name for each group of columns that together count as one, with its names or globs.
    shape
        "round", or "adaptive" to give each cluster its own size, column weights and correlations.
    normalize
        "unit" for rows of length 1, or "log" for the logs of raw counts that are scaled to one total.
    """

    def __init__(
        self,
        n_clusters: int | str | tuple[int, int] | list[int] = Settings.n_clusters,
        *,
        n_features_to_select: int | str = Settings.n_features_to_select,
        skip_duplicates: bool = Settings.skip_duplicates,
        rule: str = Settings.rule,
        beta: float = Settings.beta,
        smoothing: float = Settings.smoothing,
        l1_bound: float | str = Settings.l1_bound,
        scaling: str = Settings.scaling,
        solver: str = Settings.solver,
        init: Any = Settings.init,
        n_init: int | str = Settings.n_init,
        max_iter: int = Settings.max_iter,
        tol: float = Settings.tol,
        cache: bool | str = "auto",
        checkpoint: PathLike | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        column_weights: dict[str, float] | None = None,
        column_groups: dict[str, str | list[str]] | None = None,
        shape: str = Settings.shape,
        normalize: str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_features_to_select = n_features_to_select
        self.skip_duplicates = skip_duplicates
        self.rule = rule
        self.beta = beta
        self.smoothing = smoothing
        self.l1_bound = l1_bound
        self.scaling = scaling
        self.solver = solver
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.cache = cache
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.column_weights = column_weights
        self.column_groups = column_groups
        self.shape = shape
        self.normalize = normalize

    def _settings(self, init: Any) -> Settings:
        """The parameters that decide the result, checked."""
        values = {
            name: value for name, value in self.get_params(deep=False).items() if name not in ("cache", "checkpoint")
        }
        values["init"] = init
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            values["random_state"] = int.from_bytes(self.random_state.bytes(4))
        return Settings.parse(values)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`sample_weight` is one weight for each row, or the name of a column that holds them."""
        named_init = any(isinstance(name, str) for name in getattr(self.init, "columns", ()))
        earlier = self._earlier(X.storage_options if isinstance(X, Input) else None)
        settings = self._settings(
            "auto" if named_init or earlier else self.init
        )  # first, since opening a CSV file parses it
        data = as_input(X)
        if named_init:
            settings = replace(settings, init=_in_table_order(self.init, data.weighted_by(sample_weight)))
        with outages_as_os_errors(), self._checkpoint(data) as checkpoint:
            model, labels = fit_table(
                data,
                settings,
                to_the_caller,
                sample_weight=sample_weight,
                cache=self.cache,
                checkpoint=checkpoint,
                earlier=earlier,
            )
        self.labels_ = labels()
        self._adopt(model)
        for message in notes.cautions(model):
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _earlier(self, storage_options: Options) -> Model | None:
        if isinstance(self.init, WKMeans):
            if not hasattr(self.init, "model_"):
                raise InputError("init is a WKMeans that has not been fitted. Fit or load it first.")
            return self.init.model_
        is_path = isinstance(self.init, os.PathLike) or (isinstance(self.init, str) and self.init != "auto")
        return read_earlier(Location.of(self.init, storage_options)) if is_path else None

    def _checkpoint(self, data: Input) -> contextlib.AbstractContextManager[Checkpoint | None]:
        if self.checkpoint is None:
            return contextlib.nullcontext()
        return checkpoint_in(Location.of(self.checkpoint, data.storage_options))

    def predict(self, X: Any) -> Any:
        """The cluster of each row, or −1 for a row with no usable cell. Lazy for lazy input."""
        return match_for_labels(self._fitted(), as_input(X)).labels()

    def predict_proba(self, X: Any) -> Any:
        """(rows, clusters) memberships, and NaN for a row with no usable cell. Lazy for lazy input."""
        return match_for_labels(self._fitted(), as_input(X)).memberships()

    def assign(self, X: Any) -> Any:
        """A DataFrame of each row's `cluster`, `distance`, `confidence` and `unusual`. Lazy for lazy input."""
        return match_for_labels(self._fitted(), as_input(X)).verdicts()

    def transform(self, X: Any) -> Any:
        """The selected columns, unscaled, as the same kind of object. Lazy for lazy input."""
        return match_selected(self._fitted(), as_input(X)).take()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The selected columns, in the order of the table."""
        schema = self._fitted().schema
        if not schema.in_table_order and schema.named and input_features is not None:
            left_out = {column.name for column in schema.columns if column.role is Role.LEFT_OUT}
            input_features = [name for name in input_features if name not in left_out]
        return super().get_feature_names_out(input_features)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the sum of the squared distances of the rows of `X`."""
        return (
            -match_for_labels(self._fitted(), as_input(X).weighted_by(sample_weight))
            .tally(sample_weight)
            .squared_distances
        )

    def drift(self, X: Any) -> dict[str, str]:
        """The columns of `X` that lie far from what the fit saw, each with a sentence. Takes one pass."""
        return notes.drift_sentences(match_for_labels(self._fitted(), as_input(X)).drift())

    def describe(self) -> pd.DataFrame:
        """One row for each cluster: its size, its share, and the means of its rows. −1 has the rows with no label."""
        return tables.cluster_table(self._fitted())

    def profiles(self) -> pd.DataFrame:
        """One row for each cluster and column or level: its cells, beside those of the whole table."""
        return tables.profile_table(self._fitted())

    def rules(self) -> pd.DataFrame:
        """One row for each cluster: its name, up to four conditions, and their precision and recall."""
        return tables.rule_table(self._fitted())

    def to_sql(self, table: str = "rows", dialect: str = "duckdb") -> str:
        """A SELECT of `table` with the column `cluster` added, for duckdb, postgres, bigquery, snowflake or spark."""
        from dwkmeans.sql.query import to_sql

        return to_sql(self._fitted(), table, dialect)

    def describe_features(self) -> pd.DataFrame:
        """One row for each column that was read, best first: its weight, and what was done to it."""
        return tables.feature_table(self._fitted())

    def report(self, path: PathLike, *, storage_options: Options = None) -> None:
        """Write one self-contained HTML page that explains the clusters."""
        from dwkmeans.report.page import render_page

        Location.of(path, storage_options).write(render_page(self._fitted()).encode())

    @property
    def plot(self) -> Charts:
        """The report's charts, one by one, as Matplotlib figures: `model.plot.features()`."""
        from dwkmeans.report.charts import Charts

        return Charts(self._fitted())

    def save(self, path: PathLike, *, storage_options: Options = None) -> None:
        """Write the model as JSON. It holds no rows."""
        write_model(self._fitted(), Location.of(path, storage_options))

    @classmethod
    def load(cls, path: PathLike, *, storage_options: Options = None) -> Self:
        """Read a file that `save` wrote, or the folder of a `dwkmeans fit`."""
        model = read_model(Location.of(path, storage_options))
        return cls(**asdict(model.settings))._adopt(model)

    def __getstate__(self) -> dict[str, Any]:
        """Without lazy labels, which hold the input itself or the secrets that open it."""
        state = dict(super().__getstate__())
        labels = state.get("labels_")
        if dask.is_dask_collection(labels):
            del state["labels_"]
        if labels is not None and isinstance(self.checkpoint, str):
            state["checkpoint"] = redact(self.checkpoint)
        if labels is not None and isinstance(self.init, str):
            state["init"] = redact(self.init)
        return state

    def __sklearn_clone__(self) -> Self:
        """An earlier model in `init` stays fitted."""
        copy = super().__sklearn_clone__()
        return copy.set_params(init=self.init) if isinstance(self.init, WKMeans) else copy

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.cluster_centers_ = _for_each_column(model, model.centers, np.nan)
        self.n_clusters_ = len(model.sizes)
        self.weights_ = _for_each_column(model, model.features.weights)
        self.factors_ = _for_each_column(model, model.clusters.factors)
        self.cluster_weights_ = _for_each_column(model, model.cluster_weights)
        self.feature_importances_ = _for_each_column(model, model.features.importances)
        self.explained_ = _for_each_column(model, model.features.explained)
        self.ranked_features_ = np.array(model.names, dtype=object)[model.ranking]
        self.levels_ = {column.name: list(column.levels) for column in model.schema.features if column.levels}
        self.inertia_ = model.history[-1].inertia
        self.history_ = [step._asdict() for step in model.history]
        self.n_iter_ = max(len(model.history) - 1, 1)
        self.n_passes_ = model.n_passes
        self.converged_ = model.converged
        self.k_scores_ = dict(model.k_scores)
        self.evidence_ = notes.WordedEvidence.of(model)
        self.left_out_ = reasons.left_out(model.schema)
        self.treatments_ = notes.treatments(model)
        self.duplicate_groups_ = model.duplicate_names
        names = [column.name for column in _columns_in(model)]
        self.n_features_in_ = len(names)
        if model.schema.named or names != [f"x{at}" for at in range(len(names))]:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _get_support_mask(self) -> np.ndarray:
        return _for_each_column(self._fitted(), self.model_.features.selected)

    def _repr_html_(self) -> str:
        if not hasattr(self, "model_"):
            return estimator_html_repr(self)
        from dwkmeans.report.page import render_summary

        return render_summary(self.model_)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _columns_in(model: Model) -> Sequence[Column]:
    return model.schema.columns if model.schema.in_table_order else model.schema.features


def _for_each_column(model: Model, values: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """From an entry for each feature to one for each column that was passed, so that it lines up with the table."""
    is_read = [column.role is not Role.LEFT_OUT for column in _columns_in(model)]
    result = np.full((*values.shape[:-1], len(is_read)), otherwise, values.dtype)
    result[..., is_read] = values
    return result


def _in_table_order(centers: pd.DataFrame, data: Input) -> list[list[float]]:
    if data.source.named:
        numbers = [each.name for each in data.schema.features if each.role is Role.FEATURE and not each.is_category]
        if lacking := [name for name in numbers if name not in centers.columns]:
            raise InputError(f"init has no column {lacking[0]!r}. Give it every numeric column of the table.")
        centers = centers[numbers]
    if centers.index.name == "cluster":  # as `describe` has it
        centers = centers.drop(index=-1, errors="ignore")
    return np.asarray(centers).tolist()
