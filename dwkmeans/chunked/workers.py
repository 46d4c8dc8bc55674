"""Checks, before any long work, that a cluster can do it. Dask's own version check does not cover us."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from dwkmeans.chunked.scheduling import current_client, wait_for_workers
from dwkmeans.core.errors import ClusterError


class Place(Protocol):
    def exists(self) -> bool: ...


def check_workers(places: Sequence[Place]) -> None:
    client = current_client()
    if not client:
        return
    wait_for_workers(client)
    remedy = "Install the same dwkmeans on the scheduler, on every worker and here."
    try:
        stamps = {"the scheduler": client.run_on_scheduler(_code_stamp), **client.run(_code_stamp, on_error="return")}
    except (ImportError, AttributeError) as error:
        stamps = {"the scheduler": error}
    for name, stamp in stamps.items():
        if isinstance(stamp, ImportError | AttributeError):
            raise ClusterError(f"dwkmeans cannot be imported on {name} ({stamp}). {remedy}")
        if isinstance(stamp, str) and stamp != _code_stamp():
            raise ClusterError(f"Another version of dwkmeans is installed on {name}. {remedy}")
    for name, unseen in client.run(_unseen, places, on_error="return").items():
        if isinstance(unseen, PermissionError) or (isinstance(unseen, list) and unseen):  # other errors: it left
            raise ClusterError(
                f"The worker {name} cannot see {unseen[0] if isinstance(unseen, list) else places[0]}. "
                "Put the data where every worker finds it at the same path, such as a shared disk or an object store."
            )


@functools.cache
def _code_stamp() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(file.read_text(encoding="utf-8") for file in files).encode()).hexdigest()


def _unseen(places: Sequence[Place]) -> list[str]:
    return [str(place) for place in places if not place.exists()]
