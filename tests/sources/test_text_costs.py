"""Small and wide text files cost no query, and read as DuckDB would read them."""

import contextlib
import os
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import pytest

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.parquet.part import Part
from dwkmeans.sources.text import dialect, files, head, parse
from dwkmeans.sources.text.regular import WIDE
from dwkmeans.storage.locations import Location


def opened(*paths, **options):
    return files.CsvFiles([Location.of(path) for path in paths], ReadOptions(**options), lambda names: [])


def cells(source):
    return source.records(source.names).read(slice(0, source.chunking(source.names).n_rows))


def numbers(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)).round(2)).add_prefix("c")


@pytest.fixture
def no_duckdb(monkeypatch):
    monkeypatch.setattr(duckdb, "connect", mock.Mock(side_effect=AssertionError("connected")))


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"encoding": "utf-16", "lineterminator": "\r\n"}])
def test_small_files_share_one_copy(tmp_path, no_duckdb, form):
    table = numbers(600, 3).assign(note='a "b", c')
    for at in range(30):
        table[20 * at : 20 * at + 20].to_csv(tmp_path / f"{at}.csv", index=False, **form)
    source = open_table(tmp_path).source
    pd.testing.assert_frame_equal(cells(source).to_pandas(), table)
    assert len(os.listdir(source.places()[0].parent.path)) == 1
    assert source.origins(slice(30, 45)) == [(f"{tmp_path}/1.csv", slice(10, 20)), (f"{tmp_path}/2.csv", slice(0, 5))]


def test_a_wide_file_is_parsed_in_groups(tmp_path, no_duckdb, monkeypatch):
    monkeypatch.setattr(head, "HEAD_BYTES", 200_000)
    monkeypatch.setattr(parse, "GROUP_CELLS", 1)
    (table := numbers(600, WIDE + 1).mask(lambda own: own > 2)).to_csv(tmp_path / "t.csv", index=False)
    source = opened(tmp_path / "t.csv")
    assert source.chunking(source.names).chunks[0].tolist() == [0, 256, 512, 600]
    np.testing.assert_array_equal(cells(source).to_pandas(), table)


def test_a_late_word_needs_no_query_and_is_located(tmp_path, no_duckdb, monkeypatch):
    monkeypatch.setattr(dialect, "HEAD_CELLS", 1)
    numbers(50, 2).to_csv(tmp_path / "1.csv", index=False)
    (tmp_path / "2.csv").write_text((tmp_path / "1.csv").read_text() + "oops,1\n")
    with pytest.raises(InputError, match=r"'oops' in .*2\.csv, row 50 .* line 52"):
        WKMeans(2).fit(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_columns_of_text_are_sampled_together(tmp_path, suffix):
    table = (numbers(30, 200) > 0).map(lambda cell: "AB" if cell else "BB")
    getattr(table, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    source = open_table(path).source
    with mock.patch.object(Part, "read", autospec=True, side_effect=Part.read) as read:
        assert {column.kind.name for column in source.columns(source.names)} == {"CATEGORY"}
    assert read.call_count == 1


ODD_CELLS = [
    *["", " ", "NA", " NA", "-999", "nan", "NAN", "-nan", "nan(1)", "+inf", "Infinity", "infinit", "1e999", "1e-999"],
    *[" 1.5", "1.5 ", "1\f", "1\u00a0", "+1", "+-1", "1_000", "0x10", "1.", ".5", "007", "-0", "1e", "1d3", "1,5"],
    *["9007199254740993", "1234567890123456", "1.234567890123456789", "1e30", "true", "1.234,5", "#x", "\ufeffa"],
    *['"1.5"', '"1,5"', '""', '"NA"', '"a""b"', 'a"b', '"a" ', ' "a"', '"a\nb"', '"a\r\nb"', '"a\\"b"', '"a', "1\n"],
]


@pytest.mark.parametrize(
    ("delimiter", "decimal", "other"), [(",", ".", "2"), (";", ",", "2"), ("\t", ".", "word"), (";", ",", "word")]
)
def test_both_parsers_read_odd_cells_alike(tmp_path, monkeypatch, delimiter, decimal, other):
    def outcome():
        try:
            table = cells(opened(path, decimal=decimal, delimiter=delimiter, na_values=["-999"]))
        except InputError as error:
            return str(error)
        return repr((table.schema.types, table.to_pydict()))

    monkeypatch.setattr(dialect, "HEAD_CELLS", 1)
    connection = contextlib.nullcontext(duckdb.connect())
    monkeypatch.setattr(files, "connect", lambda scratch: connection)  # connecting takes longer than the rest
    path, usual = tmp_path / "t.csv", [f"1{decimal}5", other]
    for cell in ODD_CELLS:
        for last in ([cell, usual[1]], [usual[0], cell]):
            path.write_bytes("\n".join(map(delimiter.join, [["a", "b"], *[usual] * 25, last])).encode())
            found = outcome()
            with mock.patch.object(files, "parse_regular", return_value=None):
                assert found == outcome(), last


def test_a_large_file_with_words_keeps_the_order_of_its_rows(tmp_path):
    rows = np.arange(600_000)
    table = pd.DataFrame(
        {"a": rows + 0.5, "b": np.sqrt(rows), "c": np.cbrt(rows), "word": np.array(["p", "q"])[rows % 2]}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    data = open_table(tmp_path / "t.csv")
    found = data.values(["a"], data.plan(["a"], data.block_size(["a"], 1))).collect()
    np.testing.assert_array_equal(np.concatenate(found).ravel(), table.a)
