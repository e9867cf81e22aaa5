"""Reads arrays from NumPy, MATLAB, HDF5, Touchstone, SigMF and raw files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._settings import INPUT, Path, Value, make_settings
from .errors import UsageError, issue_native_warnings

_SINGLE_PRECISION = ("float16", "float32", "int8", "int16")


class Variable(NamedTuple):
    """One array in a file. `stored` is its element type in the file, such as "complex int16"."""

    name: str
    shape: tuple[int, ...]
    is_complex: bool
    stored: str


class Contents(NamedTuple):
    """The arrays that a file holds."""

    format: str
    variables: tuple[Variable, ...]


class Recording(NamedTuple):
    """An array with its file's metadata. Absent metadata is None."""

    data: NDArray[Any]
    axes: str | None
    freq_hz: NDArray[np.float64] | None
    carrier_hz: float | None
    sample_rate_hz: float | None


def get_file_names(source: Any) -> tuple[bytes, ...]:
    """Returns the encoded names if `source` is a path or a list of paths, and otherwise ()."""
    if isinstance(source, str | os.PathLike):
        return (os.fsencode(source),)
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        return tuple(map(os.fsencode, source))
    return ()


def _parse_read_arguments(
    files: Path | Sequence[Path], options: dict[str, Value]
) -> tuple[_native.Settings, tuple[bytes, ...]]:
    names = get_file_names(files)
    if not names:
        raise UsageError("expected a file name, or a list of them")
    for name in {"axes", "frame_length"} & options.keys():
        raise UsageError(f"`{name}` applies only to `paths` and `beam`; `read` and `info` do not reshape")
    return make_settings((INPUT,), options)[0], names


def info(files: Path | Sequence[Path], /, **options: Value) -> Contents:
    """Lists a file's arrays without reading them."""
    file_format, variables, *_ = _native.read_files(*_parse_read_arguments(files, options))
    return Contents(file_format, tuple(Variable(*variable) for variable in variables))


def read(files: Path | Sequence[Path], /, **options: Value) -> Recording:
    """Reads an array, with its axes in the order that the format's native tool shows.

    Selects the array named by `var`, else the only complex one. Several files are stacked along a new first
    axis. The other options are those of `beampath convert`. The result is single precision if that is
    lossless.
    """
    recordings = []

    def allocate(contents: _native.Contents) -> NDArray[Any]:
        _, _, selected, axes, tones, carrier_hz, sample_rate_hz = contents
        assert selected
        variable = Variable(*selected)
        precision = np.float32 if variable.stored.endswith(_SINGLE_PRECISION) else np.float64
        data = np.empty(variable.shape, np.promote_types(precision, "c8" if variable.is_complex else "f4"))
        freq_hz = np.frombuffer(bytearray(tones)) if tones else None
        recordings.append(Recording(data, axes, freq_hz, carrier_hz or None, sample_rate_hz or None))
        return data

    issue_native_warnings(_native.read_files(*_parse_read_arguments(files, options), allocate))
    return recordings[0]
