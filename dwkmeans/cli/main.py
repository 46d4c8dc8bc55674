"""The entry point: runs a command, and turns whatever stops it into one message and an exit code."""

import gc
import json
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import dwkmeans
from dwkmeans.cli.arguments import parse_arguments
from dwkmeans.errors import ClusterError, InputError

EXIT_CODES = {InputError: 2, ClusterError: 3, OSError: 4, MemoryError: 4}
SECRET_KEYS = re.compile("key|secret|token|pass|credential|auth|sas|connection|cookie", re.IGNORECASE)


class Stopped(KeyboardInterrupt):
    """By the signal that it carries."""


def run_process() -> NoReturn:
    """`main` in a process of its own. Collecting garbage among the imports, and at exit, would take a second."""
    gc.set_threshold(50_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    options: dict[str, Any] = {}
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        flags = parse_arguments(argv)
        if flags.pop("version", False):
            print(f"dwkmeans {dwkmeans.__version__}")
            return 0
        from dwkmeans.cli.config import with_config

        _run(options := with_config(flags))
    except tuple(EXIT_CODES) as error:
        code = next(code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
        return _fail(f"error: {_clean(options, str(error) or 'Out of memory.')}", code)
    except Stopped as stop:
        resume = " The same command resumes it." * (options.get("command") == "fit")
        return _fail(f"stopped by {signal.Signals(stop.args[0]).name}.{resume}", 128 + stop.args[0])
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def _run(options: dict[str, Any]) -> None:
    from dwkmeans.cli.commands import run_command
    from dwkmeans.cli.progress import showing_progress
    from dwkmeans.storage.formats.encoding import plain

    with (
        warnings.catch_warnings(action="ignore"),
        showing_progress(partial(_clean, options), quiet=options.get("quiet", False)),
    ):
        summary = run_command(options)
    if options.get("json"):
        print(json.dumps(plain(summary.values), indent=2))
    elif summary.is_verbatim and not sys.stdout.isatty():
        sys.stdout.buffer.write("\n".join([*summary.lines, ""]).encode())
    else:
        lines = summary.lines[0].split("\n") if summary.is_verbatim else summary.lines
        print("\n".join(map(_printable, lines)))


def _stop(number: int, frame: Any) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second signal does not wait for the cleaning up
    raise Stopped(number)


def _fail(message: str, code: int) -> int:
    print(f"dwkmeans: {message}", file=sys.stderr)
    return code


def _clean(options: dict[str, Any], text: str) -> str:
    from dwkmeans.storage.locations import redact

    text = redact(text)
    for secret in _secrets(options.get("storage_options", {})):
        text = text.replace(secret, "***")
    return _printable(text)


def _secrets(values: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif SECRET_KEYS.search(key) and isinstance(value, str) and len(value) > 3:
            yield value


def _printable(text: str) -> str:
    """A column's name must not steer the terminal, nor fail to print in its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).encode(encoding, "backslashreplace").decode(encoding)
