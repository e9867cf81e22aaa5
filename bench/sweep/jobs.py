"""Times one case of `paths` or `beam` through C, the command and Python."""

import subprocess
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import beampath
import numpy as np
from cases import UNEVEN_TONES, Case
from numpy.typing import NDArray
from roofline import Work, estimate_beam_work, estimate_paths_work
from timing import (
    BUDGET_SECONDS,
    BUILD,
    Options,
    format_flags,
    format_percentiles,
    format_seconds,
    parse_options,
    print_header,
    print_row,
    run_command,
    time_command,
    time_each,
)

AXES = {"paths": "frame,time,tx,rx,freq", "beam": "frame,element,sample"}


def draw_frames(job: str, case: Case) -> NDArray[np.complex64]:
    np.savetxt(UNEVEN_TONES, np.random.default_rng(0).uniform(5.5e9, 5.9e9, 117))
    scene = format_flags(parse_options(f"{case.common} {case.scene} frames={case.frames} seed=77"))
    run_command("simulate", job, *scene, "-o", "frames.npy")
    frames: NDArray[np.complex64] = np.load("frames.npy")
    frames[..., case.missing_tones] = np.nan
    return frames[:, None] if frames.ndim == 4 else frames


def estimate_work(job: str, case: Case, shape: tuple[int, ...], options: Options) -> Work:
    method = options.get("method", "")
    if job == "paths":
        return estimate_paths_work(shape, int(parse_options(case.scene)["paths"]), method, case.grid_points)
    return estimate_beam_work(
        shape, method, "sidelobe" in options or "preset" in options, int(options.get("bits", 0))
    )


def time_c(job: str, frames: NDArray[Any], options: Options) -> tuple[float, float, list[float]]:
    """Returns the seconds for plan creation, per frame in a batch, and for each single-frame run."""
    np.save("frames.npy", frames)
    pairs = [f"{name}={value}" for name, value in options.items()]
    program = BUILD / "bench" / "bench_latency"
    output = subprocess.check_output([program, job, "frames.npy", str(BUDGET_SECONDS), *pairs])
    plan_seconds, batch_seconds, *latencies = map(float, output.split())
    return plan_seconds, batch_seconds, latencies


def time_python(job: str, frames: NDArray[Any], options: Options) -> list[float]:
    estimator_type = beampath.PathEstimator if job == "paths" else beampath.Beamformer
    estimator = estimator_type(**options, axes=AXES[job])
    estimator(frames[:1])
    return time_each((partial(estimator, frame[None]) for frame in frames), time.thread_time)


def time_cases(job: str, cases: Iterable[Case]) -> None:
    print_header(
        job,
        "Frame",
        "Lower bound",
        "C, in a batch",
        "Ratio to bound",
        "C, alone",
        "Python, alone",
        "Plan",
        "Command, one frame",
    )
    for case in cases:
        frames = draw_frames(job, case)
        options = parse_options(f"{case.common} {case.job} threads=1")
        lower_bound = estimate_work(job, case, frames.shape[1:], options).seconds
        plan_seconds, batch_seconds, c_latencies = time_c(job, frames, options)
        python_latencies = time_python(job, frames[: len(c_latencies)], options)
        np.save("frame.npy", frames[:1])
        command_latencies = time_command(job, "frame.npy", "--axes", AXES[job], *format_flags(options))
        ratio = f"{float(f'{batch_seconds / lower_bound:.2g}'):,g}"
        percentiles = format_percentiles(c_latencies), format_percentiles(python_latencies)
        print_row(
            case.name,
            format_seconds(lower_bound),
            format_seconds(batch_seconds),
            ratio,
            *percentiles,
            format_seconds(plan_seconds),
            format_percentiles(command_latencies),
        )
