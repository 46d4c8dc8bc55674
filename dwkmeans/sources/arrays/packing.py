"""The one decoder of no-data and packed values, by the CF conventions and the attributes of rasters."""

import base64
import math
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.axes import likely_feature_axes

RASTER_ATTRIBUTES = ("nodata", "nodatavals")
CF_ATTRIBUTES = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")


@dataclass(frozen=True)
class Packing:
    """How the stored numbers of one array become values."""

    stored: np.dtype  # what the bits mean, which `_Unsigned` may change
    dtype: np.dtype  # of the values
    codes: Sequence[Any] = ()  # for no data, in the stored type
    band_codes: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # those that hold for one band only
    band_axis: int = 0
    scale: Any = None
    offset: Any = None
    dates: Mapping[str, str] | None = None  # the units and calendar with which NumPy's dates are made

    def decode(self, raw: np.ndarray, region: Sequence[Any] | None = None) -> np.ndarray:
        """`region` says where `raw` lies in the array, if it is a part."""
        raw = np.asarray(raw).astype(self.stored, copy=False)
        if self.dtype.kind == "M" and not self.dates:  # NumPy has no dates for this calendar
            return raw
        counts = np.float64 if self.codes else raw.dtype  # of days or seconds, which stay whole if they can
        values = raw.astype(counts if self.dates else self.dtype)
        with np.errstate(over="ignore"):  # a code near the largest number, which is blanked next
            if self.scale is not None:
                values *= self.scale
            if self.offset is not None:
                values += self.offset
        for code in self.codes:
            np.putmask(values, raw == code, np.nan)
        if self.band_codes:
            self._blank_bands(raw, values, region[self.band_axis] if region else slice(None))
        return _decoded_by_xarray(values, self.dates) if self.dates else values

    def _blank_bands(self, raw: np.ndarray, values: np.ndarray, part: Any) -> None:
        raw, values = (np.moveaxis(each, self.band_axis, 0) for each in (raw, values))
        for at, band in enumerate(np.arange(len(self.band_codes))[part].tolist()):
            for code in self.band_codes[band]:
                values[at, ...][raw[at] == code] = np.nan


def find_packing(name: str, array: Any, dims: Sequence[str], attributes: Mapping[str, Any]) -> Packing | None:
    """None if the stored numbers are the values."""
    if array.dtype.kind not in "iuf":
        return None
    native = array.dtype.newbyteorder("=")
    stored = _with_sign(native, attributes.get("_Unsigned"))

    def codes_of(numbers: list[Any]) -> list[Any]:
        held = (_held(number, stored) or _held(number, native) for number in numbers)
        return list({np.asarray(code).astype(stored)[()] for codes in held for code in codes})

    given = {key: numbers_of(name, key, attributes.get(key)) for key in (*CF_ATTRIBUTES[:4], *RASTER_ATTRIBUTES)}
    per_band = given["nodatavals"] if len(set(map(str, given["nodatavals"]))) > 1 else []
    shared = [] if per_band else given["nodatavals"]
    codes = codes_of([*given["_FillValue"], *given["missing_value"], *given["nodata"], *shared])
    if " since " in str(attributes.get("units")):
        return _dates(Packing(stored, np.dtype("M8[ns]"), codes), attributes)

    scaling = {key: _single(name, key, given[key]) for key in ("scale_factor", "add_offset") if given[key]}
    if not (codes or per_band or scaling):
        return Packing(stored, stored) if stored != native else None
    dtype = np.result_type(stored, np.float32)
    if scaling:  # the same type, and so the same digits, as in an array that xarray has unpacked
        dtype = _decoded_by_xarray(np.zeros(1, stored), scaling).dtype
    return Packing(
        stored,
        dtype if dtype.kind == "f" else np.dtype(float),
        codes,
        {band: codes_of([number]) for band, number in enumerate(per_band)},
        _band_axis(name, array.shape, dims, len(per_band)) if per_band else 0,
        scaling.get("scale_factor"),
        scaling.get("add_offset"),
    )


def inherited(attributes: Mapping[str, Any], position: int, count: int) -> dict[str, Any]:
    """What a dataset's own no-data attributes say of one of its `count` arrays, which may be its bands."""
    found = {key: attributes[key] for key in RASTER_ATTRIBUTES if key in attributes}
    if count > 1 and np.shape(found.get("nodatavals", ())) == (count,):
        found["nodatavals"] = [found["nodatavals"][position]]
    return found


def unpacked_codes(name: str, attributes: Mapping[str, Any], encoding: Mapping[str, Any]) -> dict[str, Any]:
    """xarray unpacks cells and leaves a raster's codes as they were stored. These are unpacked in the same way."""
    steps = {key: encoding[key] for key in CF_ATTRIBUTES[2:] if key in encoding}
    packing = find_packing(name, np.zeros(1, encoding.get("dtype", float)), (), steps)
    if not packing:
        return {}

    def unpack(number: Any) -> Any:
        held = _held(number, packing.stored)
        return packing.decode(np.array(held))[0] if held else None

    keys = (key for key in RASTER_ATTRIBUTES if key in attributes)
    return {key: [unpack(number) for number in numbers_of(name, key, attributes[key])] for key in keys}


def numbers_of(name: str, key: str, value: Any) -> list[Any]:
    """An attribute's numbers, with None for a band that has none."""
    if value is None:
        return []
    values = list(value) if np.ndim(value) else [value]
    return [_parse(name, key, each) if isinstance(each, str) else each for each in values]


def _parse(name: str, key: str, text: str) -> Any:
    for parse in (int, float, _from_base64):
        with suppress(ValueError, struct.error):
            return parse(text)
    if text.strip().lower() in ("", "none", "null"):
        return None
    raise InputError(f"The attribute {key} of {name} is {text!r}, which is not a number. Correct it, or remove it.")


def _from_base64(text: str) -> float:
    """As xarray writes a float's `_FillValue` in Zarr format 3."""
    return struct.unpack("<d", base64.b64decode(text, validate=True))[0]


def _held(number: Any, dtype: np.dtype) -> list[Any]:
    """The number as `dtype` stores it, or nothing if no cell can equal it."""
    if number is None or math.isnan(number):
        return []
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return [dtype.type(number)]
    fits = np.iinfo(dtype).min <= number <= np.iinfo(dtype).max and number == int(number)
    return [dtype.type(int(number))] if fits else []


def _with_sign(dtype: np.dtype, unsigned: Any) -> np.dtype:
    kind = {"true": "u", "false": "i"}.get(str(unsigned).lower())
    return np.dtype(f"{kind}{dtype.itemsize}") if kind and dtype.kind in "iu" else dtype


def _single(name: str, key: str, numbers: list[Any]) -> Any:
    if len(set(numbers)) > 1:
        raise InputError(f"The attribute {key} of {name} has {len(numbers)} values. Unpack the array yourself.")
    return numbers[0]


def _band_axis(name: str, shape: tuple[int, ...], dims: Sequence[str], count: int) -> int:
    fitting = [axis for axis in likely_feature_axes(dims) or range(len(shape)) if shape[axis] == count]
    if len(fitting) != 1:
        raise InputError(
            f"The attribute nodatavals of {name} has {count} different values, and its shape {shape} does not show "
            "which band each belongs to. Give one value for each band, and call their dimension 'band'."
        )
    return fitting[0]


def _dates(packing: Packing, attributes: Mapping[str, Any]) -> Packing:
    dates = {key: attributes[key] for key in ("units", "calendar") if key in attributes}
    try:
        dtype = _decoded_by_xarray(np.zeros(1, packing.stored), dates).dtype
    except ValueError, ImportError, OverflowError:
        return packing
    return replace(packing, dtype=dtype, dates=dates) if dtype.kind == "M" else packing


def _decoded_by_xarray(raw: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    import xarray

    dims = [f"axis{axis}" for axis in range(raw.ndim)]
    return xarray.decode_cf(xarray.Dataset({"cells": (dims, raw, dict(attributes))}))["cells"].values
