"""Objects and stores that `anndata` itself makes."""

import json

import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from cells import Counts
from rounds import before_each_round
from scipy import sparse
from tables import ari

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.execution.table import Table

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore")

PLANTED = Counts(1500, 600, filled=0.12, marked=0.25, markers=10)
COUNTS, LABELS = PLANTED.arrays()


def cells(form=sparse.csr_matrix, counts=COUNTS, labels=LABELS):
    rows = np.arange(len(labels))
    obs = {
        "kind": pd.Categorical(np.array(list("abcd"))[labels]),
        "depth": counts.sum(axis=1).astype(float),
        "age": pd.array(np.where(rows % 4, rows % 50, None), "Int64"),
        "note": np.array([f"n{row}" for row in rows], object),
    }
    index = pd.Index([f"cell{row}" for row in rows], object)
    layers = {"noise": sparse.csr_matrix(counts[np.random.default_rng(0).permutation(rows)])}
    return anndata.AnnData(
        form(counts), pd.DataFrame(obs, index), pd.DataFrame(index=pd.Index(PLANTED.names, object)), layers=layers
    )


def write(data, path, zarr_format=3):
    anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=zarr_format), "/", data)
    zarr.consolidate_metadata(path)
    return path


@pytest.mark.parametrize("zarr_format", [None, 2, 3])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array.toarray])
def test_objects_and_stores_give_the_clusters_of_their_matrix(tmp_path, form, zarr_format, monkeypatch):
    monkeypatch.setattr("dwkmeans.sources.sparse.stored.PORTION_CELLS", 5000)
    data = cells(form)
    table = open_table(
        write(data, tmp_path / "t.zarr", zarr_format) if zarr_format else data, describe_only=["kind", "age"]
    )
    model, expected = WKMeans(4, random_state=0).fit(table), WKMeans(4, random_state=0).fit(COUNTS)
    np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
    assert set(model.get_feature_names_out()) == set(PLANTED.names[:40])
    groups = data.obs.groupby(expected.labels_)
    np.testing.assert_allclose(model.describe().age, groups.age.mean().astype(float))
    shares = model.profiles().query("column == 'kind'").pivot(index="cluster", columns="level", values="share")
    np.testing.assert_allclose(shares, groups.kind.value_counts(normalize=True).unstack())
    np.testing.assert_array_equal(model.predict(data[:, ::-1].copy()), expected.labels_)


def test_an_object_keeps_its_names():
    data = cells()
    model = WKMeans(4, random_state=0).fit(data)
    taken = model.transform(data)
    assert list(taken.var_names) == list(data.var_names[model.get_support()]) and sparse.issparse(taken.X)
    assert model.assign(data).index.equals(data.obs_names)


def test_a_layer_can_be_chosen(tmp_path):
    for table in (cells(), write(cells(), tmp_path / "t.zarr")):
        assert ari(LABELS, np.asarray(WKMeans(4).fit(open_table(table, layer="noise")).labels_)) < 0.1
        with pytest.raises(InputError, match="Did you mean 'noise'"):
            open_table(table, layer="nois")
    with pytest.raises(InputError, match="AnnData"):
        open_table(COUNTS, layer="noise")


def test_the_commands(cli):
    write(data := cells(sparse.csc_matrix), "t.zarr")
    summary = json.loads(cli("fit t.zarr -k 4 --normalize log --keep note --describe-only kind -o run --json").out)
    labels = pd.read_parquet("run/labels.parquet")
    assert list(labels.obs_names) == list(data.obs_names) and list(labels.note) == list(data.obs.note)
    for cluster, markers in enumerate(summary["markers"]):
        assert all(
            name.startswith(f"type{np.bincount(LABELS[labels.cluster == cluster]).argmax()}_") for name in markers
        )

    cli("select run t.zarr -o selected.zarr --keep kind,depth")
    selected = anndata.read_zarr("selected.zarr")
    assert (COUNTS[:, :40] != selected.X).nnz == 0 and list(selected.var_names) == PLANTED.names[:40]
    assert list(selected.obs_names) == list(data.obs_names) and list(selected.obs.kind) == list(data.obs.kind)
    cli("select run t.zarr -o selected.parquet")
    np.testing.assert_array_equal(pd.read_parquet("selected.parquet").iloc[:, 1:], COUNTS[:, :40].toarray())

    cli("convert t.zarr rows.zarr")
    cli("convert t.zarr rows.zarr --overwrite")
    cli("predict run rows.zarr -o again.parquet")
    np.testing.assert_array_equal(pd.read_parquet("again.parquet").cluster, labels.cluster)
    sparse.save_npz("t.npz", COUNTS)
    cli("fit t.npz -k 4 --normalize log -o plain")
    assert ari(zarr.open_array("plain/labels.zarr/cluster")[:], labels.cluster) > 0.99
    assert "filled: 10" in cli("inspect t.npz").out


def test_a_cluster_and_a_resumed_fit_give_the_same_bits(client, tmp_path, monkeypatch):
    path = write(
        cells(sparse.csr_matrix, *Counts(60_000, 600, filled=0.12, marked=0.25, markers=10).arrays()),
        tmp_path / "t.zarr",
    )
    table, model = (
        open_table(path, describe_only="kind"),
        WKMeans(4, random_state=0, checkpoint=tmp_path / "checkpoint"),
    )
    model.fit(table).save(tmp_path / "cluster.json")
    with dask.config.set(scheduler="threads"):
        with monkeypatch.context() as patch, pytest.raises(AttributeError):
            before_each_round(patch, lambda: None.stopped)
            model.fit(table)
        monkeypatch.delattr(Table, "survey")
        model.fit(table).save(tmp_path / "resumed.json")
    assert (tmp_path / "cluster.json").read_text() == (tmp_path / "resumed.json").read_text()


@pytest.mark.parametrize(("part", "value"), [("indices", 600), ("indices", -1), ("indptr", 10**6)])
def test_indices_that_lead_nowhere_are_refused(tmp_path, part, value):
    zarr.open_array(write(cells(), tmp_path / "t.zarr") / "X" / part)[5] = value
    with pytest.raises(InputError, match="damaged"):
        WKMeans(4).fit(tmp_path / "t.zarr")


@pytest.mark.parametrize("compat", ["0.13", "0.14"])
def test_each_encoding_of_names_is_read(tmp_path, compat):
    data = cells()
    data.layers["twice"] = 2 * data.X
    data.write_zarr(tmp_path / "cells.zarr", compat=compat)
    stored, held = (
        WKMeans(4, random_state=0).fit(open_table(each, layer="twice", describe_only=["kind"]))
        for each in (tmp_path / "cells.zarr", data)
    )
    pd.testing.assert_frame_equal(stored.describe(), held.describe())
