"""What a column of text holds, told from some of its cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.model.schema import Kind, Reason
from dwkmeans.sources import categories, dates
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.units import find_units

NOT_UTF8 = "\ufffd"
#: Among at least so many cells, this share of distinct ones is too high for a category.
FEWEST_JUDGED, DISTINCT_SHARE = 20, 0.95
FREE_TEXT_WORDS, FREE_TEXT_LENGTH = 3, 20


class TextKind(NamedTuple):
    kind: Kind
    reason: Reason | None = None
    has_numbers: bool = False  # booleans too
    units: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None


def judge_text(text: pa.Array, style: NumberFormat) -> TextKind:
    _, holds_number, holds_word = style.parse(text)
    words = text.filter(holds_word)
    if len(words) and (measured := find_units(text.filter(holds_number | holds_word), style)):
        is_mixed = len(measured.units) > 1
        return TextKind(Kind.NUMBER, Reason.MIXED_UNITS if is_mixed else None, not is_mixed, *measured)
    texts = categories.spelt(text, style)
    if holds_number.sum() > holds_word.sum():
        is_boolean = _share(texts.filter(holds_number), f"^({'|'.join(categories.BOOLEANS)})$") == 1
        return TextKind(Kind.CATEGORY if is_boolean else Kind.NUMBER, has_numbers=True)
    if not len(words):
        return TextKind(Kind.UNKNOWN, Reason.EMPTY)
    if _share(words, NOT_UTF8) > 0.5:
        return TextKind(Kind.OTHER, Reason.KIND)
    if _share(words, dates.LOOKS_LIKE_DATE) > 0.5:
        date_format = dates.find_format(words)
        return TextKind(Kind.DATE, None if date_format else Reason.KIND, date_format=date_format)
    levels = texts.filter(categories.is_level(texts, style))
    if len(levels) < FEWEST_JUDGED or len(levels.unique()) < DISTINCT_SHARE * len(levels):
        return TextKind(Kind.CATEGORY)
    return TextKind(Kind.TEXT, Reason.FREE_TEXT if _is_prose(levels) else Reason.ID)


def _is_prose(text: pa.Array) -> bool:
    n_words, lengths = pc.count_substring_regex(text, r"\S+"), pc.utf8_length(text)
    return bool(np.median(n_words) >= FREE_TEXT_WORDS and np.median(lengths) >= FREE_TEXT_LENGTH)


def _share(text: pa.Array, pattern: str) -> float:
    return float(np.mean(pc.match_substring_regex(text, pattern)))
