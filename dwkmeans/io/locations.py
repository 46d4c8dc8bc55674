"""Paths and URLs."""

import hashlib
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dwkmeans.core.errors import InputError

ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")

PathLike = str | os.PathLike[str]
Options = Mapping[str, Any] | None


@dataclass(frozen=True, repr=False)
class Location:
    fs: Any
    path: str  # absolute, since workers have other working directories

    @staticmethod
    def of(path: PathLike, storage_options: Options = None) -> "Location":
        url = os.fspath(path)
        try:
            options = {"skip_instance_cache": True, "use_listings_cache": False, **(storage_options or {})}
            fs, bare = fsspec.url_to_fs(url, **(options if "://" in url else {}))
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot open {redact(url)}: {redact(str(error))}") from None
        return Location(fs, bare.rstrip("/") or "/")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def at(self, path: str) -> "Location":
        return replace(self, path=path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.partition("?" if "://" in self.path else "\0")[0].rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return self.at(self.path.rpartition("/")[0] or "/")

    def exists(self) -> bool:
        try:
            return self.fs.exists(self.path)
        except Exception as error:  # each store's library has its own for a wrong address or key
            raise InputError(
                f"Cannot reach {self}: {redact(str(error))}. Check the URL and the storage options."
            ) from error

    def is_zarr(self) -> bool:
        return any((self / marker).exists() for marker in ZARR_MARKERS)

    def children(self) -> list[str]:
        return (
            [self.at(path.rstrip("/")).name for path in self.fs.ls(self.path, detail=False)]
            if self.fs.isdir(self.path)
            else []
        )

    def contains(self, other: "Location") -> bool:
        """Whether `other` is this place or lies inside it, through links too."""
        own, theirs = (os.path.realpath(each.path) if each.is_local else each.path for each in (self, other))
        return self.fs.protocol == other.fs.protocol and f"{theirs}/".startswith(f"{own.rstrip('/')}/")

    def read(self) -> bytes:
        return self.fs.cat_file(self.path)

    def write(self, content: bytes) -> None:
        """Replace the file in one step: a reader sees all of the old content or all of the new."""
        self.parent.make_folder()
        if not self.is_local:
            self.fs.pipe_file(self.path, content)
            return
        aside = self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}"
        try:
            with open(aside.path, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(aside.path, self.path)
        finally:
            aside.remove()

    def make_folder(self) -> None:
        if self.is_local:  # an object store has no folders, and would take this for a request for a bucket
            os.makedirs(self.path, exist_ok=True)

    def remove(self) -> None:
        if self.is_local and os.path.islink(self.path):
            os.unlink(self.path)
        elif self.is_local and os.path.isdir(self.path):
            shutil.rmtree(self.path)
        elif self.is_local:
            Path(self.path).unlink(missing_ok=True)
        elif files := self.fs.find(self.path):
            self.fs.rm(files)

    def fingerprint(self) -> str:
        """Changes when any file at or below this place does."""
        return digest([(path, *_stamp(about)) for path, about in sorted(self.files().items())])

    def files(self) -> dict[str, dict[str, Any]]:
        """The path and the details of each file at or below this place, through links too."""
        if self.is_local:
            return dict(_local_files(self.path))
        info = self.fs.info(self.path)
        found = self.fs.find(self.path, detail=True) if info["type"] == "directory" else {self.path: info}
        # The console of an object store leaves an empty object for each folder.
        return {path: about for path, about in found.items() if about["type"] == "file" and not path.endswith("/")}

    def zarr_store(self, *, read_only: bool) -> Any:
        from zarr.storage import FsspecStore, LocalStore

        if self.is_local:
            return LocalStore(self.path, read_only=read_only)
        return FsspecStore.from_mapper(self.fs.get_mapper(self.path), read_only=read_only)


def _local_files(path: str, above: tuple[tuple[int, int], ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """`above` has the folders on the way here, since a link may lead back to one."""
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield path, {"type": "file", "size": status.st_size, "mtime": status.st_mtime}
    elif (folder := (status.st_dev, status.st_ino)) not in above:
        for name in os.listdir(path):
            try:
                yield from _local_files(f"{path}/{name}", (*above, folder))
            except FileNotFoundError:  # a broken link, which its reader will name
                yield f"{path}/{name}", {"type": "file"}


def _stamp(about: Mapping[str, Any]) -> list[Any]:
    """The size and the versions of a file. Checkpoints store a digest of this, so its form must stay."""
    versions = [about.get(key) for key in ("mtime", "ETag", "etag", "updated", "last_modified")]
    others = [about[key] for key in ("created", "Last-Modified", "modify", "CRC") if key in about]
    return [about.get("size"), *versions, *(() if any(versions) else others)]


def digest(values: list[Any]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def redact(text: str) -> str:
    """Without the passwords and tokens that the URLs in it may carry."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s=]*=[^\s'\"]*", r"\1", text)


def natural_order(text: str) -> list[Any]:
    """A sort key under which part 2 comes before part 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))]


def list_files(place: Location) -> list[Location]:
    """The data files of a file, folder or glob, without hidden files and markers such as `_SUCCESS`."""
    if place.fs.isfile(place.path):
        return [place]
    roots = [place.path] if place.exists() else place.fs.glob(place.path)
    if not roots:
        raise InputError(f"There is nothing at {place}. Check the path.")
    found = {
        path
        for root in roots
        for path in place.fs.find(root)
        if not any(
            part.startswith((".", "_")) and "=" not in part
            for part in [*path[len(root) :].split("/"), place.at(path).name]
        )
    }
    return [place.at(path) for path in sorted(found, key=natural_order)]


def unreadable(what: object, error: BaseException) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(
            f"{what} is not there. It was removed while the job ran, or this worker cannot see it: "
            "every worker needs the input at the same path."
        )
    return InputError(
        f"Cannot read {what}: {redact(str(error)).rstrip('.')}. If it is damaged or cut short, restore it."
    )
