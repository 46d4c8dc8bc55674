"""Categories, units and dates, as the blocks of a table hold them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from dwkmeans import InputError, open_table
from dwkmeans.cli.main import main
from dwkmeans.model.schema import Column, Kind, Reason, Role
from tests.arrays import SMALL_BLOCKS

DAY = 86_400
FRAME = pd.DataFrame(
    {
        "land": ["NA", "DE", None, " ", "None", "n/a"] * 30,
        "member": [True, False] * 90,
        "grade": [7.0, np.nan, 2.5] * 60,
        "income": ["$1,200.50", "-$5", "($5)", "3", None, "$0"] * 30,
        "day": pd.to_datetime(["1970-01-02", None] * 90),
    }
)
EXPECTED = {
    "land": ["NA", "DE", None, None, "None", None] * 30,
    "member": ["true", "false"] * 90,
    "grade": ["7", None, "2.5"] * 60,
    "income": [1200.5, -5, -5, 3, None, 0] * 30,
    "day": [DAY, None] * 90,
}


def read(data, names=None):
    """Each column as a list, with None for a missing cell."""
    names = names or data.features
    found = {name: [] for name in names}
    for block in data.table(names, data.plan(names, SMALL_BLOCKS)).blocks.collect("Reading"):
        assert block.values.flags.c_contiguous
        for at, name in enumerate(names):
            texts = block.dictionaries.get(at)
            found[name] += [
                None if np.isnan(cell) else texts[int(cell)] if texts else cell for cell in block.values[:, at]
            ]
    return found


def column_of(cells, **options):
    return open_table(pd.DataFrame({"a": cells, "x": 1.0}), **options).schema.columns[0]


@pytest.fixture(params=["pandas", "dask", "arrow", "parquet", "files", "csv", "xarray"])
def table(request, tmp_path):
    match request.param:
        case "dask":
            return dd.from_pandas(FRAME, npartitions=3)
        case "arrow":
            return pa.Table.from_pandas(FRAME)
        case "parquet":
            FRAME.to_parquet(tmp_path / "a.parquet", row_group_size=100)
        case "files":
            for start in range(0, len(FRAME), 15):
                FRAME[start : start + 15].to_parquet(tmp_path / f"{start}.parquet", index=False, row_group_size=4)
        case "csv":
            FRAME.to_csv(tmp_path / "a.csv", index=False)
        case "xarray":
            return xr.Dataset({name: ("row", cells.to_numpy()) for name, cells in FRAME.items()})
        case _:
            return FRAME
    return tmp_path


def test_every_format_reads_alike(table):
    data = open_table(table, categorical="grade")
    assert [column.kind for column in data.schema.columns] == [*[Kind.CATEGORY] * 3, Kind.NUMBER, Kind.DATE]
    assert data.schema.columns[3].units == ("$",)
    assert data.schema.columns[4][2:4] == (Role.DESCRIBES, Reason.KIND)
    assert data.dtype(["land", "member", "grade"]) == np.float32
    assert read(data) == EXPECTED


def test_a_model_sets_the_kinds(table):
    fitted = [
        Column("grade", Kind.CATEGORY),
        Column("member"),
        Column("income", units=("$",)),
        Column("day", Kind.DATE),
    ]
    names = [column.name for column in fitted]
    expected = {name: EXPECTED[name] for name in names} | {"member": [1, 0] * 90}
    assert read(open_table(table).reading_as(fitted), names) == expected
    with pytest.raises(InputError, match=r"in €, but has \$"):
        read(open_table(table).reading_as([Column("income", units=("€",))]), ["income"])


def test_a_model_does_not_compute_a_dask_frame():
    frame = dd.from_pandas(FRAME, npartitions=2).map_partitions(lambda _: 1 / 0, meta=FRAME[:0])
    data = open_table(frame).reading_as([Column("land", Kind.CATEGORY), Column("income", units=("$",))])
    data.label(["land", "income"], len, list)


def test_missing_codes_do_not_blank_the_codes_of_a_category():
    data = open_table(pd.DataFrame({"a": ["x", "y", "1"], "b": [0, 1, 2]}), na_values=[1, "Y"])
    assert read(data) == {"a": ["x", None, None], "b": [0, None, 2]}


def test_postcodes_keep_their_zeros(tmp_path):
    (path := tmp_path / "a.csv").write_text("code,x\n007,1\n120,2\nNA,3\n")
    expected = {"code": ["007", "120", None]}
    assert read(open_table(path, categorical="code"), ["code"]) == expected
    assert read(open_table(path).reading_as([Column("code", Kind.CATEGORY)]), ["code"]) == expected


def test_declared_categories(tmp_path):
    frame = pd.DataFrame({"a": pd.Categorical([7, 9, None]), "b": pd.Categorical(["1", None, "x"])})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, tmp_path, pa.Table.from_pandas(frame), dd.from_pandas(frame, npartitions=2)):
        assert read(open_table(data)) == {"a": ["7", "9", None], "b": ["1", None, "x"]}
        assert read(open_table(data, numeric="a"))["a"] == [7, 9, None]


@pytest.mark.parametrize("dtype", ["U", "S", "T", "O"])
def test_a_matrix_of_strings(dtype):
    cells = np.array([["a", "1.5"], ["", "2"], ["b", "3"]], dtype)
    assert read(open_table(cells)) == {"x0": ["a", None, "b"], "x1": [1.5, 2, 3]}


@pytest.mark.parametrize(
    ("cells", "unit", "numbers"),
    [
        (["12%", "0.5 %"], "%", [12, 0.5]),
        (["3.5 kg", "3.5kg", "2 KG", "4"], "kg", [3.5, 3.5, 2, 4]),
        (["1.200,50 €", "3,00 €"], "€", [1200.5, 3]),
        (["2 days", "3 days", "1 day"], "days", [2, 3, 1]),
    ],
)
def test_units(cells, unit, numbers):
    assert column_of(cells).units == (unit,)
    assert read(open_table(pd.DataFrame({"a": cells}))) == {"a": numbers}


@pytest.mark.parametrize(
    "cells",
    [["18-25", "26-35"], ["1st", "2nd"], ["3 to 5"], ["4WD", "2WD"], ["2A", "2B"], ["A1", "A2"], ["555-123-4567"],
     ["2 years", "3 years", "10+ years"]],
)  # fmt: skip
def test_labels_are_no_numbers(cells):
    assert column_of(cells * 3).kind is Kind.CATEGORY


def test_mixed_units(caplog):
    assert column_of(["3 kg", "4 kg", "5 lb"]).reason is Reason.MIXED_UNITS
    assert "kg and lb" in caplog.text
    with pytest.raises(InputError, match="in kg, but has lb at index 4001"):
        read(open_table(pd.DataFrame({"a": ["3 kg"] * 4001 + ["5 lb"]})))


def test_money_alone_shows_the_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n1.200,50 €;1.300\n3,25 €;900\n")
    assert read(open_table(tmp_path)) == {"a": [1200.5, 3.25], "b": [1300, 900]}


def test_distinct_text_is_left_out():
    ids = [f"C{row}" for row in range(50)]
    assert column_of(ids).reason is Reason.ID
    assert column_of([f"The parcel {each} came far too late" for each in ids]).reason is Reason.FREE_TEXT
    assert column_of(ids, categorical="a")[1:3] == (Kind.CATEGORY, Role.FEATURE)


@pytest.mark.parametrize("day", ["1970-01-14", "1970-01-14T01:00:00+01:00", "14/01/1970", "1/14/1970", "14 Jan 1970"])
def test_dates_in_text(day):
    data = open_table(pd.DataFrame({"a": [day, day, "soon"]}), numeric="a")
    assert read(data) == {"a": [13 * DAY, 13 * DAY, None]}


def test_unclear_dates_are_left_out():
    assert column_of(["01/02/2024", "03/04/2024"])[1:3] == (Kind.DATE, Role.LEFT_OUT)


def test_steering():
    assert column_of([1, 2], describe_only="a")[2:4] == (Role.DESCRIBES, Reason.DESCRIBE_ONLY)
    with pytest.raises(InputError, match="both categorical and numeric"):
        column_of([1, 2], categorical="a", numeric="*")
    with pytest.raises(InputError, match="no numeric columns"):
        column_of([1, 2], describe_only="*")


def test_copies_keep_categories(tmp_path):
    source, store = tmp_path / "a.csv", tmp_path / "a.zarr"
    FRAME.to_csv(source, index=False)
    assert not main(["convert", str(source), str(store), "--categorical", "grade"])
    assert read(open_table(store)) == EXPECTED
    for data in (open_table(source, categorical="grade"), open_table(store)):
        frame = data.take(data.features, lambda data=data: data.plan(data.features, SMALL_BLOCKS)).compute()
        assert frame.index.tolist() == list(range(len(FRAME)))
        assert read(open_table(frame, categorical="grade")) == EXPECTED


def test_a_date_alone_does_not_make_a_group(tmp_path):
    FRAME[["income", "day"]].to_parquet(tmp_path / "a.parquet")
    assert not main(["convert", str(tmp_path / "a.parquet"), str(tmp_path / "a.zarr")])
    assert read(open_table(tmp_path / "a.zarr")) == {"income": EXPECTED["income"]}
