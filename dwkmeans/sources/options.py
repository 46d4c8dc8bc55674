import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Options


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. None asks us to find out."""

    feature_dim: str | int | None = None
    strict: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    na_values: Sequence[str] = ()
    layer: str | None = None
    annotations: Sequence[str] = ()  # patterns for the columns of an AnnData's `obs` that are wanted
    storage_options: Options = field(default=None, repr=False)

    @property
    def missing_codes(self) -> list[float]:
        """Those of `na_values` that are numbers, and so may stand in a numeric column."""
        texts = (text.replace(",", ".") for text in self.na_values)
        return [float(text) for text in texts if re.fullmatch(r"[+-]?(\d+\.?\d*([eE][+-]?\d+)?|inf)", text)]


def split_na_values(given: Sequence[object], decimal: str | None) -> list[str]:
    """Each may be a list with commas, unless it is a number with a decimal comma."""
    values = []
    for text in map(str, given):
        is_number = re.fullmatch(r"[+-]?\d+,\d+", text)
        if is_number and not decimal:
            raise InputError(
                f"na_values {text!r} could be one number or two. Say which, with --decimal , or --decimal ."
            )
        values += [text] if is_number and decimal == "," else [part.strip() for part in text.split(",")]
    return values
