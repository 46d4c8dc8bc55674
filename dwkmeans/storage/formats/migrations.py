"""Takes the plain JSON of any released format to the current one, a version at a time.

A migration knows nothing of today's classes, so that it never has to change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.storage.formats.records import VERSION

Json = dict[str, Any]

#: Format 1 stored words.
_KINDS_1 = {
    "text": "text",
    "categories": "category",
    "dates": "date",
    "durations": "duration",
    "complex numbers": "complex",
    "not numbers": "other",
    "numbers with a unit or mark that is not read": "number_with_unit",
}
_REASONS_1 = {
    "excluded": "excluded",
    "not chosen": "not_chosen",
    "the row weights": "row_weights",
    "a saved row index": "row_index",
    "another shape": "other_shape",
    "empty": "empty",
    "constant": "constant",
}
_STARTS_1 = {
    "correlated columns": "correlated",
    "the most correlated columns": "correlated",
    "columns with a dip": "bimodal",
    "merged centres": "merged",
    "columns that other starts left out": "one_set",
    "given centres": "given",
}


def _model_from_1(old: Json) -> Json:
    labeller, features = _with_lists(old["labeller"]), _with_lists(old["columns"])
    limits = _with_lists(labeller["taming"])
    reasons = {name: why.partition(", such as ")[0] for name, why in old["left_out"].items()}
    columns = [
        {
            "name": name,
            "kind": "number",
            "role": "feature",
            "reason": _REASONS_1.get(reasons.pop(name, "")),
            "fence": [limits["low"][at], limits["high"][at]],
            "cap": [limits["floor"][at], limits["ceiling"][at]],
            "log": [limits["origin"][at], limits["knee"][at]] if limits["knee"][at] else None,
            "scale": [features["means"][at], features["deviations"][at], None],
        }
        for at, name in enumerate(labeller["names"])
    ]
    columns += [
        {"name": name, "kind": _KINDS_1.get(why, "unknown"), "role": "left_out", "reason": _REASONS_1.get(why, "kind")}
        for name, why in reasons.items()
    ]
    ranking = np.lexsort([np.negative(features["importances"]), np.logical_not(features["selected"])])
    return _with_lists(old) | {
        "schema": {
            "columns": columns,
            "named": old["named"],
            "missing_codes": [*map(str, old["missing_codes"])],
            "in_table_order": False,
        },
        "centers": labeller["centers"],
        "factors": labeller["factors"],
        "features": features | {"ranking": ranking.tolist()},
        "history": [[step["inertia"], step["center_change"], step["weight_change"]] for step in old["history"]],
        "evidence": _evidence_from_1(old["evidence"]),
        "profile": _with_lists(old["profile"]),
    }


def _evidence_from_1(old: Json) -> Json:
    """Format 1 told structure from none by shuffling the columns, and groups from segments by the separation."""
    structure = "none" if not old["structured"] else "groups" if old["separation"] > 0 else "continuous"
    return old | {"start": _STARTS_1[old["start"]], "structure": structure, "clusters_apart": None, "close_ks": []}


def _with_lists(old: Json) -> Json:
    """Format 1 stored an array as its type, its shape and its cells, and spelt NaN and infinity as text."""

    def nested(array: Json) -> list[Any]:
        cells = [None if isinstance(cell, str) else cell for cell in array["cells"]]
        return np.array(cells, object).reshape(array["shape"]).tolist()

    def is_array(value: Any) -> bool:
        return (
            isinstance(value, dict) and value.keys() == {"dtype", "shape", "cells"} and isinstance(value["cells"], list)
        )

    return {name: nested(value) if is_array(value) else value for name, value in old.items()}


def _model_from_2(old: Json) -> Json:
    """Format 2 described the clusters by their centres and some quartiles. It had no rules and no norms."""
    columns = [column for column in old["schema"]["columns"] if column["role"] != "left_out"]
    features, profile, sizes = old["features"], old["profile"], np.array(old["sizes"])
    k, p, c = len(sizes), len(columns), len(profile["columns"])
    centers = np.array(old["centers"], float)
    rows = np.vstack([centers, np.full(centers.shape[1], np.nan), sizes @ centers / sizes.sum()])
    for at, column in enumerate(columns):
        if column["kind"] == "category" or features["missing_shares"][at] == 1:
            rows[:, at] = np.nan
        elif log := column.get("log"):
            rows[:, at] = np.sinh(rows[:, at]) * log[1] + log[0]

    variances = np.array(old["factors"]) * np.square(features["deviations"])
    between, within = variances * features["explained"], variances * np.subtract(1, features["explained"])
    # The 99.9% point of a sum of squares of Gaussians, by Laurent and Massart's bound.
    farthest = within.sum() + 2 * np.sqrt(7 * within @ within) + 14 * within.max() + 1e-6 * between.sum()
    unknown = [[None] * c] * (k + 2)
    return old | {
        "unlabelled": 0 if old["weighted"] else old["n_rows"] - sum(old["sizes"]),
        "profiles": {
            "means": rows[:, :p].tolist(),
            "level_shares": rows[:, p:].tolist(),
            "columns": profile["columns"],
            "present": unknown,
            "deviations": unknown,
            "quartiles": [*profile["quartiles"], unknown[:3], profile["overall"]],
            "has_exact_quartiles": False,
        },
        "rules": [],
        "norms": {
            "spread": float(between @ within / (between.sum() or 1)) + 1e-30,
            "farthest": [float(farthest)] * k,
            "ranges": [[None] * p] * 2,
            "variances": np.multiply(np.square(features["deviations"]), np.subtract(1, features["explained"])).tolist(),
        },
        "map": profile,
    }


MODEL_MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: _model_from_1, 2: _model_from_2}
JOB_MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: dict, 2: dict}


def upgrade(content: Json, migrations: dict[int, Callable[[Json], Json]], where: object) -> Json:
    if (stored := content["format_version"]) > VERSION:
        raise InputError(
            f"{where} has format version {stored}, and this dwkmeans reads up to {VERSION}. Upgrade dwkmeans."
        )
    for version in range(stored, VERSION):
        content = migrations[version](content) | {"format_version": version + 1}
    return content
