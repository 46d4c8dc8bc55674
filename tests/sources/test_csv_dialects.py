"""Each way to spell a table in text gives the same numbers under the same names."""

import bz2
import csv
import gzip
import io
import lzma
import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import duckdb
import numpy as np
import pandas as pd
import pytest
from test_csv import read

from dwkmeans import InputError
from dwkmeans.jobs.inputs import Input
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.text.files import CsvFiles
from dwkmeans.storage.locations import Location, digest

pytestmark = pytest.mark.usefixtures("either_parser")

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.uniform(1, 200, (300, 3)).round(2), columns=["a", "b", "c"])
WHOLE = pd.DataFrame(RANDOM.integers(100, 999, (300, 3)), columns=["a", "b", "c"]).astype(float)
THREE_PLACES = (TABLE / 7 + 1).round(3)
NAMED_ROWS = TABLE.set_axis([f"gene{row}" for row in range(300)])
NO_NAMES = ["x0", "x1", "x2"]


def text(table=TABLE, **options):
    return table.to_csv(**{"index": False, **options})


def body(table=TABLE, **options):
    return text(table, header=False, **options)


def saved(**options):
    np.savetxt(stream := io.StringIO(), TABLE, **options)
    return stream.getvalue()


@pytest.fixture
def write(tmp_path):
    def written(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return written


def opened(*paths, partitions=(), **options):
    return CsvFiles([Location.of(path) for path in paths], ReadOptions(**options), lambda names: [], partitions)


HOLES = TABLE.mask(np.arange(900).reshape(300, 3) % 50 == 4)
WORDY = TABLE.assign(place="Room 1234, left; up")
FORMS = {
    **{
        f"quoted text among {mark!r}": (text(WORDY, sep=mark, quoting=csv.QUOTE_NONNUMERIC), TABLE) for mark in ",;\t| "
    },
    **{f"bare prose among {mark!r}": (text(WORDY, sep=mark), TABLE) for mark in "\t|"},
    "backslashes": (text(TABLE.assign(note='a "b", c'), doublequote=False, escapechar="\\"), TABLE),
    "whole numbers between spaces": (text(WHOLE, sep=" ", float_format="%d"), WHOLE),
    "the same with no names": (body(WHOLE, sep=" ", float_format="%d"), WHOLE.set_axis(NO_NAMES, axis=1)),
    "aligned": (TABLE.to_string(index=False), TABLE),
    "aligned with row numbers": (TABLE.to_string(), TABLE),
    "aligned with no names": (saved(fmt="%10.2f"), TABLE.set_axis(NO_NAMES, axis=1)),
    "NumPy's header": (saved(header="made by us\na b c"), TABLE),
    "spaces and tabs": (text(sep=" ").replace(" ", " \t "), TABLE),
    "empty cells between spaces": (text(HOLES, sep=" "), HOLES),
    "decimal commas between spaces": (text(sep=" ", decimal=","), TABLE),
    "decimal commas with no names": (body(sep=";", decimal=","), TABLE.set_axis(NO_NAMES, axis=1)),
    "a space in a label, and no names": (
        "".join(f"Room {row},{line}" for row, line in enumerate(body().splitlines(keepends=True))),
        TABLE.set_axis(["x1", "x2", "x3"], axis=1),
    ),
    "a late whole number": (text(sep=";", decimal=",") + "1;2;3\n", pd.concat([TABLE, WHOLE[:1] * 0 + [1, 2, 3]])),
    "thousands in one column": ("a\n987\n1 234\n12 345\n", pd.DataFrame({"a": [987.0, 1234, 12345]})),
    "Excel's line": ("sep=:\r\n" + text(sep=":", lineterminator="\r\n"), TABLE),
    "row names": (text(NAMED_ROWS, sep="\t", index=True, index_label=False), TABLE),
    "R's own table": (text(TABLE.rename(index=str), sep=" ", index=True, index_label=False, quoting=2), TABLE),
    "rows that close with a delimiter": ("a,b,c\n" + body().replace("\n", ",\n"), TABLE),
    "names that close with a delimiter": ("a,b,c,\n" + body(), TABLE),
    "a title as wide as the table": ("Sales, by region, 2020\n\n" + text(), TABLE),
    "a title of two lines in quotes": ('"Sales\nby region"\n' + text(), TABLE),
    "a long cell": (text(TABLE.assign(note=["x" * 200_000] + ["y"] * 299)), TABLE),
    "a cell longer than the head": (text(TABLE.assign(note=["y"] * 9 + ["x\n" * 2_500_000] + ["y"] * 290)), TABLE),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dialect(write, form):
    content, table = FORMS[form]
    pd.testing.assert_frame_equal(read(write(content)), table.reset_index(drop=True))


@pytest.mark.parametrize("inner", ["\n", "\r\n"])
@pytest.mark.parametrize("outer", ["\n", "\r\n"])
def test_line_breaks_in_quoted_names(write, inner, outer):
    path = write(f'"Price{inner}(USD)","Mass{inner}(kg)",c{outer}' + body(lineterminator=outer))
    pd.testing.assert_frame_equal(read(path), TABLE.set_axis(["Price\n(USD)", "Mass\n(kg)", "c"], axis=1))


@pytest.mark.parametrize(
    "notes",
    [["kg,m/s,°C"], [",,mm"], ["mm,mm,mm"], ['"Age, in years?","How\nfar?",Why?', '"{""Id"":1}","{""Id"":2}",Q3']],
)
def test_notes_below_the_names_are_skipped_with_a_warning(write, caplog, notes):
    pd.testing.assert_frame_equal(read(write("\n".join(["a,b,c", *notes, body()]))), TABLE)
    assert caplog.text.count("is skipped") == len(notes)


def test_a_first_row_of_missing_cells_is_no_note(write):
    assert len(read(write("a,b,c\nNA,-,gone\n" + body()), na_values="gone")) == 301


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\nunknown,unknown,unknown\n" + body(), "has 'unknown'"),
        ("a,b,c\n1,oops,3\n" + body(), "has 'oops'"),
        ("a,b\n" + "".join(f"{row},2,5\n" for row in range(9)), "Line 1 .* has 2 fields"),
        ("a,b,c,d\n" + body(), "Line 1 .* has 4 fields"),
        ("1.5,2.5\n" + body(), "Line 1 .* has 2 fields"),
        (text() + "1,\0,3\n", "line 302 has a NUL byte"),
        (text(sep="~"), "'~' between numbers.*--delimiter"),
        ('"a\nb",c\n1,2\n3,4\n5\n6,7\n', "fewer than 2 fields on line 5"),
    ],
    ids=range(8),
)
def test_what_fits_no_dialect_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("picked", [["1,3"] + ["2"] * 299, ["1,3", "2,4", "1"] * 100, ["3,1", "1,2,3", "2,1"] * 100])
def test_choices_do_not_change_the_decimal_mark(write, delimiter, picked):
    path = write(text(THREE_PLACES.assign(picked=picked), sep=delimiter, float_format="%.3f"))
    pd.testing.assert_frame_equal(read(path, exclude="picked"), THREE_PLACES)


@pytest.mark.parametrize(("decimal", "stray"), [(".", "1,3"), (",", "1.3")])
def test_a_stray_cell_does_not_settle_an_unclear_mark(write, decimal, stray):
    table = THREE_PLACES.assign(other=[stray] + ["2"] * 299)
    with pytest.raises(InputError, match="--decimal"):
        read(write(text(table, sep=";", decimal=decimal, float_format="%.3f")), exclude="other")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "цена,масса,рост"),
        ("cp1251", "x,y,Возраст"),
        ("cp1252", "größe,año,æble"),
        ("cp1252", "Price £,Cost £,£/m²"),
        ("cp1252", "é,à,°C"),
        ("cp1252", "Größe,Höhe,Länge"),
        ("utf-8", "цена,价格,é"),
        ("utf-16", "цена,价格,é"),
    ],
)
@pytest.mark.parametrize("rows", [20, 300])
def test_names_keep_their_letters(write, encoding, names, rows):
    assert list(read(write(f"{names}\n{body(TABLE[:rows])}".encode(encoding)))) == names.split(",")


def test_a_given_encoding_holds(write):
    assert list(read(write(f"τιμή,b,c\n{body()}".encode("cp1253")), encoding="cp1253")) == ["τιμή", "b", "c"]


def test_a_zip_holds_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.csv.zip", "w") as archive:
        archive.writestr("__MACOSX/._1.csv", "\0")
        archive.writestr("1.csv", text())
    pd.testing.assert_frame_equal(read(path), TABLE)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("2.csv", text())
    with pytest.raises(InputError, match="zip archive of 2 files"):
        read(path)


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)])
def test_compression_is_known_behind_a_query(write, suffix, compress):
    path = write(compress(text().encode()), f"t.csv.{suffix}")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            table = read(f"http://127.0.0.1:{server.server_port}/{path.name}?key=1")
        finally:
            server.shutdown()
    pd.testing.assert_frame_equal(table, TABLE)


def test_a_progress_bar_that_cannot_be_set(write, monkeypatch):
    execute = duckdb.DuckDBPyConnection.execute

    def as_in_a_notebook(connection, query, *arguments):
        if "progress_bar" in query:
            raise duckdb.InvalidInputException("required package 'ipywidgets' is missing")
        return execute(connection, query, *arguments)

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "execute", as_in_a_notebook)
    pd.testing.assert_frame_equal(read(write(text())), TABLE)


def records(source, name):
    edges = np.array([0, source._reader.file_edges[-1]])
    return Input(source, {}).kept([name], edges).collect("")[0][name]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(("long", "kind"), [(2**53 + 1, "int64"), (1 - 2**63, "int64"), (2**64 - 1, "uint64")])
def test_long_whole_numbers_stay_exact(write, late, long, kind):
    ids = [*range(5000), long] if late else [long, *range(5000)]
    column = records(opened(write("id,x\n" + "".join(f"{each},1.5\n" for each in ids))), "id")
    assert column.type == kind and column.to_pylist() == ids


def test_a_long_number_in_one_file_makes_text_of_all(write):
    ids = [10**15 - 1] * 3000 + [10**30 + 1]
    first, second = (
        write("id,x\n" + "".join(f"{each},1e30\n" for each in own), f"{len(own)}.csv") for own in (ids[:9], ids[9:])
    )
    source = opened(first, second)
    assert records(source, "id").to_pylist() == list(map(str, ids)) and records(source, "x").type == "double"


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_copies_are_private(write, monkeypatch, either_parser):
    modes, unlink = [], os.unlink
    monkeypatch.setattr(
        os, "unlink", lambda path, **more: modes.append(os.stat(path, **more).st_mode) or unlink(path, **more)
    )
    source = opened(write(text().encode("utf-16")))
    modes += [os.stat(place.path).st_mode for place in (source.places()[0], source.places()[0].parent)]
    has_tidy_copy = either_parser == "DuckDB"
    assert len(modes) >= 2 + has_tidy_copy and not any(mode & 0o077 for mode in modes)


def test_partitions_and_changes(write):
    source = opened(write(text()), partitions=[{"month": "7"}])
    assert set(records(source, "month").to_pylist()) == {7}
    write(text(TABLE[:9]))
    with pytest.raises(InputError, match="has changed"):
        source.watch.check()


@pytest.mark.parametrize(
    ("content", "described"),
    [
        (text(), "utf-8, delimiter ',', decimal '.', header on line 1"),
        (body().encode("utf-8-sig"), "utf-8, delimiter ',', decimal '.', no header"),
        (text(sep="\t").encode("utf-16"), r"utf-16, delimiter '\t', decimal '.', header on line 1"),
        (f"°C\n\n{text(sep=';')}".encode("cp1252"), "cp1252, delimiter ';', decimal '.', header on line 3"),
        (text(TABLE[["a"]]), "utf-8, delimiter ',', decimal '.', header on line 1"),
    ],
    ids=range(5),
)
def test_the_fingerprint_that_checkpoints_hold(write, content, described):
    class Style:
        def __repr__(self):
            return "NumberFormat(decimal='.', na_values=('gone',))"

    path = write(content)
    assert opened(path, na_values=["gone"]).fingerprint() == digest(
        [described, Style(), Location.of(path).fingerprint()]
    )
