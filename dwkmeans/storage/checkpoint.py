"""What a fit needs to go on after it was stopped: which job it is, the survey, and the last round."""

import contextlib
import dataclasses
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.memory import BlockSize
from dwkmeans.method.loop import State
from dwkmeans.method.survey import Survey
from dwkmeans.storage.lease import is_lease, lease
from dwkmeans.storage.locations import Location
from dwkmeans.storage.plain import from_plain, to_plain

VERSION = 1
JOB, SURVEY, STATE = "job.json", "survey.npz", "state.json"
#: Inside the folder that the user names, which may hold anything else.
OWN_FOLDER = ".dwkmeans-checkpoint"


class Job(NamedTuple):
    """All that decides the result."""

    identity: dict[str, Any]  # the settings, and a fingerprint of the input
    seed: int
    size: BlockSize


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    folder: Location
    before_writing: Callable[[], None]  # raises if another job has taken the folder over

    def resume(self, job: Job) -> Job:
        """The job to run: the stored one, with its seed and blocks, if this is a second try at it."""
        stored = self._load(JOB, json.loads)
        if stored is None or not (self.folder / SURVEY).exists():
            self.clear()
            return job
        if stored["format_version"] != VERSION:
            raise InputError(f"The checkpoint in {self.folder} is from a later dwkmeans. Upgrade, or delete it.")
        before, now = stored["identity"], to_plain(job.identity)
        differences = [
            f"the {name} changed"
            if name in ("input", "columns", "init", "row weights")
            else f"{name} was {before.get(name)!r} and is now {value!r}"
            for name, value in now.items()
            if before.get(name) != value
        ]
        if differences:
            raise InputError(
                f"{self.folder} holds an unfinished fit that differs from this one: {'; '.join(differences)}. "
                "Repeat that fit to finish it, or start again with --restart (in Python, delete the folder)."
            )
        return from_plain(Job, stored)

    def survey(self) -> Survey | None:
        def parse(content: bytes) -> Survey:
            arrays = dict(np.load(io.BytesIO(content)))
            return Survey(int(arrays.pop("n_rows")), **arrays)

        return self._load(SURVEY, parse)

    def save_survey(self, job: Job, survey: Survey) -> None:
        self._save(JOB, json.dumps({"format_version": VERSION, **to_plain(job)}).encode())
        buffer = io.BytesIO()
        np.savez(buffer, **{field.name: getattr(survey, field.name) for field in dataclasses.fields(survey)})
        self._save(SURVEY, buffer.getvalue())

    def state(self) -> State | None:
        return self._load(STATE, lambda content: from_plain(State, json.loads(content)))

    def save_state(self, state: State) -> None:
        self._save(STATE, json.dumps(to_plain(state)).encode())

    def clear(self) -> None:
        """With any file that a killed job left half written. The job goes last, since it marks the folder as ours."""
        for name in sorted(self.folder.children(), key=lambda name: (name == JOB, name != STATE)):
            if name in (STATE, SURVEY, JOB) or name.rpartition(".")[0].removeprefix(".") in (STATE, SURVEY, JOB):
                (self.folder / name).remove()

    def _save(self, name: str, content: bytes) -> None:
        self.before_writing()
        (self.folder / name).write(content, private=True)

    def _load(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        file = self.folder / name
        try:
            return parse(file.read()) if file.exists() else None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {file} is damaged. Start again with --restart, or delete it.") from error


@contextlib.contextmanager
def checkpoint_in(folder: Location) -> Iterator[Checkpoint]:
    """Holds a folder of our own inside `folder`."""
    own = folder / OWN_FOLDER
    try:
        with lease(own) as check:
            _adopt_format_1(folder, own)
            yield Checkpoint(own, check)
    finally:
        folder.remove_if_empty()


def _adopt_format_1(folder: Location, own: Location) -> None:
    """Format 1 kept its files in the user's folder itself."""
    job = folder / JOB
    if not job.is_file() or not job.read().startswith(b'{"format_version": 1, "identity": {"input":'):
        return
    files = [folder / name for name in (STATE, SURVEY, JOB) if (folder / name).exists()]
    for file in files:
        (own / file.name).write(file.read(), private=True)
    for file in (*filter(is_lease, (folder / name for name in folder.children())), *files):
        file.remove()
