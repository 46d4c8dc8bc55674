"""Read-only Zarr stores for the places where zarr-python's own fail, or cannot be sent to a worker."""

import asyncio
import threading
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from typing import Any

from zarr.abc.store import OffsetByteRequest, RangeByteRequest, Store
from zarr.storage import ZipStore

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.zarr import web as zarr_web
from dwkmeans.sources.arrays.zarr.internals import get
from dwkmeans.sources.arrays.zarr.place import open_zip
from dwkmeans.sources.watch import changed
from dwkmeans.storage.locations import ZARR_MARKERS, Location

Names = list[str]  # since a store's method `list` hides the type


class ReadOnlyStore(Store):
    """A subclass gives `read`, `getsize` and `children`."""

    supports_writes = supports_deletes = supports_partial_writes = False
    supports_listing = True

    def __init__(self) -> None:
        super().__init__(read_only=True)

    async def read(self, key: str, byte_range: Any) -> bytes | None:
        raise NotImplementedError

    async def children(self, folder: str) -> Names:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        content = await self.read(key, byte_range)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def get_partial_values(self, prototype: Any, key_ranges: Iterable[Any]) -> Any:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def exists(self, key: str) -> bool:
        return await self.read(key, None) is not None

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await self.children(prefix.strip("/")):
            yield name

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("This store only reads files and lists one folder at a time.")

    set = delete = set_partial_values = list = list_prefix = _unsupported


class BlockingStore(ReadOnlyStore):
    """A folder on a filesystem that has no asynchronous interface."""

    def __init__(self, root: Location) -> None:
        super().__init__()
        self._root = root

    async def read(self, key: str, byte_range: Any) -> bytes | None:
        try:
            start = stop = None
            if byte_range:
                start, stop, _ = _as_slice(byte_range).indices(await self.getsize(key))
            return await self._ask(self._root.fs.cat_file, key, start=start, end=stop)
        except FileNotFoundError, NotADirectoryError, IsADirectoryError, KeyError:
            return None

    async def getsize(self, key: str) -> int:
        return await self._ask(self._root.fs.size, key)

    async def children(self, folder: str) -> Names:
        paths = await self._ask(self._root.fs.ls, folder, detail=False)
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    async def _ask(self, method: Any, key: str, **options: Any) -> Any:
        def ask() -> Any:
            with self._root.one_at_a_time():
                return method((self._root / key).path if key else self._root.path, **options)

        return await asyncio.to_thread(ask)


class ArchiveStore(ReadOnlyStore):
    """A zip file on any filesystem. Each process opens it for itself."""

    def __init__(self, archive: Location) -> None:
        super().__init__()
        self._archive, self._lock = archive, threading.Lock()

    def __reduce__(self) -> Any:
        return ArchiveStore, (self._archive,)

    @cached_property
    def zip(self) -> zipfile.ZipFile:
        with self._archive.one_at_a_time():
            return open_zip(self._archive)

    async def read(self, key: str, byte_range: Any) -> bytes | None:
        try:
            member = self.zip.getinfo(key)
        except KeyError:
            return None
        return await asyncio.to_thread(self._extract, member, _as_slice(byte_range))

    async def getsize(self, key: str) -> int:
        return self.zip.getinfo(key).file_size

    async def children(self, folder: str) -> Names:
        prefix = f"{folder}/".lstrip("/")
        inside = (name.removeprefix(prefix) for name in self.zip.namelist() if name.startswith(prefix))
        return sorted({name.partition("/")[0] for name in inside if name})

    def _extract(self, member: zipfile.ZipInfo, part: slice) -> bytes:
        start, stop, _ = part.indices(member.file_size)
        # Not every Python seeks safely in a member while another thread reads the file.
        with self._archive.one_at_a_time(), self._lock, self.zip.open(member) as file:
            file.seek(start)
            return file.read(stop - start)


class WebStore(ReadOnlyStore):
    def __init__(self, root: Location) -> None:
        super().__init__()
        self._root = root

    async def read(self, key: str, byte_range: Any) -> bytes | None:
        try:
            return await zarr_web.download(self._root / key, _as_slice(byte_range))
        except zarr_web.Forbidden:
            # zarr-python asks for the metadata of both formats, and a bucket that hides its list forbids the other.
            if key.rpartition("/")[2] in (*ZARR_MARKERS, ".zattrs", ".zmetadata"):
                return None
            raise

    async def getsize(self, key: str) -> int:
        (version,) = await asyncio.to_thread(zarr_web.versions, [self._root / key])
        if version is None:
            raise FileNotFoundError(key)
        length = version.get("Content-Length", "")
        return int(length) if length.isdigit() else await super().getsize(key)

    async def children(self, folder: str) -> Names:
        place = self._root / f"{folder}/" if folder else self._root
        try:
            links = await asyncio.to_thread(place.fs.ls, place.path, detail=False)
        except Exception:  # a server that lists nothing may say so in any way
            return []
        return [link.rstrip("/").rpartition("/")[2] for link in links if "?" not in link]


class CheckedStore(ReadOnlyStore):
    """Remembers a checksum of all that it reads from another store, and so notices a change with no extra read."""

    def __init__(self, inner: Any, name: str) -> None:
        super().__init__()
        self.inner, self.name = inner, name
        self._checksums: dict[tuple[str, str], int] = {}

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self.inner, ZipStore):  # its copy would open the file for writing, and empty it
            raise InputError(f"{self.name} is still open for writing. Close it, and give its path.")
        return self.__dict__ | {"_checksums": dict(self._checksums)}

    async def read(self, key: str, byte_range: Any) -> bytes | None:
        content = await get(self.inner, key, byte_range)
        if content is not None:
            checksum = zlib.crc32(content)
            if self._checksums.setdefault((key, repr(byte_range)), checksum) != checksum:
                raise changed(f"Chunk {key} of {self.name}")
        return content

    async def exists(self, key: str) -> bool:
        return await self.inner.exists(key)

    async def getsize(self, key: str) -> int:
        return await self.inner.getsize(key)

    async def children(self, folder: str) -> Names:
        return [name async for name in self.inner.list_dir(folder)] if self.inner.supports_listing else []


def _as_slice(byte_range: Any) -> slice:
    if isinstance(byte_range, RangeByteRequest):
        return slice(byte_range.start, byte_range.end)
    if isinstance(byte_range, OffsetByteRequest):
        return slice(byte_range.offset, None)
    return slice(-byte_range.suffix if byte_range else None, None)
