"""Choosing columns by name or glob."""

import difflib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from dwkmeans.errors import InputError
from dwkmeans.sources.names import name_finder


def matching(patterns: Sequence[str], names: Sequence[str], option: str | None = None) -> list[str]:
    """The names that match, in their own order. Given the `option`, a pattern that matches none is an error."""
    if not patterns:
        return []
    find, found = name_finder(names), set()

    def hits(pattern: str) -> list[str]:
        exact, glob = find(pattern), pattern.strip().casefold()  # first, since a name may hold * or [ or a comma itself
        if exact:
            return [exact]
        matches = [name for name in names if fnmatchcase(name.casefold(), glob)]
        return matches or [name for name in names if name.casefold().startswith(f"{glob}[")]  # the elements of a vector

    for pattern in patterns:
        for part in [pattern] if hits(pattern) else pattern.split(","):
            if option and not hits(part):
                raise InputError(f"{option}: no column matches {part!r}.{suggestion(part, names)}")
            found.update(hits(part))
    return [name for name in names if name in found]


def suggestion(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    known = list(known)
    if close := difflib.get_close_matches(word, known, 1):
        return f" Did you mean {close[0]!r}?"
    listing = f" There are: {', '.join(known[:12])}{', …' if len(known) > 12 else ''}."
    return listing if otherwise is None else otherwise
