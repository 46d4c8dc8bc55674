"""The distance from a row to each cluster, as `Clusters` and `Shapes` define it."""

import numpy as np
from sqlglot import exp

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.shapes import Bundle, Shapes
from dwkmeans.sql.terms import Layer, Term, case, looked_up, number, or_zero, own, squared, times, total


def distance_layers(schema: Schema, clusters: Clusters) -> list[Layer]:
    """The last one has the distances. Each cell is the value x of the layers before."""
    shapes, levels = clusters.shapes, clusters.level_costs()

    def term(cluster: int, at: int) -> Term:
        if schema.features[at].is_category:
            return looked_up(levels[cluster, schema.levels_of(at)], own("x", at))
        if not shapes:
            return or_zero(times(clusters.factors[at], squared(_gap(clusters, cluster, at))))
        variance = shapes.variances[cluster, at]
        return or_zero(total([times(1 / variance, squared(_gap(clusters, cluster, at))), number(np.log(variance))]))

    def distance(cluster: int) -> Term:
        terms = [term(cluster, at) for at in range(len(schema.features))]
        if not shapes:
            return total(terms)
        for at, bundle in enumerate(shapes.bundles):
            terms.append(
                case(
                    [(exp.LT(this=own("holes", at), expression=exp.convert(2)), _by_correlations(bundle, cluster))],
                    number(0),
                )
            )
        return total([number(-2 * np.log(shapes.priors[cluster])), *terms])

    distances = {own("d", cluster).name: distance(cluster) for cluster in range(len(clusters))}
    return [_standardised(clusters, shapes) if shapes else {}, distances]


def _gap(clusters: Clusters, cluster: int, at: int) -> Term:
    return exp.Sub(this=own("x", at), expression=number(clusters.centers[cluster, at]))


def _if_missing(at: int, value: Term) -> Term:
    return case([(own("x", at).is_(exp.null()), value)], exp.convert(0))


def _standardised(clusters: Clusters, shapes: Shapes) -> Layer:
    """The gaps in each bundle, with 0 for a missing cell, and the number of those."""
    layer = {}
    for place, bundle in enumerate(shapes.bundles):
        layer[own("holes", place).name] = total([_if_missing(at, exp.convert(1)) for at in bundle.features])
        for cluster, at in ((cluster, at) for cluster in range(len(clusters)) for at in bundle.features):
            gap = exp.paren(_gap(clusters, cluster, at), copy=False)
            layer[own("z", cluster, at).name] = or_zero(times(shapes.variances[cluster, at] ** -0.5, gap))
    return layer


def _by_correlations(bundle: Bundle, cluster: int) -> Term:
    """What the correlations add to the cost of independent cells, with up to one missing cell integrated out."""
    single = Bundle(bundle.features, bundle.correlations[[cluster]])

    def combined(coefficients: np.ndarray) -> Term:
        pairs = zip(coefficients, bundle.features, strict=False)
        return total([times(coefficient, own("z", cluster, at)) for coefficient, at in pairs])

    terms = [number(single.log_determinants()[0])]
    for place, (at, precision) in enumerate(zip(bundle.features, single.precisions()[0], strict=True)):
        excess = np.append(2 * precision[:place], precision[place] - 1)
        terms.append(exp.Mul(this=own("z", cluster, at), expression=exp.paren(combined(excess), copy=False)))
        terms.append(
            _if_missing(
                at,
                total([number(np.log(precision[place])), times(-1 / precision[place], squared(combined(precision)))]),
            )
        )
    return total(terms)
