"""The model as DataFrames and CSV files."""

import numpy as np
import pandas as pd

from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Kind, Reason
from dwkmeans.report import notes, reasons, words

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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


def cluster_table(model: Model) -> pd.DataFrame:
    ranking, sizes = model.ranking, model.sizes
    centers = np.where(model.features.missing_shares < 1, model.centers, np.nan)
    table = pd.DataFrame(centers, columns=[_unreserved(name) for name in model.names]).rename_axis("cluster")
    for at, column in enumerate(model.schema.features):
        if column.reason is Reason.ID:
            table.isetitem(at, np.full(len(sizes), np.nan))
        elif column.is_category:
            table.isetitem(at, np.array(words.commonest_levels(model, at)))
        elif column.kind is Kind.DATE:
            table.isetitem(at, centers[:, at].round().astype("datetime64[s]"))
    table = table.iloc[:, ranking].copy()
    table.insert(0, "size", sizes.astype(np.int64) if (sizes == sizes.round()).all() else sizes)
    table.insert(1, "share", sizes / sizes.sum())
    return table


def _unreserved(name: str) -> str:
    return f"{name} (column)" if name in ("cluster", "size", "share") else name


def to_csv(table: pd.DataFrame) -> bytes:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    texts = {name: table[name].map(_inert) for name, kind in table.dtypes.items() if kind.kind not in "biufM"}
    return table.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n").encode()


def _inert(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text
