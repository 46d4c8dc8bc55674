"""Tables with known classes, and how dwkmeans and its baselines score on one of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from dwkmeans import WKMeans

MOST_ROWS = 2000
AUTO_KS = range(2, 13)
#: With fewer columns there is little to select from.
FEWEST_TO_SELECT_FROM = 9


class Labelled(NamedTuple):
    frame: pd.DataFrame
    classes: np.ndarray
    n_real: int  # columns that are no added noise

    @staticmethod
    def of(values, labels) -> Labelled:
        frame = pd.DataFrame(values).rename(columns=str).reset_index(drop=True)
        return Labelled(frame, pd.factorize(np.asarray(labels))[0], frame.shape[1])

    @property
    def k(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def n_to_select(self) -> int:
        return min(max(self.n_real // 4, 3), 30)


Score = Callable[[Labelled, int], float]  # of a table and a seed


def read_tables(folders: Sequence[Path]) -> dict[str, Labelled]:
    if not folders:
        names = ("iris", "wine", "breast_cancer", "digits")
        return {name: _trimmed(*getattr(datasets, f"load_{name}")(return_X_y=True)) for name in names}
    tables = {}
    for folder in folders:
        paths = sorted([*folder.glob("*.parquet"), *folder.glob("*.npz")])
        if not paths:
            raise SystemExit(f"{folder} holds no .parquet or .npz table")
        for path in paths:
            tables[str(path) if path.stem in tables else path.stem] = _read(path)
    return tables


def _read(path: Path) -> Labelled:
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return _trimmed(arrays["x"].astype(float), arrays["label"])
    frame = pd.read_parquet(path)
    return _trimmed(frame.drop(columns="label"), frame["label"])


def _trimmed(values, labels) -> Labelled:
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS])
    frame = pd.DataFrame(values).iloc[rows]
    return Labelled.of(frame.loc[:, frame.nunique() > 1], np.asarray(labels)[rows])


def with_noise(table: Labelled, seed: int) -> Labelled:
    """As many columns again, and at least ten, of five shapes. All are shuffled, so that ties favour none."""
    rng, rows = np.random.default_rng(seed), len(table.frame)
    shapes = (
        rng.standard_normal,
        rng.random,
        lambda size: rng.lognormal(size=size),
        lambda size: rng.binomial(1, rng.uniform(0.03, 0.5), size),
        lambda size: rng.poisson(2, size),
    )
    noise = {f"noise {at}": shapes[at % len(shapes)](rows) for at in range(max(table.n_real, 10))}
    frame = table.frame.join(pd.DataFrame(noise))
    return table._replace(frame=frame.iloc[:, rng.permutation(frame.shape[1])])


def encoded(frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Numbers as z-scores with holes at the mean, and text as one-hot flags; and the column that each came from."""
    parts, sources = [], []
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            cells = column.astype(float)
            part = ((cells - cells.mean()) / cells.std()).fillna(0).to_numpy()[:, None]
        else:
            part = pd.get_dummies(column, dummy_na=bool(column.isna().any())).to_numpy(float)
        parts.append(part)
        sources += [name] * part.shape[1]
    return np.hstack(parts), sources


def dwkmeans_ari(table: Labelled, seed: int) -> float:
    return adjusted_rand_score(table.classes, WKMeans(table.k, random_state=seed).fit_predict(table.frame))


def kmeans_ari(table: Labelled, seed: int) -> float:
    labels = KMeans(table.k, n_init=10, random_state=seed).fit_predict(encoded(table.frame)[0])
    return adjusted_rand_score(table.classes, labels)


def automatic_k_ari(table: Labelled, seed: int) -> float:
    return adjusted_rand_score(table.classes, WKMeans("auto", random_state=seed).fit_predict(table.frame))


def best_silhouette_ari(table: Labelled, seed: int) -> float:
    points, _ = encoded(table.frame)
    partitions = [KMeans(k, n_init=3, random_state=seed).fit_predict(points) for k in AUTO_KS]
    widths = [silhouette_score(points, labels) for labels in partitions]
    return adjusted_rand_score(table.classes, partitions[np.argmax(widths)])


def selection_accuracy(table: Labelled, seed: int) -> float:
    model = WKMeans(table.k, n_features_to_select=table.n_to_select, random_state=seed).fit(table.frame)
    return _neighbour_accuracy(table, model.get_feature_names_out(), seed)


def random_columns_accuracy(table: Labelled, seed: int) -> float:
    names = np.random.default_rng([seed, 2]).permutation(table.frame.columns.to_numpy())
    return _neighbour_accuracy(table, names[: table.n_to_select], seed)


def pca_loadings_accuracy(table: Labelled, seed: int) -> float:
    """For each leading component, the column not yet taken that loads most on it."""
    points, sources = encoded(table.frame)
    free, names = np.ones(len(sources)), []
    for loadings in PCA(min(table.n_to_select, len(points)), random_state=seed).fit(points).components_:
        names.append(sources[np.argmax(np.abs(loadings) * free)])
        free[np.array(sources) == names[-1]] = 0
    return _neighbour_accuracy(table, names, seed)


def _neighbour_accuracy(table: Labelled, names: Sequence[str], seed: int) -> float:
    points, _ = encoded(table.frame[list(names)])
    folds = KFold(3, shuffle=True, random_state=seed)
    return cross_val_score(KNeighborsClassifier(5), points, table.classes, cv=folds).mean()
