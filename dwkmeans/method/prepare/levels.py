"""From the sampled cells of a category to its levels."""

import numpy as np

from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.schema import Column, Reason, Scale, level_key

#: Further levels are pooled, which bounds the model's size.
MOST_LEVELS = 1000


def with_levels(column: Column, cells: np.ndarray, weights: np.ndarray, spellings: list[str]) -> Column:
    """`cells` are positions in `spellings`. A level of a few rows is pooled, since its name would give them away."""
    present = ~np.isnan(cells)
    codes = cells[present].astype(int)
    keys, level_of = np.unique(np.array([level_key(text) for text in spellings], object), return_inverse=True)
    uses = np.bincount(codes, minlength=len(spellings))
    rows, totals = (np.bincount(level_of[codes], each, len(keys)) for each in (None, weights[present]))
    common = np.flatnonzero(rows >= FEWEST_DESCRIBED_ROWS)
    named = common[np.argsort(-totals[common], kind="stable")][:MOST_LEVELS]
    rarest_first = np.argsort(uses, kind="stable")
    commonest_spelling = dict(zip(level_of[rarest_first].tolist(), rarest_first.tolist(), strict=True))
    levels = tuple(" ".join(spellings[commonest_spelling[level]].split()) for level in named.tolist())

    shares = totals[named] / (totals.sum() or 1)
    pooled = 1 - shares.sum() if len(named) < np.count_nonzero(rows) else 0
    impurity = 1 - shares @ shares - pooled**2 if len(named) + bool(pooled) > 1 else 0
    reason = column.reason
    if not reason and len(codes) and shares.sum() < 0.5:
        reason = Reason.ID if rows.max() == 1 and len(codes) >= FEWEST_DESCRIBED_ROWS else Reason.RARE_LEVELS
        levels = ()
    deviation = 0.0 if reason else float(np.sqrt(impurity))
    return column._replace(levels=levels, reason=reason, scale=Scale(0.0, deviation, deviation))
