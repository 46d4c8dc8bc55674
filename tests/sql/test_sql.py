"""The SELECT against `predict`, in DuckDB and on a PostgreSQL server."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from services import Services
from tables import amounts, blobs, ellipses, frame, mixed

from dwkmeans import InputError, WKMeans, open_table

HOSTILE = ["x'; DROP TABLE rows; --", 'a"b`c', "back\\slash\\", "%s ${home} {0}", "Überstraße", "/* 日本 */"]


def with_spellings():
    table = mixed()[0].replace(dict(zip(["north", "south", "east", "west", "coast", "hills"], HOSTILE, strict=True)))
    table.loc[::7, "plan"] = " " + table.plan.str.upper() + "  "
    table.loc[::11, "plan"], table.loc[::13, "plan"], table.loc[::17, "plan"] = "N/A", "unknown", None
    table.loc[::90, "plan"] = [f"rare {at}" for at in range(10)]
    return table.rename(columns=dict(zip(["spend", "plan", "visits"], HOSTILE, strict=False))), {"na_values": "unknown"}


def with_text_for_numbers():
    table, labels = frame()
    table["a"] = [f"(${-cell:,.2f})" if cell < 0 else f"${cell:,.2f}" for cell in table.a * 1000]
    table["b"] = [f"{cell:.2f} m2".replace(".", ",") for cell in table.b]
    table["c"] = table.c.map("{:e}".format).mask(table.index % 9 == 0, "NA")
    return table.assign(flag=labels == 1, code=labels * 7.0 + 1), {"categorical": "code"}


def with_dates_and_codes():
    table, labels = frame()
    table["a"] = table.a.astype("float32").mask(table.index % 5 == 0, -0.9)
    table["day"] = pd.Timestamp(2025, 1, 1) + pd.to_timedelta(table.pop("b") * 1e6, "s").dt.round("s")
    return table.assign(flag=labels == 1, Cluster=1), {"numeric": ["day", "flag"], "na_values": [-0.9]}


CASES = {
    "amounts": lambda: (amounts(), {}),
    "spellings": with_spellings,
    "text for numbers": with_text_for_numbers,
    "dates and codes": with_dates_and_codes,
    "holes in correlated columns": lambda: (pd.DataFrame(ellipses(2000, missing=0.12)[0], columns=list("abcd")), {}),
    "one column": lambda: (frame()[0][["a"]], {}),
    "wide": lambda: (pd.DataFrame(blobs(200, real=1100, noise=0, gap=60)[0]).add_prefix("c"), {}),
}


def fitted(case, shape="round"):
    """A model, rows of which many lie between its clusters, and their labels."""
    table, options = CASES[case]()
    model = WKMeans(3, random_state=0, shape=shape).fit(open_table(table, **options))
    shuffled = pd.DataFrame({name: table[name].sample(frac=1, random_state=at).array for at, name in enumerate(table)})
    rows = pd.concat([table, shuffled], ignore_index=True)
    return model, rows, model.predict(rows)


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    psycopg = pytest.importorskip("psycopg")
    with Services(tmp_path_factory.mktemp("postgres")) as services:
        address = services.postgres() or pytest.skip("PostgreSQL is not installed")
        with psycopg.connect(address) as connection:
            yield connection


@pytest.mark.parametrize("shape", ["round", "adaptive"])
@pytest.mark.parametrize("case", CASES)
def test_duckdb_agrees_with_predict(case, shape):
    model, table, expected = fitted(case, shape)
    with duckdb.connect() as database:
        # NaN stays NaN here, where PostgreSQL's test has NULL.
        database.register(
            "rows",
            pa.table(
                {
                    name: cells.to_numpy() if cells.dtype.kind == "f" else pa.array(cells)
                    for name, cells in table.items()
                }
            ),
        )
        found = database.sql(model.to_sql()).df()
    assert list(found) == [*table, "dwkmeans_cluster" if "Cluster" in table else "cluster"]
    np.testing.assert_array_equal(found.iloc[:, -1], expected)


@pytest.mark.parametrize("shape", ["round", "adaptive"])
@pytest.mark.parametrize("case", CASES)
def test_postgresql_agrees_with_predict(postgres, case, shape):
    from psycopg.sql import SQL, Identifier

    model, table, expected = fitted(case, shape)
    table = table.astype({name: "float32" for name in table if case == "wide"})  # or a row would not fit in a page
    types = {"float64": "float8", "float32": "real", "int64": "bigint", "bool": "boolean"}
    kinds = ["timestamp" if kind.kind == "M" else types.get(kind.name, "text") for kind in table.dtypes]
    columns = [SQL("{} {}").format(Identifier(name), SQL(kind)) for name, kind in zip(table, kinds, strict=True)]
    with postgres.transaction(force_rollback=True), postgres.cursor() as cursor:
        cursor.execute(SQL('CREATE TABLE "my.rows" ({})').format(SQL(", ").join(columns)))
        with cursor.copy('COPY "my.rows" FROM STDIN') as copy:
            for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
                copy.write_row(row)
        found = cursor.execute(model.to_sql('public."my.rows"', "postgres")).fetchall()
    assert len(found[0]) == table.shape[1] + 1
    np.testing.assert_array_equal([row[-1] for row in found], expected)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark"])
def test_names_and_levels_stay_text_in_the_other_dialects(dialect):
    (query,) = sqlglot.parse(fitted("spellings")[0].to_sql(HOSTILE[0], dialect), dialect)
    assert {each.name for each in query.find_all(sqlglot.exp.Identifier)} >= set(HOSTILE[:3])
    assert {each.name for each in query.find_all(sqlglot.exp.Literal)} >= {each.lower() for each in HOSTILE[:3]}


def test_the_command_prints_the_query_unchanged(cli):
    frame()[0].rename(columns={"a": "two\nlines"}).to_parquet("t.parquet")
    cli("fit t.parquet -k 3 -o run")
    rows = pd.read_parquet("t.parquet")
    found = duckdb.from_df(rows).query("trips", cli("sql run --table trips").out).df()
    np.testing.assert_array_equal(found.cluster, pd.read_parquet("run/labels.parquet").cluster)
    assert "one of duckdb, postgres" in cli("sql run --dialect oracle", code=2).err


def test_a_query_that_no_database_would_take_is_refused():
    model = WKMeans(60, random_state=0, scaling="standard").fit(blobs(130, real=2000, noise=0)[0])
    with pytest.raises(InputError, match="120,000 terms"):
        model.to_sql()
