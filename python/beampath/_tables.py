"""Conversion between the library's rows and NumPy structured arrays."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._masks import fill_masked, has_mask
from ._settings import format_csv, get_column_names, list_rows
from .errors import DataError, issue_native_warnings

Rows = NDArray[np.void]

_FIELD_TYPES = {"i": np.int64, "f": np.float64, "O": object}


@functools.cache
def _parse_dtypes(fields: bytes) -> tuple[np.dtype[np.void], np.dtype[np.void]]:
    """Returns the dtypes of a full row and of its numeric columns."""
    columns = [(field[1:], _FIELD_TYPES[field[0]]) for field in fields.decode().split(",")[:-1]]
    return np.dtype(columns), np.dtype([column for column in columns if column[1] is not object])


def to_rows(table: _native.Table) -> Rows:
    row_dtype, numeric_dtype = _parse_dtypes(_native.get_table_fields(table))
    numbers = np.frombuffer(_native.pack_numeric_columns(table), numeric_dtype)
    if not row_dtype.hasobject:
        return numbers
    rows = np.empty(len(numbers), row_dtype)
    objects = iter(_native.get_object_columns(table))
    for name in row_dtype.names or ():
        rows[name] = np.fromiter(next(objects), object) if row_dtype[name].hasobject else numbers[name]
    return rows


def _read_columns(source: dict[str, Any], real_names: list[str]) -> dict[str, NDArray[np.float64]]:
    """Returns the columns as floats, with NaN for masked cells and without wholly masked rows."""
    columns = {name: np.atleast_1d(np.asarray(fill_masked(cells), float)) for name, cells in source.items()}
    real_columns = [name for name in real_names if name in source]
    if not any(has_mask(source[name]) for name in real_columns):
        return columns
    columns = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    is_kept = ~np.all([np.isnan(columns[name]) for name in real_columns], axis=0)
    return {name: cells[is_kept] for name, cells in columns.items()}


def to_records(source: Any, template: _native.Table) -> Rows:
    """Packs the columns of `template` from the table `source`. Absent ones are NaN, or 0 for integers."""
    numeric_dtype = _parse_dtypes(_native.get_table_fields(template))[1]
    names, present = numeric_dtype.names or (), get_column_names(source)
    real_names = [name for name in names if numeric_dtype[name].kind == "f"]
    if not set(present) & set(real_names):
        raise DataError(f"expected a table with some of the columns {', '.join(real_names)}")
    try:
        columns = _read_columns({name: source[name] for name in names if name in present}, real_names)
        records = np.zeros(np.broadcast(*columns.values()).size, numeric_dtype)
        for name in names:
            column = columns.get(name, np.nan if name in real_names else 0)
            if name not in real_names and not np.all(
                (column >= 0) & (column < 2**53) & (column == np.floor(column))
            ):
                raise ValueError(f"{name} must contain non-negative integers")
            records[name] = column
    except (TypeError, ValueError) as error:
        raise DataError(f"invalid table: {error}") from None
    return records


def apply_path_header(paths: Any) -> Any:
    """Returns `paths` with synonyms and other units converted to the library's columns, as in a CSV file."""
    names = _parse_dtypes(_native.get_table_fields(_native.create_path_table()))[0].names or ()
    if set(get_column_names(paths)) <= set(names):
        return paths
    table, found = _native.parse_path_csv(format_csv(get_column_names(paths), list_rows(paths)))
    rows = to_rows(table)
    return {name: rows[name] for index, name in enumerate(names) if found >> index & 1}


def to_path_list(paths: Any) -> _native.PathList:
    """Returns a table of paths as packed records, and a bit mask of the columns that are present."""
    paths = apply_path_header(paths)
    records, present = to_records(paths, _native.create_path_table()), get_column_names(paths)
    return records, sum(1 << index for index, name in enumerate(get_column_names(records)) if name in present)


def unpack_result(result: _native.TableResult) -> Rows:
    """Issues the warnings of a native call, and returns its rows."""
    table, messages = result
    issue_native_warnings(messages)
    return to_rows(table)
