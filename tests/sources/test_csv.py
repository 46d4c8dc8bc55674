import gc
import gzip

import numpy as np
import pandas as pd
import pytest
from tables import frame

from dwkmeans import InputError, WKMeans, open_table
from dwkmeans.model.schema import Kind
from dwkmeans.sources.spool import Spool
from dwkmeans.sources.text import files as csv_input

pytestmark = pytest.mark.usefixtures("either_parser")

TABLE = frame(60)[0].rename(columns={"a": "größe"}).assign(count=np.arange(60) * 50.0, note="café, au lait")
TABLE.loc[3, "b"] = np.nan
NUMBERS = TABLE.drop(columns="note")


def text(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def read(path, **options):
    """The columns of numbers."""
    data = open_table(path, **options)
    names = [column.name for column in data.schema.features if column.kind is Kind.NUMBER]
    values = data.values(names, data.plan(names, data.block_size(names, 1)))
    return pd.DataFrame(np.vstack(values.collect("")), columns=names)


def with_line(line, at, content=None):
    lines = (content or text()).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


FORMS = {
    "clean": text(),
    "tabs": text(sep="\t"),
    "pipes": text(sep="|"),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "thousands": text(TABLE.assign(count=[f"{cell:,.1f}" for cell in TABLE["count"]])),
    "European thousands": text(
        TABLE.assign(count=[f"{cell:,.0f}".replace(",", ".") for cell in TABLE["count"]]), sep=";", decimal=","
    ),
    "negatives in brackets": text(TABLE.assign(c=[f"({-cell})" if cell < 0 else cell for cell in TABLE.c])),
    "trailing minus": text(TABLE.assign(c=[f"{-cell}-" if cell < 0 else cell for cell in TABLE.c])),
    "title": "Quarterly export\n\n" + text(),
    "title with commas": "Sales, by region, 2020\n" + text(sep=";", decimal=","),
    "padded title": "Quarterly export,,,,,,\nMade on,Monday,,,,,\n,,,,,,\n" + text(),
    "Excel's separator line": "sep=;\n" + text(sep=";"),
    "empty lines": "\n" + with_line("\n", 20) + "\n\n",
    "Windows line ends": text(lineterminator="\r\n"),
    "mixed line ends": with_line("\r", 9).replace("\n", "\r\n", 4),
    "a line of spaces": with_line("   ", 9),
    "a row of totals": text() + "Total,1,2,3,4,5,\n",
    "totals above empty rows": text() + "Total,1,2,3,4,5,\n,,,,,,\n,,,,,,\n",
    "byte-order mark": text().encode("utf-8-sig"),
    "Windows-1252": text().encode("cp1252"),
    "UTF-16": text(sep="\t").encode("utf-16"),
    "NA": text(na_rep="NA"),
    "padded cells": text(NUMBERS, na_rep="n/a").replace(",", " , "),
    "all quoted": text(quoting=1),
    "quoted newlines": text(TABLE.assign(note='two\nlines, "quoted"')),
    "a saved index": TABLE.to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(tmp_path, form):
    content = FORMS[form]
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv"), NUMBERS)
    assert {column.name for column in open_table(tmp_path / "t.csv").schema.features if column.is_category} <= {"note"}


def test_several_files_are_matched_by_name(tmp_path):
    (tmp_path / "part 2.csv.gz").write_bytes(gzip.compress(text(TABLE[:20]).encode()))
    (tmp_path / "part 10 [b].tsv").write_text(text(TABLE[20:].iloc[:, ::-1].rename(columns={"b": "B"}), sep="\t"))
    (tmp_path / "README.md").write_text("Notes")
    (tmp_path / "part 2.csv.md5").write_text("0cc175b9")
    pd.testing.assert_frame_equal(read(tmp_path), NUMBERS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("2.txt", text(), "2.txt starts as 1.csv does"),
        ("2.csv", text(sep=";", decimal=","), "2.csv has decimal commas"),
    ],
    ids=["another suffix", "another decimal mark"],
)
def test_an_odd_file_in_a_folder_is_named(tmp_path, name, content, message):
    (tmp_path / "1.csv").write_text(text())
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("fields", [2, 9])
def test_a_ragged_line_near_the_top_is_located(tmp_path, delimiter, fields):
    (tmp_path / "t.csv").write_text(with_line(delimiter.join("1" * fields), 4, text(NUMBERS, sep=delimiter)))
    with pytest.raises(InputError, match="than 6 fields on line 5"):
        read(tmp_path / "t.csv")


@pytest.fixture
def long_file(tmp_path):
    def write(last_line):
        (tmp_path / "t.csv").write_bytes(b"a,b,late\n" + b"1,2,\n3,4,\n" * 25_000 + last_line)
        return tmp_path / "t.csv"

    return write


def test_late_decimals_and_late_columns_are_kept(long_file):
    assert read(long_file(b"2.5,NA,7\n")).iloc[-1].fillna(0).tolist() == [2.5, 0, 7]


def test_a_late_word_is_located(long_file):
    with pytest.raises(InputError, match=r"'b' should hold numbers, but has 'oops' in .*t\.csv, .* line 50002"):
        read(long_file(b"5,oops,\n"))
    assert np.isnan(read(long_file(b"5,oops,\n"), na_values="oops").b.iloc[-1])


def test_a_ragged_line_is_located(long_file):
    with pytest.raises(InputError, match="fewer than 3 fields on line 50002"):
        read(long_file(b"Total: 7\n"))


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("a;b\n3.800;1\n1.250;2\n", "could be 3.8 or 3800.*--decimal", {"decimal": ","}, 3800),
        ("a\tb\n966\t1\n1.567\t2\n", "could be 1.567 or 1567.*--decimal", {"decimal": ","}, 966),
        ("a\n1,5\n2,5\n3,25\n", "has 1 fields.*--delimiter", {"delimiter": ";"}, 1.5),
        ("2019,2020,2021\n5.5,1.5,3\n2,1,7\n", "names or data.*--header", {"header": True}, 5.5),
    ],
)
def test_what_is_ambiguous_is_asked(tmp_path, content, message, option, first):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", **option).iloc[0, 0] == first


def test_a_file_with_no_header_loses_no_row(tmp_path):
    np.savetxt(tmp_path / "t.txt", NUMBERS.fillna(0), delimiter=",")
    np.testing.assert_array_equal(read(tmp_path / "t.txt"), NUMBERS.fillna(0))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "no rows"), (b"a,b\n", "no rows|no numeric"), (b"PK\x03\x04\0\0\x81\xff", "not Parquet")],
)
def test_what_is_no_table_is_refused(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        WKMeans(1).fit(tmp_path / "t.csv")


def test_text_is_parsed_once_and_its_copy_goes_with_the_model(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(text())
    spools, parse, append = [], csv_input.parse_csv, Spool.append
    monkeypatch.setattr(csv_input, "parse_csv", lambda *arguments: spools.append(arguments[-1]) or parse(*arguments))
    monkeypatch.setattr(Spool, "append", lambda path, pieces: spools.append(path) or append(path, pieces))
    model = WKMeans(3, cache=False).fit(tmp_path / "t.csv")
    assert len(model.labels_.compute()) == 60 and len(spools) == 1
    del model
    gc.collect()
    assert not spools[0].parent.exists()


def test_kept_ids_keep_their_spelling_and_names_stay_text(cli):
    odd = 'x"); drop table t; --'
    table = TABLE.assign(zip=[f"{at:05}" for at in range(60)], id=2**60 + np.arange(60)).rename(columns={"c": odd})
    table.assign(country=["NA", "-", ""] * 20).to_csv("it's.csv", index=False)
    cli("""fit "it's.csv" -k 3 -o run --keep zip,id,country --exclude zip,id""")
    labels = pd.read_parquet("run/labels.parquet")
    assert labels.zip.tolist() == table.zip.tolist() and labels.id.tolist() == table.id.tolist()
    assert labels.country.fillna("none").tolist() == ["NA", "-", "none"] * 20
    assert odd in WKMeans.load("run").feature_names_in_


def test_names_that_differ_only_in_case_stay_apart(tmp_path):
    table = NUMBERS.rename(columns={"b": "x", "c": "X"})
    table.to_csv(tmp_path / "t.csv", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv"), table)
    with pytest.raises(InputError, match="lacks: 'x'"):
        WKMeans(3).fit(table).predict(table.drop(columns="x"))


@pytest.mark.parametrize("form", ["NA", "European thousands", "semicolons and decimal commas", "thousands"])
def test_keeping_a_column_of_words_changes_no_number(tmp_path, form):
    (tmp_path / "t.csv").write_text(FORMS[form], encoding="utf-8")
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv", keep="note"), NUMBERS)
