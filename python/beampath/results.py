"""The result types of the two jobs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tables import Rows, to_rows
from .errors import Message


class Result:
    """The tables of one run, as structured arrays that `pandas.DataFrame` accepts directly.

    `rows` has the columns that the command writes, and `result[name]` is one of them. `summary` has a row for
    every frame, with its status. `messages` holds the warnings that were issued.
    """

    __slots__ = ("_rows_per_frame", "_summary", "messages", "rows")

    def __init__(
        self, rows: Rows, summary: Rows | _native.Table, rows_per_frame: int, messages: tuple[Message, ...]
    ) -> None:
        self.rows = rows
        self.messages = messages
        self._summary = summary
        self._rows_per_frame = rows_per_frame

    @property
    def summary(self) -> Rows:
        """One row per frame. Built lazily, because its strings and lists are costly in a streaming loop."""
        summary = self._summary
        if not isinstance(summary, np.ndarray):
            summary = self._summary = to_rows(summary)
        return summary

    @property
    def columns(self) -> tuple[str, ...]:
        return self.rows.dtype.names or ()

    @property
    def _frame_count(self) -> int:
        summary = self._summary
        return len(summary) if isinstance(summary, np.ndarray) else _native.get_row_count(summary)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.rows[column]

    def __len__(self) -> int:
        return len(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, self.summary, self._rows_per_frame, self.messages)

    def __repr__(self) -> str:
        columns = ", ".join(self.columns)
        return f"<{type(self).__name__} of {len(self.rows)} rows in {self._frame_count} frames: {columns}>"

    def _get_complex_column(self, name: str) -> NDArray[np.complex128]:
        values: NDArray[np.complex128] = self.rows[f"{name}_re"] + 1j * self.rows[f"{name}_im"]
        return values


class Paths(Result):
    """One row per path, by descending power within a frame."""

    __slots__ = ()

    @property
    def gains(self) -> NDArray[np.complex128]:
        """The complex gain of each row."""
        return self._get_complex_column("gain")


class Beams(Result):
    """One row per element."""

    __slots__ = ()

    @property
    def weights(self) -> NDArray[np.complex128]:
        """Shape (frame, element), for an output of `w.conj() @ x`. NaN for an unusable frame."""
        weights = self._get_complex_column("weight").reshape(-1, self._rows_per_frame)
        if len(weights) == self._frame_count:
            return weights
        padded = np.full((self._frame_count, self._rows_per_frame), np.nan, complex)
        padded[np.searchsorted(self.summary["frame"], self.rows["frame"][:: self._rows_per_frame])] = weights
        return padded
