"""Where the labels of an image or a cube lie."""

from typing import Any, NamedTuple


class Layout(NamedTuple):
    """The dimensions and coordinates that remain of an array without its feature dimension."""

    dims: tuple[str, ...]
    coords: Any
