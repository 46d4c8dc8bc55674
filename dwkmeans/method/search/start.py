"""From the sample to the centres and weights that the passes over the table start with."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwkmeans.method.diagnostics.evidence import weigh_evidence
from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.columns import Prepared
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import make_rule
from dwkmeans.method.search.choice import choose, close_to_best
from dwkmeans.method.search.correlation import duplicate_groups
from dwkmeans.method.search.proposals import from_centers
from dwkmeans.method.search.subsample import draw_subsample
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema, Transform
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import sweep
from dwkmeans.scan.transforms import Transformer

#: Rounds on the sample are cheap, so they go this much further than those on the table.
SAMPLE_TOLERANCE = 0.01


def find_start(prepared: Prepared, sample: Sample, settings: Settings, n_rows: int) -> Start:
    """`sample` is transformed."""
    schema, rule = prepared.schema, make_rule(settings)
    scaling, rng = Scaling.of(schema, n_rows), np.random.default_rng([settings.seed, 0, 1])
    subsample = draw_subsample(sample, scaling, prepared.remote, settings.k_range[1], rng)
    if (given := settings.initial_centers()) is None:
        best, k_scores = choose(subsample, settings)
    else:
        given = Transformer([Transform(log=column.transform.log) for column in schema.features]).apply(given)
        best, k_scores = from_centers(subsample, scaling.standardize(given)), {}

    shares, steps = best.columns * subsample.links.shares, subsample.steps
    final = fit_scaling(schema, shares, steps, settings, n_rows)
    if given is None:
        factors = ratio(shares, scaling.deviation**2) if scaling.varying.any() else shares
        stats = sweep(sample, Clusters(best.stats.means * scaling.deviation + scaling.mean, factors))
        centers, weights = stats.means[np.argsort(-stats.sizes, kind="stable")], rule.weigh(stats, final)
    else:
        centers, weights = given, rule.even(final)
    loop = Loop(partial(sweep, sample), rule, final, sample, settings.max_iter, settings.tol * SAMPLE_TOLERANCE)
    state = loop.run(centers, weights)
    return Start(
        schema=schema,
        remote_rows=prepared.remote_rows,
        centers=state.stats.centers,
        weights=state.weights,
        shares=shares,
        steps=steps,
        duplicates=duplicate_groups(subsample.links, subsample.rows, best.stats.means, best.labels),
        evidence=weigh_evidence(subsample, best, close_to_best(k_scores)),
        k_scores=list(k_scores.items()),
    )


def fit_scaling(schema: Schema, shares: np.ndarray, steps: np.ndarray, settings: Settings, n_rows: int) -> Scaling:
    """Only `scaling="auto"` follows what the search learnt about the columns."""
    scaling = Scaling.of(schema, n_rows)
    if settings.scaling == "auto":
        return replace(scaling, shares=shares, steps=steps * scaling.deviation)
    return scaling.unitless() if settings.scaling == "none" else scaling
