"""Results that are whole or plainly unfinished: written aside, then moved into place."""

import contextlib
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dwkmeans.core.errors import InputError
from dwkmeans.io.lease import lease
from dwkmeans.io.locations import ZARR_MARKERS, Location

SUCCESS, WORK = "_SUCCESS", ".unfinished"
STAGED, EARLIER = "staged-", "earlier-"
MOVING = ".moving"  # so that the folder exists on an object store too


@dataclass(frozen=True)
class Output:
    folder: Location
    owned: Sequence[str]  # the entries of the folder that make a result; nothing else is touched
    work: Location
    staged: Location  # for the result
    scratch: Location  # for anything else
    check_lease: Callable[[], None]

    def publish(self, then: Callable[[], None] = lambda: None) -> None:
        """Put what is staged in the place of any earlier result, which is deleted only at the very end."""
        new, earlier = self.staged.children(), self.work / f"{EARLIER}{uuid.uuid4().hex[:8]}"
        self.check_lease()
        _flush(self.staged)
        with _signals_held():
            moves = [(self.folder / name, earlier / name) for name in sorted(self.owned, key=SUCCESS.__ne__)]
            moves = [move for move in moves if move[0].exists()]
            moves += [(self.staged / name, self.folder / name) for name in sorted(new, key=SUCCESS.__eq__)]
            (earlier / MOVING).write(b"")
            with contextlib.ExitStack() as undo:
                for source, target in moves:
                    _move(source, target)
                    undo.callback(_move, target, source)
                undo.pop_all()
            then()
            _remove(self.work, EARLIER)


@contextlib.contextmanager
def open_output(folder: Location, owned: Sequence[str], work: Location, *, overwrite: bool) -> Iterator[Output]:
    def refuse_unasked() -> None:
        # What a job left when it was killed while publishing is no result.
        is_torn = (
            any(name.startswith(EARLIER) for name in work.children())
            and SUCCESS in owned
            and not (folder / SUCCESS).exists()
        )
        taken = [name for name in owned if (folder / name).exists()]
        if taken and not overwrite and not is_torn:
            raise InputError(
                f"{folder / taken[0]} exists already. Choose another output, or replace it with --overwrite."
            )

    is_new = not folder.exists()
    if folder.fs.isfile(folder.path):
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    refuse_unasked()
    try:
        with lease(work) as check:
            refuse_unasked()
            _remove(work, STAGED)
            own = work / f"{STAGED}{uuid.uuid4().hex[:8]}"
            try:
                (own / "result").make_folder()
                yield Output(folder, owned, work, own / "result", own, check)
            finally:
                own.remove()
    finally:
        if is_new and folder.is_local:
            with contextlib.suppress(OSError):  # it stays unless the job left nothing
                os.rmdir(folder.path)


def refuse_overlap(inputs: Sequence[Location], target: Location, replaced: Sequence[Location]) -> None:
    for source in inputs:
        if source.contains(target) or any(each.contains(source) for each in replaced):
            raise InputError(
                f"The output {target} would be written over or inside the input {source}. Choose another place."
            )


def refuse_foreign(target: Location) -> None:
    """One file or array must not take the place of a whole folder of other data."""
    if not target.children():
        return
    if target.name.endswith(".zarr") and target.is_zarr():
        import zarr

        node = zarr.open(target.zarr_store(read_only=True), mode="r")
        if isinstance(node, zarr.Array) or "cluster" in node:
            return
    raise InputError(f"{target} is a folder of other data, and no earlier result. Choose another output, or remove it.")


def _remove(work: Location, prefix: str) -> None:
    for name in work.children():
        if name.startswith(prefix):
            (work / name).remove()


def _move(source: Location, target: Location) -> None:
    if source.is_local:
        os.rename(source.path, target.path)
        return
    # An object store moves one object at a time. Zarr's metadata goes first and comes last, so that
    # no array ever opens with chunks missing.
    files = source.fs.find(source.path)
    metadata = [path for path in files if source.at(path).name in ZARR_MARKERS]
    chunks = sorted(set(files) - set(metadata))
    for batch in filter(None, (chunks, metadata)):
        source.fs.copy(batch, [target.path + path[len(source.path) :] for path in batch])
    for batch in filter(None, (metadata, chunks)):
        source.fs.rm(batch)


def _flush(folder: Location) -> None:
    """A disk that is full, or a network file system, may report a failed write only now."""
    for path in folder.fs.find(folder.path) if folder.is_local else ():
        with open(path, "rb+") as file:
            os.fsync(file.fileno())


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: held.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)
