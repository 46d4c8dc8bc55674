"""How the clusters of a refit differ from those that it started from."""

import numpy as np

from dwkmeans.model.diagnostics import Changes
from dwkmeans.model.fitted import Model
from dwkmeans.model.statistics import ratio
from dwkmeans.report import words

#: A smaller move, in radii of a cluster, is not worth a mention.
NOTABLE_MOVE = 0.02


def headline(changes: Changes) -> str:
    return f"This is a refit: {words.percent(changes.kept_share)} of the rows keep the earlier model's label."


def moves(model: Model, changes: Changes) -> np.ndarray:
    """(k, p + levels) of each centre, in units of the usual distance from a row to its centre."""
    radius = np.sqrt(model.history[-1].inertia / model.sizes.sum())
    return ratio(model.clusters.coordinates(model.clusters.centers - changes.earlier_centers), radius)


def cluster_changes(model: Model, changes: Changes) -> list[str]:
    return [
        f"{_growth(before, now)}; {_move(model, move)}"
        for before, now, move in zip(changes.earlier_shares, model.shares, moves(model, changes), strict=True)
    ]


def _growth(before: float, now: float) -> str:
    if f"{before:.1%}" == f"{now:.1%}":
        return f"kept its share of {now:.1%}"
    return f"{'grew' if now > before else 'shrank'} from {before:.1%} to {now:.1%}"


def _move(model: Model, move: np.ndarray) -> str:
    if (length := np.linalg.norm(move)) < NOTABLE_MOVE:
        return "stayed in place"
    place, p = int(np.abs(move).argmax()), len(model.names)
    if place < p:
        toward = f"{'higher' if move[place] > 0 else 'lower'} {model.names[place]}"
    else:
        feature = model.clusters.owners[place - p]
        level = words.level_name(model.schema.features[feature], place - p - model.schema.levels_of(feature).start)
        toward = f"{'more' if move[place] > 0 else 'less'} {model.names[feature]} {level}"
    return f"moved by {length:.0%} of a cluster's radius, mostly to {toward}"
