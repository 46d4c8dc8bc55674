"""A private work folder for one job at a time, on any file system or object store.

A job creates the next numbered lease file, which only one can do, and keeps it fresh. The highest
number owns the folder, so a job that was taken for dead finds out before it writes.
"""

import contextlib
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator

import psutil

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location, outages_as_os_errors

PREFIX = "lease-"
RENEW_SECONDS, EXPIRE_SECONDS = 10, 60
#: How long an empty lease file may stay so before its job counts as killed.
WRITE_SECONDS = 2


@contextlib.contextmanager
def lease(folder: Location) -> Iterator[Callable[[], None]]:
    """Yields a check that raises if the folder is no longer ours."""
    _refuse_foreign(folder)
    number = _newest(folder)
    if number and (holder := _live_holder(folder / f"{PREFIX}{number}")):
        raise _busy(folder, holder)
    own, me = folder / f"{PREFIX}{number + 1}", _identity(psutil.Process())
    try:
        folder.make_folder(private=True)
        own.create(_record(me))
    except FileExistsError:
        raise _busy(folder, "that started at the same time") from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write in {folder}: {error}. Check that the place exists and is yours.") from error

    def is_ours() -> bool:
        try:
            return _newest(folder) == number + 1 and json.loads(own.read())["job"] == me
        except FileNotFoundError, ValueError:
            return False

    def check() -> None:
        if not is_ours():
            raise InputError(f"Another job has taken over {folder}, so this one stops. Give each job its own output.")

    def renew() -> None:
        while not done.wait(RENEW_SECONDS):
            with contextlib.suppress(OSError), outages_as_os_errors():  # the next renewal may get through
                if is_ours():
                    own.write(_record(me))

    done, renewer = threading.Event(), threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        done.set()
        renewer.join()
        if is_ours():
            for name in sorted(folder.children(), key=lambda name: name == own.name):
                if re.match(rf"\.?{PREFIX}\d+", name):
                    (folder / name).remove()
            folder.remove_if_empty()


def is_lease(file: Location) -> bool:
    """By its content, which is empty for a moment."""
    if not re.fullmatch(rf"{PREFIX}\d+", file.name) or not file.is_file():
        return False
    return not (content := file.read()) or content.startswith(b'{"job": [')


def _refuse_foreign(folder: Location) -> None:
    """A job leaves its lease, its checkpoint or the list of what it was moving, or else nothing."""
    names = folder.children()
    traces = [folder / "job.json", *(folder / name / ".moving" for name in names)]
    if names and not any(is_lease(folder / name) for name in names) and not any(map(_is_trace, traces)):
        raise InputError(
            f"{folder} holds other data, and a job would keep its work there. Move it, or write elsewhere."
        )


def _is_trace(file: Location) -> bool:
    return file.is_file() and (file.name == ".moving" or file.read().startswith(b'{"format_version":'))


def _newest(folder: Location) -> int:
    return max(
        (int(found[1]) for name in folder.children() if (found := re.fullmatch(rf"{PREFIX}(\d+)", name))), default=0
    )


def _identity(process: psutil.Process) -> list[object]:
    # Counted from the boot, the start time stays the same when the clock is set.
    return [socket.gethostname(), process.pid, round(process.create_time() - psutil.boot_time(), 1)]


def _record(job: list[object]) -> bytes:
    return json.dumps({"job": job, "renewed": time.time()}).encode()


def _live_holder(file: Location) -> str | None:
    try:
        if not file.read():
            time.sleep(WRITE_SECONDS)
        record = json.loads(file.read())
        host, pid, _ = record["job"]
        if host == socket.gethostname():
            process = psutil.Process(pid)
            is_live = _identity(process) == record["job"] and process.status() != psutil.STATUS_ZOMBIE
        else:
            is_live = time.time() - record["renewed"] < EXPIRE_SECONDS
    except FileNotFoundError, ValueError, psutil.NoSuchProcess:
        return None
    return f"(process {pid} on {host})" if is_live else None


def _busy(folder: Location, holder: str) -> InputError:
    return InputError(
        f"Another job {holder} is working in {folder}. Wait for it, or choose another output. "
        f"If it died on another machine, try again in {EXPIRE_SECONDS} s."
    )
