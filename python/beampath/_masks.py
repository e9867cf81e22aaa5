"""Conversion of masked arrays, whose masks `numpy.asarray` would discard."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def has_mask(value: Any) -> bool:
    """Whether `value` is a masked array, or a nested sequence that contains one."""
    if isinstance(value, list | tuple):
        return any(map(has_mask, value))
    return isinstance(value, np.ma.MaskedArray)


def fill_masked(value: Any) -> NDArray[Any]:
    """Returns `value` as an array with NaN for each masked entry. It is not copied if nothing is masked."""
    if isinstance(value, list | tuple) and has_mask(value):
        return np.array([fill_masked(item) for item in value])
    array = np.asarray(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), np.nan, array)
    return array
