"""Temporary copies of an input."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

import dask.config

OWNER_ONLY = 0o600


class Scratch:
    """A private folder that goes with the object that made it, and not with a copy sent to a worker."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="dwkmeans-", dir=dask.config.get("temporary-directory", None))
        self.path = Path(folder).absolute()
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares the folder with its parent
        shutil.rmtree(folder, ignore_errors=True)
