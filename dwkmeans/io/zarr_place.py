"""Tells whether a path or URL holds a Zarr store, without importing Zarr."""

from dwkmeans.io.locations import Location


def find_store(place: Location) -> Location | None:
    return place if place.is_zarr() else None
