"""What a fit needs to go on after it was stopped: the job, the survey, the start and the last round."""

import contextlib
import dataclasses
import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.model.stages import Pilot, Start, State
from dwkmeans.model.survey import Survey
from dwkmeans.storage.formats import arrays, conversion, records
from dwkmeans.storage.formats.encoding import encode, plain
from dwkmeans.storage.formats.migrations import JOB_MIGRATIONS, upgrade
from dwkmeans.storage.lease import is_lease, lease
from dwkmeans.storage.locations import Location

JOB, SURVEY, START, STATE = "job.json", "survey.npz", "start.json", "state.npz"
PILOT_START, PILOT_STATE = "pilot.json", "pilot.npz"
#: In the order in which they are written. Each depends on those before it.
FILES = JOB, PILOT_START, PILOT_STATE, SURVEY, START, STATE
#: Where formats 1 and 2 had the state.
EARLIER_STATE = "state.json"
#: Inside the folder that the user names, which may hold anything else.
OWN_FOLDER = ".dwkmeans-checkpoint"


class Job(NamedTuple):
    """All that decides the result."""

    identity: dict[str, Any]  # the settings, and a fingerprint of the input
    seed: int
    size: dict[str, int]  # the limits on a block


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    folder: Location
    before_writing: Callable[[], None]  # raises if another job has taken the folder over

    def resume(self, job: Job, defaults: dict[str, Any]) -> Job:
        """The job to run: the stored one, with its seed and blocks, if this is a second try at it.

        `defaults` stand for the settings that did not exist when it was stored.
        """
        content = self._load(JOB, msgspec.json.decode)
        if content is None or not (self.folder / SURVEY).exists():
            self.clear()
            return job
        stored = self._load(
            JOB, lambda _: msgspec.convert(upgrade(content, JOB_MIGRATIONS, self.folder), records.JobRecord)
        )
        before, now = plain(defaults) | stored.identity, plain(job.identity)
        if content["format_version"] == records.VERSION:
            self._refuse_another(before, now)
        else:  # the method may have changed. The survey still holds, unless more kinds of column are read now
            reads_more = set(before["columns"]) < set(now["columns"])
            self._refuse_another(before | ({"columns": now["columns"]} if reads_more else {}), now)
            self._remove(EARLIER_STATE, START, *[SURVEY] * reads_more)
            self._save(JOB, encode(records.JobRecord(records.VERSION, now, stored.seed, stored.size)))
        return Job(job.identity, stored.seed, stored.size)

    def survey(self) -> Survey | None:
        return self._load(SURVEY, lambda content: arrays.to_survey(np.load(io.BytesIO(content))))

    def save_survey(self, job: Job, survey: Survey, pilot: Pilot | None) -> None:
        self._save(JOB, encode(records.JobRecord(records.VERSION, *job)))
        if pilot:
            self._save(PILOT_START, encode(conversion.start_record(pilot.start)))
            self._save_arrays(PILOT_STATE, arrays.state_arrays(pilot.state))
        self._save_arrays(SURVEY, arrays.survey_arrays(survey))

    def pilot(self) -> Pilot | None:
        start = self.start(PILOT_START)
        state = start and self.state(start, PILOT_STATE)
        return Pilot(start, state) if start and state else None

    def start(self, name: str = START) -> Start | None:
        return self._load(name, lambda text: conversion.to_start(msgspec.json.decode(text, type=records.StartRecord)))

    def save_start(self, start: Start) -> None:
        self._remove(STATE)  # its centres would belong to another schema
        self._save(START, encode(conversion.start_record(start)))

    def state(self, start: Start, name: str = STATE) -> State | None:
        return self._load(name, lambda content: arrays.to_state(start.shapes, np.load(io.BytesIO(content))))

    def save_state(self, state: State) -> None:
        self._save_arrays(STATE, arrays.state_arrays(state))

    def clear(self) -> None:
        self._remove(EARLIER_STATE, *reversed(FILES))

    def _remove(self, *names: str) -> None:
        """With any copy that a killed job left half written."""
        children = self.folder.children()
        for name in names:
            for child in children:
                if child == name or child.startswith(f".{name}."):
                    (self.folder / child).remove()

    def _refuse_another(self, before: dict[str, Any], now: dict[str, Any]) -> None:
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

    def _save_arrays(self, name: str, named: arrays.Arrays) -> None:
        np.savez(buffer := io.BytesIO(), **named)
        self._save(name, buffer.getvalue())

    def _save(self, name: str, content: bytes) -> None:
        self.before_writing()
        (self.folder / name).write(content, private=True)

    def _load(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        file = self.folder / name
        try:
            return parse(file.read()) if file.exists() else None
        except InputError:
            raise
        except (msgspec.MsgspecError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {file} is damaged. Start again with --restart, or delete it.") from error


@contextlib.contextmanager
def checkpoint_in(folder: Location) -> Iterator[Checkpoint]:
    """Holds a folder of our own inside `folder`, and removes it once the fit has finished."""
    own = folder / OWN_FOLDER
    try:
        with lease(own) as check:
            _adopt_format_1(folder, own)
            yield (checkpoint := Checkpoint(own, check))
            checkpoint.clear()
    finally:
        folder.remove_if_empty()


def _adopt_format_1(folder: Location, own: Location) -> None:
    """Format 1 kept its files in the user's folder itself."""
    job = folder / JOB
    if not job.is_file() or not job.read().startswith(b'{"format_version": 1, "identity": {"input":'):
        return
    files = [folder / name for name in (EARLIER_STATE, SURVEY, JOB) if (folder / name).exists()]
    for file in files:
        (own / file.name).write(file.read(), private=True)
    for file in (*filter(is_lease, (folder / name for name in folder.children())), *files):
        file.remove()
