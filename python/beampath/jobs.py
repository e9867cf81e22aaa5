"""The two jobs, as functions and as estimators that cache their plans."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._interrupts import ProgressCallback, run_interruptibly
from ._masks import fill_masked
from ._settings import (
    INPUT,
    Path,
    Value,
    document_options,
    get_explicit_values,
    is_flag_set,
    make_settings,
    options,
)
from ._tables import to_rows
from .errors import DataError, Message, UsageError, issue_native_warnings
from .files import get_file_names
from .results import Beams, Paths, Result

Input = ArrayLike | Path | Sequence[Path]
ResultT = TypeVar("ResultT", bound=Result)

_NATIVE_DTYPES = frozenset(map(np.dtype, (np.complex64, np.complex128)))
_SHORT_CALL_S = 0.02  # starting a thread would be a measurable part of a shorter call
_FILE_OPTIONS = frozenset(options(INPUT)) - {"axes"}


def to_samples(data: Any) -> NDArray[Any]:
    samples = fill_masked(data)
    if samples.dtype.kind not in "biufc":
        raise DataError(f"the samples must be complex numbers or file names, not {samples.dtype}")
    if samples.dtype not in _NATIVE_DTYPES:  # the library rejects a real array, so it is not converted
        samples = samples.astype(complex) if samples.dtype.kind == "c" else np.zeros(())
    return samples


def list_file_options(keywords: Mapping[str, Value]) -> list[str]:
    """Returns the names of those `keywords` that apply only to reading files."""
    return [name for name, value in keywords.items() if name in _FILE_OPTIONS and value is not None]


def reject_file_options(names: list[str]) -> None:
    if names:
        raise UsageError(f"`{names[0]}` applies only to files, but the input is an array")


def _describe_gpu_array(array: Any, interface: dict[str, Any]) -> tuple[int, bytes]:
    """Returns the address and packed (size, stride) pairs from the array's `__cuda_array_interface__`."""
    if np.dtype(interface["typestr"]) != np.complex64 or interface.get("mask") is not None:
        raise DataError("an array on the GPU must be complex64, without a mask")
    if hasattr(array, "is_conj") and array.is_conj():  # the interface does not expose lazy conjugation
        raise DataError("this PyTorch tensor is lazily conjugated; pass its resolve_conj()")
    if interface.get("stream") not in (None, 1):
        raise UsageError(
            "an array on the GPU must be passed on the default stream, after synchronising its own stream"
        )
    shape = interface["shape"]
    strides = interface.get("strides") or [8 * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return interface["data"][0], np.array([shape, strides], np.int64).T.tobytes()


class Estimator(Generic[ResultT]):
    """A job with its options. Calling it again on frames of the same shape reuses the plan.

    It pickles with the contents of any files that its options named. Threads may share one.
    """

    _job: ClassVar[str]
    _result_type: type[ResultT]

    def __init__(self, **options: Value) -> None:
        self._settings, self._input_settings = make_settings((self._job, INPUT), options)
        self._file_options = list_file_options(options)
        # A pool with one runner per concurrent call avoids a lock, which a forked child could inherit held.
        self._idle_runners: list[_native.Runner] = []
        self._short_call_size = -1  # samples of the last input, if that call was short

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.options), ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.options.items())})"

    @property
    def options(self) -> dict[str, Value]:
        """The explicitly set options, as text or arrays."""
        return get_explicit_values(self._job, self._settings) | get_explicit_values(
            INPUT, self._input_settings
        )

    def _acquire_runner(self) -> _native.Runner:
        try:
            return self._idle_runners.pop()
        except IndexError:
            axes = _native.get_option(self._input_settings, "axes")
            return _native.create_runner(self._settings, axes if isinstance(axes, str) else None)

    def __call__(self, data: Input | None = None, *, first_frame: int | None = None) -> ResultT:
        """Runs on an array, a file or a list of files.

        With `first_frame` the array is part of a longer input: its frames are numbered from there, and use
        the corresponding rows of per-frame options.
        """
        if first_frame is None:
            return self._run(data, 0, False, issue_native_warnings)
        if first_frame < 0 or get_file_names(data):
            raise UsageError("`first_frame` applies only to arrays, and must not be negative")
        return self._run(data, first_frame, True, issue_native_warnings)

    def _run(
        self,
        data: Any,
        first_frame: int,
        is_part: bool,
        convert_warnings: Callable[[str], tuple[Message, ...]],
    ) -> ResultT:
        rows, summary, rows_per_frame, messages = self._solve(data, first_frame, is_part)
        return self._result_type(
            to_rows(rows), summary, rows_per_frame, convert_warnings(messages) if messages else ()
        )

    def _solve(self, data: Any, first_frame: int, is_part: bool) -> _native.JobResult:
        if type(data) is not np.ndarray or data.dtype not in _NATIVE_DTYPES:
            if names := get_file_names(data):
                return run_interruptibly(
                    functools.partial(_native.run_files, self._settings, self._input_settings, names)
                )
            if interface := getattr(data, "__cuda_array_interface__", None):
                data = _describe_gpu_array(data, interface)
            else:
                data = self._get_default_input() if data is None else to_samples(data)
        reject_file_options(self._file_options)
        size, start_s = getattr(data, "size", 0), time.perf_counter()
        if size <= self._short_call_size or isinstance(
            data, tuple
        ):  # a GPU array belongs to this thread's context
            result = self._solve_array(data, first_frame, is_part, None)
        else:
            result = run_interruptibly(functools.partial(self._solve_array, data, first_frame, is_part))
        self._short_call_size = size if time.perf_counter() - start_s < _SHORT_CALL_S else -1
        return result

    def _solve_array(
        self, data: Any, first_frame: int, is_part: bool, on_progress: ProgressCallback | None
    ) -> _native.JobResult:
        idle_runners = self._idle_runners
        runner = self._acquire_runner()
        try:
            return _native.run_array(runner, data, first_frame, is_part, on_progress)
        finally:
            idle_runners.append(runner)

    def _get_default_input(self) -> NDArray[Any] | None:
        raise UsageError(f"{self._job} requires an array or a file")


@document_options("paths", INPUT)
class PathEstimator(Estimator[Paths]):
    """Estimates propagation paths from successive channels; see `paths`."""

    _job = "paths"
    _result_type = Paths


@document_options("beam", INPUT)
class Beamformer(Estimator[Beams]):
    """Computes phase-shifter settings for successive blocks of snapshots; see `beam`."""

    _job = "beam"
    _result_type = Beams

    def _get_default_input(self) -> None:
        return None

    def steer(self, azimuth_deg: float, elevation_deg: float = 0.0) -> None:
        """Replaces `look` for later calls, and keeps the plan."""
        look = np.array([[azimuth_deg, elevation_deg]], float)
        runner = self._acquire_runner()
        try:
            _native.set_look(runner, azimuth_deg, elevation_deg)
            _native.set_option_numbers(self._settings, "look", look)
        finally:
            self._idle_runners = [runner]

    def pattern(
        self, weights: ArrayLike, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0
    ) -> NDArray[np.float64]:
        """Returns the pattern of one frame's `weights` in dB relative to sum(|weights|). Angles broadcast."""
        azimuths, elevations = (
            np.array(angles, float, order="C")
            for angles in np.broadcast_arrays(fill_masked(azimuth_deg), fill_masked(elevation_deg))
        )
        gain_db = np.empty(azimuths.shape)
        arrays = np.ascontiguousarray(fill_masked(weights), complex), azimuths, elevations, gain_db
        idle_runners = self._idle_runners
        runner = self._acquire_runner()
        try:
            if _native.compute_pattern(runner, *arrays) is None:
                _native.compute_pattern(self._create_planned_runner(arrays[0].size), *arrays)
        finally:
            idle_runners.append(runner)
        return gain_db

    def _create_planned_runner(self, element_count: int) -> _native.Runner:
        """Creates the plan from a square frame of zeros, a valid shape for snapshots and for a covariance."""
        runner = _native.create_runner(self._settings, None)
        zeros = np.broadcast_to(np.complex64(0), (element_count, element_count))
        _native.run_array(runner, None if is_flag_set(self.options, "no_data") else zeros, 0, True)
        return runner


@document_options("paths", INPUT)
def paths(channel: Input, /, **options: Value) -> Paths:
    """Estimates each propagation path's distance, angles and gain in measured channels.

    `channel` is a complex array, a file or a list of files. Its axes are frame,tx,rx,freq, or tx,rx,freq for
    one frame, unless `axes` names them. NaN or a mask marks a missing sample. With `device="cuda"` the
    array may be a PyTorch or CuPy array in GPU memory.
    """
    return PathEstimator(**options)(channel)


@document_options("beam", INPUT)
def beam(snapshots: Input | None = None, /, **options: Value) -> Beams:
    """Computes phase-shifter settings that steer at the look direction and null the interference.

    `snapshots` is a complex array, a file or a list of files. Its axes are frame,element,sample, or
    element,sample for one frame, unless `axes` names them. Without it, the directions in `null` are nulled.
    """
    return Beamformer(**options)(snapshots)
