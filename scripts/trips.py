#!/usr/bin/env python
"""Make twelve monthly Parquet files of invented taxi trips, with ids, text, dates, holes and a sentinel.

python scripts/trips.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 5000
#: For each kind of trip: its share, and the typical km, km/h, hour and tip in percent.
KINDS = np.array([[0.45, 4, 14, 8, 6], [0.30, 3, 22, 14, 18], [0.17, 7, 34, 21, 10], [0.08, 30, 62, 12, 24]])


def month_of_trips(month: int) -> pd.DataFrame:
    rng = np.random.default_rng(month)
    _, km, speed, hour, tip = KINDS[rng.choice(len(KINDS), ROWS, p=KINDS[:, 0])].T
    return pd.DataFrame(
        {
            "trip_id": month * 100_000 + np.arange(ROWS),
            "day": pd.Timestamp(2025, month, 1) + pd.to_timedelta(rng.integers(28, size=ROWS), "D"),
            "company": rng.choice(["Amber", "Blue", "Citrus"], ROWS),
            "km": (km * rng.lognormal(0, 0.25, ROWS)).round(1),
            "speed": rng.normal(speed, 3).round(1),
            "hour": rng.normal(hour, 1).round(1).clip(0, 23.9),
            "tip_percent": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(tip, 2).round(1)),
            "passengers": rng.integers(1, 5, ROWS),
            "driver_age": np.where(rng.random(ROWS) < 0.01, -999, rng.integers(21, 68, ROWS)),
            "temperature": rng.normal(12, 8, ROWS).round(1),
        }
    )


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for month in range(1, 13):
        month_of_trips(month).to_parquet(folder / f"{month:02}.parquet")
