"""Switches each mechanism of the method off by a patch, so that the product needs no flag for it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from unittest.mock import patch

import numpy as np

from dwkmeans.method import ranking
from dwkmeans.method.prepare import bulk, columns, far_values
from dwkmeans.method.search import candidates, choice, correlation, proposals, start, subsample


def returning(owner, name, value):
    return patch.object(owner, name, lambda *_: value)


def amending(owner, name, amend):
    """The function runs as it is, and `amend` changes its result."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments, **options: amend(original(*arguments, **options)))


class _IgnoresWrites(np.ndarray):
    """The one-negative rule is no function, only a write to the low ends of the bulks."""

    def __setitem__(self, key, value):
        pass


def _no_skew_correction():
    summarize = correlation.summarize_pairs
    return patch.object(
        correlation,
        "summarize_pairs",
        lambda correlations, first, skews, *rest: summarize(correlations, first, np.zeros_like(skews), *rest),
    )


def _no_ward_run():
    fine_draws = candidates.Search.fine_draws
    return patch.object(
        candidates.Search,
        "fine_draws",
        lambda search, most: None if most == candidates.MOST_BY_INERTIA else fine_draws(search, most),
    )


def _no_challenger(propose):
    return patch.object(choice, "CHALLENGERS", tuple(each for each in choice.CHALLENGERS if each is not propose))


def _no_step_floor():
    fit_scaling = start.fit_scaling
    return patch.object(
        start, "fit_scaling", lambda schema, shares, steps, *rest: fit_scaling(schema, shares, 0 * steps, *rest)
    )


#: Each patch is made when it is needed, so that several can wrap the same function.
SWITCHES = {
    "logs": lambda: returning(bulk, "find_log", None),
    "setting-aside": lambda: patch.object(columns, "real_groups", lambda groups, *_: [*chain(*groups)]),
    "agreed-groups": lambda: returning(far_values, "_others_agree", False),
    "one-negative": lambda: amending(bulk, "outline", lambda found: found._replace(low=found.low.view(_IgnoresWrites))),
    "ordinary-levels": lambda: returning(far_values, "_is_ordinary_level", False),
    "leaving-noise-out": lambda: patch.object(proposals, "MOSTLY", -1),
    "pooled-test": lambda: patch.object(correlation, "POOLED_ERRORS", math.inf),
    "skew-correction": _no_skew_correction,
    "one-hot-siblings": lambda: returning(correlation, "_drop_siblings", None),
    "copies": lambda: amending(subsample, "find_links", lambda links: links._replace(shares=links.shares**0)),
    "widening": lambda: amending(candidates, "relevant", np.zeros_like),
    "components": lambda: patch.object(candidates, "COMPONENTS", math.inf),
    "ward-run": _no_ward_run,
    "bimodal-start": lambda: _no_challenger(proposals.on_bimodal_columns),
    "one-set-start": lambda: _no_challenger(proposals.on_each_set_of_columns),
    "merged-start": lambda: _no_challenger(proposals.by_merging),
    "balance": lambda: patch.object(choice, "BALANCE", 0),
    "all-apart": lambda: patch.object(choice, "ALL_APART", 0),
    "stability": lambda: patch.object(choice, "STABILITY", 0),
    "step-floor": _no_step_floor,
    "forward-regression": lambda: patch.object(
        ranking, "forward_order", lambda points, influence, tiers, by_importance, *_: by_importance
    ),
}


@contextmanager
def without(names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as patches:
        for name in names:
            patches.enter_context(SWITCHES[name]())
        yield
