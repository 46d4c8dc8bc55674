"""One score chooses among the starts, and among the values of k."""

import math
from collections.abc import Callable

import numpy as np

from dwkmeans.method.search.candidates import Candidate, Search
from dwkmeans.method.search.proposals import CHALLENGERS, on_structured_columns
from dwkmeans.method.search.separation import MOST_COLUMNS, entropy
from dwkmeans.method.search.subsample import Subsample
from dwkmeans.model.settings import Settings
from dwkmeans.model.statistics import ratio

MOST_RUNS = 10
#: rows × columns × k that all runs together may take for one step, when `n_init` is "auto".
RUN_WORK = 4e8
#: What a lopsided partition loses. Splitting off a long tail would otherwise pass for separation.
BALANCE = 0.5
#: Up to this much separation counts twice if a gap parts every cluster from the others, as outliers never let it.
ALL_APART = 0.5
#: What full agreement between independent runs is worth. It matters between values of k, and not within one.
STABILITY = 4.5
#: A k whose score is this close to the best is about as good.
CLOSE = 0.2
#: A longer range of k is tried in steps of this ratio, and then ever more finely around the best.
MOST_TRIED, STEP = 20, 1.2
ROUNDING = 1e-5  # of a score, which is worked out in float32


def scores(candidates: list[Candidate], shares: np.ndarray) -> np.ndarray:
    """Of candidates with the same k: separation, balance, gaps, and how much of the table they explain."""
    explained = np.array([candidate.stats.explained @ shares for candidate in candidates])
    own = [
        candidate.separation
        + BALANCE * (entropy(candidate.stats) - math.log(len(candidate.apart)))
        + min(candidate.separation, ALL_APART) * candidate.apart.all()
        for candidate in candidates
    ]
    return own + ratio(explained, explained.max())


def best_start(
    subsample: Subsample, k: int, settings: Settings, *, is_challenged: bool = True
) -> tuple[Candidate, float]:
    affordable = min(max(int(RUN_WORK / subsample.rows.values.size / k), 1), MOST_RUNS)
    n_runs = affordable if isinstance(settings.n_init, str) else settings.n_init
    search = Search(subsample, k, n_runs, np.random.default_rng([settings.seed, k]))
    candidates = [first := on_structured_columns(search)]
    # With few rows for each column, some set of columns always looks separated by chance.
    if is_challenged and k > 1 and len(first.labels) > 2 * first.columns.sum():
        candidates += [candidate for propose in CHALLENGERS for candidate in propose(search, first)]
    if first.columns.sum() > MOST_COLUMNS:  # the separation sees only some of them, so gaps must confirm a challenger
        candidates = [each for each in candidates if each is first or each.apart.all()]
    found = scores(candidates, subsample.influence * subsample.embedding.variances)
    tied = [each for each, score in zip(candidates, found, strict=True) if score >= found.max() - ROUNDING]
    best = min(tied, key=lambda each: each.columns.sum())  # the same partition needs no more columns than these
    # Runs on a few chosen columns agree easily, so that counts only where gaps confirm the choice.
    stability = (best if best.apart.all() else first).stability
    return best, float(found.max() + STABILITY * (stability or 0))


def choose(subsample: Subsample, settings: Settings) -> tuple[Candidate, dict[int, float]]:
    return choose_k(lambda k: best_start(subsample, k, settings), settings, len(subsample.rows.weights))


def choose_k(
    start_for: Callable[[int], tuple[Candidate, float]], settings: Settings, n_rows: int
) -> tuple[Candidate, dict[int, float]]:
    """The best partition, and the score of each k if there is a choice."""
    fewest, *others = settings.k_candidates
    candidates = [fewest, *(k for k in others if 2 * k <= n_rows)]
    found: dict[int, tuple[Candidate, float]] = {}
    is_long_range = len(candidates) > MOST_TRIED and not isinstance(settings.n_clusters, list)
    wanted = _geometric(fewest, candidates[-1]) if is_long_range else candidates
    while wanted:
        found |= {k: start_for(k) for k in wanted}
        tried = sorted(found)
        at = tried.index(max(tried, key=lambda k: found[k][1]))
        halfway = {(tried[at] + beside) // 2 for beside in tried[max(at - 1, 0) : at + 2]}
        wanted = sorted(halfway - found.keys()) if is_long_range else []
    found = dict(sorted(found.items()))
    best, _ = max(found.values(), key=lambda pair: pair[1])
    return best, {k: score for k, (_, score) in found.items() if others}


def _geometric(fewest: int, most: int) -> list[int]:
    count = math.ceil(math.log(most / fewest, STEP)) + 1
    return np.unique(np.geomspace(fewest, most, count).round().astype(int)).tolist()


def close_to_best(k_scores: dict[int, float]) -> list[int]:
    return [k for k, score in k_scores.items() if 0 < max(k_scores.values()) - score < CLOSE]
