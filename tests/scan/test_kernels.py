import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import squared_distances

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Block
from dwkmeans.scan.scanner import all_distances, assign, sweep
from dwkmeans.scan.survey import plan_draws, survey_block

seeds, dtypes = st.integers(0, 1000), st.sampled_from(["float32", "float64"])


@given(
    st.integers(1, 300),
    st.integers(1, 70),
    st.integers(1, 21),
    dtypes,
    st.sampled_from([0, 0.003, 0.5]),
    st.booleans(),
    seeds,
)
def test_sweep_matches_numpy(n, p, k, dtype, missing, weighted, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, p)).astype(dtype)
    values[rng.random((n, p)) < missing] = np.nan
    centers, factors = rng.standard_normal((k, p)), rng.random(p) + 0.01
    weights = rng.integers(0, 4, n).astype(float) if weighted else None

    labels, distances, margins = assign(Block(values), Clusters(centers, factors))
    expected, usable = squared_distances(values, centers, factors), ~np.isnan(values).all(axis=1)
    assert ((labels >= 0) == usable).all()
    np.testing.assert_allclose(distances, expected.min(axis=1), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(expected[np.arange(n), labels], expected.min(axis=1), rtol=1e-4, atol=1e-5)
    second = np.sort(np.c_[expected, np.full(n, np.inf)], axis=1)[:, 1]
    np.testing.assert_allclose(distances + margins, second, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(all_distances(Block(values), Clusters(centers, factors)), expected, rtol=1e-4, atol=1e-5)

    stats = sweep(Block(values, weights), Clusters(centers, factors))
    members = (labels == np.arange(k)[:, None]) * (1 if weights is None else weights)
    gaps = np.nan_to_num(values - centers[labels])
    np.testing.assert_allclose(stats.sizes, members.sum(axis=1))
    np.testing.assert_allclose(stats.present, members @ (~np.isnan(values)).astype(float))
    np.testing.assert_allclose(stats.sums, members @ gaps, atol=1e-9)
    np.testing.assert_allclose(stats.squares, (members @ gaps**2).sum(axis=0))
    np.testing.assert_allclose(stats.absolutes, (members @ np.abs(gaps)).sum(axis=0))


def test_statistics_of_parts_add_up_to_the_whole():
    rng = np.random.default_rng(0)
    values, centers, factors = rng.standard_normal((500, 7)), rng.standard_normal((3, 7)), np.ones(7)
    merged = ClusterStats.merge(
        [sweep(Block(part), Clusters(centers, factors)) for part in np.split(values, [0, 1, 200])]
    )
    np.testing.assert_allclose(merged.within + merged.between, len(values) * values.var(axis=0))


def test_close_centres_far_from_the_origin_keep_their_digits():
    centers = np.array([[0.0], [1e5], [1e5 + 0.5]])
    values = np.float32([[1], [1e5 + 0.2], [1e5 + 0.3]])
    assert assign(Block(values), Clusters(centers, np.ones(1))).labels.tolist() == [0, 1, 2]


@given(st.lists(st.integers(0, 999), max_size=12), st.integers(1, 9), seeds)
def test_survey_does_not_depend_on_the_blocks(cuts, p, seed):
    values = np.random.default_rng(seed).standard_normal((1000, p)).round(1)
    values[::7, 0] = np.nan

    def surveyed(parts):
        lengths = np.array([len(part) for part in parts])
        draws = plan_draws(lengths, lengths, 100, np.random.default_rng(0))
        return Survey.merge([survey_block(Block(part), draw) for part, draw in zip(parts, draws, strict=True)])

    whole, split = surveyed([values]), surveyed(np.split(values, sorted(cuts)))
    np.testing.assert_equal(vars(split), vars(whole))
    np.testing.assert_equal((split.low, split.high), (np.nanmin(values, axis=0), np.nanmax(values, axis=0)))
    np.testing.assert_equal(np.nanmax(split.extremes, axis=0), split.high)
    assert split.missing[0] == 143
    assert split.sample_weights.sum() == pytest.approx(1000)


SWEEP = """
import numpy as np
from llvmlite import binding
binding.get_host_cpu_features = lambda: binding.FeatureMap()
from dwkmeans.scan.simd import STRIP_BYTES
from dwkmeans.scan.scanner import assign
from dwkmeans.model.clusters import Clusters
from dwkmeans.scan.block import Block
values = np.random.default_rng(0).standard_normal((200, 19), dtype="float32")
print(STRIP_BYTES, assign(Block(values), Clusters(values[:5].astype(float), np.ones(19))).labels.tolist())
"""


def test_kernel_runs_without_wide_vectors_and_with_no_folder_for_its_cache():
    env = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    printed = subprocess.check_output([sys.executable, "-c", SWEEP], env=env | {"NUMBA_CPU_NAME": "generic"}, text=True)
    values = np.random.default_rng(0).standard_normal((200, 19), dtype="float32")
    assert printed.strip() == f"64 {squared_distances(values, values[:5], 1).argmin(axis=1).tolist()}"


OTHER_REGISTERS = """
import sys, pytest
from llvmlite import binding
real = binding.get_host_cpu_features
binding.get_host_cpu_features = lambda: {"avx512f": not real().get("avx512f")}
import dwkmeans.scan.simd
binding.get_host_cpu_features = real
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", sys.argv[1] + "::test_sweep_matches_numpy"]))
"""


def test_the_layout_for_the_other_size_of_register_gives_the_same_sums(tmp_path):
    """LLVM splits or widens its vectors, so any CPU can run both."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", OTHER_REGISTERS, __file__], env=env, check=True)
