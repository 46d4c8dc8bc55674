import numpy as np
import pytest
from partitions import stats_of
from scipy.stats import f_oneway, zscore

from dwkmeans.method.components import leading_components
from dwkmeans.method.selection import FALSE_RELEVANCE, LEAST_EXPLAINED, forward_order, in_tiers, relevant


@pytest.mark.parametrize(("shape", "dtype"), [((300, 80), "float64"), ((300, 80), "float32"), ((12, 200), "float64")])
def test_leading_components_are_those_of_the_svd(shape, dtype):
    rng = np.random.default_rng(0)
    points = (rng.standard_normal((shape[0], 4)) * [8, 5, 3, 2]) @ rng.standard_normal((4, shape[1]))
    points += rng.standard_normal(shape)
    left, sizes, _ = np.linalg.svd(points, full_matrices=False)
    found, expected = leading_components(points.astype(dtype), 4), (left * sizes)[:, :4]
    assert found.dtype == dtype
    np.testing.assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=0.02)


def test_a_narrow_table_is_its_own_components():
    points = np.random.default_rng(0).standard_normal((20, 4))
    np.testing.assert_array_equal(leading_components(points, 4), points)


@pytest.mark.parametrize("rows", [30, 150, 6000])
def test_relevant_columns_pass_an_analysis_of_variance_and_explain_enough(rows):
    labels = np.arange(rows) % 3
    values = np.random.default_rng(0).standard_normal((rows, 300)) + labels[:, None] * np.linspace(0, 2, 300)
    test = f_oneway(*(values[labels == cluster] for cluster in range(3)))
    explained = 2 * test.statistic / (2 * test.statistic + rows - 3)
    expected = (test.pvalue < FALSE_RELEVANCE / 300) & (explained > LEAST_EXPLAINED)
    assert 0 < expected.sum() < 300
    np.testing.assert_array_equal(relevant(stats_of(values, labels)), expected)


def by_least_squares(points, influence, tiers):
    target, order = points * np.sqrt(influence), []

    def left_with(column):
        chosen = points[:, [*order, column]]
        return np.square(target - chosen @ np.linalg.lstsq(chosen, target, rcond=None)[0]).sum()

    while free := [column for column in range(len(tiers)) if column not in order]:
        order.append(min(free, key=lambda column: (tiers[column], left_with(column))))
    return order


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_tiers", [1, 3])
def test_the_order_is_that_of_greedy_least_squares(seed, n_tiers):
    rng = np.random.default_rng(seed)
    points = zscore(rng.standard_normal((200, 12)) @ (rng.standard_normal((12, 12)) + 2 * np.eye(12)))
    influence, tiers = rng.uniform(0.1, 1, 12), rng.integers(n_tiers, size=12)
    found = forward_order(points, influence, tiers, np.argsort(-influence), 0)
    assert found.tolist() == by_least_squares(points, influence, tiers)


def test_a_copy_comes_last_in_its_tier_and_noise_goes_by_importance():
    points = zscore(np.random.default_rng(0).standard_normal((200, 4)))[:, [0, 0, 1, 2, 3]]
    influence, tiers = np.array([1, 1, 0.1, 0, 0]), np.array([0, 0, 0, 2, 2])
    first, second, copy, *noise = forward_order(points, influence, tiers, np.array([0, 1, 4, 3, 2]), 0)
    assert ({first, copy}, second, noise) == ({0, 1}, 2, [4, 3])


def test_tiers_come_first_and_keep_the_proportions_within_them():
    rng = np.random.default_rng(0)
    importances, tiers = rng.random(30), rng.integers(3, size=30)
    found = in_tiers(importances, tiers)
    np.testing.assert_array_equal(np.argsort(-found), np.lexsort((-importances, tiers)))
    assert found.sum() == pytest.approx(1)
    assert all(np.ptp((found / importances)[tiers == tier]) < 1e-12 for tier in range(3))


def test_tiers_in_order_are_only_normalised_and_zeros_stay():
    assert in_tiers(np.array([6.0, 0, 3, 1]), np.array([0, 0, 1, 2])) == pytest.approx([0.6, 0, 0.3, 0.1])
