"""Requests to a web server, which may list no folders, ignore ranges, and want a signed query on every URL."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fsspec.asyn import sync

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location, redact

REQUESTS_AT_ONCE = 32
VERSION_HEADERS = ("ETag", "Last-Modified", "Content-Length")


class Forbidden(InputError):
    """The server keeps a file back, or does not say that there is none."""


def above(place: Location) -> Location | None:
    """None at the root of the server."""
    path, query = place.path_and_query()
    folder = path.rstrip("/").rpartition("/")[0]
    return None if folder.endswith("/") else place.at(folder + query)


async def download(place: Location, part: slice) -> bytes | None:
    """None if the server says that there is no such file. It may be awaited on any event loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_download(place, part), place.fs.loop))


def versions(places: Sequence[Location]) -> list[dict[str, str] | None]:
    """The headers that tell each file's version, or None where the server says that there is no such file."""

    async def ask(batch: Sequence[Location]) -> list[dict[str, str] | None]:
        return await asyncio.gather(*map(_version, batch))

    batches = (places[start : start + REQUESTS_AT_ONCE] for start in range(0, len(places), REQUESTS_AT_ONCE))
    return [version for batch in batches for version in sync(batch[0].fs.loop, ask, batch)]


async def _download(place: Location, part: slice) -> bytes | None:
    headers = {}
    if part.start is not None:
        last = "" if part.stop is None else part.stop - 1
        headers["Range"] = f"bytes={part.start}" if part.start < 0 else f"bytes={part.start}-{last}"
    async with await _request(place, "GET", headers) as response:
        if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return b""
        if not _is_there(place, response.status):
            return None
        content = await response.read()
        return content if response.status == HTTPStatus.PARTIAL_CONTENT else content[part]


async def _version(place: Location) -> dict[str, str] | None:
    response = await _request(place, "HEAD", {})
    if not response.ok and response.status != HTTPStatus.NOT_FOUND:  # a signature may hold for GET alone
        response.release()
        response = await _request(place, "GET", {"Range": "bytes=0-0"})
    async with response:
        if not _is_there(place, response.status):
            return None
        found = {name: response.headers[name] for name in VERSION_HEADERS if name in response.headers}
        if response.status == HTTPStatus.PARTIAL_CONTENT:
            found["Content-Length"] = response.headers.get("Content-Range", "").rpartition("/")[2]
        return found


async def _request(place: Location, method: str, headers: dict[str, str]) -> Any:
    import aiohttp

    options = {"allow_redirects": True, **place.fs.kwargs}
    options["headers"] = {**options.get("headers", {}), **headers}
    session = await place.fs.set_session()
    try:
        return await session.request(method, place.fs.encode_url(place.path), **options)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise InputError(f"Cannot reach {place}: {redact(str(error))}. Check the URL and the server.") from None


def _is_there(place: Location, status: int) -> bool:
    if status >= HTTPStatus.BAD_REQUEST and status != HTTPStatus.NOT_FOUND:
        raise (Forbidden if status == HTTPStatus.FORBIDDEN else InputError)(
            f"The server answers {status} for {place}. Only 404 marks a chunk as absent. "
            "Check the server and any signature in the URL, or copy the store."
        )
    return status != HTTPStatus.NOT_FOUND
