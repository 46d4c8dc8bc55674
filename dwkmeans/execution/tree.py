"""The fixed tree in which the results of blocks merge, so that no order of finishing changes a bit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

#: Results that merge at once.
FAN_IN = 4

Merge = Callable[[Sequence[Any]], Any]


class Tree:
    """Takes its leaves in order, and holds only the branches that are not complete yet."""

    def __init__(self, merge: Merge) -> None:
        self._merge = merge
        self._levels: list[list[Any]] = []

    def add(self, part: Any) -> None:
        for waiting in self._levels:
            waiting.append(part)
            if len(waiting) < FAN_IN:
                return
            part = self._merge(waiting[:])
            waiting.clear()
        self._levels.append([part])

    def root(self) -> Any:
        branch: list[Any] = []
        for waiting in self._levels:
            parts = waiting + branch
            branch = [self._merge(parts)] if len(parts) > 1 else parts
        return branch[0]


def fold(merge: Merge, leaves: Iterable[Any]) -> Any:
    tree = Tree(merge)
    for leaf in leaves:
        tree.add(leaf)
    return tree.root()


def span_length(n_leaves: int, fewest_spans: int) -> int:
    """The leaves of the largest branches of which there are at least `fewest_spans`."""
    length = 1
    while length * FAN_IN * fewest_spans <= n_leaves:
        length *= FAN_IN
    return length
