"""What each command does."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import dask.config

from dwkmeans.cli.arguments import CHOICE, KEEP, MODEL, READING
from dwkmeans.cli.config import run_command_line, run_toml
from dwkmeans.cli.connect import connected
from dwkmeans.errors import InputError
from dwkmeans.jobs.apply import match_for_labels, match_selected
from dwkmeans.jobs.export import columns_to_convert, warn_of_renaming, write_columns, write_labels, write_results
from dwkmeans.jobs.fit import fit_table
from dwkmeans.jobs.inputs import Input
from dwkmeans.jobs.inspect import inspect_table
from dwkmeans.jobs.last_round import LastRound
from dwkmeans.jobs.opening import open_table
from dwkmeans.jobs.refit import read_earlier
from dwkmeans.model.fitted import Model
from dwkmeans.model.settings import Settings
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.report import notes, reasons, summaries
from dwkmeans.report.summaries import Summary
from dwkmeans.sources.listing import list_files
from dwkmeans.sources.patterns import matching
from dwkmeans.storage.checkpoint import Checkpoint
from dwkmeans.storage.locations import Location, outages_as_os_errors
from dwkmeans.storage.model_file import FILE_NAME, read_model
from dwkmeans.storage.output import WORK, Output, open_output, refuse_overlap
from dwkmeans.storage.ownership import LABEL_FILES, SUCCESS

logger = logging.getLogger(__name__)

Options = dict[str, Any]
RUN_FILES = (
    FILE_NAME,
    *LABEL_FILES,
    "features.csv",
    "clusters.csv",
    "profiles.csv",
    "rules.csv",
    "report.html",
    "run.toml",
    SUCCESS,
)
SUFFIXES = (".zarr", ".parquet")
OTHER_SUFFIXES = (".tsv", ".txt", ".json", ".npy", ".xlsx", ".gz")


def run_command(options: Options) -> Summary:
    command = options["command"]
    if command == "sql":
        with outages_as_os_errors():
            return sql(options)
    if command == "convert" and "output" not in options and len(options.get("input", ())) > 1:
        *options["input"], options["output"] = options["input"]
    if not options.get("input"):
        raise InputError(f"Give the input, as in `dwkmeans {command} --help`.")
    if "output" not in options and command != "inspect":
        raise InputError("Say where to write, with -o.")
    run = {"fit": fit, "predict": predict, "select": select, "inspect": inspect, "convert": convert}[command]
    with outages_as_os_errors():
        return run(options)


def fit(options: Options) -> Summary:
    earlier = read_earlier(_place(options, options["init"])) if _is_refit(options) else None
    settings = _settings(options | ({"init": "auto"} if earlier else {}))
    folder = _place(options, options["output"])
    with _working(options, folder, RUN_FILES, folder / WORK) as (data, output):
        keep, checkpoint = _beside_labels(options, data), Checkpoint(output.work, output.check_lease)
        if options.get("restart"):
            checkpoint.clear()
        labels = _label_file(data, keep)

        def deliver(last: LastRound) -> tuple[ClusterStats, tuple[int, Output]]:
            own = output.restaged()
            tally = write_labels(last.data, last.table, last.measured(), keep, own.staged / labels)
            return tally.stats, (last.table.n_rows, own)

        model, (n_rows, output) = fit_table(
            data,
            settings,
            deliver,
            checkpoint=checkpoint,
            earlier=earlier,
            **_among(options, ["sample_weight", "cache"]),
        )
        fixed: Options = {"input": [*map(_absolute, options["input"])], "output": _absolute(options["output"])}
        fixed |= {"random_state": model.settings.seed} | ({"init": _absolute(options["init"])} if earlier else {})
        write_results(model, output.staged, run_command_line(options | fixed, str(folder / "run.toml")))
        (output.staged / "run.toml").write(run_toml(options | settings.stored() | fixed))
        output.publish(then=checkpoint.clear)
    for caution in notes.cautions(model):
        logger.warning(caution)
    return summaries.of_fit(model, n_rows, str(folder), str(folder / labels), str(folder / "report.html"))


def predict(options: Options) -> Summary:
    model, target = _model(options), _place(options, options["output"])
    is_file = target.name.endswith((*SUFFIXES, ".csv"))
    if not is_file and target.name.lower().endswith((*OTHER_SUFFIXES, ".csv")):
        raise InputError(f"Labels are written as .parquet, .csv or .zarr, or into a folder; got {target.name!r}.")
    if (target / FILE_NAME).exists():
        raise InputError(f"{target} holds a fit, whose own labels would be lost. Choose another output, with -o.")
    with (
        _one_file(options, target)
        if is_file
        else _working(options, target, (*LABEL_FILES, SUCCESS), target / WORK) as (data, output)
    ):
        matched, keep = match_for_labels(model, data), _beside_labels(options, data)
        name = target.name if is_file else _label_file(data, keep)
        if options.get("keep") and name.endswith(".zarr"):
            raise InputError("--keep needs a Parquet or CSV output. Name one with -o labels.parquet.")
        table = matched.table()
        tally = write_labels(matched.data, table, table.blocks.map(matched.judge.measure), keep, output.staged / name)
        output.publish()
    drift = notes.drift_sentences(matched.drift(tally))
    for column, change in drift.items():
        logger.warning("Column %r has drifted: %s.", column, change)
    return summaries.of_labels(tally, table.n_rows, drift, str(output.folder / name))


def select(options: Options) -> Summary:
    model, target = _model(options), _place(options, options["output"])
    if not target.name.endswith(SUFFIXES):
        raise InputError(f"End the output's name in .zarr or .parquet, to say which to write; got {target.name!r}.")
    with _one_file(options, target) as (data, output):
        matched = match_selected(model, data)
        n_rows = write_columns(matched.data, matched.names, _kept(options, data), output.staged / target.name)
        output.publish()
    return summaries.of_copy(matched.names, n_rows, {}, str(target))


def sql(options: Options) -> Summary:
    from dwkmeans.sql.query import to_sql

    query = to_sql(_model(options), options.get("table", "rows"), options.get("dialect", "duckdb"))
    return Summary([query], {"sql": query}, is_verbatim=True)


def convert(options: Options) -> Summary:
    target = _place(options, options["output"])
    if not target.name.endswith(".zarr"):
        raise InputError(f"End the output's name in .zarr; got {target.name!r}.")
    with _one_file(options, target) as (data, output):
        names = columns_to_convert(data)
        n_rows = write_columns(data, names, data.source.row_names, output.staged / target.name)
        output.publish()
    copied = set(names)
    left_out = {name: why for name, why in reasons.left_out(data.schema).items() if name not in copied}
    return summaries.of_copy(names, n_rows, left_out, str(target))


def inspect(options: Options) -> Summary:
    data = _open(options)
    with connected(options):
        return summaries.of_input(inspect_table(data))


@contextlib.contextmanager
def _working(
    options: Options, folder: Location, owned: Sequence[str], work: Location
) -> Iterator[tuple[Input, Output]]:
    """The output is claimed first, so that a refusal comes before any long work."""
    places = [_place(options, path) for path in options["input"]]
    inputs = [each for place in places for each in ([place] if place.exists() else list_files(place))]
    refuse_overlap(inputs, _place(options, options["output"]), [work, *(folder / name for name in owned)])
    with open_output(folder, owned, work, overwrite=options.get("overwrite", False)) as output:
        # Parsed text goes beside the output, which workers on other machines are likelier to see.
        with dask.config.set({"temporary-directory": output.scratch.path} if work.is_local else {}):
            data = _open(options)
        with connected(options):
            yield data, output


def _one_file(options: Options, target: Location) -> contextlib.AbstractContextManager[tuple[Input, Output]]:
    return _working(options, target.parent, [target.name], target.parent / f".{target.name}{WORK}")


def _settings(options: Options) -> Settings:
    values = _among(options, [option.name for option in MODEL] + ["init"])
    groups: dict[str, list[str]] = {}
    for name, patterns in values.get("column_groups", ()):
        groups.setdefault(name, []).append(patterns)
    return Settings.parse(
        values | {"column_weights": dict(values.get("column_weights", ())) or None, "column_groups": groups or None}
    )


def _is_refit(options: Options) -> bool:
    return isinstance(options.get("init"), str) and options["init"] != "auto"


def _open(options: Options) -> Input:
    return open_table(
        options["input"], **_among(options, [option.name for option in (*CHOICE, *READING, KEEP)] + ["storage_options"])
    )


def _model(options: Options) -> Model:
    return read_model(_place(options, options["model"]))


def _kept(options: Options, data: Input) -> list[str]:
    return [*data.source.row_names, *matching(options.get("keep", []), data.source.names, "keep")]


def _beside_labels(options: Options, data: Input) -> list[str]:
    if keep := _kept(options, data):
        warn_of_renaming(keep)
    return keep


def _label_file(data: Input, keep: Sequence[str]) -> str:
    return LABEL_FILES[bool(keep) or data.source.tabular]


def _place(options: Options, path: str) -> Location:
    return Location.of(path, options.get("storage_options"))


def _absolute(path: str) -> str:
    return path if "://" in path else Location.of(path).path


def _among(options: Options, names: Sequence[str]) -> Options:
    return {name: options[name] for name in names if name in options}
