"""Checks and times the GPU back end on the paper's frames, against the CPU and the same loop in PyTorch.

It calls the C library through ctypes, so it needs none of the file libraries, and uses PyTorch to copy frames
to the device. scripts/gpu-check runs it.
"""

from __future__ import annotations

import argparse
import csv
import ctypes
import importlib.util
import os
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

HAS_TORCH = importlib.util.find_spec("torch") is not None
if HAS_TORCH:
    import torch

FRAME_SHAPE = (1, 4, 4, 512)
FRAME_BYTES = 8 * 4 * 4 * 512
SUMMARY_BYTES = 4096  # at least sizeof(bp_paths_summary)
HIT_PERCENT = 6  # member index in bp_path_score
MAX_PATHS = 12
METHODS = ("ml", "nn", "grid")
Point = tuple[str, str, int, float]  # figure, method, batch size, value
Frame = ctypes.c_char * FRAME_BYTES
Frames: TypeAlias = "ctypes.Array[Any] | torch.Tensor"


class Row(ctypes.Structure):
    """A bp_path."""

    _fields_ = (("frame", ctypes.c_int64), ("rest", ctypes.c_double * 28))


class Batch(ctypes.Structure):
    _fields_ = (
        ("frames", ctypes.c_void_p),
        ("frame_count", ctypes.c_size_t),
        ("first_frame", ctypes.c_size_t),
        ("rows", ctypes.c_void_p),
        ("summaries", ctypes.c_void_p),
        ("row_count", ctypes.c_size_t),
    )


def as_tensor(frames: ctypes.Array[Any]) -> torch.Tensor:
    return torch.frombuffer(frames, dtype=torch.complex64).view(len(frames), -1, FRAME_SHAPE[-1])


def copy_to_device(frames: ctypes.Array[Any], torch_device: str) -> Frames:
    """Without PyTorch, which only --rehearse permits, the frames stay on the host."""
    return as_tensor(frames).to(torch_device, copy=True) if HAS_TORCH else frames


class Library:
    def __init__(self, path: Path, grid_step_deg: float) -> None:
        self.grid_step_deg = grid_step_deg
        self.c = ctypes.CDLL(str(path))
        self.error = ctypes.create_string_buffer(1024)

    def call(self, name: str, *arguments: object) -> None:
        if self.c[name](*arguments, self.error):
            sys.exit(ctypes.string_at(ctypes.addressof(self.error) + ctypes.sizeof(ctypes.c_int)).decode())

    def create(self, name: str, *arguments: object) -> ctypes.c_void_p:
        created = ctypes.c_void_p()
        self.call(f"bp_{name}_create", *arguments, ctypes.byref(created))
        return created

    def create_settings(self, schema: str, **options: object) -> ctypes.c_void_p:
        get_schema = self.c[f"bp_{schema}_schema"]
        get_schema.restype = ctypes.c_void_p
        settings = self.create("settings", ctypes.c_void_p(get_schema()))
        for name, value in {"preset": "mimo4x4", **options}.items():
            self.call("bp_settings_set", settings, name.encode(), str(value).encode())
        return settings

    def draw_frames(
        self, count: int, paths: int, snr_db: float
    ) -> tuple[ctypes.Array[Any], ctypes.Array[Row]]:
        """Returns frames and their true paths."""
        scenes = self.create("path_scenes", self.create_settings("path_scenes", paths=paths, snr=snr_db))
        frames, truth = (Frame * count)(), (Row * (count * paths))()
        for index, frame in enumerate(frames):
            frame_index, true_paths = ctypes.c_uint64(index), ctypes.byref(truth[index * paths])
            self.c.bp_path_scenes_draw(scenes, frame_index, true_paths)
            self.c.bp_path_scenes_render(scenes, frame_index, true_paths, ctypes.c_size_t(paths), frame)
        for index, row in enumerate(truth):
            row.frame = index // paths
        self.c.bp_path_scenes_destroy(scenes)
        return frames, truth

    def compute_hit_percent(self, truth: ctypes.Array[Row], estimates: ctypes.Array[Row]) -> float:
        score = (ctypes.c_double * 64)()
        lists = truth, ctypes.c_size_t(len(truth)), estimates, ctypes.c_size_t(len(estimates))
        self.call("bp_score_paths", self.create_settings("path_study"), *lists, score)
        return float(score[HIT_PERCENT])


class Plan:
    """Extracts exactly `paths` paths if `is_exact`, else at most that many, from up to `capacity` frames."""

    def __init__(
        self, library: Library, capacity: int, paths: int, is_exact: bool = True, **options: object
    ) -> None:
        self.library = library
        if options["method"] == "grid":
            options["angle-step"] = library.grid_step_deg
        options["paths" if is_exact else "max-paths"] = paths
        shape = (ctypes.c_size_t * 9)(len(FRAME_SHAPE), *FRAME_SHAPE)
        self.plan = library.create("plan", library.create_settings("paths", **options), shape)
        self.rows = (Row * (capacity * paths))()
        self.summaries = ctypes.create_string_buffer(capacity * SUMMARY_BYTES)

    def __del__(self) -> None:
        if hasattr(self, "plan"):
            self.library.c.bp_plan_destroy(self.plan)

    def __call__(self, frames: Frames, count: int) -> ctypes.Array[Row]:
        """Returns the rows of the first `count` frames, valid until the next call."""
        start = ctypes.addressof(frames) if isinstance(frames, ctypes.Array) else frames.data_ptr()
        batch = Batch(start, count, 0, ctypes.addressof(self.rows), ctypes.addressof(self.summaries))
        self.library.call("bp_plan_run", self.plan, ctypes.byref(batch))
        rows: ctypes.Array[Row] = (Row * batch.row_count).from_buffer(self.rows)
        return rows


def time_median(function: Callable[[], object], budget_s: float) -> float:
    """Median seconds after a warm-up. `function` must return only when its results are on the host."""
    first = timeit.timeit(function, number=1)
    return statistics.median(
        timeit.repeat(function, number=1, repeat=min(max(int(budget_s / first), 3), 200))
    )


def get_used_megabytes(torch_device: str) -> float:
    free, total = torch.cuda.mem_get_info() if torch_device == "cuda" else (0, 0)
    return float(total - free) / 1e6


def check_accuracy(library: Library, torch_device: str, count: int) -> bool:
    print("Hits in percent (target: within 0.2 points)")
    print("  method  paths  given  SNR     CPU     GPU  resident frames")
    passed = True
    for paths, is_exact, snr_db in ((1, True, 5), (2, True, -5), (4, True, 5), (3, False, 5)):
        frames, truth = library.draw_frames(count, paths, snr_db)
        for method in METHODS:
            on_cpu, on_gpu = (
                Plan(library, count, paths if is_exact else MAX_PATHS, is_exact, method=method, device=d)
                for d in ("cpu", "cuda")
            )
            rows = on_gpu(frames, count)
            hits = (
                library.compute_hit_percent(truth, on_cpu(frames, count)),
                library.compute_hit_percent(truth, rows),
            )
            from_host = bytes(rows)
            is_same = bytes(on_gpu(copy_to_device(frames, torch_device), count)) == from_host
            passed &= is_same and hits[0] > 0 and abs(hits[0] - hits[1]) <= 0.2
            comparison = "identical" if is_same else "DIFFERENT"
            case = f"{method:6} {paths:6} {is_exact!s:>6} {snr_db:4}"
            print(f"  {case} {hits[0]:7.2f} {hits[1]:7.2f}  {comparison}")
    return passed


def time_throughput(library: Library, frames: torch.Tensor, torch_device: str, budget_s: float) -> None:
    pinned = frames.pin_memory() if torch_device == "cuda" else frames
    resident = frames.to(torch_device, copy=True)
    bus_rate = len(frames) / time_median(lambda: resident.copy_(pinned)[-1, -1, -1].item(), budget_s)
    print(f"Single-path frames/s; bus limit {bus_rate:,.0f} ({bus_rate * FRAME_BYTES / 1e9:.1f} GB/s)")
    print("(targets: 2,000,000 resident for ml and nn, and 70% of the bus from the host)")
    for method in METHODS:
        plan = Plan(library, len(frames), 1, method=method, device="cuda")
        runs = [partial(plan, source, len(frames)) for source in (resident, pinned, frames)]
        rates = [len(frames) / time_median(run, budget_s) for run in runs]
        print(
            f"  {method:5} resident {rates[0]:11,.0f}   pinned {rates[1]:9,.0f} ({rates[1] / bus_rate:4.0%})"
            f"   pageable {rates[2]:9,.0f} ({rates[2] / bus_rate:4.0%})"
        )


def time_batches(
    library: Library, frames: ctypes.Array[Any], torch_device: str, budget_s: float
) -> Iterator[Point]:
    resident, sizes = copy_to_device(frames, torch_device), [4**i for i in range(7) if 4**i <= len(frames)]
    for method in METHODS:
        for device, label, source in (("cpu", method, frames), ("cuda", f"{method} (GPU)", resident)):
            before = get_used_megabytes(torch_device)
            plan = Plan(library, sizes[-1], 1, method=method, device=device)
            for size in sizes:
                yield "6a", label, size, time_median(partial(plan, source, size), budget_s)
                if device == "cuda":
                    megabytes = get_used_megabytes(torch_device) - before + size * FRAME_BYTES / 1e6
                    yield "6b", label, size, megabytes
            del plan


def compare_with_torch(points: list[Point], resident: torch.Tensor, budget_s: float) -> list[Point]:
    with resident.device:  # the module allocates its tables on import
        import nn_clean_torch
    weights = nn_clean_torch.load_weights(fold=True)

    def run_torch(size: int) -> torch.Tensor:
        return nn_clean_torch.extract_paths(weights, resident[:size]).cpu()

    beampath_seconds = {
        size: value for figure, method, size, value in points if (figure, method) == ("6a", "nn (GPU)")
    }
    torch_seconds = {size: time_median(partial(run_torch, size), budget_s) for size in beampath_seconds}
    print("nn on resident frames, microseconds per batch (target: twice PyTorch's speed)")
    print("  batch  beampath   PyTorch")
    for size, seconds in beampath_seconds.items():
        baseline = torch_seconds[size]
        print(f"  {size:5} {1e6 * seconds:9.0f} {1e6 * baseline:9.0f}  {baseline / seconds:5.1f} times")
    return [("6a", "nn (PyTorch on the GPU)", size, value) for size, value in torch_seconds.items()]


def write_curves(points: list[Point], output: Path) -> None:
    with output.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("figure", "method", "paths", "snr_db", "x", "y", "low", "high"))
        table.writerows((figure, method, 1, 5, size, value, "", "") for figure, method, size, value in points)


def main() -> None:
    build = Path(os.environ.get("BEAMPATH", "build/beampath")).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=build / "libbeampath.so")
    parser.add_argument("--output", type=Path, default=build / "figure6-gpu.csv")
    parser.add_argument(
        "--rehearse", action="store_true", help="a few frames and a coarse grid, for an emulated device"
    )
    options = parser.parse_args()
    if not options.rehearse and not (HAS_TORCH and torch.cuda.is_available()):
        print("GPU: skipped, because PyTorch is not installed or finds no CUDA device")
        return
    torch_device, count, budget_s = ("cpu", 2, 0) if options.rehearse else ("cuda", 8192, 0.3)
    print("Emulated device: times are invalid" if options.rehearse else torch.cuda.get_device_name())
    library = Library(options.library, 15 if options.rehearse else 1)
    passed = check_accuracy(library, torch_device, count)
    frames = library.draw_frames(4 * count, 1, 5)[0]
    points = list(time_batches(library, frames, torch_device, budget_s))
    if HAS_TORCH:
        time_throughput(library, as_tensor(frames), torch_device, budget_s)
        points += compare_with_torch(points, as_tensor(frames).to(torch_device), budget_s)
    write_curves(points, options.output)
    sys.exit(0 if passed else "the GPU and the CPU disagree")


if __name__ == "__main__":
    main()
