"""Chooses the rows of a cube whose labels make a picture of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.model.profiles import LabelImage

MOST_PIXELS_A_SIDE = 256


class ImagePlan(NamedTuple):
    dims: tuple[str, str]
    shape: tuple[int, int]
    rows: np.ndarray  # (down, across) the table's row for each pixel, rising
    is_upside_down: bool

    def image(self, pixels: np.ndarray) -> LabelImage:
        labels = pixels.reshape(self.rows.shape)
        return LabelImage(self.dims, self.shape, labels[::-1] if self.is_upside_down else labels)


def plan_image(sizes: dict[str, int], rising: set[str]) -> ImagePlan | None:
    """The two longest dimensions, in the middle of any others. Where coordinates rise, they do so upwards."""
    longest = sorted(sizes, key=sizes.__getitem__)[-2:]
    if len(longest) < 2 or sizes[longest[0]] == 1:
        return None
    down, across = (dim for dim in sizes if dim in longest)
    places = [
        np.arange(0, size, math.ceil(size / MOST_PIXELS_A_SIDE)) if dim in longest else [size // 2]
        for dim, size in sizes.items()
    ]
    rows: Any = np.squeeze(np.ravel_multi_index(np.ix_(*places), tuple(sizes.values())))
    return ImagePlan((down, across), (sizes[down], sizes[across]), rows, down in rising)
