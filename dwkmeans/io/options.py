import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dwkmeans.io.locations import Options


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. None asks us to find out."""

    feature_dim: str | None = None
    strict: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    na_values: Sequence[str] = ()
    storage_options: Options = field(default=None, repr=False)

    @property
    def missing_codes(self) -> list[float]:
        """Those of `na_values` that are numbers, and so may stand in a numeric column."""
        return [float(text) for text in self.na_values if re.fullmatch(r"[+-]?(\d+\.?\d*([eE][+-]?\d+)?|inf)", text)]
