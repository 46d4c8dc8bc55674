"""A watch over Zarr arrays, which names a chunk that has gone."""

from collections.abc import Callable, Sequence
from functools import partial

import zarr

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.zarr.address import Address
from dwkmeans.sources.arrays.zarr.array import ZarrArray
from dwkmeans.sources.watch import Watch


class ZarrWatch(Watch):
    def __init__(self, stampers: dict[str, Callable[[], str]]) -> None:
        super().__init__(partial(_stamps, stampers))
        self.arrays: list[ZarrArray] = []  # which know what was absent from the start

    def check(self) -> None:
        try:
            super().check()
        except InputError as change:
            lost = next((chunk for array in self.arrays if (chunk := array.lost_chunk())), None)
            if lost:
                raise InputError(f"{lost} is not there. {change}") from None
            raise


def watch_over(arrays: Sequence[tuple[Address, zarr.Array]]) -> ZarrWatch | None:
    stampers = {str(address): stamper for address, array in arrays if (stamper := address.stamper(array))}
    return ZarrWatch(stampers) if stampers else None


def open_watched(array: zarr.Array, address: Address, watch: ZarrWatch | None, *, strict: bool) -> ZarrArray:
    """The watch must be the older, so that it covers the moment at which the chunks are listed."""
    stored = ZarrArray(array, address, strict=strict)
    if watch:
        watch.arrays.append(stored)
    return stored


def _stamps(stampers: dict[str, Callable[[], str]]) -> dict[str, str]:
    return {name: stamper() for name, stamper in stampers.items()}
