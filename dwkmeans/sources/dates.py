"""Dates as seconds since 1970. One with no time zone counts as UTC."""

import contextlib
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.sources.numbers import Cells, as_text

ISO = "ISO8601"
_MONTH_NAMES = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: Also a time of day, and dates whose format cannot be told.
LOOKS_LIKE_DATE = (
    r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T]|\s*$)|\d{4}[-/]\d{1,2}[-/]\d\s*$|\d{1,2}:\d\d"
    rf"|\d{{1,2}}[ -]{_MONTH_NAMES}[ -]\d\d|{_MONTH_NAMES} \d{{1,2}},? \d{{4}})"
)
_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_DAYS = (
    *(order.replace("/", mark) for order in _ORDERS for mark in "/-"),
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"),
    *(day.replace("%b", month) for day in ("%d %b %Y", "%b %d, %Y", "%b %d %Y") for month in ("%b", "%B")),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
TRIED_CELLS = 3


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def find_format(text: pa.Array) -> str | None:
    """The format that reads most of these cells. None if another reads as many otherwise, as in 01/02/2024."""
    text = pc.utf8_trim_whitespace(text)
    if np.mean(pc.match_substring_regex(text, r"^\d{4}-\d\d?-\d")) > 0.5:
        candidates = [ISO]
    else:
        tried = text.take(np.linspace(0, len(text) - 1, TRIED_CELLS, dtype=int)).to_pylist()
        candidates = [day + time for day in _DAYS for time in _TIMES if any(_fits(day + time, each) for each in tried)]
    read = {candidate: parse_dates(text, candidate) for candidate in candidates}
    counts = {candidate: np.isfinite(seconds).sum() for candidate, seconds in read.items()}
    best = [candidate for candidate, count in counts.items() if count == max(counts.values()) > len(text) / 2]
    agree = all(np.array_equal(read[best[0]], read[other], equal_nan=True) for other in best[1:])
    return best[0] if best and agree else None


def parse_dates(cells: Cells, date_format: str) -> np.ndarray:
    """NaN for a cell that does not parse."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    if date_format == ISO:
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):  # Arrow is far faster, but takes all cells or none
                return to_seconds(text.cast(pa.timestamp("us", zone)))
    import pandas as pd

    return to_seconds(pa.array(pd.to_datetime(text.to_pandas(), format=date_format, errors="coerce", utc=True)))


def to_seconds(dates: Cells) -> np.ndarray:
    dates = dates.cast(pa.timestamp("ms")) if pa.types.is_date(dates.type) else dates
    ticks = dates.cast(pa.int64()).cast(pa.float64(), safe=False)
    return np.asarray(ticks) / _PER_SECOND[dates.type.unit]


def to_timestamps(seconds: np.ndarray) -> pa.Array:
    return pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False).cast(pa.timestamp("us"))


def _fits(date_format: str, cell: str) -> bool:
    try:
        datetime.strptime(cell, date_format)
    except ValueError:
        return False
    return True
