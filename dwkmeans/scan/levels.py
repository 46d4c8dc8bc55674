"""Categories as indicator columns."""

import numpy as np


def with_indicators(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Transformed rows in the layout of the centres: 0 for each category, and then an indicator for each level."""
    if not len(owners):
        return values
    codes, levels = values[:, owners], np.arange(len(owners)) - owners.searchsorted(owners)
    rows = np.hstack([values, np.where(np.isnan(codes), codes, codes == levels)])
    rows[:, np.unique(owners)] = 0
    return rows
