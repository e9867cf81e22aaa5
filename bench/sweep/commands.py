"""Times every command from file to file, and its Python function on arrays, on one frame and on many."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import beampath as bp
from timing import (
    RUNS,
    format_flags,
    format_percentiles,
    format_seconds,
    parse_options,
    print_header,
    print_row,
    time_command,
    time_each,
)

LINK: dict[str, Any] = parse_options("freq=5.31e9:5.39e9:32 tx=ula:2 rx=ula:3")
ARRAY: dict[str, Any] = parse_options("array=ula:6")
LARGE_FRAME_COUNT = 100_000


def format_arguments(options: dict[str, Any]) -> str:
    return " ".join(format_flags(options))


def create_tasks(frames: int) -> dict[str, Callable[[], object]]:
    """Maps each command line to the equivalent Python call, in dependency order."""
    channels: dict[str, Any] = LINK | {"paths": 3, "snr": 15, "frames": frames}
    scenes: dict[str, Any] = ARRAY | {"look": 0, "snapshots": 32, "frames": frames}
    channel, truth = bp.simulate_paths(**channels)
    snapshots = bp.simulate_beam(**scenes).snapshots
    estimates = bp.paths(channel, **LINK)
    link, array, draw = format_arguments(LINK), format_arguments(ARRAY), partial(bp.plot, output="a.png")
    return {
        f"simulate paths {format_arguments(channels)} --truth t.csv -o h.npy": lambda: bp.simulate_paths(
            **channels
        ),
        f"simulate beam {format_arguments(scenes)} -o x.npy": lambda: bp.simulate_beam(**scenes),
        "info h.npy": lambda: bp.info("h.npy"),
        "convert h.npy -o copy.npy": lambda: bp.read("h.npy"),
        f"paths h.npy {link} -o p.csv": lambda: bp.paths(channel, **LINK),
        f"beam x.npy {array} -o w.csv": lambda: bp.beam(snapshots, **ARRAY),
        f"calibrate h.npy {link} --aoa 0 -o rx.csv": lambda: bp.calibrate(channel, **LINK, aoa=0),
        f"rebuild p.csv {link} -o copy.npy": lambda: bp.simulate_paths(estimates, **LINK),
        "stats p.csv -o stats.csv": lambda: bp.stats(estimates),
        f"steer p.csv {array} -o w.csv": lambda: bp.steer(estimates, **ARRAY),
        f"evaluate paths p.csv --truth t.csv {link}": lambda: bp.score_paths(truth, estimates, **LINK),
        "plot frames p.csv -o a.png": lambda: draw("frames", estimates),
        f"plot paths h.npy {link} -o a.png": lambda: draw("paths", channel, **LINK),
        f"plot beam x.npy {array} -o a.png": lambda: draw("beam", snapshots, **ARRAY),
    }


def time_file_copy(arguments: list[str]) -> float:
    """Lower bound on a command's time: `cat` reading its input files and copying its output file."""
    files = [argument for argument in arguments if Path(argument).is_file()]
    output = files.pop() if "-o" in arguments else os.devnull
    script = f"cat {' '.join(files)} </dev/null >/dev/null; exec cat {output} >copy.bin"
    return min(time_each([lambda: subprocess.run(script, shell=True, check=True)] * RUNS, time.perf_counter))


def time_commands() -> None:
    rows: dict[str, list[str]] = {}
    for frames in (1, LARGE_FRAME_COUNT):
        for command_line, call in create_tasks(frames).items():
            arguments = command_line.split()
            timings = time_command(*arguments), time_each([call] * RUNS, time.perf_counter)
            cells = rows.setdefault(" ".join(filter(str.isalpha, arguments[:2])), [])
            if frames == 1:
                cells += map(format_percentiles, timings)
            else:
                cells += [
                    *(format_seconds(min(seconds)) for seconds in timings),
                    format_seconds(time_file_copy(arguments)),
                ]
    print_header(
        "commands",
        "Command",
        "One frame",
        "In Python",
        f"{LARGE_FRAME_COUNT:,} frames",
        "In Python",
        "Lower bound",
    )
    for name, cells in rows.items():
        print_row(f"`{name}`", *cells)
