"""Results that are whole or plainly unfinished: written aside, then moved into place."""

import contextlib
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from dwkmeans.errors import InputError
from dwkmeans.storage.lease import lease
from dwkmeans.storage.locations import ZARR_MARKERS, Location
from dwkmeans.storage.ownership import SUCCESS, is_result, listed, listing, results_in

WORK = ".unfinished"
STAGED, EARLIER = "staged-", "earlier-"
MOVING = ".moving"  # lists what a job is about to move, in case it is killed


@dataclass(frozen=True)
class Output:
    folder: Location
    names: Sequence[str]  # the entries of the folder that a result may have
    work: Location
    staged: Location  # for the result
    scratch: Location  # for anything else
    check_lease: Callable[[], None]

    def restaged(self) -> Output:
        """With a new, empty folder for the result, which no straggling task of an earlier try knows."""
        self.staged.parent.remove()
        staged = self.staged.parent / uuid.uuid4().hex[:8]
        staged.make_folder()
        return replace(self, staged=staged)

    def publish(self, then: Callable[[], None] = lambda: None) -> None:
        """Put what is staged in the place of any earlier result, which is deleted only at the very end."""
        if SUCCESS in self.names:
            (self.staged / SUCCESS).write(listing(self.staged.children()))
        new, earlier = self.staged.children(), self.work / f"{EARLIER}{uuid.uuid4().hex[:8]}"
        self.check_lease()
        old = _earlier_result(self.folder, self.names, self.work)
        _flush(self.staged)
        with _signals_held():
            moves = [(self.folder / name, earlier / name) for name in sorted(old, key=SUCCESS.__ne__)]
            moves += [(self.staged / name, self.folder / name) for name in sorted(new, key=SUCCESS.__eq__)]
            (earlier / MOVING).write(listing({*old, *new}))
            with contextlib.ExitStack() as undo:
                for source, target in moves:
                    _move(source, target)
                    undo.callback(_move, target, source)
                undo.pop_all()
            then()
            _remove(self.work, EARLIER)


@contextlib.contextmanager
def open_output(folder: Location, names: Sequence[str], work: Location, *, overwrite: bool) -> Iterator[Output]:
    def refuse_unasked() -> None:
        taken = _earlier_result(folder, names, work)
        is_torn = SUCCESS in names and SUCCESS not in taken and bool(_being_moved(work, names))
        if taken and not overwrite and not is_torn:
            raise InputError(
                f"{folder / taken[0]} exists already. Choose another output, or replace it with --overwrite."
            )

    is_new = not folder.exists()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    refuse_unasked()
    try:
        with lease(work) as check:
            refuse_unasked()
            _remove(work, STAGED)
            own = work / f"{STAGED}{uuid.uuid4().hex[:8]}"
            try:
                yield Output(folder, names, work, own / "result" / "none", own, check).restaged()
            finally:
                own.remove()
    finally:
        if is_new:
            folder.remove_if_empty()


def refuse_overlap(inputs: Sequence[Location], target: Location, replaced: Sequence[Location]) -> None:
    for source in inputs:
        if source.contains(target) or any(each.contains(source) for each in replaced):
            raise InputError(
                f"The output {target} would be written over or inside the input {source}. Choose another place."
            )


def _earlier_result(folder: Location, names: Sequence[str], work: Location) -> list[str]:
    """Those of `names` that exist. Each must be ours to replace."""
    taken = [name for name in names if (folder / name).exists()]
    together = results_in(folder) if taken else set()
    if "model.json" in together and "model.json" not in names and together.intersection(taken):
        raise InputError(f"{folder} holds a fit, whose own results would be lost. Choose another output, with -o.")
    ours = together | _being_moved(work, names)
    for name in taken:
        if name not in ours and not _is_empty(folder / name) and not is_result(folder / name):
            raise InputError(
                f"{folder / name} holds other data than a result of dwkmeans, and is never replaced. "
                "Choose another output, or remove it."
            )
    return taken


def _being_moved(work: Location, names: Sequence[str]) -> set[str]:
    """What a job was moving when it was killed. Format 1 kept no list, and moved all `names`."""
    lists = [work / name / MOVING for name in work.children() if name.startswith(EARLIER)]
    return {name for file in lists if file.exists() for name in listed(file) or names}


def _is_empty(place: Location) -> bool:
    """Such as a temporary file or folder that a script has made for us. Another tool's marker is empty too."""
    return place.name != SUCCESS and not (place.children() if place.is_folder() else place.fs.size(place.path))


def _remove(work: Location, prefix: str) -> None:
    for name in work.children():
        if name.startswith(prefix):
            (work / name).remove()


def _move(source: Location, target: Location) -> None:
    if source.has_folders:
        (os.rename if source.is_local else source.fs.mv)(source.path, target.path)
        return
    # An object store moves one object at a time. Zarr's metadata goes first and comes last, so that
    # no array ever opens with chunks missing.
    files = list(source.files())
    metadata = [path for path in files if source.at(path).name in ZARR_MARKERS]
    chunks = sorted(set(files) - set(metadata))
    for batch in filter(None, (chunks, metadata)):
        source.fs.copy(batch, [target.path + path[len(source.path) :] for path in batch])
    for batch in filter(None, (metadata, chunks)):
        source.remove_all(batch)
    source.remove()  # with any placeholder for a folder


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
