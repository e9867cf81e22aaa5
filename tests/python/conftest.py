"""Imports the package from the directory of the built command, which is $BEAMPATH or else build/beampath."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

COMMAND = Path(os.environ.get("BEAMPATH", Path(__file__).parents[2] / "build" / "beampath")).resolve()
sys.path.insert(0, str(COMMAND.parent / "python"))

import beampath as bp  # noqa: E402

SPEED_OF_LIGHT = 299_792_458.0
TONES = np.linspace(5.0e9, 5.2e9, 64)
LINK = {"freq": TONES, "tx": "ula:2", "rx": "ula:4", "paths": 1}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(
                pytest.mark.filterwarnings("ignore::beampath.BeampathWarning", "error::beampath.FrameWarning")
            )


def draw_noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def synthesise_channel(distance, aod, aoa):
    """Returns the channel (tx, rx, freq) of one path over LINK, from the formula in the manual."""
    half_wavelength = SPEED_OF_LIGHT / TONES.mean() / 2
    tx, rx = (np.arange(2) - 0.5) * half_wavelength, (np.arange(4) - 1.5) * half_wavelength
    length = distance - tx[:, None] * np.sin(np.radians(aod)) - rx * np.sin(np.radians(aoa))
    return np.exp(-2j * np.pi * TONES * length[..., None] / SPEED_OF_LIGHT)


def compute_steering(azimuth, count=8):
    return np.exp(
        1j * np.pi * np.multiply.outer(np.sin(np.radians(azimuth)), np.arange(count) - (count - 1) / 2)
    )


def assert_results_equal(result, expected):
    """Asserts that the rows and the summaries are exactly equal."""
    for left, right in ((result.rows, expected.rows), (result.summary, expected.summary)):
        for name in right.dtype.names:
            np.testing.assert_equal(left[name].tolist(), right[name].tolist(), err_msg=name)


def run_command(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def _isolate_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(bp.__file__).parents[1]))


@pytest.fixture
def channel():
    """Frame n has a path of 10 + n metres with an AoD of -20 degrees and an AoA of 35."""
    frames = np.array([synthesise_channel(10 + n, -20, 35) for n in range(40)])
    return (frames + 0.02 * draw_noise(np.random.default_rng(1), *frames.shape)).astype(np.complex64)


@pytest.fixture
def snapshots():
    """Eight elements receive a source at 0 degrees and a strong interferer at 40."""
    rng = np.random.default_rng(2)
    sources = np.array([3, 30])[:, None] * draw_noise(rng, 40, 2, 50)
    return (compute_steering(np.array([0, 40])).T @ sources + draw_noise(rng, 40, 8, 50)).astype(np.complex64)
