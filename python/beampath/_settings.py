"""Converts keyword arguments to the library's settings. Only the library declares the options."""

from __future__ import annotations

import csv
import functools
import io
import os
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._masks import fill_masked, has_mask
from .errors import DataError, UsageError, convert_option_names

Path = str | os.PathLike[str]
Value = ArrayLike | Path | bytes | None
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

INPUT = "input"

# The options that list indices and so accept a boolean mask, with the number of their first index.
_FIRST_INDEX = {"skip_tones": 0, "tx_ports": 1, "rx_ports": 1}
# The tables whose rows are not tied to an element, a tone or a frame, so that masked rows can be dropped.
_UNORDERED_TABLES = frozenset({"null", "interferers_at"})


class Option(NamedTuple):
    """One entry of the library's table of options."""

    name: str
    type: str
    form: str | None
    unit: str | None
    default: str | None
    help: str
    columns: str | None


@functools.cache
def _get_option_table(*schemas: str) -> dict[str, Option]:
    entries = (Option(*entry) for schema in schemas for entry in _native.list_options(schema))
    table = {option.name.replace("-", "_"): option for option in entries}
    table.pop("summary", None)  # names a file on the command line; here it is part of every result
    return {name: option._replace(name=name) for name, option in table.items()}


def options(command: str) -> dict[str, Option]:
    """Returns the options of a command, such as "paths" or "train nn", or those of "input"."""
    return dict(_get_option_table(command))


def document_options(*schemas: str) -> Callable[[FunctionT], FunctionT]:
    """Returns a decorator that appends the options of `schemas` to a docstring."""

    def format_option(option: Option) -> str:
        unit = f" [{option.unit}]" if option.unit else ""
        default = f"; default {option.default}" if option.default and option.type != "flag" else ""
        help_text = convert_option_names(option.help)
        return f"{option.name} : {option.form or 'bool'}\n    {help_text}{unit}{default}\n"

    def append_options(function: FunctionT) -> FunctionT:
        listing = "Options\n-------\n" + "".join(map(format_option, _get_option_table(*schemas).values()))
        summary, _, body = (function.__doc__ or "").partition("\n")
        function.__doc__ = f"{summary}\n{textwrap.dedent(body).rstrip()}\n\n{listing}"
        return function

    return append_options


def get_column_names(table: Any) -> tuple[str, ...]:
    """Returns the column names of a structured array, a data frame or a mapping, and otherwise ()."""
    if hasattr(table, "columns"):
        return tuple(name for name in table.columns if isinstance(name, str))
    if isinstance(table, Mapping):
        return tuple(table)
    return getattr(getattr(table, "dtype", None), "names", None) or ()


def list_rows(table: Any) -> list[tuple[Any, ...]]:
    """Returns the rows of a table with named columns. Scalars broadcast; a masked cell is None."""
    names = get_column_names(table)
    columns = [np.atleast_1d(np.asanyarray(table[name])).tolist() for name in names]
    row_count = max(map(len, columns))
    try:
        return list(zip(*(cells * row_count if len(cells) == 1 else cells for cells in columns), strict=True))
    except ValueError:
        raise DataError(f"the columns {', '.join(names)} differ in length") from None


def format_csv(names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> str:
    """Formats a table for the library's reader, which applies the names and their units."""
    text = io.StringIO()
    csv.writer(text).writerows([names, *rows])
    return text.getvalue()


def _set_named_table(settings: _native.Settings, option: Option, table: Any) -> None:
    names, rows = get_column_names(table), list_rows(table)
    if rows and any(has_mask(table[name]) for name in names):
        indices = np.array([np.nan if None in row else index for index, row in enumerate(rows)])
        rows = [rows[int(index)] for index in _drop_masked_rows(option, indices)]
        if not rows:
            return
    _native.set_option_csv(settings, option.name, format_csv(names, rows))


def _to_numbers(option: Option, value: Any) -> NDArray[Any]:
    try:
        array = fill_masked(value)
        numbers = np.asarray(array, complex if np.iscomplexobj(array) else float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"`{option.name}` must be text or an array of numbers: {error}") from None
    if _is_boolean(value) and option.name in _FIRST_INDEX and numbers.ndim == 1:
        return np.flatnonzero(numbers == 1) + float(_FIRST_INDEX[option.name])
    if _is_boolean(value) and option.type != "flag" and option.name != "taper":
        raise UsageError(f"`{option.name}` takes numbers, not a boolean mask; index the values with the mask")
    is_row = option.type == "table" and isinstance(value, tuple) and numbers.ndim == 1
    numbers = numbers[None] if is_row else numbers
    return _drop_masked_rows(option, numbers) if has_mask(value) and option.type != "array" else numbers


def _is_boolean(value: Any) -> bool:
    return bool(np.asarray(value).dtype.kind == "b")


def _drop_masked_rows(option: Option, numbers: NDArray[Any]) -> NDArray[Any]:
    """`numbers` has NaN for each masked entry."""
    is_masked = np.isnan(numbers)
    if not is_masked.any():
        return numbers
    if numbers.ndim == 0 or option.name not in _UNORDERED_TABLES | _FIRST_INDEX.keys():
        remedy = "; to omit tones, give the mask as `skip_tones`" if option.name == "freq" else ""
        raise UsageError(f"`{option.name}` has {is_masked.sum()} masked values, but requires all{remedy}")
    kept: NDArray[Any] = numbers[~is_masked.reshape(len(numbers), -1).any(axis=1)]
    return kept


def _check_tone_mask(keywords: Mapping[str, Any]) -> None:
    mask, tones = keywords.get("skip_tones", ()), keywords.get("freq", ())
    is_tone_list = isinstance(tones, np.ndarray) and tones.size > 3  # not FIRST, LAST, COUNT
    if is_tone_list and _is_boolean(mask) and np.size(mask) != np.size(tones):
        raise UsageError(
            f"the mask `skip_tones` has {np.size(mask)} entries; expected {np.size(tones)}, as `freq`"
        )


def _set_option(settings: _native.Settings, option: Option, value: Any) -> None:
    if isinstance(value, str):
        _native.set_option_text(settings, option.name, value)
    elif isinstance(value, bool):
        _native.set_option_text(settings, option.name, str(value).lower())
    elif type(value) in (int, float) and option.type in ("integer", "number", "range"):
        _native.set_option_text(settings, option.name, repr(value))
    elif isinstance(value, bytes):
        _native.set_option_bytes(settings, option.name, value)
    elif isinstance(value, os.PathLike):
        _native.set_option_text(settings, option.name, value)
    elif isinstance(value, list | tuple) and value and isinstance(value[0], str):
        _native.set_option_text(settings, option.name, ",".join(map(str, value)))
    elif option.columns and get_column_names(value):
        _set_named_table(settings, option, value)
    else:
        numbers = _to_numbers(option, value)
        is_empty_selection = numbers.size == 0 and (
            option.name == "skip_tones" or option.name in _UNORDERED_TABLES
        )
        if not (is_empty_selection and np.size(value)):
            _native.set_option_numbers(settings, option.name, numbers)


def make_settings(schemas: tuple[str, ...], keywords: Mapping[str, Any]) -> list[_native.Settings]:
    """Creates settings per schema. A keyword is set in every schema that has it, and overrides `setup`."""
    all_settings = [_native.create_settings(schema) for schema in schemas]
    if keywords.get("setup") is not None:
        _native.load_configuration(keywords["setup"], schemas[0], *all_settings)
    known = _get_option_table(*schemas)
    for name in keywords:
        if name not in known and name != "setup":
            import difflib  # slow to import, and needed only for this error

            matches = difflib.get_close_matches(name, known, 1)
            hint = f"; did you mean `{matches[0]}`?" if matches else ""
            raise UsageError(f"{schemas[0]} has no option `{name}`{hint}")
    _check_tone_mask(keywords)
    for schema, settings in zip(schemas, all_settings, strict=True):
        table = _get_option_table(schema)
        for name, value in keywords.items():
            if value is not None and name in table:
                _set_option(settings, table[name], value)
    return all_settings


def get_explicit_values(schema: str, settings: _native.Settings) -> dict[str, Value]:
    """Returns the explicitly set options, with file names replaced by the files' contents."""
    values: dict[str, Value] = {}
    for name, option in _get_option_table(schema).items():
        value = _native.get_option(settings, name)
        if isinstance(value, str):
            values[name] = value
        elif value and option.type == "bytes":
            values[name] = value[1]
        elif value:
            numbers = np.frombuffer(value[1], complex if option.type == "array" else float)
            values[name] = numbers.reshape(value[0])
    return values


def is_flag_set(values: Mapping[str, Value], flag: str) -> bool:
    """`values` is a result of `get_explicit_values`."""
    return str(values.get(flag)).lower() == "true"
