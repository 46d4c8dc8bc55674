"""Numbers, names and lists in words."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Column, Kind

POOLED = "(a rare level)"


def headline(model: Model) -> str:
    selected, used = model.features.selected.sum(), sum(not column.reason for column in model.schema.features)
    clusters = "1 cluster" if len(model.sizes) == 1 else f"{len(model.sizes):,} clusters"
    return f"{clusters} in {model.n_rows:,} rows; {selected:,} of {max(used, selected):,} columns selected."


def level_name(column: Column, level: int) -> str:
    return column.levels[level] if level < len(column.levels) else POOLED


def too_small_to_describe(model: Model) -> np.ndarray:
    """Which clusters have so few rows that their profile would be someone's record."""
    return model.sizes * max(model.n_rows / model.sizes.sum(), 1) < FEWEST_DESCRIBED_ROWS


def cell(column: Column, value: float, resolution: float | None = None) -> str:
    if column.kind is Kind.DATE and math.isfinite(value):
        return str(pd.Timestamp(round(value), unit="s").date())
    return number(value, resolution)


def number(value: float, resolution: float | None = None) -> str:
    """With three digits, or as many as tell it from a value that is `resolution` away."""
    if not math.isfinite(value) or value == 0:
        return f"{value + 0:g}"
    size = math.floor(math.log10(abs(value)))
    digits = min(max(size - math.floor(math.log10(abs(resolution))) + 2, 3), 12) if resolution else 4
    plain = f"{value:,.{max(digits - 1 - size, 0)}f}"
    text = f"{value:.{digits}g}" if not -5 < size < 13 else plain.rstrip("0").rstrip(".") if "." in plain else plain
    return f"−{text[1:]}" if value < 0 else text


def amount(size: float) -> str:
    """A cluster's rows, or its weight."""
    return f"{size:,.0f}" if size >= 1000 else number(size)


def percent(share: float) -> str:
    if 0.02 <= share <= 0.99 or share in (0, 1):
        return f"{share:.0%}"
    return f"{share:.{1 - math.floor(math.log10(100 * min(share, 1 - share)))}%}"


def unlabelled(model: Model) -> str:
    if not model.unlabelled:
        return ""
    rows = f"A weight of {amount(model.unlabelled)}" if model.weighted else f"{amount(model.unlabelled)} of the rows"
    return f"{rows} ({percent(unlabelled_share(model))}) had no usable cell, and got the label -1."


def unlabelled_share(model: Model) -> float:
    return model.unlabelled / (model.unlabelled + model.sizes.sum())


def in_prose(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return names
