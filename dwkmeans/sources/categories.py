"""Arrow columns as codes and the texts that they stand for. Only the distinct values are ever spelt."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.sources.numbers import MISSING, Cells, NumberFormat, as_text, is_bytes, is_text

#: These mark a missing number, but NA may be Namibia, and the others may be answers.
MAY_BE_LEVELS = ("NA", "na", "None", "-")
NEVER_LEVELS = [word for word in MISSING if word not in MAY_BE_LEVELS]
BOOLEANS = ["true", "false"]
LARGEST_WHOLE = 2.0**63


def encode(cells: Cells, style: NumberFormat) -> tuple[np.ndarray, list[str]]:
    """The codes as floats, with NaN for a missing cell, and their texts. Two codes may have the same text."""
    coded = _coded(cells)
    texts = spelt(coded.dictionary, style)
    present = is_level(texts, style)
    codes = np.append(np.where(present, present.cumsum() - 1, np.nan), np.nan).astype(np.float32)
    indices = coded.indices.cast(pa.int64()).fill_null(len(texts)) if coded.null_count else coded.indices
    return codes.take(np.asarray(indices)), texts.filter(present).to_pylist()


def decode(codes: np.ndarray, texts: list[str]) -> pa.Array:
    return pa.array(texts, pa.string()).take(pa.array(codes, from_pandas=True).cast(pa.int32()))


def spelt(values: pa.Array, style: NumberFormat) -> pa.Array:
    """A value has one spelling, whichever format stored it: 7 and 7.0 are both 7."""
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values)
        is_whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < LARGEST_WHOLE)
        whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64))
        return pc.if_else(is_whole, as_text(whole), as_text(values))
    text = pc.utf8_trim_whitespace(as_text(values))
    point = re.escape(style.decimal) if is_text(values.type) or is_bytes(values.type) else r"\."
    text = pc.replace_substring_regex(text, rf"^(-?\d+){point}0+$", r"\1")
    lower = pc.utf8_lower(text)
    return pc.if_else(pc.is_in(lower, pa.array(BOOLEANS)), lower, text)


def is_level(texts: pa.Array, style: NumberFormat) -> np.ndarray:
    """Which of these spelt values do not mark a missing cell."""
    is_missing = pc.or_(pc.is_null(texts), pc.is_in(texts, pa.array(NEVER_LEVELS)))
    if style.na_values:
        marks = pc.utf8_lower(spelt(pa.array(style.na_values), style))
        is_missing = pc.or_(is_missing, pc.is_in(pc.utf8_lower(texts), marks))
    return ~np.asarray(is_missing)


def _coded(cells: Cells) -> pa.DictionaryArray:
    if not pa.types.is_dictionary(cells.type):
        is_hashable = pa.types.is_primitive(cells.type) and cells.type not in (pa.null(), pa.float16())
        cells = (cells if is_hashable else as_text(cells)).dictionary_encode()
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else _joined(cells)
    if len(cells.dictionary) <= len(cells):
        return cells
    used = cells.indices.dictionary_encode()  # a slice has the dictionary of its whole table
    return pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary))


def _joined(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    """The chunks may have more levels together than their own type of code can count."""
    return cells.cast(pa.dictionary(pa.int32(), cells.type.value_type)).combine_chunks()
