"""Notices that a stored input has changed since it was opened."""

from collections.abc import Callable, Sequence
from functools import partial

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location


class Watch:
    """Small enough to send to a worker, where it guards a lazy result."""

    def __init__(self, stamp: Callable[[], dict[str, str]]) -> None:
        """`stamp` gives, for each part of the input by name, a text that changes when that part does."""
        self._stamp, self._opened = stamp, stamp()

    @staticmethod
    def of(places: Sequence[Location], *, copied: bool = False) -> Watch:
        """Over files or folders. Those that are read from a copy may go away."""
        return Watch(partial(_stamps, list(places), copied))

    def check(self) -> None:
        for name, stamp in self._stamp().items():
            if stamp != self._opened.get(name):
                raise changed(name)


def changed(what: object) -> InputError:
    return InputError(f"{what} has changed since it was opened. Open it again, and repeat the job.")


def _stamps(places: list[Location], copied: bool) -> dict[str, str]:
    stamps = {}
    for place in places:
        try:
            stamps[str(place)] = place.fingerprint()
        except FileNotFoundError:
            if not copied:
                stamps[str(place)] = "absent"
    return stamps
