"""Simulated scenes with ground truth, for both jobs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._masks import fill_masked
from ._settings import Value, document_options, get_column_names, get_explicit_values, make_settings
from ._tables import Rows, apply_path_header, to_records, unpack_result
from .errors import DataError
from .results import Result

# Ctrl-C is handled between batches. A batch has _BATCH_BYTES, plus enough frames to occupy all threads.
_BATCH_BYTES, _MIN_PARALLEL_FRAMES = 8 << 20, 16


class PathScenes(NamedTuple):
    """Channels as frame[,time],tx,rx,freq, and one row for each of their paths."""

    channel: NDArray[np.complex64]
    truth: Rows


def _parse_simulation_options(schema: str, options: dict[str, Value]) -> tuple[_native.Settings, int | None]:
    settings, frame_settings = make_settings((schema, "frames"), options)
    count = _native.get_option(frame_settings, "frames")
    return settings, int(float(count)) if isinstance(count, str) else None


def _make_path_selector(
    records: Rows | None, is_numbered: bool
) -> Callable[[int, int], tuple[NDArray[Any], ...]]:
    """Returns a function from (first frame, frame count) to the batch's paths and each frame's end index."""
    if records is None:
        return lambda first, count: ()
    if not is_numbered:
        return lambda first, count: (np.tile(records, count), len(records) * np.arange(1, count + 1))
    sorted_records = records[np.argsort(records["frame"], kind="stable")]
    frame_numbers = np.ascontiguousarray(sorted_records["frame"])

    def select_paths(first: int, count: int) -> tuple[NDArray[Any], ...]:
        bounds = np.searchsorted(frame_numbers, np.arange(first, first + count + 1))
        return sorted_records[bounds[0] : bounds[-1]], bounds[1:] - bounds[0]

    return select_paths


@document_options("frames", "simulate paths")
def simulate_paths(listed: Any = None, /, **options: Value) -> PathScenes:
    """Simulates channels of random or listed paths, with noise if `snr` is given.

    `listed` is a result of `paths`, which rebuilds its channels, or any table with such columns. Without a
    column "frame" it applies to every frame.
    """
    settings, frame_count = _parse_simulation_options("simulate paths", options)
    scenes, shape = _native.create_path_scenes(settings)
    listed = apply_path_header(listed)
    records = None if listed is None else to_records(listed, _native.create_path_list_table())
    if frame_count is None and isinstance(listed, Result):
        frame_count = int(listed.summary["frame"][-1]) + 1
    elif frame_count is None:
        frame_count = 1 if records is None else int(records["frame"].max(initial=0)) + 1
    channel = np.empty((frame_count, *shape), np.complex64)
    select_paths = _make_path_selector(records, "frame" in get_column_names(listed))
    batch_size = _BATCH_BYTES // channel[0].nbytes + _MIN_PARALLEL_FRAMES
    batches = ((first, channel[first : first + batch_size]) for first in range(0, frame_count, batch_size))
    truth = [
        unpack_result(_native.make_path_scenes(scenes, first, batch, *select_paths(first, len(batch))))
        for first, batch in batches
    ]
    return PathScenes(
        channel[:, 0] if shape[0] == 1 else channel, np.concatenate(truth, dtype=truth[0].dtype)
    )


@dataclass(frozen=True, eq=False)
class BeamScenes:
    """Snapshots of a desired source among interferers, with ground truth."""

    snapshots: NDArray[np.complex64]
    """Shape (frame, element, sample). The noise power is 1."""
    look: NDArray[np.float64]
    """Shape (frame, 2): the nominal azimuth and elevation, for the beamformer's option `look`."""
    sources: NDArray[np.float64]
    """Shape (frame, source, 3): azimuth, elevation, dB over the noise. Desired source first; NaN-padded."""
    interference: NDArray[np.complex64]
    """Shape (frame, element, element): the true interference-plus-noise covariance."""
    wanted: NDArray[np.complex64]
    """Shape (frame, element): the true steering vector of the desired source."""
    _options: dict[str, Value] = field(repr=False)

    def sinr_gain_db(self, weights: ArrayLike) -> NDArray[np.float64]:
        """Returns the true output SINR of each frame's `weights` minus the per-element SNR, in dB."""
        weight_array = np.ascontiguousarray(fill_masked(weights), np.complex64)
        if weight_array.shape != self.wanted.shape:
            raise DataError(f"`weights` has shape {weight_array.shape}; expected {self.wanted.shape}")
        scenes, _ = _native.create_beam_scenes(make_settings(("simulate beam",), self._options)[0])
        gain_db = np.empty(len(weight_array))
        _native.compute_sinr_gain(scenes, self.interference, self.wanted, weight_array, gain_db)
        return gain_db


@document_options("frames", "simulate beam")
def simulate_beam(**options: Value) -> BeamScenes:
    """Simulates snapshots of Gaussian sources. An option given as (MIN, MAX) is drawn uniformly per frame."""
    settings, count = _parse_simulation_options("simulate beam", options)
    frame_count = count or 1
    scenes, (element_count, sample_count) = _native.create_beam_scenes(settings)
    snapshots = np.empty((frame_count, element_count, sample_count), np.complex64)
    interference = np.empty((frame_count, element_count, element_count), np.complex64)
    desired = np.empty((frame_count, element_count), np.complex64)
    look = np.empty((frame_count, 2))
    rows = unpack_result(_native.draw_beam_scenes(scenes, interference, desired, snapshots, look))
    sources = np.full((frame_count, rows["source"].max() + 1, 3), np.nan)
    sources[rows["frame"], rows["source"]] = np.column_stack(
        [rows["az_deg"], rows["el_deg"], rows["power_db"]]
    )
    return BeamScenes(
        snapshots, look, sources, interference, desired, get_explicit_values("simulate beam", settings)
    )
