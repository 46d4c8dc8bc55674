"""Opens a text file, compressed or not, and decodes its head."""

import errno
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import charset_normalizer
from fsspec.utils import infer_compression

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location, unreadable

HEAD_BYTES = 4 << 20
#: What spreadsheets save, the likeliest first.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
BYTE_ORDER_MARK = "\ufeff"


class Head(NamedTuple):
    encoding: str
    lines: list[str]  # each with its line end
    is_whole: bool  # False if the file goes on


def compression_of(file: Location) -> str | None:
    return infer_compression(file.name.lower())


@contextmanager
def open_bytes(file: Location) -> Iterator[IO[bytes]]:
    compression = compression_of(file)
    try:
        if compression == "zip":
            with file.fs.open(file.path) as packed, zipfile.ZipFile(packed) as archive:
                yield _only_member(file, archive)
        else:
            with file.fs.open(file.path, compression=compression) as stream:
                yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # the fault of the copy, not of this file
            raise
        raise unreadable(file, error) from error


def read_head(file: Location, encoding: str | None) -> Head:
    with open_bytes(file) as stream:
        head = stream.read(HEAD_BYTES)
    is_whole = len(head) < HEAD_BYTES
    if not is_whole:  # end on a whole line, and so on a whole character
        end = head.rfind(b"\n") + 1 or len(head)
        head = head[: end + (head[end : end + 1] == b"\0" and end % 2)]
    encoding = encoding or _encoding_of(head)
    try:
        text = head.decode(encoding)
    except LookupError, UnicodeError:
        raise _not_text(file, encoding, "some of its bytes stand for no character") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise _not_text(file, encoding, f"line {line} has a NUL byte")
    return Head(encoding, io.StringIO(text.removeprefix(BYTE_ORDER_MARK), newline="").readlines(), is_whole)


def _not_text(file: Location, encoding: str, reason: str) -> InputError:
    return InputError(
        f"{file} is not Parquet, Zarr, npy, or text in {encoding or 'a usual encoding'}: {reason}. "
        "Save it as one of those, or name its encoding with --encoding."
    )


def _encoding_of(head: bytes) -> str:
    """Unicode if the bytes are valid as such, or else the code page that gives the least garbled text."""
    matches = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    return min(chaos, key=lambda name: (not name.startswith("utf"), chaos[name], ENCODINGS.index(name)), default="")


def _only_member(file: Location, archive: zipfile.ZipFile) -> Any:
    # Archivers add hidden files and folders of their own, such as __MACOSX.
    names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.[^./]|__MACOSX/)|/$", name)]
    if len(names) != 1:
        raise InputError(f"{file} is a zip archive of {len(names)} files, not of one. Unpack it, and give the folder.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise InputError(f"Cannot open the zip archive {file}: {error}. Unpack it first.") from None
