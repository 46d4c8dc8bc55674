"""The SELECT itself: the cells, then the distance to each centre, then the nearest one."""

import csv
import io
import sys

import numpy as np
from sqlglot import exp

from dwkmeans.errors import InputError
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Schema, own_name
from dwkmeans.sql.cells import CellReader
from dwkmeans.sql.distances import distance_layers
from dwkmeans.sql.terms import Layer, Term, case, own

DIALECTS = ("duckdb", "postgres", "bigquery", "snowflake", "spark")
#: More terms than this make a query of several megabytes, which warehouses refuse.
MOST_TERMS = 100_000
MOST_POSTGRES_VALUES = 1664


def to_sql(model: Model, table: str, dialect: str) -> str:
    """A dot in `table` parts the schema from the name, unless it stands in double quotes."""
    dialect = {"postgresql": "postgres"}.get(dialect.lower(), dialect.lower())
    if dialect not in DIALECTS:
        raise InputError(f"dialect must be one of {', '.join(DIALECTS)}; got {dialect!r}.")
    used = np.flatnonzero(model.clusters.used)
    schema, clusters = model.schema.take(used), model.clusters.take(used)
    bundled = [len(bundle.features) for bundle in clusters.shapes.bundles] if clusters.shapes else []
    if dialect == "postgres" and len(used) + len(clusters) * (1 + sum(bundled)) + len(bundled) > MOST_POSTGRES_VALUES:
        raise InputError(
            f"The query would hold over {MOST_POSTGRES_VALUES:,} values for each row, which is PostgreSQL's limit. "
            "Label the rows with predict, or fit fewer clusters or columns."
        )
    if (n_terms := clusters.centers.size + 2 * len(clusters) * sum(size**2 for size in bundled)) > MOST_TERMS:
        raise InputError(
            f"The query would have {n_terms:,} terms, one for each cluster and each column or level, "
            f"and the limit is {MOST_TERMS:,}. Label the rows with predict, or fit on fewer columns."
        )

    layers = [*_cells(schema, model, CellReader(model.schema, dialect)), *distance_layers(schema, clusters)]
    label = exp.alias_(
        _nearest(schema, layers[-1]), own_name("cluster", [each.name for each in model.schema.columns]), quoted=True
    )
    query = (_joined if dialect == "postgres" else _nested)(_table(table), [*filter(None, layers)], label)
    return query.sql(dialect, pretty=True, max_text_width=sys.maxsize, copy=False)


def _cells(schema: Schema, model: Model, reader: CellReader) -> list[Layer]:
    """Of the features in `schema`, which are those of the model that are in use."""
    normalize, spellings, cells = model.settings.normalize, {}, {}
    size = {own("size").name: reader.row_size(model.schema, normalize)} if normalize else {}
    for at, column in enumerate(schema.features):
        if column.is_category:
            spellings[own("text", at).name] = reader.spelling(column)
            cells[own("x", at).name] = reader.level(column, own("text", at))
        else:
            cells[own("x", at).name] = reader.transformed(column, normalize, own("size"))
    return [spellings | size, cells]


def _nearest(schema: Schema, distances: Layer) -> Term:
    names, cells = [*map(exp.column, distances)], [own("x", at) for at in range(len(schema.features))]
    least = exp.func("LEAST", *names, names[0]) if len(names) == 1 else exp.func("LEAST", *names)
    nearest = case([(name, exp.convert(cluster)) for cluster, name in enumerate(names)], of=least)
    return case(
        [(exp.Coalesce(this=cells[0], expressions=[*cells[1:], exp.null()]).is_(exp.null()), exp.convert(-1))], nearest
    )


def _table(name: str) -> Term:
    parts = next(csv.reader(io.StringIO(name, newline=""), delimiter="."), [])
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise InputError(f"Name the table as in trips or sales.trips; got {name!r}.")
    return exp.Table(
        **{
            key: exp.to_identifier(part, quoted=True)
            for key, part in zip(("this", "db", "catalog"), parts[::-1], strict=False)
        }
    )


def _named(layer: Layer) -> list[Term]:
    return [exp.alias_(value, name, copy=False) for name, value in layer.items()]


def _nested(table: Term, layers: list[Layer], label: Term) -> Term:
    for depth, layer in enumerate(layers):
        table = (
            exp.select("*", *_named(layer), copy=False)
            .from_(table, copy=False)
            .subquery(f"dwkmeans_{depth}", copy=False)
        )
    others = exp.Star(except_=[exp.column(name) for layer in layers for name in layer])
    return exp.select(others, label, copy=False).from_(table, copy=False)


def _joined(table: Term, layers: list[Layer], label: Term) -> Term:
    """PostgreSQL cannot drop a column from `*`, so it works out the label in a lateral join."""
    source = None
    for depth, layer in enumerate([*layers, None]):
        # A layer passes on only what the later ones use, since a row has room for only so many values.
        later = [label, *(value for each in layers[depth + 1 :] for value in each.values())]
        needed = {column.name for value in later for column in value.find_all(exp.Column)}
        kept = [name for each in layers[:depth] for name in each if name in needed]
        select = exp.select(*kept, *_named(layer), copy=False) if layer else exp.select(label)
        select = select.from_(source, copy=False) if source else select
        # The offset keeps the planner from pasting each value into every place that uses it.
        source = select.offset(0, copy=False).subquery(f"dwkmeans_{depth}", copy=False)
    rows = exp.select(exp.column(exp.Star(), "dwkmeans_rows"), exp.column(exp.Star(), "dwkmeans_label"))
    lateral = exp.Lateral(this=select.subquery(copy=False), alias="dwkmeans_label")
    return rows.from_(table.as_("dwkmeans_rows")).join(lateral, join_type="cross", copy=False)
