"""Opens any input with the user's choice of columns."""

from collections.abc import Sequence
from typing import Any

from dwkmeans.errors import InputError
from dwkmeans.execution.counting import count_partitions, with_known_columns
from dwkmeans.jobs.inputs import Input
from dwkmeans.model.schema import Reason
from dwkmeans.sources.opening import open_source
from dwkmeans.sources.options import ReadOptions, split_na_values
from dwkmeans.sources.patterns import matching
from dwkmeans.storage.locations import outages_as_os_errors

Patterns = str | Sequence[str] | None


def open_table(
    data: Any,
    *,
    columns: Patterns = None,
    exclude: Patterns = None,
    categorical: Patterns = None,
    numeric: Patterns = None,
    describe_only: Patterns = None,
    keep: Patterns = None,
    raw: Patterns = None,
    **options: Any,
) -> Input:
    """Open a table with options. Without any, `WKMeans` does this by itself.

    Parameters
    ----------
    data
        A path, glob or URL, a list of those, a dense or sparse array, a DataFrame, or a Zarr, xarray or AnnData
        object.
    columns, exclude
        Names or globs of the columns to use, and to leave out.
    categorical
        Columns to read as categories, such as postcodes.
    numeric
        Columns to use as numbers, even if they are dates or look like ids.
    describe_only
        Columns that describe the clusters, but do not shape them.
    keep
        Columns of a text file whose spelling must be kept, such as ids.
    raw
        Columns to take as they are, with no log and no value set aside.
    **options
        `feature_dim`, `layer`, `strict`, `delimiter`, `decimal`, `encoding`, `header`, `skip_rows`, `na_values` and
        `storage_options`, as docs/inputs.md describes them.
    """
    choice = {"columns": columns, "exclude": exclude, "categorical": categorical, "numeric": numeric}
    choice |= {"describe_only": describe_only, "raw": raw, "na_values": options.get("na_values")}
    given = options | {name: [*map(str, _listed(patterns))] or None for name, patterns in choice.items()}
    columns, na_values = _listed(columns), _listed(options.pop("na_values", None))
    verbatim = [*_listed(keep), *_listed(categorical)]
    annotations = [*verbatim, *_listed(describe_only), *_listed(exclude)]
    reading = ReadOptions(
        annotations=annotations, na_values=split_na_values(na_values, options.get("decimal")), **options
    )
    with outages_as_os_errors():
        source = open_source(with_known_columns(data, reading.feature_dim), reading, verbatim, count_partitions)

    def named(patterns: Patterns, option: str) -> frozenset[str]:
        return frozenset(matching(_listed(patterns), source.names, option))

    categories, numbers = named(categorical, "categorical"), named(numeric, "numeric")
    if both := categories & numbers:
        raise InputError(f"Column {min(both)!r} is named as both categorical and numeric. Take it out of one.")
    chosen = named(columns, "columns") if columns else frozenset(source.names)
    chosen -= frozenset(source.annotations) - named(describe_only, "describe_only")
    unwanted = {name: Reason.NOT_CHOSEN for name in source.names if name not in chosen}
    unwanted |= dict.fromkeys(named(exclude, "exclude"), Reason.EXCLUDED)
    asked_for = frozenset(part.strip() for pattern in columns for part in (pattern, *pattern.split(",")))
    return Input(
        source,
        unwanted,
        asked_for,
        reading.missing_codes,
        reading.storage_options,
        raw=named(raw, "raw"),
        categorical=categories,
        numeric=numbers,
        describe_only=named(describe_only, "describe_only"),
        missing_words=tuple(reading.na_values),
        options={name: value for name, value in given.items() if value is not None and name != "storage_options"},
    )


def as_input(data: Any) -> Input:
    return data if isinstance(data, Input) else open_table(data)


def _listed(given: Patterns) -> list[str]:
    return [given] if isinstance(given, str) else list(() if given is None else given)
