"""Numbers that are written with a unit: $1,200.50, 12% or 3.5 kg."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.sources.numbers import Cells, NumberFormat

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN"
_MEASURES = (
    "mm|cm|km|nm|µm|in|ft|yd|mi|mg|µg|kg|lbs?|oz|ml|cl|dl|gal|cc|[ck]?m[23²³]|sqft|ha|ms|secs?|mins?|hrs?|yrs?|"
    "(?:second|minute|hour|day|week|month|year|mile)s?|km/h|m/s|mph|kph|mpg|rpm|bpm|[km]wh?|hp|mah|[kmg]?hz|"
    "[kmgt]b|[kmg]bps|[hk]?pa|bar|psi|k?cal|kj|db|ppm|°[cf]?|kr|zł"
)
#: Only these may touch their number: 4WD, 2B and 1st are labels.
_KNOWN = rf"{_CURRENCY}|[%‰mghlLWV]|(?i:{_MEASURES})"
_DIGITS = r"[+−(-]?[.,]?\d(?:[\d.,' \x{a0}\x{202f}]*\d)?[)-]?"
_SPACE = r"[\s\x{a0}\x{202f}]"
_SIGN = r"[\s(+−-]*"
_STARTS_AS_NUMBER = r"^[^A-Za-z]*([A-Z]{1,3}[^A-Za-z]*)?\d"
#: Above this share of cells such as "10+ years" or "$5 to $9", the column holds labels.
MOST_LABELS = 0.01
#: Below this share of cells with a unit, one such as 1.2m is more likely a slip, which the user should see.
FEWEST_WITH_UNIT = 0.05
LONGEST_UNIT = 12  # letters


class Measured(NamedTuple):
    units: tuple[str, ...]  # one, or the commonest two if they are mixed
    decimal: str


def find_units(text: pa.Array, style: NumberFormat) -> Measured | None:
    """None unless most of these cells are numbers, and some have a unit."""
    units = units_in(text)
    if not units or (len(units) > 1 and not pc.all(pc.match_substring_regex(units, f"^({_KNOWN})$")).as_py()):
        return None
    written = text
    for unit in units:
        text = without_unit(text, unit)
    if np.mean(pc.not_equal(text, written)) < FEWEST_WITH_UNIT:
        return None
    marks = dict.fromkeys([style.decimal, ".", ","])
    parsed = {mark: replace(style, decimal=mark).parse(text) for mark in marks}
    decimal = max(marks, key=lambda mark: parsed[mark][1].sum())
    _, holds_number, holds_word = parsed[decimal]
    n_labels = pc.sum(pc.match_substring_regex(text.filter(holds_word), r"\d"), min_count=0).as_py()
    if holds_number.sum() <= holds_word.sum() or n_labels > MOST_LABELS * holds_number.sum():
        return None
    return Measured(tuple(units[:2]), decimal)


def units_in(text: pa.Array) -> list[str]:
    """Commonest first, each in its commonest spelling."""
    before = rf"^{_SIGN}(?P<unit>{_CURRENCY}){_SPACE}*{_DIGITS}\s*$"
    after = rf"^\s*{_DIGITS}(?P<unit>{_SPACE}*(?:{_KNOWN})|{_SPACE}+\pL[\pL/²³]*)\)?\s*$"
    if not pc.any(pc.match_substring_regex(text, _STARTS_AS_NUMBER), min_count=0).as_py():
        return []  # the patterns below take milliseconds to compile
    found = (pc.extract_regex(text, pattern).drop_null().field("unit").to_pylist() for pattern in (before, after))
    spellings: dict[str, str] = {}
    for unit, _ in Counter(unit.strip() for units in found for unit in units).most_common():
        if len(unit) <= LONGEST_UNIT:
            spellings.setdefault(_stem(unit), unit)
    return list(spellings.values())


def same_unit(first: str, second: str) -> bool:
    return _stem(first) == _stem(second)


def without_unit(text: Cells, unit: str) -> Cells:
    spelling = re.escape(unit) if len(unit) == 1 else f"(?i:{re.escape(_stem(unit))}s?)"
    return _without(text, spelling, spelling)


def without_known_units(text: pa.Array) -> pa.Array:
    has_digit = np.asarray(pc.match_substring_regex(text, r"\d"))
    return pc.if_else(has_digit, _without(text, _CURRENCY, _KNOWN), text)


def _without(text: Cells, before: str, after: str) -> Cells:
    pattern = rf"^({_SIGN})(?:{before}){_SPACE}*|{_SPACE}*(?:{after})(\)?)\s*$"
    return pc.replace_substring_regex(text, pattern, r"\1\2")


def _stem(unit: str) -> str:
    """KG is kg and days are a day, but M is no metre and ms no plural."""
    if len(unit) == 1:
        return unit
    return unit.lower().removesuffix("s") if len(unit) > 2 and "/" not in unit else unit.lower()
