"""Calibration, steering at paths, and plots."""

from __future__ import annotations

from typing import Any, Literal

from . import _native
from ._settings import Path, Value, document_options, make_settings
from ._tables import Rows, to_path_list, to_rows, unpack_result
from .errors import UsageError, issue_native_warnings
from .files import get_file_names
from .jobs import Input, list_file_options, reject_file_options, to_samples
from .results import Beams

_VIEWS = {"beam": 0, "profile": 1, "map": 2, "paths": 3}  # as bp_channel_views


def _convert_source(data: Input | None, options: dict[str, Value]) -> _native.Source:
    if names := get_file_names(data):
        return names
    reject_file_options(list_file_options(options))
    return None if data is None else to_samples(data)


@document_options("calibration", "calibrate")
def calibrate(channel: Input, /, **options: Value) -> Rows:
    """Estimates each element's gain, phase and delay from channels of one source in a known direction.

    Give the direction as `aoa`, or as `aod` with `end="tx"`. The result is for the option `rx_correction` or
    `tx_correction` of `paths`.
    """
    link, task_settings = make_settings(("calibrate", "calibration"), options)
    return unpack_result(_native.calibrate(link, task_settings, _convert_source(channel, options)))


@document_options("steer")
def steer(paths: Any, /, **options: Value) -> Beams:
    """Computes phase-shifter settings that steer at one of each frame's paths and null the others.

    `paths` is a result of `paths`, or any table with such columns. Frames without the desired path are
    skipped; `summary["frame"]` has the numbers of the others.
    """
    (settings,) = make_settings(("steer",), options)
    rows, summary, element_count, messages = _native.steer(settings, to_path_list(paths))
    return Beams(to_rows(rows), summary, element_count, issue_native_warnings(messages))


@document_options("picture")
def plot(
    kind: Literal["paths", "profile", "map", "beam", "frames"],
    data: Any = None,
    /,
    *,
    output: Path,
    **options: Value,
) -> None:
    """Writes a plot of `beampath plot` to a .png, .svg or .pdf file.

    "paths", "profile" and "map" take the input and the options of `paths`, and "beam" those of `beam`; each
    draws one frame. "frames" takes a result of `paths`, or any table with such columns.
    """
    options["output"] = output
    if kind == "frames":
        issue_native_warnings(
            _native.plot_frames(make_settings(("plot frames",), options)[0], to_path_list(data))
        )
    elif kind in _VIEWS:
        job, plot_settings = make_settings((f"plot {kind}", "picture"), options)
        issue_native_warnings(
            _native.plot_frame(job, plot_settings, _convert_source(data, options), _VIEWS[kind])
        )
    else:
        raise UsageError(f"unknown plot kind {kind!r}; expected {', '.join(_VIEWS)} or frames")
