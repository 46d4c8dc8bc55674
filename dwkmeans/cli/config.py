"""TOML files of options: reading one under the flags, and writing the one that repeats a run."""

import shlex
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from dwkmeans.cli.arguments import CHOICE, COMMANDS, INIT, KEEP, MODEL, READING, WEIGHT, Option
from dwkmeans.errors import InputError
from dwkmeans.sources.patterns import suggestion
from dwkmeans.storage.locations import redact

WHERE_TO_RUN = {"workers", "scheduler", "scheduler_file"}
#: Secrets, and what was meant for one invocation only.
NOT_REPEATED = {"command", "config", "storage_options", "overwrite", "restart", "json", "quiet"}
REPEAT_FOLDER = "repeated-run"
#: Keys that have no flag.
EXTRA = [Option("input", str, "", repeats=True), Option("storage_options", dict, "")]


def with_config(flags: dict[str, Any]) -> dict[str, Any]:
    """The file's options under the flags. Those of other commands are ignored, so one file serves them all."""
    if "config" not in flags:
        return flags
    path = flags["config"]
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config file {path}: {getattr(error, 'strerror', error)}.") from None
    known = {
        key: option
        for command in COMMANDS.values()
        for option in (*command.options, *EXTRA)
        for key in option.spellings
    }
    own = {option.name for option in (*COMMANDS[flags["command"]].options, *EXTRA)}
    if WHERE_TO_RUN & flags.keys():
        own -= WHERE_TO_RUN if "workers" in flags else {*WHERE_TO_RUN, "memory_limit"}
    options = {}
    for key, value in content.items():
        option = known.get(key.replace("-", "_"))
        if option is None:
            hint = " Options stand at the top, in no table." if isinstance(value, dict) else ""
            raise InputError(f"{path} has the unknown key {key!r}.{hint}{suggestion(key, known)}")
        try:
            if option.name in own:
                options[option.name] = _parse(option, value)
        except ValueError:
            raise InputError(
                f"In {path}, {key} has a value that does not fit. It is for: {option.help or key}."
            ) from None
    return options | flags


def _parse(option: Option, value: Any) -> Any:
    if option is INIT and isinstance(value, list):  # centres, which have no flag
        return value
    if option.parse in (bool, list, dict):
        if type(value) is not option.parse:
            raise ValueError(value)
        return value
    if isinstance(value, dict):  # a table such as [column_weights], whose values may be lists
        value = [f"{name}={each}" for name, own in value.items() for each in (own if isinstance(own, list) else [own])]
    values = [str(each) for each in (value if isinstance(value, list) else [value])]
    if option.repeats:
        return [option.parse(each) for each in values]
    return option.parse((":" if len(values) == 2 else ",").join(values))  # two values of k are a range


def run_toml(options: dict[str, Any]) -> bytes:
    kept = {name: value for name, value in options.items() if name not in NOT_REPEATED and value is not None}
    if kept.get("init") == "auto":
        del kept["init"]
    return redact(f"# To repeat this run: dwkmeans fit --config run.toml -o NEW_FOLDER\n{tomli_w.dumps(kept)}").encode()


def run_command_line(given: dict[str, Any], config: str) -> str:
    """The command that repeats a fit with these options, or its `config` if it had one that no flag can spell."""
    if isinstance(given.get("init"), list):
        return redact(shlex.join(["dwkmeans", "fit", "--config", config, "-o", REPEAT_FOLDER]))
    flags = [
        word
        for option in (*MODEL, INIT, WEIGHT, KEEP, *CHOICE, *READING)
        if option.name in given and (option is not INIT or given["init"] != "auto")
        for word in _flags(option, given[option.name])
    ]
    return shlex.join(map(redact, ["dwkmeans", "fit", *given["input"], *flags, "-o", REPEAT_FOLDER]))


def _flags(option: Option, value: Any) -> list[str]:
    flag = option.flags.split()[0]
    if option.parse is bool:
        return [flag if value else f"--no-{flag[2:]}"]
    if option.repeats:
        texts = [each if isinstance(each, str) else "=".join(map(str, each)) for each in value]
    elif isinstance(value, list):
        texts = [",".join(map(str, value)) + "," * (len(value) == 1)]
    else:
        texts = [":".join(map(str, value)) if isinstance(value, tuple) else str(value)]
    return [word for text in texts for word in ([f"{flag}={text}"] if text.startswith("-") else [flag, text])]
