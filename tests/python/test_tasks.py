"""Calibration, steering and plots, which must match those of the command."""

import warnings
from pathlib import Path

import beampath as bp
import numpy as np
import pytest

from .conftest import LINK, TONES, compute_steering, run_command

ARRAYS = {"freq": TONES, "tx": "ula:2", "rx": "ula:4"}
LINK_ARGUMENTS = ("--freq", "5e9:5.2e9", "--tx", "ula:2", "--rx", "ula:4")


def test_calibration_corrects_cable_gains(channel):
    gains = np.array([1, -1, 0.5j, 2])
    measured = channel * gains[:, None]
    corrections = bp.calibrate(measured.T, axes="freq,rx,tx,frame", **ARRAYS, aoa=35)
    unusable_frames = np.stack([0 * measured[0], np.nan * measured[0], 1e9 * channel[0]])
    unusable_frames[2, 0, 0, 0] = np.inf
    with pytest.warns(bp.FrameWarning, match="skipped") as warnings:
        assert (
            bp.calibrate(np.concatenate([unusable_frames, measured]), **ARRAYS, aoa=35).tolist()
            == corrections.tolist()
        )
    assert len(warnings) == 3
    applied = 10 ** (corrections["gain_db"] / 20) * np.exp(1j * np.radians(corrections["phase_deg"]))
    np.testing.assert_allclose(applied * gains, 1, atol=0.01)
    np.testing.assert_allclose(bp.paths(measured, **LINK, rx_correction=corrections)["aoa_deg"], 35, atol=0.2)

    np.save("a.npy", measured)
    np.testing.assert_allclose(bp.calibrate("a.npy", **ARRAYS, aoa=35).tolist(), corrections.tolist())
    run_command("calibrate", "a.npy", *LINK_ARGUMENTS, "--aoa", 35, "--summary", "summary.csv")
    assert Path("summary.csv").read_text().count(",ok") == len(channel)


def test_steer_keeps_desired_path_and_nulls_other():
    paths = {"frame": [0, 0, 3, 5, 5], "aoa_deg": [10, 50, 0, -30, 20], "power_db": [0, -3, 0, 0, -3]}
    beams = bp.steer(paths, array="ula:8", path=1)
    assert beams.summary["frame"].tolist() == [0, 5] and "no path 1: 1" in beams.messages[0]
    for weights, angles in zip(beams.weights, ([50, 10], [20, -30]), strict=True):
        desired_gain, null_gain = abs(compute_steering(np.array(angles)) @ weights.conj())
        assert desired_gain > 7 and null_gain < 0.05
    with pytest.raises(bp.DataError, match="no path 2"):
        bp.steer(paths, array="ula:8", path=2)


def test_plot_of_array_matches_plot_of_file(channel):
    np.save("a.npy", channel)
    run_command("plot", "profile", "a.npy", *LINK_ARGUMENTS, "--frame", 7, "--dpi", 40, "-o", "command.png")
    for data in (channel, "a.npy"):
        bp.plot("profile", data, output=Path("package.png"), **ARRAYS, frame=7, dpi=40)
        assert Path("package.png").read_bytes() == Path("command.png").read_bytes()


def test_beam_plot_applies_warm_start():
    warnings.simplefilter("ignore", bp.FrameWarning)  # random scenes have sources near the look direction
    snapshots = bp.simulate_beam(array="ula:10", frames=30).snapshots
    cold, warm = (bp.beam(snapshots, array="ula:10", warm_start=flag).weights for flag in (False, True))
    frame = int(abs(cold - warm).max(axis=1).argmax())
    for flag in (False, True):
        bp.plot("beam", snapshots, output=f"{flag}.png", array="ula:10", frame=frame, warm_start=flag)
    assert Path("False.png").read_bytes() != Path("True.png").read_bytes()


def test_plots_beam_and_path_results(channel):
    bp.plot("beam", output="beam.svg", array="ula:8", null=40, title="Custom")
    bp.plot("frames", bp.paths(channel, **LINK), output="frames.svg")
    assert ">Custom<" in Path("beam.svg").read_text() and "azimuth" in Path("frames.svg").read_text()
    with pytest.raises(bp.FileError, match="cannot create"):
        bp.plot("beam", output="absent/beam.svg", array="ula:8")
    with pytest.raises(bp.UsageError, match="there is no input"):
        bp.plot("paths", output="a.png", **ARRAYS)
