"""How many rows the method looks at."""

import numpy as np

from dwkmeans.scan.survey import draw_rows, plan_draws

SAMPLE_ROWS = 50_000
SAMPLE_ROWS_PER_CLUSTER = 400
SAMPLE_CELLS = 12_000_000


def sample_size(n_columns: int, k: int) -> int:
    wanted = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k)
    return max(min(wanted, SAMPLE_CELLS // n_columns), 4 * k, 100)


def thin(weights: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, and weights with which they stand for all."""
    (draw,) = plan_draws(np.array([len(weights)]), weights.sum(keepdims=True), size, rng)
    return draw_rows(len(weights), weights, draw)
