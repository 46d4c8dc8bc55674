"""The model in plain sentences."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Column, Kind, Role
from dwkmeans.model.statistics import ratio

#: Standard deviations by which a cluster must differ for a column to be worth a mention.
NOTABLE = 0.3
POOLED = "(a rare level)"


def headline(model: Model) -> str:
    selected, used = model.features.selected.sum(), sum(not column.reason for column in model.schema.features)
    clusters = "1 cluster" if len(model.sizes) == 1 else f"{len(model.sizes):,} clusters"
    return f"{clusters} in {model.n_rows:,} rows; {selected:,} of {max(used, selected):,} columns selected."


def contrasts(model: Model) -> np.ndarray:
    """(k, p) how far each centre lies from the overall mean, in standard deviations. A category has no sign."""
    offsets = model.clusters.numbers - model.features.means
    for feature in np.unique(model.clusters.owners):
        offsets[:, feature] = np.linalg.norm(model.clusters.shares(feature) - model.overall_shares(feature), axis=1)
    return ratio(offsets, model.features.deviations)


def level_name(column: Column, level: int) -> str:
    return column.levels[level] if level < len(column.levels) else POOLED


def too_small_to_describe(model: Model) -> np.ndarray:
    """Which clusters have so few rows that their profile would be someone's record."""
    return model.sizes * max(model.n_rows / model.sizes.sum(), 1) < FEWEST_DESCRIBED_ROWS


def cluster_sentences(model: Model, most: int = 3) -> list[str]:
    """Each cluster's size and what sets it apart, such as "5% of rows; delay typically 124, against 2 overall"."""
    profile, all_contrasts, private = model.profile, contrasts(model), too_small_to_describe(model)
    copies = {name for group in model.duplicate_names for name in group[1:]}
    places = [
        at
        for at, column in enumerate(profile.columns)
        if model.features.selected[column] and model.names[column] not in copies
    ]
    columns = [profile.columns[at] for at in places]
    features = model.schema.features
    describing = [(at, column) for at, column in enumerate(profile.columns) if features[column].role is Role.DESCRIBES]
    centers, means = model.centers, model.schema.in_data_units(model.features.means)

    def clause(cluster: int, at: int, column: int) -> str:
        if features[column].is_category:
            return _level_clause(model, cluster, column)
        own, overall, verb = profile.quartiles[cluster, 1, at], profile.overall[1, at], "typically"
        if not (own - overall) * all_contrasts[cluster, column] > 0:  # the medians hide it, as with a flag
            own, overall, verb = centers[cluster, column], means[column], "averages"
        own_text, overall_text = (cell(features[column], value, own - overall) for value in (own, overall))
        return f"{model.names[column]} {verb} {own_text}, against {overall_text} overall"

    def example(cluster: int, column: int) -> str:
        if features[column].is_category:
            return f"{model.names[column]} {commonest_levels(model, column)[cluster]}"
        return f"{model.names[column]} {cell(features[column], centers[cluster, column])}"

    sentences, whole = [], "the weight" if model.weighted else "rows"
    for cluster, size in enumerate(model.sizes):
        strengths = np.abs(all_contrasts[cluster, columns])
        best = [i for i in np.argsort(-strengths)[:most] if strengths[i] > max(NOTABLE, strengths.max() / 4)]
        if private[cluster]:
            clauses = ["too few to describe" if size else "empty"]
        elif best:
            clauses = [clause(cluster, places[i], columns[i]) for i in best]
        else:
            examples = [example(cluster, column) for column in columns[:most]]
            clauses = [f"near the average in the selected columns ({', '.join(examples)})"]
        if not private[cluster]:
            notable = [pair for pair in describing if abs(all_contrasts[cluster, pair[1]]) > NOTABLE]
            clauses += [clause(cluster, *pair) for pair in notable[:most]]
        sentences.append("; ".join([f"{percent(size / model.sizes.sum())} of {whole}", *clauses]))
    return sentences


def commonest_levels(model: Model, feature: int) -> list[str]:
    return [level_name(model.schema.features[feature], at) for at in model.clusters.shares(feature).argmax(axis=1)]


def _level_clause(model: Model, cluster: int, feature: int) -> str:
    """About the level that the cluster has most in excess."""
    own, overall = model.clusters.shares(feature)[cluster], model.overall_shares(feature)
    column, level = model.schema.features[feature], int(np.argmax(own - overall))
    return f"{column.name} is {level_name(column, level)} in {own[level]:.0%}, against {overall[level]:.0%} overall"


def cell(column: Column, value: float, resolution: float | None = None) -> str:
    if column.kind is Kind.DATE and math.isfinite(value):
        return str(pd.Timestamp(round(value), unit="s").date())
    return number(value, resolution)


def number(value: float, resolution: float | None = None) -> str:
    """With three digits, or as many as tell it from a value that is `resolution` away."""
    if not math.isfinite(value) or value == 0:
        return f"{value + 0:g}"
    size = math.floor(math.log10(abs(value)))
    digits = min(max(size - math.floor(math.log10(abs(resolution))) + 2, 3), 12) if resolution else 4
    plain = f"{value:,.{max(digits - 1 - size, 0)}f}"
    text = f"{value:.{digits}g}" if not -5 < size < 13 else plain.rstrip("0").rstrip(".") if "." in plain else plain
    return f"−{text[1:]}" if value < 0 else text


def amount(size: float) -> str:
    """A cluster's rows, or its weight."""
    return f"{size:,.0f}" if size >= 1000 else number(size)


def percent(share: float) -> str:
    if 0.02 <= share <= 0.99 or share in (0, 1):
        return f"{share:.0%}"
    return f"{share:.{1 - math.floor(math.log10(100 * min(share, 1 - share)))}%}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return names
