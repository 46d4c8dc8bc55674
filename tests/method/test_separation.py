import numpy as np
import pytest
from partitions import means_of, stats_of, unweighted
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage

from dwkmeans.method.search.merging import merge_by_inertia, merge_by_separation
from dwkmeans.method.search.separation import RIDGE, separation, stand_apart

EVEN = (np.arange(20_000) + 0.5) / 20_000
NORMAL, HALVES = stats.norm.ppf(EVEN), (EVEN > 0.5).astype(int)


def separation_of(values, labels, step=0.0):
    values = stats.zscore(values.reshape(len(labels), -1).astype(float))
    return separation(unweighted(values), stats_of(values, labels), labels, np.full(values.shape[1], step))


def apart(values, labels):
    values = values.reshape(len(labels), -1)
    return stand_apart(values, means_of(values, labels), labels).tolist()


@pytest.mark.parametrize(
    ("cells", "within", "has_gap"),
    [(NORMAL, 1 - 2 / np.pi, False), (EVEN, 1 / 4, False), (np.tile(NORMAL[::2], 2) + 8 * HALVES, 1 / 17, True)],
)
def test_two_halves_score_their_closed_form(cells, within, has_gap):
    found = separation_of(cells, HALVES)
    assert found == pytest.approx(np.log((1 + RIDGE) / (within + RIDGE)) / 2 - np.log(2), abs=1e-3)
    assert (found > 0) == has_gap
    assert apart(cells, HALVES) == [has_gap] * 2


def test_separation_is_the_ratio_of_determinants_less_the_entropy():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    values = stats.zscore((rng.standard_normal((20_000, 4)) + 5 * np.eye(4)[labels]) @ rng.standard_normal((4, 4)))
    total, within = (
        np.linalg.det(np.cov(each.T) + RIDGE * np.eye(4))
        for each in (values, values - means_of(values, labels)[labels])
    )
    expected = np.log(total / within) / 2 - stats.entropy(np.bincount(labels))
    assert separation_of(values, labels) == pytest.approx(expected, abs=1e-3)


def test_neither_repeated_columns_nor_a_flag_make_a_gap():
    assert separation_of(np.tile(NORMAL[:, None], 20), HALVES) < 0
    assert separation_of(HALVES, HALVES, step=2) < 0 < separation_of(HALVES, HALVES)


def test_a_small_remote_group_stands_apart_and_a_tail_does_not():
    assert apart(np.r_[NORMAL, 30 + EVEN[::2000]], np.r_[HALVES, [2] * 10]) == [False, False, True]
    assert apart(np.exp(NORMAL), (EVEN > 0.98).astype(int)) == [False, False]
    assert apart(NORMAL, 0 * HALVES) == [False]


@pytest.mark.parametrize("k", [1, 2, 5, 11])
def test_merging_by_inertia_is_wards_method(k):
    rng = np.random.default_rng(k)
    labels, factors = np.repeat(np.arange(12), rng.integers(1, 20, 12)), np.array([1, 9, 0.1])
    values = rng.standard_normal((12, 3))[labels]
    expected = means_of(values, fcluster(linkage(values * np.sqrt(factors), "ward"), k, "maxclust") - 1)
    found = merge_by_inertia(means_of(values, labels) * np.sqrt(factors), np.bincount(labels), k) / np.sqrt(factors)
    np.testing.assert_allclose(found[found[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_merging_by_separation_keeps_the_small_clusters_that_ward_joins():
    values = stats.zscore(np.r_[NORMAL, np.repeat([10, 16], 100)])[:, None]
    fine = stats_of(values, np.r_[HALVES, np.repeat([2, 3], 100)])
    expected = means_of(values, np.repeat([0, 1, 2], [len(NORMAL), 100, 100]))
    np.testing.assert_allclose(np.sort(merge_by_separation(fine, 3), axis=0), expected)
    assert not np.allclose(np.sort(merge_by_inertia(fine.means, fine.sizes, 3), axis=0), expected)
