"""Timers for the command and for Python calls, and formatting of the results."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

COMMAND = Path(os.environ.get("BEAMPATH", "build/beampath")).resolve()
BUILD = COMMAND.parent
BUDGET_SECONDS = 0.5  # per measurement
RUNS = 100  # enough for a 99th percentile

Options = dict[str, str]


def parse_options(pairs: str) -> Options:
    return dict(pair.split("=", 1) for pair in pairs.split())


def format_flags(options: Options) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items()]


def run_command(*arguments: object) -> None:
    process = subprocess.run(
        [COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if process.returncode:
        raise RuntimeError(process.stderr.decode())


def time_each(calls: Iterable[Callable[[], object]], clock: Callable[[], float]) -> list[float]:
    """Times each call, until BUDGET_SECONDS has elapsed."""
    seconds: list[float] = []
    deadline = clock() + BUDGET_SECONDS
    for call in calls:
        start = clock()
        call()
        seconds.append(clock() - start)
        if clock() > deadline:
            break
    return seconds


def time_command(*arguments: object) -> list[float]:
    """Wall time from process start to exit."""
    return time_each([lambda: run_command(*arguments)] * RUNS, time.perf_counter)


def format_seconds(seconds: float) -> str:
    seconds = float(f"{seconds:.2g}")
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= s or u == "µs")
    return f"{seconds / scale:g} {unit}"


def format_percentiles(seconds: list[float]) -> str:
    """The median and the 99th percentile, which is the maximum for fewer than 100 samples."""
    median, p99 = float(np.median(seconds)), np.percentile(seconds, 99, method="higher")
    return f"{format_seconds(median)} / {format_seconds(p99)}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *names: str) -> None:
    print(f"\n{title}\n")
    print_row(*names)
    print("|---" * len(names) + "|")
