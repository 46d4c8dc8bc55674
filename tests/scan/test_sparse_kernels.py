"""The sparse kernels, against the dense ones on the same cells."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dwkmeans.method.prepare.matrices import with_sparse_scales
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Column, Schema
from dwkmeans.scan.arrangement import Arrangement
from dwkmeans.scan.block import Block
from dwkmeans.scan.labeller import Labeller
from dwkmeans.scan.scanner import all_distances
from dwkmeans.scan.survey import Draw, survey_block

SHAPES = {
    "n": st.integers(1, 150),
    "p": st.integers(1, 60),
    "seed": st.integers(0, 99),
    "missing": st.sampled_from([0, 0.05, 0.9]),
}


def both_layouts(n, p, seed, missing, dtype="float64", offset=0):
    rng = np.random.default_rng(seed)
    values = (rng.normal(0.5, 1, (n, p)) * (rng.random((n, p)) < rng.random(p))).astype(dtype)
    values[:, 0] += offset
    values[rng.random((n, p)) < missing] = np.nan
    block = Block(values, rng.integers(1, 4, n) * 0.5 if seed % 2 else None)
    return block, Arrangement(is_sparse=True).apply(block)


@given(**SHAPES, k=st.integers(1, 40), dtype=st.sampled_from(["float32", "float64"]), offset=st.sampled_from([0, 1000]))
def test_a_sweep_gives_the_same_labels_and_sums(n, p, seed, missing, k, dtype, offset):
    rng, blocks = np.random.default_rng(seed + 1), both_layouts(n, p, seed, missing, dtype, offset)
    clusters = Clusters(
        rng.normal(size=(k, p)) + offset * (np.arange(p) == 0), (rng.random(p) + 0.1) * (np.arange(p) % 5 < 4)
    )
    labeller = Labeller(Schema(tuple(Column(str(at)) for at in range(p))), clusters)
    np.testing.assert_allclose(*(all_distances(block, clusters) for block in blocks), rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(*(labeller.labels(block) for block in blocks))
    expected, found = (labeller.describe(block, np.empty(0, int))[1] for block in blocks)
    for name in ("sizes", "present", "sums", "squares", "absolutes"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-8)
    np.testing.assert_allclose(found.raw.squares[:-1], expected.raw.squares[:-1], atol=1e-8)
    np.testing.assert_allclose(found.raw.present, expected.raw.present)


@given(**SHAPES)
def test_the_survey_gives_the_ends_and_the_scales_of_numpy(n, p, seed, missing):
    block, compressed = both_layouts(n, p, seed, missing)
    expected, found = (survey_block(each, Draw(0, None, 0)) for each in (block, compressed))
    for name in ("low", "high", "missing"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    cells = np.ma.masked_invalid(block.values)
    gaps = cells - (means := np.ma.average(cells, 0, block.weights))
    scales = [means, np.ma.average(gaps**2, 0, block.weights) ** 0.5, np.ma.average(abs(gaps), 0, block.weights)]
    columns = with_sparse_scales([Column("")] * p, found)
    np.testing.assert_allclose(
        np.transpose([column.scale for column in columns]), np.ma.filled(np.ma.array(scales), 0), atol=1e-7
    )
