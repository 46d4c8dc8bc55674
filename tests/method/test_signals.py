import numpy as np
import pytest
from partitions import means_of, unweighted
from scipy.sparse.csgraph import connected_components
from scipy.stats import zscore

from dwkmeans.method.search import correlation
from dwkmeans.method.search.correlation import duplicate_groups, find_links
from dwkmeans.method.search.signals import find_bimodal, measure_steps

NOISE = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "even": lambda rng, shape: rng.random(shape),
    "long tail": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "rare flags": lambda rng, shape: rng.binomial(1, 0.03, shape),
    "counts": lambda rng, shape: rng.poisson(0.7, shape),
    "one-hot": lambda rng, shape: np.eye(4)[rng.integers(4, size=(shape[0], shape[1] // 4))].reshape(shape),
}


def standardized(values):
    return unweighted(zscore(values.astype(float)))


def bimodal(values):
    sample = standardized(values)
    return find_bimodal(sample, measure_steps(sample.values), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("cells", "step"),
    [
        (np.linspace(0, 1, 100), 0),
        ([7] * 100, 0),
        ([0] * 95 + [1] * 5, 1),
        ([*np.arange(50) / 4] * 2 + [np.nan] * 300, 0.25),
        ([0] * 51 + [*np.linspace(9, 11, 49)], 0.5 * 10),  # half of the rows lie 10 from the rest
    ],
)
def test_steps(cells, step):
    assert measure_steps(np.array(cells, float)[:, None]) == pytest.approx([step])


@pytest.mark.parametrize("shape", NOISE)
def test_noise_seldom_has_two_peaks(shape):
    assert bimodal(NOISE[shape](np.random.default_rng(0), (2000, 400))).mean() < 0.02


def test_two_peaks_show_only_with_a_dip_between_them():
    rng = np.random.default_rng(0)
    # An even mixture of two Gaussians has one peak up to a distance of 2.
    values = rng.standard_normal((2000, 4)) + (rng.random((2000, 4)) < [0.5, 0.5, 0.05, 0.5]) * [1.9, 5, 8, 7]
    values[:, 3] = values[:, 3].round()
    assert bimodal(values).tolist() == [False, True, True, True]


@pytest.mark.parametrize("shape", NOISE)
def test_noise_is_seldom_correlated(shape):
    rng = np.random.default_rng(0)
    alarms = [find_links(standardized(NOISE[shape](rng, (500, 40)))).correlated.any() for _ in range(100)]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("slab", [3, 1024])
def test_sets_are_the_connected_columns(slab, monkeypatch):
    monkeypatch.setattr(correlation, "SLAB", slab)
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((2000, 30))
    chain, block = sources[:, :5] - sources[:, 1:6], sources[:, 6:10] + sources[:, [10]]
    values = rng.permutation(np.c_[chain, block, sources[:, 11:]], axis=1)
    _, sets = connected_components(np.abs(np.corrcoef(values.T)) > 0.3)
    links = find_links(standardized(values))
    np.testing.assert_array_equal(links.sets[:, None] == links.sets, sets[:, None] == sets)
    np.testing.assert_array_equal(links.correlated, np.bincount(sets)[sets] > 1)


def test_copies_split_one_share_and_prove_no_correlation():
    values = np.random.default_rng(0).standard_normal((1000, 4))
    links = find_links(standardized(np.c_[values, values[:, :1] * [1.8, -1] + 32]))
    assert links.shares == pytest.approx([1 / 3, 1, 1, 1, 1 / 3, 1 / 3])
    assert not links.correlated.any()


def groups_of(values, labels):
    sample = standardized(values)
    return duplicate_groups(find_links(sample), sample, means_of(sample.values, labels), labels)


def test_columns_that_only_the_clusters_make_alike_are_no_duplicates():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    first, second, noise, jitter = rng.standard_normal((4, 1000))
    values = np.c_[
        first + 20 * labels, second + 20 * labels, noise, 0.2 * jitter - noise, first + 20 * labels + jitter / 5
    ]
    assert np.corrcoef(values.T)[0, 1] > 0.98
    assert groups_of(values, labels) == [[0, 4], [2, 3]]


def test_a_chain_of_likeness_joins_no_unlike_ends():
    angles = 0.27 * np.arange(5)  # neighbours correlate at 0.96, and the next but one at 0.86
    values = np.random.default_rng(0).standard_normal((3000, 2)) @ [np.cos(angles), np.sin(angles)]
    assert groups_of(values, np.zeros(3000, int)) == [[0, 1, 2], [3, 4]]
