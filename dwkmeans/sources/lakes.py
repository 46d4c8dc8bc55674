"""Table formats that keep replaced and deleted rows in their files. Only their log says which rows are live."""

import contextlib
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.sources.listing import base_folder
from dwkmeans.sources.scratch import Scratch
from dwkmeans.storage.locations import Location, redact

DELTA_LOG = "_delta_log"


def live_files(place: Location, files: list[Location]) -> tuple[list[Location], list[str]]:
    """Those of the `files` of an input that hold live rows, and the columns that a table's log declares."""
    if files == [place]:  # a file that is named by itself is wanted as it is
        return files, []
    declared: list[str] = []
    for root in dict.fromkeys(map(_table_root, {base_folder(place), *(file.parent for file in files)})):
        _refuse_other_formats(root)
        if _has(root, DELTA_LOG):
            live, columns = _read_log(root)
            files = [file for file in files if file.path in live or not file.path.startswith(f"{root.path}/")]
            declared += columns
    return files, declared


def _table_root(folder: Location) -> Location:
    while "=" in folder.name:
        folder = folder.parent
    return folder


def _has(folder: Location, name: str) -> bool:
    with contextlib.suppress(PermissionError):  # a folder above the input may be closed to the user
        return (folder / name).is_folder()
    return False


def _refuse_other_formats(root: Location) -> None:
    table = root.parent if root.name == "data" else root
    if _has(table, "metadata") and any(".metadata.json" in name for name in (table / "metadata").children()):
        raise _needs_its_library(table, "an Iceberg table")
    for folder in (root, root.parent):  # Hudi's partitions are plain names by default
        if _has(folder, ".hoodie"):
            raise _needs_its_library(folder, "a Hudi table")


def _needs_its_library(table: Location, kind: str) -> InputError:
    return InputError(
        f"{table} is {kind}, so its files alone do not tell which rows are live. Export its rows to Parquet, "
        "or read it with its own library and pass the result to WKMeans."
    )


def _read_log(root: Location) -> tuple[set[str], list[str]]:
    """The paths of the live files, and the names of the columns."""
    try:
        import deltalake
    except ImportError:
        raise InputError(f"{root} is a Delta table. To read it, install dwkmeans with the extra `delta`.") from None

    copy = None if root.is_local else _copy_log(root)
    try:
        table = deltalake.DeltaTable(copy.path if copy else root.path)
        _refuse_rewritten_rows(root, table)
        paths = pa.table(table.get_add_actions())["path"].to_pylist() if table.file_uris() else []
        stored = [field.name for field in table.schema().fields if field.name not in table.metadata().partition_columns]
        return {(root / unquote(path)).path for path in paths}, stored
    except deltalake.exceptions.DeltaError as error:
        raise InputError(f"Cannot read the log of the Delta table {root}: {redact(str(error))}") from error


def _copy_log(root: Location) -> Scratch:
    """deltalake has stores and options of its own. With a copy, it needs neither."""
    copy = Scratch()
    for path in (root / DELTA_LOG).files():
        Location.of(copy.path / path[len(root.path) + 1 :]).write(root.at(path).read())
    return copy


def _refuse_rewritten_rows(root: Location, table: Any) -> None:
    """With these features, a live file no longer says by itself what its rows and columns are."""
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise _needs_its_library(root, "a Delta table with column mapping")
    if "deletionVectors" in (table.protocol().reader_features or []) and len(pa.table(table.deletion_vectors())):
        raise _needs_its_library(root, "a Delta table with deletion vectors")
