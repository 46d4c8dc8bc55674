import math

import numpy as np
import pytest
from scipy.stats import zscore

from dwkmeans.method.prepare.bulk import Bulk
from dwkmeans.method.prepare.far_values import FENCE_REACHES, FarGroup, far_groups, fence, real_groups
from dwkmeans.model.schema import Log

BULK = Bulk(-5, 5, 2)


def is_real(far, shift=0, k=3, cells=None):
    """Whether the first column's `far` values stand, if the second is off by `shift` in their rows."""
    values = np.random.default_rng(0).standard_normal((1000, 3))
    if cells is not None:
        values[:, 0] = np.resize(cells, 1000)
    values[: len(far), 0] = far
    values[: len(far), 1] += shift
    groups, scores = far_groups(0, np.sort(values[:, 0]), BULK), zscore(values).clip(-3, 3)
    assert groups
    return real_groups([groups], values, scores - scores.mean(axis=0), k, np.arange(3)) == groups


def test_far_values_are_grouped_at_gaps_wider_than_the_core():
    cells = np.array([-99, -99, -5, 0, 5, 20, 21, 21, 23, 26, np.nan])
    groups = far_groups(1, cells, BULK)
    assert groups == [FarGroup(1, -99, -99, 1), FarGroup(1, 20, 23, 3), FarGroup(1, 26, 26, 1)]
    assert cells[groups[1].holds(np.c_[-cells, cells])].tolist() == [20, 21, 21, 23]


def test_gaps_are_measured_after_the_log():
    groups = far_groups(0, np.array([1, 1e4, 2e4, 1e7]), Bulk(0, 100, 2, Log(0, 1)))
    assert [(group.low, group.high) for group in groups] == [(1e4, 2e4), (1e7, 1e7)]


@pytest.mark.parametrize("code", [-999, -18, 55, 99])
@pytest.mark.parametrize("count", [50, 600])
def test_a_repeated_value_is_real_only_if_another_column_agrees(code, count):
    assert is_real([code] * count, shift=2)
    assert not is_real([code] * count)


def test_a_stray_is_never_real():
    assert not is_real([99, 99], shift=9)


def test_a_tight_group_stands_alone_if_there_is_a_cluster_for_it():
    assert is_real(np.linspace(50, 51, 20))
    assert not is_real(np.linspace(50, 51, 20), k=1)
    assert not is_real(np.linspace(50, 5000, 20))


def test_a_common_tier_is_real_and_a_rare_one_is_a_code():
    assert is_real([99] * 300, cells=[1, 2])
    assert not is_real([99] * 30, cells=[1, 2])


def test_a_fence_stands_halfway_and_only_where_it_is_needed():
    below, above, remote = FarGroup(0, -9, -9, 1), FarGroup(0, 11, 12, 5), FarGroup(0, 1e6, 1e6, 1)
    assert fence(BULK, [below, above], set()) == (-7, 8)
    assert fence(BULK, [below, above], {above}) == (-7, math.inf)
    assert fence(BULK, [above, remote], {above}) == (-math.inf, 12 + FENCE_REACHES * BULK.reach)


def test_halfway_on_a_log_scale_is_the_geometric_mean():
    _, high = fence(Bulk(0, 1e3, 2, Log(0, 1)), [FarGroup(0, 1e5, 1e5, 1)], set())
    assert high == pytest.approx(1e4)
