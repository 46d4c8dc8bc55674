"""From the sample to the centres and weights that the passes over the table start with."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwkmeans.method.diagnostics.evidence import weigh_evidence
from dwkmeans.method.embedding import level_shares
from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.columns import Prepared
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import make_rule
from dwkmeans.method.search.candidates import Candidate
from dwkmeans.method.search.choice import choose, close_to_best
from dwkmeans.method.search.correlation import duplicate_groups
from dwkmeans.method.search.proposals import from_centers
from dwkmeans.method.search.subsample import Subsample, draw_subsample
from dwkmeans.method.selection import relevant
from dwkmeans.method.steering import Steering
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema, Transform
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import sweep_sample
from dwkmeans.scan.transforms import Transformer

#: How coarse a category counts as, in standard deviations. An even flag has the step 2.
CATEGORY_STEP = 2.0


def find_start(prepared: Prepared, sample: Sample, settings: Settings, steering: Steering, n_rows: int) -> Start:
    """`sample` is transformed, and `settings.init` has an entry for each feature."""
    schema, rule = prepared.schema, make_rule(settings)
    scaling, rng = Scaling.of(schema, n_rows), np.random.default_rng([settings.seed, 0, 1])
    subsample = draw_subsample(sample, prepared, steering, settings.k_range[1], rng)
    embedding, p = subsample.embedding, len(schema.features)
    if (given := settings.initial_centers()) is None:
        best, k_scores = choose(subsample, settings)
        numbers = np.tile(scaling.mean, (len(best.apart), 1))
        is_number = (embedding.levels < 0) & scaling.varying[embedding.features]
        numbers[:, embedding.features[is_number]] += best.stats.means[:, is_number] * embedding.deviation[is_number]
    else:
        logs = Transformer([Transform(log=column.transform.log) for column in schema.features])
        best, k_scores = from_centers(subsample, np.nan_to_num(embedding.points(logs.apply(given)))), {}
        numbers = np.where(np.isnan(given), scaling.mean, logs.apply(given))
    centers = np.hstack([numbers, *_level_shares(schema, sample, subsample, best)])

    in_use = (embedding.summed(best.columns, p) > 0) | ~scaling.varying.any()
    shares = np.where(scaling.varying, embedding.averaged(subsample.links.shares, p), 1)
    if given is None:
        factors = ratio(embedding.averaged(subsample.influence * best.columns, p), scaling.deviation**2)
        stats = sweep_sample(sample, Clusters(centers, factors if factors.any() else 1.0 * in_use, scaling.owners))
        in_use |= relevant(stats, n_rows) & scaling.is_category & scaling.varying  # by levels too rare for the search
        centers = stats.means[np.argsort(-stats.sizes, kind="stable")]
    if settings.scaling == "auto":
        shares = shares * in_use * steering.multipliers(in_use)
        steps = np.where(scaling.is_category, CATEGORY_STEP, embedding.averaged(subsample.steps, p))
    else:
        shares, steps = steering.multipliers(scaling.varying), np.zeros(p)

    final = fit_scaling(schema, shares, steps, settings, n_rows)
    loop = Loop(partial(sweep_sample, sample), rule, final, sample, settings.max_iter, settings.tol)
    centers, weights = loop.run(centers, rule.weigh(stats, final) if given is None else rule.even(final))
    return Start(
        schema=schema,
        remote_rows=prepared.remote_rows,
        centers=centers,
        weights=weights,
        shares=shares,
        steps=steps,
        duplicates=_duplicates(subsample, best),
        evidence=weigh_evidence(subsample, best, close_to_best(k_scores)),
        k_scores=list(k_scores.items()),
    )


def fit_scaling(schema: Schema, shares: np.ndarray, steps: np.ndarray, settings: Settings, n_rows: int) -> Scaling:
    scaling = Scaling.of(schema, n_rows)
    scaling = replace(scaling, shares=shares, steps=steps * scaling.deviation)
    return scaling.unitless() if settings.scaling == "none" else scaling


def _level_shares(schema: Schema, sample: Sample, subsample: Subsample, best: Candidate) -> list[np.ndarray]:
    """For each category, (k, levels) its shares in the clusters that the search has found."""
    categories = [(at, len(column.levels) + 1) for at, column in enumerate(schema.features) if column.is_category]
    members = [best.labels == cluster for cluster in range(len(best.apart)) if categories]
    clusters = [Sample(sample.values[subsample.drawn[rows]], subsample.rows.weights[rows]) for rows in members]
    return [np.array([level_shares(rows, at, n_levels) for rows in clusters]) for at, n_levels in categories]


def _duplicates(subsample: Subsample, best: Candidate) -> list[list[int]]:
    """A level that repeats a level of another category does not make the two alike."""
    features = subsample.embedding.features
    is_alone = np.bincount(features)[features] == 1
    groups = duplicate_groups(subsample.links, subsample.rows, best.stats.means, best.labels)
    alone = ([int(features[column]) for column in group if is_alone[column]] for group in groups)
    return [group for group in alone if len(group) > 1]
