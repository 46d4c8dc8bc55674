"""What sets each cluster apart from the whole table, in words."""

import math

import numpy as np

from dwkmeans.model.fitted import Model
from dwkmeans.model.profiles import WHOLE, marking
from dwkmeans.model.schema import Role, Shared
from dwkmeans.model.statistics import ratio
from dwkmeans.report import words

#: Standard deviations by which a cluster must differ for a column to be worth a mention.
NOTABLE = 0.3
#: A cluster's share of missing cells is told if it is this far from the table's, or above a half.
NOTABLY_EMPTY = 0.15
MOST_MARKERS = 10


def cluster_sentences(model: Model, most: int = 3) -> list[str]:
    """Each cluster's size and what sets it apart, such as "5% of rows; delay typically 124, against 2 overall"."""
    whole = "the weight" if model.weighted else "rows"
    pairs = zip(model.shares, cluster_traits(model, most), strict=True)
    return ["; ".join([f"{words.percent(share)} of {whole}", *traits]) for share, traits in pairs]


def cluster_traits(model: Model, most: int = 3) -> list[list[str]]:
    """Up to `most` of the selected columns, and as many of those that only describe."""
    columns, features = model.profiles.columns, model.schema.features
    copies = {name for group in model.duplicate_names for name in group[1:]}
    selected = np.flatnonzero(
        (model.clusters.used if is_marked_by_presence(model) else model.features.selected)[columns]
        & [features[at].name not in copies for at in columns]
    )
    describing = np.flatnonzero([features[at].role is Role.DESCRIBES for at in columns])
    # A value that few of a cluster's rows have says little about it, but that it is missing does.
    present = np.nan_to_num(model.profiles.present[: len(model.sizes)], nan=1)
    usual = np.average(present, axis=0, weights=model.sizes)  # rows with no label would make every cluster look full
    by_value, gaps = (
        marking(model.contrasts[:, columns], model.schema) * ratio(present, usual).clip(max=1),
        np.abs(usual - present),
    )
    by_absence = ratio(np.where(gaps > NOTABLY_EMPTY, gaps, 0), np.sqrt(usual * (1 - usual).clip(0)))
    strengths, private = np.maximum(by_value, by_absence), words.too_small_to_describe(model)

    def notable(cluster: int, places: np.ndarray) -> list[str]:
        own = strengths[cluster]
        least = max(NOTABLE, own[places].max(initial=0) / 4)
        best = [at for at in places[np.argsort(-own[places], kind="stable")[:most]] if own[at] > least]
        return [
            (_absence if by_absence[cluster, at] > by_value[cluster, at] else _value)(model, cluster, at) for at in best
        ]

    def traits(cluster: int) -> list[str]:
        if private[cluster]:
            return ["too few to describe" if model.sizes[cluster] else "empty"]
        return (notable(cluster, selected) or [_average(model, cluster, columns[selected[:most]])]) + notable(
            cluster, describing
        )

    return [traits(cluster) for cluster in range(len(model.sizes))]


def is_marked_by_presence(model: Model) -> bool:
    """As a cluster of texts is by its words, and one of cells by its genes."""
    return model.schema.shared is Shared.MOSTLY_ZEROS


def cluster_markers(model: Model) -> list[list[str]]:
    """The numbers in which each cluster lies farthest above the whole table, in standard deviations."""
    columns = np.array(
        [at for at in model.profiles.columns if model.clusters.used[at] and not model.schema.features[at].is_category],
        int,
    )
    contrasts = np.where(words.too_small_to_describe(model)[:, None], 0, model.contrasts[:, columns])
    return [
        [model.names[columns[at]] for at in np.argsort(-own, kind="stable")[:MOST_MARKERS] if own[at] > 0]
        for own in contrasts
    ]


def commonest_levels(model: Model, feature: int) -> list[str | None]:
    """For each row of the profiles. None where a cluster has no cell in this category."""
    column, shares = model.schema.features[feature], model.profiles.level_shares[:, model.schema.levels_of(feature)]
    return [words.level_name(column, own.argmax()) if own.sum() > 0 else None for own in shares]


def _average(model: Model, cluster: int, features: np.ndarray) -> str:
    def example(at: int) -> str:
        column = model.schema.features[at]
        value = (
            commonest_levels(model, at)[cluster]
            if column.is_category
            else words.cell(column, model.profiles.means[cluster, at])
        )
        return f"{column.name} {value or 'missing'}"

    return f"near the average in the selected columns ({', '.join(map(example, features))})"


def _absence(model: Model, cluster: int, place: int) -> str:
    own, overall = (words.percent(max(1 - model.profiles.present[row, place], 0)) for row in (cluster, WHOLE))
    return f"{model.names[model.profiles.columns[place]]} is missing in {own}, against {overall} overall"


def _value(model: Model, cluster: int, place: int) -> str:
    feature, (present, usual) = model.profiles.columns[place], model.profiles.present[[cluster, WHOLE], place]
    clause = _level if model.schema.features[feature].is_category else _number
    caveat = f" (but missing in {words.percent(1 - present)})" if present < max(usual - NOTABLY_EMPTY, 0.5) else ""
    return f"{model.names[feature]} {clause(model, cluster, place)} overall{caveat}"


def _number(model: Model, cluster: int, place: int) -> str:
    profiles, feature = model.profiles, model.profiles.columns[place]
    (own, overall), verb = profiles.quartiles[[cluster, WHOLE], 1, place], "typically"
    if not (own - overall) * model.contrasts[cluster, feature] > 0:  # the medians hide it, as with a flag
        (own, overall), verb = profiles.means[[cluster, WHOLE], feature], "averages"
    gap = own - overall if math.isfinite(own) else None
    own_text, overall_text = (words.cell(model.schema.features[feature], value, gap) for value in (own, overall))
    return f"{verb} {own_text}, against {overall_text}"


def _level(model: Model, cluster: int, place: int) -> str:
    """About the level that the cluster has most in excess."""
    feature = model.profiles.columns[place]
    own, overall = model.profiles.level_shares[[cluster, WHOLE], model.schema.levels_of(feature)]
    level = int(np.argmax(own - overall))
    name = words.level_name(model.schema.features[feature], level)
    return f"is {name} in {own[level]:.0%}, against {overall[level]:.0%}"
