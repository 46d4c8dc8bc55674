"""The commands and their options. Defaults live in `Settings`, and nothing heavy is imported here."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from dwkmeans.errors import InputError


class Option(NamedTuple):
    flags: str  # the last one is the option's name in Python and in a config file
    parse: Callable[..., Any]  # `bool` for a switch
    help: str
    metavar: str | None = None
    repeats: bool = False

    @property
    def spellings(self) -> list[str]:
        return [flag.lstrip("-").replace("-", "_") for flag in self.flags.split()]

    @property
    def name(self) -> str:
        return self.spellings[-1]

    def convert(self, text: str) -> Any:
        try:
            return self.parse(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} does not fit. It is for: {self.help}") from None


def count_or_auto(text: str) -> int | str:
    return text if text == "auto" else int(text)


def number_or_auto(text: str) -> float | str:
    return text if text == "auto" else float(text)


def cluster_counts(text: str) -> int | str | tuple[int, int] | list[int]:
    if "," in text:
        return [int(part) for part in text.split(",") if part.strip()]
    fewest, colon, most = text.partition(":")
    return (int(fewest), int(most)) if colon else count_or_auto(text)


def yes_no_or_auto(text: str) -> bool | str:
    return {"yes": True, "true": True, "no": False, "false": False}.get(text.lower(), text)


def named_number(text: str) -> tuple[str, float]:
    name, number = text.rsplit("=", 1)
    return name, float(number)


def named_text(text: str) -> tuple[str, str]:
    name, patterns = text.split("=", 1)
    return name, patterns


def character(text: str) -> str:
    if len(text := "\t" if text in ("tab", "\\t") else text) != 1:
        raise ValueError(text)
    return text


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


MODEL = [
    Option(
        "-k --n-clusters",
        cluster_counts,
        "number of clusters; a range such as 2:12 or a list such as 3,5,8 to choose from; or auto",
        "K",
    ),
    Option("--top --n-features-to-select", count_or_auto, "how many columns to select, or auto", "N"),
    Option(
        "--skip-duplicates", bool, "choose each of the top N for what it adds to the others, and not by weight alone"
    ),
    Option("--seed --random-state", count, "the same seed repeats the result", "N"),
    Option("--shape", str, "round, or adaptive to give each cluster its own weights and correlations"),
    Option("--rule", str, "absolute, squared or sparse"),
    Option("--beta", float, "exponent of the weights; 0 is plain k-means", "X"),
    Option("--smoothing", float, "keeps one column from taking all weight", "X"),
    Option("--l1-bound", number_or_auto, "most total weight under the sparse rule, or auto", "X"),
    Option("--scaling", str, "auto, standard (z-scores only), shared (columns in one unit) or none", "KIND"),
    Option("--normalize", str, "unit for rows of length 1, or log for size-normalised logs of raw counts", "KIND"),
    Option("--solver", str, "fused or dask-ml"),
    Option("--n-init", count_or_auto, "k-means++ starts, or auto", "N"),
    Option("--max-iter", int, "most rounds", "N"),
    Option("--tol", float, "stop when a round changes less than this share", "X"),
    Option(
        "--column-weight --column-weights",
        named_number,
        "multiply the influence of these columns, as in income=2",
        "NAME=X",
        True,
    ),
    Option(
        "--column-group --column-groups",
        named_text,
        "let these columns count as one, as in 'spend=amount_*'",
        "NAME=GLOB",
        True,
    ),
]
CACHE = Option("--cache", yes_no_or_auto, "keep the data in memory between passes: yes, no or auto", "WHEN")
WEIGHT = Option("--weight-column --sample-weight", str, "the column that holds each row's weight", "NAME")
INIT = Option("--init", str, "refit from this earlier run, and keep its columns, weights and cluster numbers", "RUN")
RESTART = Option("--restart", bool, "discard the checkpoint of an unfinished fit")
CHOICE = [
    Option("--columns", str, "use only these columns: names or globs, with commas", "NAMES", True),
    Option("--exclude", str, "leave these columns out", "NAMES", True),
    Option("--categorical", str, "read these columns as categories, such as postcodes", "NAMES", True),
    Option("--numeric", str, "use these columns as numbers, even if they look like ids or are dates", "NAMES", True),
    Option("--describe-only", str, "let these columns describe the clusters, but not shape them", "NAMES", True),
    Option("--raw", str, "take these columns as they are, with no log and no value set aside", "NAMES", True),
]
READING = [
    Option("--feature-dim", str, "the dimension of a cube that holds the features", "NAME"),
    Option("--layer", str, "the layer of an AnnData store to read in place of X", "NAME"),
    Option("--strict", bool, "refuse a Zarr store with absent chunks"),
    Option("--delimiter", character, "between the fields of a text file", "CHAR"),
    Option("--decimal", character, "the decimal mark: . or ,", "CHAR"),
    Option("--encoding", str, "of a text file", "NAME"),
    Option("--header", bool, "whether the first row of a text file holds names"),
    Option("--skip-rows", count, "lines above the table", "N"),
    Option("--na-values", str, "more spellings of a missing cell, with commas", "TEXT", True),
]
KEEP = Option("--keep", str, "copy these columns, such as ids, to the output", "NAMES", True)
OUTPUT = [
    Option("-o --output", str, "where to write", "PATH"),
    Option("--overwrite", bool, "replace an earlier result"),
]
CLUSTER = [
    Option("--workers", count, "start this many worker processes on this machine", "N"),
    Option("--memory-limit", str, "for each of those workers, such as 2GB", "SIZE"),
    Option("--scheduler", str, "join the Dask cluster at this address", "ADDRESS"),
    Option("--scheduler-file", str, "join the Dask cluster that wrote this file", "FILE"),
    Option("--wait", float, "how long to wait for the scheduler or for workers", "SECONDS"),
]
DISPLAY = [Option("--json", bool, "print the summary as JSON"), Option("-q --quiet", bool, "show no progress")]


class Command(NamedTuple):
    summary: str
    example: str
    groups: dict[str, list[Option]]
    takes_model: bool = False
    arguments: str = "INPUT... -o PATH"

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups.values() for option in group]


COMMANDS = {
    "fit": Command(
        "cluster a table and rank its columns",
        "dwkmeans fit data.zarr -k 8 -o run --workers 2",
        {
            "output": [*OUTPUT, KEEP, RESTART, *DISPLAY],
            "model": [*MODEL, INIT, CACHE, WEIGHT],
            "input": CHOICE + READING,
            "cluster": CLUSTER,
        },
    ),
    "predict": Command(
        "label new rows with a saved model",
        "dwkmeans predict run december.parquet -o labels.parquet --keep id",
        {"output": [*OUTPUT, KEEP, *DISPLAY], "input": READING, "cluster": CLUSTER},
        takes_model=True,
    ),
    "select": Command(
        "write the selected columns to Zarr or Parquet",
        "dwkmeans select run 'data/*.parquet' -o selected.parquet --keep id",
        {"output": [*OUTPUT, KEEP, *DISPLAY], "input": READING, "cluster": CLUSTER},
        takes_model=True,
    ),
    "sql": Command(
        "print a SELECT that labels the rows inside a database",
        "dwkmeans sql run --table sales.trips --dialect postgres > label.sql",
        {
            "query": [
                Option("--table", str, "the table to label; rows by default", "NAME"),
                Option("--dialect", str, "duckdb (the default), postgres, bigquery, snowflake or spark", "NAME"),
                DISPLAY[0],
            ]
        },
        takes_model=True,
        arguments="",
    ),
    "inspect": Command(
        "show what a fit would see",
        "dwkmeans inspect export.csv --exclude '*_id'",
        {"output": DISPLAY, "input": CHOICE + READING, "cluster": CLUSTER},
        arguments="INPUT...",
    ),
    "convert": Command(
        "turn any input into a well-chunked Zarr store",
        "dwkmeans convert 'exports/*.csv' data.zarr",
        {"output": OUTPUT + DISPLAY, "input": CHOICE + READING, "cluster": CLUSTER},
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(argv: list[str] | None) -> dict[str, Any]:
    """Only the options that were given."""
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "argument_default": argparse.SUPPRESS,
    }
    parser = _Parser(
        prog="dwkmeans",
        description="Cluster a table of any size, and find the columns that matter.",
        epilog=f"example:\n  {COMMANDS['fit'].example}",
        **style,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        usage = " ".join(filter(None, ["%(prog)s", "RUN" * command.takes_model, command.arguments, "[options]"]))
        own = commands.add_parser(
            name,
            prog=f"dwkmeans {name}",
            usage=usage,
            help=command.summary,
            description=command.summary,
            epilog=f"example:\n  {command.example}",
            **style,
        )
        if command.takes_model:
            own.add_argument("model", metavar="RUN", help="the folder of a fit, or a model file")
        if command.arguments:
            own.add_argument(
                "input",
                nargs="*",
                metavar="INPUT",
                help="Zarr, AnnData, Parquet, CSV, npy or npz: paths, globs or URLs",
            )
        own.add_argument("--config", metavar="FILE", help="a TOML file of these options; flags win over it")
        for title, options in command.groups.items():
            group = own.add_argument_group(title)
            for option in options:
                how: dict[str, Any] = {
                    "type": option.convert,
                    "metavar": option.metavar,
                    "action": "append" if option.repeats else "store",
                }
                how = {"action": argparse.BooleanOptionalAction} if option.parse is bool else how
                group.add_argument(*option.flags.split(), dest=option.name, help=option.help, **how)
    given = vars(parser.parse_args(argv))
    if not given.get("command") and not given.get("version"):
        parser.error(f"Give a command: {', '.join(COMMANDS)}")
    return given
