"""Writes labels, columns, and the files of a run."""

import logging
from collections.abc import Sequence
from typing import Any

from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.table import Table
from dwkmeans.execution.writing import copy_records, write_in_any_order, write_in_order
from dwkmeans.jobs.inputs import Input
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Reason, own_name
from dwkmeans.model.statistics import Tally
from dwkmeans.scan.arrangement import Arrangement
from dwkmeans.scan.judge import Verdicts
from dwkmeans.storage.locations import Location
from dwkmeans.storage.model_file import FILE_NAME, write_model

logger = logging.getLogger(__name__)


def write_results(model: Model, folder: Location, command: str) -> None:
    """The model, and all that is made from it alone."""
    from dwkmeans.report.page import render_page
    from dwkmeans.report.tables import cluster_table, feature_table, profile_table, rule_table, to_csv

    write_model(model, folder / FILE_NAME)
    (folder / "features.csv").write(to_csv(feature_table(model)))
    (folder / "clusters.csv").write(to_csv(cluster_table(model).reset_index()))
    (folder / "profiles.csv").write(to_csv(profile_table(model)))
    (folder / "rules.csv").write(to_csv(rule_table(model).drop(columns="conditions").reset_index()))
    (folder / "report.html").write(render_page(model, command).encode())


def write_labels(data: Input, table: Table, measured: Blocks, keep: Sequence[str], place: Location) -> Tally:
    """One pass that writes the verdicts on each row, to Zarr, Parquet or CSV as `place` is named.

    `measured` has the verdicts and the tally of each block of `table`.
    """
    source, edges = data.source, measured.edges
    if place.name.endswith(".zarr"):
        from dwkmeans.storage.zarr_output import create_labels

        arrays = create_labels(place, table.dtype, source.label_shape(table.n_rows), source.layout)
        return write_in_any_order(measured, arrays, place, Tally.merge, "Labels")

    from dwkmeans.storage.csv_output import write_csv
    from dwkmeans.storage.parquet_output import write_parquet

    kept = [data.kept(keep, edges)] if keep else []
    tables = measured.map(_as_table, [*map(source.origins, slices(edges))], *kept)
    return write_in_order(
        tables, write_csv if place.name.endswith(".csv") else write_parquet, place, Tally.merge, "Labels"
    )


def warn_of_renaming(keep: Sequence[str]) -> None:
    from dwkmeans.storage.parquet_output import OWN_COLUMNS

    for name in OWN_COLUMNS:
        if (renamed := own_name(name, keep)) != name:
            logger.warning("A kept column is called %r, so the labels have ours as %r.", name, renamed)


def columns_to_convert(data: Input) -> list[str]:
    """Dates that only describe come along with categories, but are not worth giving up one array of numbers."""
    columns = data.schema.features
    has_categories = any(column.is_category for column in columns)
    return [column.name for column in columns if has_categories or column.reason is not Reason.KIND]


def write_columns(data: Input, names: list[str], keep: Sequence[str], place: Location) -> int:
    """Copy columns to Zarr or Parquet, and return the number of rows."""
    stays_sparse = data.source.is_sparse and place.name.endswith(".zarr")
    edges = data.plan(names, data.arranged(arrangement=Arrangement(stays_sparse)).block_size(names, 1))
    if stays_sparse:
        from dwkmeans.storage.anndata_output import write_anndata

        own = [name for name in names if name not in data.source.annotations]
        keep = [*keep, *(name for name in names if name in data.source.annotations)]
        matrices = (block.values.matrix for block in data.stored_blocks(own, edges).stream("Copying"))
        obs = data.kept(keep, edges).stream("Copying") if keep else ()
        write_anndata(place, matrices, int(edges[-1]), own, obs, next(iter(data.source.row_names), None))
    elif place.name.endswith(".zarr"):
        from dwkmeans.jobs.zarr_copy import copy_to_zarr

        copy_to_zarr(data, names, keep, edges, place)
    else:
        from dwkmeans.storage.parquet_output import write_parquet

        copy_records(data.records(names, keep, edges), write_parquet, place)
    return int(edges[-1])


def _as_table(
    measured: tuple[Verdicts, Tally], origins: list[tuple[str, slice]], kept: Any = None
) -> tuple[Any, Tally]:
    from dwkmeans.storage.parquet_output import label_table

    return label_table(origins, measured[0], kept), measured[1]
