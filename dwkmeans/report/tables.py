"""The model as DataFrames and CSV files."""

import numpy as np
import pandas as pd

from dwkmeans.errors import InputError
from dwkmeans.model.fitted import Model
from dwkmeans.model.profiles import WHOLE
from dwkmeans.model.schema import Kind, Reason
from dwkmeans.report import notes, reasons, words
from dwkmeans.report.rules import as_filter, cluster_names, rule_text
from dwkmeans.report.traits import commonest_levels

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MEASURES = ("present", "mean", "std", "q25", "median", "q75", "share")


def feature_table(model: Model) -> pd.DataFrame:
    columns = model.features
    table = pd.DataFrame(
        {
            "name": model.names,
            "weight": columns.weights,
            "importance": columns.importances,
            "explained": columns.explained,
            "selected": columns.selected,
            "note": feature_notes(model),
        }
    )
    return table.iloc[model.ranking].reset_index(drop=True)


def feature_notes(model: Model) -> list[str]:
    copies = {name: f"near-duplicate of {group[0]}" for group in model.duplicate_names for name in group[1:]}
    kinds = (reasons.left_out(model.schema), notes.treatments(model), copies)
    return ["; ".join(kind[name] for kind in kinds if name in kind) for name in model.names]


def _shown_clusters(model: Model) -> np.ndarray:
    """Their numbers, and then −1 if some rows have no label. These are the first rows of the profiles."""
    return np.array([*range(len(model.sizes)), *[-1] * bool(model.unlabelled)])


def cluster_table(model: Model) -> pd.DataFrame:
    clusters = _shown_clusters(model)
    sizes, means = np.append(model.sizes, model.unlabelled)[: len(clusters)], model.profiles.means[: len(clusters)]
    table = pd.DataFrame(
        means, pd.Index(clusters, name="cluster"), [_unreserved(name) for name in model.names], copy=True
    )
    for at, column in enumerate(model.schema.features):
        if column.reason is Reason.ID:
            table.isetitem(at, np.full(len(sizes), np.nan))
        elif column.is_category:
            table.isetitem(at, np.array(commonest_levels(model, at)[: len(sizes)]))
        elif column.kind is Kind.DATE:
            table.isetitem(at, means[:, at].round().astype("datetime64[s]"))
    table = table.iloc[:, model.ranking].copy()
    table.insert(0, "size", sizes.astype(np.int64) if (sizes == sizes.round()).all() else sizes)
    table.insert(1, "share", sizes / sizes.sum())
    return table


def profile_table(model: Model) -> pd.DataFrame:
    """A row for each cluster and number, and for each cluster and level."""
    profiles, features = model.profiles, model.schema.features
    lines = [
        (place, feature, level)
        for place, feature in enumerate(profiles.columns.tolist())
        if features[feature].reason is not Reason.ID
        for level in _shown_levels(model, feature)
    ]
    places, columns, levels = np.array(lines, int).reshape(-1, 3).T
    shares = np.c_[profiles.level_shares, np.full(len(profiles.means), np.nan)]
    quartiles = profiles.quartiles[..., places].swapaxes(0, 1)
    measures = [
        profiles.present[:, places],
        profiles.means[:, columns],
        profiles.deviations[:, places],
        *quartiles,
        shares[:, levels],
    ]
    clusters = _shown_clusters(model)
    names = [
        None if level < 0 else words.level_name(features[at], level - model.schema.levels_of(at).start)
        for _, at, level in lines
    ]
    units = [
        "seconds since 1970" if features[at].kind is Kind.DATE else "".join(features[at].units[:1]) or None
        for at in columns
    ]
    return pd.DataFrame(
        {
            "cluster": clusters.repeat(len(lines)),
            "column": [features[at].name for at in columns] * len(clusters),
            "level": names * len(clusters),
            **{name: each[: len(clusters)].ravel() for name, each in zip(MEASURES, measures, strict=True)},
            **{
                f"overall_{name}": np.tile(each[WHOLE], len(clusters))
                for name, each in zip(MEASURES, measures, strict=True)
            },
            "contrast": np.vstack([model.contrasts, np.full(len(features), np.nan)])[: len(clusters), columns].ravel(),
            "quartiles_estimated": not profiles.has_exact_quartiles,
            "unit": units * len(clusters),
        }
    )


def _shown_levels(model: Model, feature: int) -> list[int]:
    """The places of the levels that occur, or −1 for a number."""
    own = model.schema.levels_of(feature)
    return (own.start + np.flatnonzero(model.profiles.level_shares[WHOLE, own] > 0)).tolist() or [-1]


def rule_table(model: Model) -> pd.DataFrame:
    if not model.rules:
        raise InputError(
            "This model was stored before models had rules. Refit it on its table with init, which keeps its clusters."
        )
    columns = {
        "name": cluster_names(model),
        "rule": [rule_text(model, rule) for rule in model.rules],
        "precision": [rule.precision for rule in model.rules],
        "recall": [rule.recall for rule in model.rules],
        "conditions": [[as_filter(model, condition) for condition in rule.conditions] for rule in model.rules],
    }
    return pd.DataFrame(columns).rename_axis("cluster")


def _unreserved(name: str) -> str:
    return f"{name} (column)" if name in ("cluster", "size", "share") else name


def to_csv(table: pd.DataFrame) -> bytes:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    texts = {
        name: table[name].map(_inert, na_action="ignore")
        for name, kind in table.dtypes.items()
        if kind.kind not in "biufM"
    }
    return table.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n").encode()


def _inert(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text
