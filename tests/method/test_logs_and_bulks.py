import numpy as np
import pytest
from partitions import unweighted
from scipy import stats

from dwkmeans.method.prepare.bulk import find_bulks
from dwkmeans.method.prepare.logs import find_log

NORMAL = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
AMOUNTS = np.exp(NORMAL)


def log_of(cells):
    return find_log(cells, np.ones(len(cells)), stats.skew(cells))


def bulk_of(*parts):
    cells = np.concatenate(parts).astype(float)
    return find_bulks(unweighted(cells[:, None]), np.sort(cells)[None])[0]


@pytest.mark.parametrize(("base", "factor"), [(0, 1), (0, 1e-9), (0, -1), (1000, 1), (1000, -1)])
def test_the_log_recovers_the_gaussian_behind_amounts(base, factor):
    cells = base + factor * AMOUNTS
    log = log_of(cells)
    assert log.origin == pytest.approx(base, rel=1e-3)
    assert abs(stats.pearsonr(log.apply(cells), NORMAL)[0]) > 0.99
    np.testing.assert_allclose(log.undo(log.apply(cells)), cells)


def test_a_few_refunds_leave_the_log_at_zero():
    assert log_of(np.r_[AMOUNTS, -AMOUNTS[::400]]).origin == 0


def test_a_small_far_cluster_is_no_tail():
    cells = np.r_[NORMAL, 12 + NORMAL[::40]]
    assert stats.skew(cells) > 2
    assert log_of(cells) is None


@pytest.mark.parametrize("far", [[], [1e6], [-40, 55], [-999] * 3000, [99] * 3000])
def test_the_bulk_of_a_gaussian_is_all_of_it_and_nothing_else(far):
    bulk = bulk_of(NORMAL, far)
    assert (bulk.low, bulk.high, bulk.log) == (NORMAL[0], NORMAL[-1], None)
    assert bulk.reach == pytest.approx(np.ptp(stats.norm.interval(0.8)), rel=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_kept_and_a_typo_beyond_it_is_not(sign):
    amounts = sign * AMOUNTS**1.5
    bulk = bulk_of(amounts, [sign * 1e9])
    assert bulk.log
    assert (bulk.low, bulk.high) == (amounts.min(), amounts.max())


def test_one_negative_value_among_amounts_is_far_but_a_signed_scale_is_whole():
    amounts = np.arange(0, 100, 0.25)
    assert bulk_of(amounts, [-1] * 20).low == 0
    assert bulk_of(amounts, [-1, -2]).low == -2
    assert bulk_of(np.arange(-1, 30)).low == -1


def test_a_skewed_count_of_few_values_gets_no_log():
    cells = np.repeat(np.arange(6), [1000, 100, 30, 10, 5, 2])
    assert stats.skew(cells) > 2
    assert bulk_of(cells).log is None
