"""Checks, before any long work, that a cluster can do it. Dask's own version check does not cover us."""

import functools
import hashlib
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dwkmeans.errors import ClusterError
from dwkmeans.execution.scheduling import current_client, keeping_a_worker, wait_for_workers

if TYPE_CHECKING:
    from distributed import Client

INSTALL_EVERYWHERE = "Install the same dwkmeans on the scheduler, on every worker and here."


class Place(Protocol):
    def exists(self) -> bool: ...


def check_workers(places: Sequence[Place]) -> None:
    client = current_client()
    if not client:
        return
    with keeping_a_worker():
        wait_for_workers(client)
        _check_code(client)
        _check_places(client, places)


def _check_code(client: Client) -> None:
    try:
        on_scheduler = client.run_on_scheduler(_code_stamp)
    except Exception as error:  # a broken installation can raise anything
        on_scheduler = error
    stamps = {"the scheduler": on_scheduler}
    stamps |= {f"the worker {name}": stamp for name, stamp in client.run(_code_stamp, on_error="return").items()}
    for name, stamp in stamps.items():
        if isinstance(stamp, OSError | CancelledError):  # it left, which a fit survives or reports later
            continue
        if isinstance(stamp, Exception):
            raise ClusterError(f"dwkmeans cannot be imported on {name} ({stamp}). {INSTALL_EVERYWHERE}")
        if stamp != _code_stamp():
            raise ClusterError(f"Another version of dwkmeans is installed on {name}. {INSTALL_EVERYWHERE}")


def _check_places(client: Client, places: Sequence[Place]) -> None:
    for name, unseen in client.run(_unseen, places, on_error="return").items():
        # Dask gives a plain Exception for what a worker cannot unpickle.
        if isinstance(unseen, ImportError) or type(unseen) is Exception:
            raise ClusterError(
                f"The worker {name} cannot load what reads the input ({unseen}). "
                "Install the same packages on every worker as here."
            )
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
