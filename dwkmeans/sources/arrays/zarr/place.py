"""Tells whether a path or URL holds a Zarr store, without importing Zarr."""

import re
import zipfile
from pathlib import PurePosixPath

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import ZARR_MARKERS, Location


def find_store(place: Location) -> Location | None:
    """`place`, if it is a store, a zip file of one, or a path into such a file."""
    return place if find_zipped(place) or has_metadata(place) else None


def has_metadata(place: Location) -> bool:
    if not place.is_web:
        return place.is_zarr()
    # Some servers answer any path below a download's address with that download.
    markers = (place / marker for marker in ZARR_MARKERS)
    return any(file.exists() and _is_json(file) for file in markers)


def find_zipped(place: Location) -> tuple[Location, str] | None:
    """The zip file that holds a store, and the path in it."""
    path, query = place.path_and_query()
    for match in re.finditer(r"\.(zip|ozx)(?=/|$)", path, re.IGNORECASE):
        archive = place.at(path[: match.end()] + query)
        members = (PurePosixPath(name) for name in _members(archive))
        nodes = {member.parent.parts for member in members if member.name in ZARR_MARKERS}
        if not nodes:
            continue
        inside = PurePosixPath(path[match.end() :].strip("/")).parts
        if inside in nodes:
            return archive, "/".join(inside)
        roots = sorted(node for node in nodes if not any(node[:depth] in nodes for depth in range(len(node))))
        if len(roots) == 1 and (*roots[0], *inside) in nodes:  # a folder that was zipped under its own name
            return archive, "/".join((*roots[0], *inside))
        listed = ", ".join("/".join(node) for node in sorted(nodes)[:8] if node)
        raise InputError(f"{archive} holds the Zarr paths {listed}. Add one of them to its path, after a slash.")
    return None


def open_zip(archive: Location) -> zipfile.ZipFile:
    return zipfile.ZipFile(archive.path if archive.is_local else archive.fs.open(archive.path, "rb"))


def _members(archive: Location) -> list[str]:
    """Nothing if it is no zip file, which is left for the reader of its format to explain."""
    try:
        with open_zip(archive) as opened:
            return opened.namelist()
    except OSError, ValueError, zipfile.BadZipFile:
        return []


def _is_json(file: Location) -> bool:
    return file.fs.cat_file(file.path, start=0, end=16).lstrip().startswith(b"{")
