"""Which files a path, a folder or a glob stands for."""

import glob
import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from fsspec.utils import glob_translate

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location, natural_order

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
Partition = dict[str, str | None]


def list_files(place: Location) -> list[Location]:
    """The data files in natural order, without hidden ones and markers such as `_SUCCESS`."""
    if place.is_file():
        return [place]
    base = base_folder(place)
    paths = {*_expand(base, [part for part in place.path[len(base.path) :].split("/") if part])}
    if not paths and not place.exists():
        raise InputError(f"There is nothing at {place}. Check the path.")
    return [place.at(path) for path in sorted(_without_aliases(paths) if place.is_local else paths, key=natural_order)]


def base_folder(place: Location) -> Location:
    """The folder itself, the folder of a file, or the last folder of a glob before any wildcard."""
    if place.is_folder():
        return place
    place = place.parent
    while not place.is_web and glob.has_magic(place.path) and not place.is_folder():
        place = place.parent
    return place


def partitions(inputs: Sequence[Location], files: Sequence[Location]) -> list[Partition]:
    """The columns that folders such as month=7 give each file. Folders that hold all of the input give none."""
    depth = len(_common_parts(base_folder(place).path_and_query()[0] for place in inputs))
    return [_partition(file.parent.path_and_query()[0].split("/")[depth:]) for file in files]


def _common_parts(paths: Iterable[str]) -> list[str]:
    """`posixpath.commonpath` would join the two slashes of a URL."""
    levels = zip(*(path.split("/") for path in paths), strict=False)
    return [names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels)]


def _partition(folders: list[str]) -> Partition:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in pairs}


def _expand(place: Location, pattern: list[str]) -> Iterator[str]:
    """One level at a time, so that `*.csv` does not walk through every folder beside the files."""
    if pattern and pattern[0] != "**":
        for name in place.children():
            is_asked_for = not _is_hidden(name) or name[0] == pattern[0][0]
            if is_asked_for and fnmatchcase(name, pattern[0]):
                yield from _expand(place / name, pattern[1:])
    elif place.is_folder():
        matches = re.compile(glob_translate("/".join(pattern or ["**"]))).match
        for path in place.files():
            parts = path[len(place.path) :].strip("/").split("/")
            is_match = any(matches("/".join(parts[: depth + 1])) for depth in range(len(parts)))
            if is_match and not any(map(_is_hidden, parts)):
                yield path
    elif not pattern:
        yield place.path


def _is_hidden(name: str) -> bool:
    """Hadoop marks a folder on an object store with an empty object whose name ends so."""
    return (name.startswith((".", "_")) and "=" not in name) or name.endswith("_$folder$")


def _without_aliases(paths: set[str]) -> set[str]:
    """A link such as `latest` beside the files that it leads to must not count their rows twice."""
    root = "/".join(_common_parts(map(posixpath.dirname, paths))) or "/"
    real_root = os.path.realpath(root)
    targets = {path: posixpath.join(root, os.path.relpath(os.path.realpath(path), real_root)) for path in paths}
    return {path for path, target in targets.items() if target == path or target not in paths}
