import numpy as np
import pytest
from scipy import stats

from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_summaries import moments, outline, sorted_columns


def outline_of(cells, share=0.8, most_dropped=3):
    return [each[0] for each in outline(sorted_columns(np.array(cells, float)[:, None]), share, most_dropped)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_columns_are_sorted_with_holes_last(dtype):
    values = np.random.default_rng(0).standard_normal((2345, 3)).astype(dtype)
    values[::7, 1] = np.nan
    np.testing.assert_array_equal(sorted_columns(values), np.sort(values, axis=0).T, strict=True)


@pytest.mark.parametrize("seed", range(5))
def test_outline_is_the_shortest_window_and_what_no_gap_parts_from_it(seed):
    cells = np.random.default_rng(seed).standard_cauchy(300).round(1)
    distinct = np.unique(cells)
    core = min(np.lib.stride_tricks.sliding_window_view(distinct, int(0.8 * len(distinct))), key=np.ptp)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > np.ptp(core)) + 1)
    bulk = next(run for run in runs if core[0] in run)
    assert outline_of(cells) == pytest.approx([len(bulk), np.ptp(core), bulk[0], bulk[-1]])


@pytest.mark.parametrize(
    ("cells", "n_values_low_high"),
    [
        ([1, 2, 3, 4, 5, 6, 7, -9, 98, 99], [7, 1, 7]),
        ([*range(20), *[999] * 500, np.nan], [20, 0, 19]),
        ([0.1, 0.2, 0.3, 0.4], [4, 0.1, 0.4]),
        ([0] * 99 + [1], [2, 0, 1]),
        ([5, 5, np.nan], [1, 5, 5]),
        ([np.nan, np.nan], [0, 0, 0]),
    ],
)
def test_outline_of_few_values(cells, n_values_low_high):
    n_values, _, low, high = outline_of(cells)
    assert [n_values, low, high] == n_values_low_high


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1), (0, 1e150), (0, 1e-150)])
def test_moments_are_those_of_the_repeated_cells_in_range(origin, unit):
    rng = np.random.default_rng(0)
    cells, repeats = rng.gamma(2, size=500), rng.integers(4, size=500)
    cells[::9] = np.nan
    kept = np.repeat(cells, repeats)
    kept = kept[(kept >= 0.5) & (kept <= 5)]
    low, high = origin + unit * np.array([[0.5], [5]])
    found = moments(Sample(origin + unit * cells[:, None], repeats.astype(float)), low, high)
    assert [(found.mean[0] - origin) / unit, found.deviation[0] / unit, found.absolute[0] / unit, found.skew[0]] == (
        pytest.approx([kept.mean(), kept.std(), np.abs(kept - kept.mean()).mean(), stats.skew(kept)], rel=1e-5)
    )


def test_a_constant_column_has_exactly_no_spread():
    ends = np.array([0.1])
    assert np.ravel(moments(Sample(np.full((77, 1), 0.1), np.ones(77)), ends, ends)).tolist() == [0.1, 0, 0, 0]
