"""Paths and URLs."""

import contextlib
import glob
import hashlib
import os
import re
import shutil
import stat
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dwkmeans.errors import ClusterError, InputError

ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
NETWORK_LIBRARIES = {"aiobotocore", "aiohttp", "azure", "botocore", "gcsfs", "google", "paramiko", "urllib3"}
#: File systems with real folders, of which one connection serves one thread.
SESSION_PROTOCOLS = {"sftp", "ssh"}

PathLike = str | os.PathLike[str]
Options = Mapping[str, Any] | None

_LOCKS: dict[Any, Any] = defaultdict(threading.RLock)  # by protocol


@dataclass(frozen=True, repr=False)
class Location:
    _fs: Any
    path: str  # absolute, since workers have other working directories

    @staticmethod
    def of(path: PathLike, storage_options: Options = None) -> Location:
        url = os.fspath(path)
        try:
            fs, bare = fsspec.url_to_fs(url, **_options_for(url, storage_options))
        except Exception as error:  # each store's library has its own for a wrong address or key
            raise InputError(f"Cannot open {redact(url)}: {redact(str(error))}") from None
        return Location(fs, bare.rstrip("/") or "/")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self._fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> Location:
        path, query = self.path_and_query()
        return self.at(f"{path.rstrip('/')}/{name}{query}")

    @property
    def fs(self) -> Any:
        if self._is_session:  # fsspec keeps one instance for each thread
            return type(self._fs)(*self._fs.storage_args, **self._fs.storage_options)
        return self._fs

    def at(self, path: str) -> Location:
        return replace(self, path=path)

    @property
    def is_local(self) -> bool:
        return isinstance(self._fs, LocalFileSystem)

    @property
    def is_web(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    @property
    def has_folders(self) -> bool:
        """An object store has none, and cannot rename."""
        return self.is_local or self._is_session

    def path_and_query(self) -> tuple[str, str]:
        """The query of a web address, with its question mark, must stay at the end of every path made from it."""
        path, mark, query = self.path.partition("?") if self.is_web else (self.path, "", "")
        return path, mark + query

    def one_at_a_time(self) -> contextlib.AbstractContextManager[Any]:
        """A blocking file system may have one connection, on which the requests of two threads would mix."""
        is_safe = self.is_local or self.fs.async_impl
        return contextlib.nullcontext() if is_safe else _LOCKS[self.fs.protocol]

    @property
    def name(self) -> str:
        return self.path_and_query()[0].rpartition("/")[2]

    @property
    def parent(self) -> Location:
        path, query = self.path_and_query()
        return self.at((path.rpartition("/")[0] or "/") + query)

    def exists(self) -> bool:
        try:
            return self.fs.exists(self.path)
        except Exception as error:  # each store's library has its own for a wrong address or key
            if is_outage(error) and "Credentials" not in type(error).__name__:
                raise _outage(self, error) from error
            raise InputError(
                f"Cannot reach {self}: {redact(str(error))}. Check the URL and the storage options."
            ) from error

    def is_zarr(self) -> bool:
        return any((self / marker).exists() for marker in ZARR_MARKERS)

    def is_file(self) -> bool:
        return self.exists() and not self.is_folder()

    def is_folder(self) -> bool:
        if self.is_web and not self.path.endswith("/") and "." in self.name:
            return False  # fsspec would download the file to look for links in it
        return self.fs.isdir(self.path)

    def children(self) -> list[str]:
        paths = (path.rstrip("/") for path in (self.fs.ls(self.path, detail=False) if self.is_folder() else ()))
        return [self.at(path).name for path in paths if path != self.path]

    def contains(self, other: Location) -> bool:
        """Whether `other` is this place or lies inside it, through links too."""
        own, theirs = (os.path.realpath(each.path) if each.is_local else each.path for each in (self, other))
        return self.fs.protocol == other.fs.protocol and f"{theirs}/".startswith(f"{own.rstrip('/')}/")

    def read(self) -> bytes:
        return self.fs.cat_file(self.path)

    def write(self, content: bytes, *, private: bool = False) -> None:
        """Replace the file in one step: a reader sees all of the old content or all of the new."""
        self.parent.make_folder()
        if not self.is_local:
            self.fs.pipe_file(self.path, content)
            return
        aside = self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}"
        try:
            with open(aside.path, "wb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(aside.path, self.path)
        finally:
            aside.remove()

    def create(self, content: bytes) -> None:
        """Write a new file. Of several jobs that try at once, all but one get `FileExistsError`."""
        with self.fs.open(self.path, "wxb" if self._is_session else "xb") as file:
            file.write(content)

    def make_folder(self, *, private: bool = False) -> None:
        if self.has_folders:  # an object store would take this for a request for a bucket
            self.fs.makedirs(self.path, exist_ok=True)
        if private and self.is_local:
            with contextlib.suppress(OSError):  # some file systems have no permissions
                os.chmod(self.path, os.stat(self.path).st_mode & ~0o077)

    def remove_if_empty(self) -> None:
        if self.has_folders:
            with contextlib.suppress(OSError):
                self.fs.rmdir(self.path)

    def remove(self) -> None:
        if self.is_local and os.path.islink(self.path):
            os.unlink(self.path)
        elif self.is_local and os.path.isdir(self.path):
            shutil.rmtree(self.path)
        elif self.is_local:
            Path(self.path).unlink(missing_ok=True)
        elif self.exists():
            self.remove_all(sorted(self.fs.find(self.path, withdirs=self.has_folders), reverse=True))

    def remove_all(self, paths: list[str]) -> None:
        """These paths of the same store. fsspec's `rm` is faster, but would take x[1] for a glob that matches x1."""
        if self.has_folders or any(map(glob.has_magic, paths)):
            for path in paths:
                self.fs.rm_file(path)
        elif paths:
            self.fs.rm(paths)

    def fingerprint(self) -> str:
        """Changes when any file at or below this place does."""
        return digest([(path, *_stamp(about)) for path, about in sorted(self.files().items())])

    def files(self) -> dict[str, dict[str, Any]]:
        """The path and the details of each file at or below this place, through links too."""
        if self.is_local:
            return dict(_local_files(self.path, tuple(_inode(folder.stat()) for folder in Path(self.path).parents)))
        info = self.fs.info(self.path)
        found = self.fs.find(self.path, detail=True) if info["type"] == "directory" else {self.path: info}
        # The console of an object store leaves an empty object for each folder.
        return {path: about for path, about in found.items() if about["type"] != "directory" and not path.endswith("/")}

    def zarr_store(self, *, read_only: bool) -> Any:
        from zarr.storage import FsspecStore, LocalStore

        if self.is_local:
            return LocalStore(self.path, read_only=read_only)
        return FsspecStore.from_mapper(self.fs.get_mapper(self.path), read_only=read_only)

    @property
    def _is_session(self) -> bool:
        return not SESSION_PROTOCOLS.isdisjoint(self._fs.protocol)


def _options_for(url: str, given: Options) -> dict[str, Any]:
    protocol, mark, _ = url.partition("://")
    if not mark or protocol in SESSION_PROTOCOLS:  # whose library refuses an option that it does not know
        return dict(given or {}) if mark else {}
    return {"skip_instance_cache": True, "use_listings_cache": False, **(given or {})}


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _local_files(path: str, above: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    """`above` has the folders on the way here, since a link may lead back to one."""
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield path, {"type": "file", "size": status.st_size, "mtime": status.st_mtime}
    elif (folder := _inode(status)) not in above:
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


def is_outage(error: BaseException) -> bool:
    """Whether a store could not be reached. Its library's errors for that are no `OSError`."""
    library = type(error).__module__.partition(".")[0]
    return library in NETWORK_LIBRARIES or isinstance(error, ConnectionError | TimeoutError)


@contextlib.contextmanager
def outages_as_os_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) or not is_outage(error):
            raise
        raise _outage("the store", error) from error


def _outage(what: object, error: BaseException) -> ConnectionError:
    reason = redact(str(error) or type(error).__name__).rstrip(".")
    return ConnectionError(f"Cannot reach {what}: {reason}. Repeat the job when it answers again.")


def out_of_reach(output: Location) -> ClusterError:
    return ClusterError(
        f"The unfinished output {output} was removed, or a worker that joined late cannot see it. "
        "Repeat the job, with an output that every worker finds at the same path."
    )


def unreadable(what: object, error: BaseException) -> Exception:
    if is_outage(error):
        return _outage(what, error)
    if isinstance(error, FileNotFoundError):
        return InputError(
            f"{what} is not there. It was removed while the job ran, or this worker cannot see it: "
            "every worker needs the input at the same path."
        )
    return InputError(
        f"Cannot read {what}: {redact(str(error)).rstrip('.')}. If it is damaged or cut short, restore it."
    )
