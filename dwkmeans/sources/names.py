"""Names of columns: making them unique, and finding one as the user spelt it."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np


def unique_names(labels: Iterable[Any]) -> list[str]:
    """Labels as text. A bare position becomes x0, x1, …, and a repeat gets .1, .2, …."""
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        name = base = f"x{label}" if isinstance(label, int | np.integer) else str(label)
        while seen[name]:
            name, seen[base] = f"{base}.{seen[base]}", seen[base] + 1
        seen[name] += 1
        names.append(name)
    return names


def name_finder(names: Sequence[str]) -> Callable[[str], str | None]:
    """Finds a name as it is spelt or else, where that is not ambiguous, in any letter case."""
    exact = set(names)

    @functools.cache
    def loose() -> dict[str, str]:
        counts = Counter(map(_loosely, names))
        return {key: name for name in names if counts[key := _loosely(name)] == 1}

    return lambda name: name if name in exact else loose().get(_loosely(name))


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
