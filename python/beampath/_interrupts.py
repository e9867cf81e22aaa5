"""Ctrl-C during a long frame. The library stops only between frames, so it runs on a second thread."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

ResultT = TypeVar("ResultT")
ProgressCallback = Callable[[float, str], None]

_THREAD_NAME = "beampath job"


def run_interruptibly(job: Callable[[ProgressCallback | None], ResultT]) -> ResultT:
    """Returns `job(on_progress)`. Ctrl-C raises at once, and stops the job after its current frame."""
    if threading.current_thread() is not threading.main_thread():  # only that thread handles signals
        return job(None)
    results: list[ResultT] = []
    errors: list[BaseException] = []
    finished, abandoned = threading.Event(), threading.Event()

    def check_abandoned(_fraction: float, _detail: str) -> None:
        if abandoned.is_set():
            raise InterruptedError

    def run_job() -> None:
        try:
            results.append(job(check_abandoned))
        except BaseException as error:
            errors.append(error)
        finished.set()

    try:
        try:
            threading.Thread(target=run_job, name=_THREAD_NAME, daemon=True).start()
        except RuntimeError:  # at the process's limit of threads or memory
            return job(None)
        while not finished.wait(
            0.1
        ):  # a signal that the kernel gives to another thread does not wake this one
            pass
    finally:
        abandoned.set()
    if errors:
        raise errors.pop()
    return results.pop()


@atexit.register
def _join_abandoned_jobs() -> None:
    """A normal exit unloads the libraries that a job uses. An uncaught Ctrl-C does not."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == _THREAD_NAME:
                thread.join()
