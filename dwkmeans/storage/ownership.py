"""Which files are results of ours. Only those are ever replaced.

A Parquet file or a Zarr store carries a mark in its metadata, and the `_SUCCESS` file of a folder lists what
was written beside it. Results of format 1 have neither, and are known by their contents.
"""

import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any

from dwkmeans.storage.locations import ZARR_MARKERS, Location

MARK = "dwkmeans"
SUCCESS = "_SUCCESS"
LABEL_FILES = ("labels.zarr", "labels.parquet")
#: CSV has no metadata. Our labels are known by their header, whose quotes a spreadsheet drops when it saves them.
LABEL_HEADER = re.compile(rb'"\w*source_file","\w*source_row",.*"\w*confidence","\w*unusual"\n')
FORMAT_1_RUN_FILES = ("model.json", "features.csv", "clusters.csv", "report.html", "run.toml")


def listing(names: Iterable[str]) -> bytes:
    """The content of `_SUCCESS`."""
    return json.dumps({MARK: sorted(names)}).encode()


def listed(file: Location) -> list[str]:
    return _json(file).get(MARK, [])


def results_in(folder: Location) -> set[str]:
    """The entries of a folder that one of our jobs wrote together."""
    marker = folder / SUCCESS
    if not marker.is_file():
        return set()
    labels = {name for name in LABEL_FILES if is_result(folder / name)}
    if marker.read():
        names = set(listed(marker))
        return (names - set(LABEL_FILES)) | (names & labels) | ({SUCCESS} if names else set())
    is_run = is_result(folder / "model.json")
    return {*labels, *(FORMAT_1_RUN_FILES if is_run else ()), *([SUCCESS] if is_run or labels else ())}


def is_result(place: Location) -> bool:
    """Whether this is a model, a Parquet or CSV file or a Zarr store that we wrote, with nothing added since."""
    if place.is_folder():
        return _is_our_store(place)
    if place.name == "model.json":
        return _json(place).get("format") == "dwkmeans model"
    if place.name.endswith(".csv"):
        return place.exists() and bool(LABEL_HEADER.match(place.fs.cat_file(place.path, start=0, end=1 << 16)))
    return place.exists() and _is_our_parquet(place)


def _json(file: Location) -> dict[str, Any]:
    with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        if isinstance(content := json.loads(file.read()), dict):
            return content
    return {}


def _is_our_store(store: Location) -> bool:
    root = _json(store / "zarr.json")
    entries = set(store.children()) - set(ZARR_MARKERS)
    attributes = root.get("attributes", {})
    if MARK in attributes:
        return entries <= {*attributes[MARK], "c"}
    if root.get("node_type") == "array":
        return _is_format_1_array(root) and set(attributes) == {"columns"} and entries <= {"c"}
    labels = _json(store / "cluster" / "zarr.json")
    coordinates = [*labels.get("dimension_names", ()), *labels.get("attributes", {}).get("coordinates", "").split()]
    return _is_format_1_array(labels) and labels["fill_value"] == -1 and entries <= {"cluster", *coordinates}


def _is_format_1_array(metadata: dict[str, Any]) -> bool:
    """Neither this compressor nor this shuffle is a default of Zarr's."""
    settings = [codec.get("configuration", {}) for codec in metadata.get("codecs", ())]
    return any((each.get("cname"), each.get("shuffle")) == ("lz4", "shuffle") for each in settings)


def _is_our_parquet(file: Location) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.fs.open(file.path) as opened:
        try:
            footer = pq.read_metadata(opened)
        except pa.ArrowInvalid:
            return False
    keys = set(footer.metadata or ())
    return MARK.encode() in keys or (keys == {b"ARROW:schema"} and _has_format_1_encodings(footer))


def _has_format_1_encodings(footer: Any) -> bool:
    """Deltas for 64-bit integers and no dictionary for floats, where Arrow by default has a dictionary for both."""
    if not footer.created_by.startswith("parquet-cpp") or not footer.num_row_groups:
        return False
    chunks = map(footer.row_group(0).column, range(footer.num_columns))
    numbers = [chunk for chunk in chunks if chunk.physical_type in ("INT64", "FLOAT", "DOUBLE")]
    return any(not chunk.has_dictionary_page for chunk in numbers)
