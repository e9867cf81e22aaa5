"""Training the networks, scoring the methods, and statistics of paths."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from . import _native
from ._settings import Path, Value, document_options, get_column_names, make_settings
from ._tables import Rows, apply_path_header, to_path_list, to_records, unpack_result
from .errors import DataError

Progress = Callable[[float, str], object]


class Training(NamedTuple):
    """The contents of a weight file, for the option `weights`, and the training curve: one row per epoch."""

    weights: bytes
    curve: Rows


def train(
    network: Literal["nn", "oneshot", "cascade", "resnet"],
    /,
    *,
    output: Path | None = None,
    progress: Progress | None = None,
    **options: Value,
) -> Training:
    """Trains the network of one method. `beampath.options("train nn")` and so on list the options.

    With `output`, the weights are also written there. Until they are ready, that name plus ".checkpoint"
    holds the state, which Ctrl-C saves and from which the same call resumes. `progress(fraction, detail)` is
    called up to ten times a second.
    """
    (settings,) = make_settings((f"train {network}",), options)
    weights: list[bytes] = []
    if output is None:
        curve = _native.train(network, settings, progress, None, None, weights.append)
        return Training(weights[0], unpack_result(curve))
    path = os.fsencode(output)
    checkpoint, state = path + b".checkpoint", None
    _native.write_file(path, None)  # so that an invalid path fails before training starts
    with contextlib.suppress(FileNotFoundError), open(checkpoint, "rb") as file:
        state = file.read()
    save_state = functools.partial(_native.write_file, checkpoint)
    curve = _native.train(network, settings, progress, state, save_state, weights.append)
    _native.write_file(path, weights[0])
    with contextlib.suppress(FileNotFoundError):
        os.remove(checkpoint)
    return Training(weights[0], unpack_result(curve))


@document_options("evaluate beam")
def evaluate_beam(*, progress: Progress | None = None, **options: Value) -> Rows:
    """Compares the beam methods on simulated scenes: one row for each method at each point of a study."""
    return unpack_result(_native.evaluate_beam(make_settings(("evaluate beam",), options)[0], progress))


@document_options("evaluate paths")
def evaluate_paths(*, figures: bool = False, progress: Progress | None = None, **options: Value) -> Rows:
    """Compares the paths methods on simulated channels: one row for each path count, SNR and method.

    With `figures`, the rows are the points of the curves in the NN-CLEAN paper.
    """
    return unpack_result(
        _native.evaluate_paths(make_settings(("evaluate paths",), options)[0], progress, figures)
    )


@document_options("evaluate paths")
def score_paths(truth: Any, found: Any, /, **options: Value) -> Rows:
    """Scores estimated paths against ground truth, in one row. Each is a result or any table of paths.

    The energy captured needs the link's options, and the Cramer-Rao bound also `snr`.
    """
    truth, found = apply_path_header(truth), apply_path_header(found)
    lists = [to_records(table, _native.create_path_list_table()) for table in (truth, found)]
    is_numbered = all("frame" in get_column_names(table) for table in (truth, found))
    if not is_numbered and any(records["frame"].any() for records in lists):
        raise DataError("one table has frame numbers other than 0, but the other has no column 'frame'")
    return unpack_result(_native.score_paths(make_settings(("evaluate paths",), options)[0], *lists))


@document_options("stats")
def stats(paths: Any, /, **options: Value) -> Rows:
    """Computes each frame's path loss, K-factor, delay spread and angle spreads (3GPP TR 38.901).

    `paths` is a result of `paths`, or any table with such columns. Statistics with missing inputs are NaN.
    """
    return unpack_result(_native.compute_stats(make_settings(("stats",), options)[0], to_path_list(paths)))
