"""A mistaken output name or an interrupt loses neither measurements nor finished rows."""

import json
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import COMMAND, draw_noise

LINK = ("--freq", "5e9:5.1e9:16", "--rx", "ula:3")


def save_hdf5(name, channel):
    with h5py.File(name, "w") as file:
        file["H"] = channel


WRITERS = {
    "capture.mat": lambda name, channel: scipy.io.savemat(name, {"H": channel}),
    "capture.npz": lambda name, channel: np.savez(name, frame=channel.real, imag=channel.imag),
    "capture.npy": np.save,
    "capture.dat": save_hdf5,
    "capture.bin": lambda name, channel: channel.astype("c8").tofile(name),
    "capture.s1p": lambda name, _: Path(name).write_text("# GHz S RI R 50\n1 0.5 0.5\n"),
}


@pytest.fixture
def channel(beampath, rng):
    samples = 1 + 0.1 * draw_noise(rng, 2, 1, 3, 16)
    beampath.save_array(samples)
    return samples


@pytest.mark.parametrize("name", WRITERS)
def test_measurement_is_not_replaced(beampath, channel, name):
    WRITERS[name](name, channel)
    measurement = Path(name).read_bytes()
    for command in (("paths", *LINK, "--format", "csv"), ("convert",)):
        message = beampath.get_error_message(*command, "-o", name, "input.npy", status=2)
        assert f"{name}: this file holds data" in message
    assert Path(name).read_bytes() == measurement and not list(Path().glob(".beampath*"))


@pytest.mark.parametrize("extension", ["csv", "json", "npz", "mat"])
def test_result_is_replaced(beampath, channel, extension):
    for frame_count in (2, 1):
        beampath.save_array(channel[:frame_count])
        beampath("paths", "input.npy", *LINK, "-o", f"a.{extension}", "--residual", "residual.npy")
        assert len(np.load("residual.npy")) == frame_count


FRAME_READERS = {
    "csv": lambda name: np.genfromtxt(name, delimiter=",", names=True)["frame"],
    "json": lambda name: [row["frame"] for row in json.loads(Path(name).read_text())],
    "npz": lambda name: np.load(name)["frame"],
    "mat": lambda name: scipy.io.loadmat(name)["frame"].ravel(),
}


@pytest.mark.parametrize("extension", FRAME_READERS)
def test_interrupt_keeps_finished_rows(channel, extension):
    for name in (f"a.{extension}", f"a.partial.{extension}"):
        Path(name).write_text("previous")
    arguments = [
        "paths",
        "-",
        "--raw",
        "cf32",
        *LINK,
        "--paths",
        "1",
        "-o",
        f"a.{extension}",
        "--summary",
        "-",
    ]
    with subprocess.Popen(
        [COMMAND, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(channel.astype("c8").tobytes())
        process.stdin.flush()
        for _ in range(3):  # the header, and the summary that follows each frame's rows
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1].decode()  # The end of the input must not commit the output.
    assert process.returncode == -signal.SIGINT and f"a.partial-2.{extension}" in message
    assert list(FRAME_READERS[extension](f"a.partial-2.{extension}")) == [0, 1]
    assert Path(f"a.{extension}").read_text() == Path(f"a.partial.{extension}").read_text() == "previous"
