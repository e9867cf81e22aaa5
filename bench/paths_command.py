"""Times `beampath paths` from file to file: per-frame cost, threading, memory and large clustered channels.

An argument names a file of ray-traced paths in the JSON Lines form of NIST's qd-realization, to time its
first link as well.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COMMAND = Path(os.environ.get("BEAMPATH", "build/beampath")).resolve()
FRAMES = 16_000
PAPER = ("--preset", "mimo4x4")
PANELS = ("--freq", "59e9:61e9:256", "--tx", "ura:8x8", "--rx", "ura:8x8")
LIST_HEADER = "delay_ns,aod_deg,eod_deg,aoa_deg,eoa_deg,power_db,phase_deg"


def time_command(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([str(COMMAND), *map(str, arguments)], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def time_fastest(*arguments: object) -> float:
    return min(time_command(*arguments) for _ in range(5))


def measure_peak_megabytes(*arguments: object) -> float:
    """Polls VmHWM until the process exits, because rusage would include this interpreter's peak."""
    peak = 0.0
    with subprocess.Popen([str(COMMAND), *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak = int(line.split()[1]) / 1000
            time.sleep(0.002)
    return peak


def time_paper_link() -> None:
    _, fft_rate, _ = subprocess.check_output([COMMAND.parent / "bench" / "bench_rates"]).split()
    fft_seconds = 16 * 512 * np.log2(512) / float(fft_rate)
    print(f"paths through the command, excluding start-up; a frame's FFTs take {fft_seconds * 1e6:.1f} us")
    for count, options in ((1, ("--paths", "1")), (4, ("--paths", "4")), (4, ())):
        for name, frames in (("one.npy", 1), ("many.npy", FRAMES)):
            time_command(
                "simulate", "paths", *PAPER, "--paths", count, "--snr", 5, "--frames", frames, "-o", name
            )
        job = (*PAPER, *options, "-o", "out.csv", "--threads")
        start_up = time_fastest("paths", "one.npy", *job, 1)
        one_thread, two_threads = (
            (time_fastest("paths", "many.npy", *job, n) - start_up) / (FRAMES - 1) for n in (1, 2)
        )
        print(
            f"  {count} {'given' if options else 'found'}: {one_thread * 1e6:5.1f} us,"
            f" {one_thread / fft_seconds:4.1f} x the FFTs,"
            f" {one_thread / two_threads:.2f} x on two threads, start-up {start_up * 1e3:.0f} ms,"
            f" peak {measure_peak_megabytes('paths', 'many.npy', *job, 2):.0f} MB"
        )


def draw_clustered_paths() -> np.ndarray:
    """Six clusters, each of a dominant path and 14 weaker, later paths around it."""
    rng = np.random.default_rng(0)
    centres = rng.uniform([40, -70, -15, -70, -15, -15, 0], [70, 70, 15, 70, 15, 0, 0], (6, 1, 7))
    paths = centres + rng.normal(size=(6, 15, 7)) * [0, 4, 4, 4, 4, 5, 360] * (np.arange(15) > 0)[:, None]
    lags = np.c_[np.zeros(6), rng.exponential(1.2, (6, 14)).cumsum(1)]
    paths[..., 0] += lags
    paths[..., 5] -= 1.5 * lags + 10 * (lags > 0)
    return paths.reshape(-1, 7)


def read_ray_traced_paths(file: Path) -> np.ndarray:
    link = {
        name: np.array(values[0])
        for name, values in json.loads(file.read_text().splitlines()[0]).items()
        if isinstance(values, list)
    }
    return np.column_stack(
        [
            1e9 * link["Delay"],
            link["AODAZ"],
            90 - link["AODEL"],
            link["AOAAZ"],
            90 - link["AOAEL"],
            link["Gain"],
            np.degrees(link["Phase"]),
        ]
    )


def time_panels(name: str, paths: np.ndarray) -> None:
    np.savetxt("list.csv", paths, "%.10g", ",", header=LIST_HEADER, comments="")
    time_command("simulate", "paths", "list.csv", *PANELS, "-o", "clean.npy")
    time_command("simulate", "paths", "list.csv", *PANELS, "--snr", 30, "-o", "noisy.npy")
    seconds = time_fastest("paths", "noisy.npy", *PANELS, "--threads", 1, "-o", "found.csv")
    time_command("rebuild", "found.csv", *PANELS, "-o", "rebuilt.npy")
    clean = np.load("clean.npy")
    captured = 1 - np.sum(abs(np.load("rebuilt.npy") - clean) ** 2) / np.sum(abs(clean) ** 2)
    found_count = len(Path("found.csv").read_text().splitlines()) - 1
    print(
        f"  64x64x256, {name}: {seconds:.2f} s, {found_count} of {len(paths)} paths,"
        f" {captured:.4%} of the energy"
    )


def main() -> None:
    path_lists = {"clusters": draw_clustered_paths()} | {
        Path(name).stem: read_ray_traced_paths(Path(name)) for name in sys.argv[1:]
    }
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        time_paper_link()
        for name, paths in path_lists.items():
            time_panels(name, paths)


if __name__ == "__main__":
    main()
