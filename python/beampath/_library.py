"""Loads the extension, before any other module of the package does.

The extension calls OpenBLAS only single-threaded. By default OpenBLAS starts one thread with a large buffer
per core when it is loaded. NumPy is imported first, so that an OpenBLAS shared with it keeps its threads.
"""

import os

import numpy  # noqa: F401

_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"
_was_set = _THREADS_VARIABLE in os.environ
os.environ.setdefault(_THREADS_VARIABLE, "1")
try:
    from ._native import instruction_set, version
finally:
    if not _was_set:
        del os.environ[_THREADS_VARIABLE]

__all__ = ["instruction_set", "version"]
