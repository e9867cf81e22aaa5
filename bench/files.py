"""Compares the readers with NumPy, SciPy, h5py and scikit-rf, and times streaming through a job.

beampath is timed as a streaming `beampath convert FILE`, minus the same on a one-frame file; the reference
as one call that returns the array. Each is the minimum CPU time of several runs, from the page cache.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import skrf

COMMAND = Path(os.environ.get("BEAMPATH", "build/beampath")).resolve()
FRAMES, COMPRESSED_FRAMES = 2000, 200  # of 4 x 4 x 512; compressing more would take most of the run

JOB = ("--preset", "mimo4x4", "--paths", 1)

Case = tuple[str, Path, Callable[[], object]]


def time_command(*arguments: object, repeat: int = 5) -> float:
    def run_once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(run_once() for _ in range(repeat))


def measure_peak_megabytes(*arguments: object) -> float:
    # A direct child would inherit this process's peak resident size, so spawn through a minimal one.
    probe = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)[2].ru_maxrss)"
    command_line = [sys.executable, "-S", "-c", probe, str(COMMAND), *map(str, arguments), "-o", os.devnull]
    return int(subprocess.check_output(command_line, stderr=subprocess.DEVNULL)) / 1024


def create_hdf5_case(label: str, path: Path, data: np.ndarray, **storage: object) -> Case:
    with h5py.File(path, "w") as file:
        file.create_dataset("H", data=data, **storage)

    def read_file() -> object:
        with h5py.File(path) as file:
            return file["H"][()]

    return label, path, read_file


def create_cases(directory: Path, data: np.ndarray) -> Iterator[Case]:
    npy, npz, mat, hdf5 = (directory / f"a.{extension}" for extension in ("npy", "npz", "mat", "h5"))
    np.save(npy, data)
    yield ".npy", npy, lambda: np.load(npy)
    np.savez(npz, H=data)
    yield ".npz", npz, lambda: np.load(npz)["H"]
    np.savez_compressed(npz, H=data[:COMPRESSED_FRAMES])
    yield ".npz, compressed", npz, lambda: np.load(npz)["H"]
    scipy.io.savemat(mat, {"H": data})
    yield "MAT", mat, lambda: scipy.io.loadmat(mat)
    scipy.io.savemat(mat, {"H": data[:COMPRESSED_FRAMES]}, do_compression=True)
    yield "MAT, compressed", mat, lambda: scipy.io.loadmat(mat)
    yield create_hdf5_case("HDF5", hdf5, data)
    yield create_hdf5_case("HDF5, chunked", hdf5, data, chunks=True)
    yield create_hdf5_case("HDF5, gzip", hdf5, data[:COMPRESSED_FRAMES], compression="gzip")

    samples, meta = directory / "a.sigmf-data", directory / "a.sigmf-meta"
    (1000 * data.view(np.float32)).astype(np.int16).tofile(samples)
    meta.write_text(json.dumps({"global": {"core:datatype": "ci16_le", "core:num_channels": 4}}))
    yield "SigMF ci16", meta, lambda: np.multiply(np.fromfile(samples, np.int16), 2**-15, dtype=np.float32)

    sweep = data.reshape(-1, 4, 4)[:16010].astype(complex) / 7
    for form in ("ri", "db"):
        network = skrf.Network(frequency=skrf.Frequency(2, 3, len(sweep), "GHz"), s=sweep)
        network.write_touchstone(str(directory / "a"), form=form)
        yield (
            f"Touchstone, {form.upper()}",
            directory / "a.s4p",
            lambda: skrf.Network(str(directory / "a.s4p")),
        )


def compare_readers(directory: Path, data: np.ndarray) -> None:
    tiny = create_cases(directory, data[:1])
    start_up = {label: time_command("convert", path) for label, path, _ in tiny}
    print(f"{'Reader':22}{'beampath, ms':>14}{'reference, ms':>15}{'speed-up':>10}")
    for label, path, read_file in create_cases(directory, data):
        beampath_seconds = time_command("convert", path) - start_up[label]
        reference_seconds = min(timeit.repeat(read_file, timer=time.process_time, number=1, repeat=3))
        milliseconds = f"{1e3 * beampath_seconds:14.1f}{1e3 * reference_seconds:15.1f}"
        print(f"  {label:20}{milliseconds}{reference_seconds / beampath_seconds:10.1f}", flush=True)


def compare_storage_orders(directory: Path) -> None:
    """Times single-path extraction from files with contiguous and with interleaved frames."""
    row_major = directory / "plain.npy"
    time_command("simulate", "paths", *JOB, "--frames", FRAMES, "-o", row_major, repeat=1)
    data = np.load(row_major)
    np.save(directory / "one.npy", data[:1])
    start_up = time_command("paths", directory / "one.npy", *JOB, "--threads", 1)
    np.save(directory / "a.npy", np.asfortranarray(data))
    scipy.io.savemat(directory / "a.mat", {"H": data})
    create_hdf5_case("", directory / "a.h5", data, chunks=True)
    print(f"{'paths, one thread':42}{'us/frame':>11}{'peak MB':>9}")
    for label, path in (
        (".npy, frames slowest", row_major),
        (".npy, frames fastest (Fortran order)", directory / "a.npy"),
        ("MAT, frames fastest", directory / "a.mat"),
        ("HDF5, chunked", directory / "a.h5"),
    ):
        command_line = ("paths", path, *JOB, "--threads", 1)
        frame_seconds = (time_command(*command_line, repeat=3) - start_up) / FRAMES
        print(
            f"  {label:40}{1e6 * frame_seconds:11.1f}{measure_peak_megabytes(*command_line):9.0f}", flush=True
        )


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    data = np.random.default_rng(1).standard_normal((FRAMES, 4, 4, 1024), np.float32).view(np.complex64)
    with tempfile.TemporaryDirectory() as name:
        start_up = time_command("--version", repeat=30)
        print(f"Start-up of the command: {1e3 * start_up:.1f} ms")
        compare_readers(Path(name), data)
        compare_storage_orders(Path(name))


if __name__ == "__main__":
    main()
