"""Distributes either job over a Dask array or a list of files."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._settings import Path, is_flag_set
from ._tables import Rows
from .errors import DataError, Message, UsageError, issue_warnings, parse_messages
from .files import get_file_names
from .jobs import Estimator, ResultT


def _run_part(estimator: Estimator[ResultT], part: Any, first_frame: int, is_part: bool) -> ResultT:
    """Returns the warnings in the result without issuing them; the client issues them."""
    return estimator._run(part, first_frame, is_part, parse_messages)


def _split_array(array: Any, axes: object) -> list[tuple[Any, int, bool]]:
    """Returns (block, first frame number, whether more blocks follow) for each chunk of whole frames."""
    names = axes.lower().replace(",", " ").split() if isinstance(axes, str) else ["frame"] * array.ndim
    if "frame" not in names or len(names) != array.ndim:
        raise UsageError(f"`axes` must name all {array.ndim} axes of a Dask array, one of them frame")
    frame_axis = names.index("frame")
    if np.isnan(array.shape).any():
        raise UsageError("the sizes of the array's chunks are unknown; call its compute_chunk_sizes() first")
    array = array.rechunk({axis: -1 for axis in range(array.ndim) if axis != frame_axis})
    counts = np.array(array.chunks[frame_axis])
    is_selected = counts > 0 if counts.any() else counts == 0
    blocks = zip(
        array.to_delayed().ravel()[is_selected],
        counts[is_selected],
        counts.cumsum()[is_selected],
        strict=True,
    )
    return [(block, int(end - count), bool(end < counts.sum())) for block, count, end in blocks]


def _add_file_column(summary: Rows, files: Sequence[str], counts: list[int]) -> Rows:
    rows = np.empty(len(summary), [("file", object), *summary.dtype.descr])
    rows[list(summary.dtype.names or ())] = summary
    rows["file"] = np.repeat(np.array(files, object), counts)
    return rows


def _concatenate_results(parts: Sequence[ResultT], files: Sequence[str]) -> ResultT:
    for file, part in zip(files, parts, strict=False):
        if part.rows.dtype != parts[0].rows.dtype or part._rows_per_frame != parts[0]._rows_per_frame:
            raise DataError(f"{file} yields different columns from {files[0]}; process them separately")
    rows = np.concatenate([part.rows for part in parts])
    summary = np.concatenate([part.summary for part in parts])
    messages = [message for part in parts for message in part.messages]
    if files:
        counts = [len(part.summary) for part in parts]
        rows["frame"] += np.repeat(np.cumsum(counts) - counts, [len(part.rows) for part in parts])
        summary["frame"] = np.arange(len(summary))
        summary = _add_file_column(summary, files, counts)
        messages = [
            Message(f"{file}: {message}", message.code, message.frame_count)
            if message.frame_count
            else message
            for file, part in zip(files, parts, strict=True)
            for message in part.messages
        ]
    return type(parts[0])(rows, summary, parts[0]._rows_per_frame, issue_warnings(messages))


def distribute(estimator: Estimator[ResultT], data: Any | Sequence[Path], /, **compute: Any) -> ResultT:
    """Runs an estimator on Dask's current scheduler. The result equals that of a single process.

    `data` is a Dask array, with one task per chunk of frames, or a list of files that the workers can open,
    with one task per file; the summary then has a column "file". A task uses one thread unless the estimator
    sets `threads`. Other keywords, such as `scheduler`, are passed to `dask.compute`.
    """
    dask: Any = importlib.import_module("dask")  # only this function needs it

    options = {"threads": 1} | estimator.options
    if is_flag_set(options, "warm_start"):
        raise UsageError("`warm_start` requires the frames in order, so it cannot be distributed")
    files = [os.fsdecode(name) for name in get_file_names(data)]
    if files:
        parts = [(os.path.abspath(file), 0, False) for file in files]
    elif hasattr(data, "to_delayed"):
        parts = _split_array(data, options.get("axes"))
    else:
        raise UsageError("expected a Dask array or a list of files")
    # A single graph node, so that each worker receives the estimator and creates its plan only once.
    shared = dask.delayed(type(estimator)(**options), traverse=False)
    tasks = [dask.delayed(_run_part)(shared, *part) for part in parts]
    results: Sequence[ResultT] = dask.compute(*tasks, **compute)
    return _concatenate_results(results, files)
