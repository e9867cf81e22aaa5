"""Path estimation from instrument files, using the frequencies in their metadata."""

import h5py
import numpy as np
import pytest
import scipy.io
from channel_model import SPEED_OF_LIGHT
from conftest import draw_noise

FREQ = np.linspace(5.0e9, 5.5e9, 101)
SPACING = SPEED_OF_LIGHT / 5.25e9 / 2


def synthesise_channel(rx_count, tx_count=1):
    """Returns (freq, rx, tx) for one path of 7 m with an AoD of -10 degrees and an AoA of 25."""
    rx, tx = ((np.arange(n) - (n - 1) / 2) * SPACING for n in (rx_count, tx_count))
    length = 7 - rx[:, None] * np.sin(np.radians(25)) - tx * np.sin(np.radians(-10))
    return 1e-3 * np.exp(-2j * np.pi * FREQ[:, None, None] * length / SPEED_OF_LIGHT)


def assert_expected_path(estimates, frames=1):
    assert list(estimates["frame"]) == list(range(frames))
    np.testing.assert_allclose(estimates["distance_m"], 7, atol=1e-3)
    for name, expected in (("aoa_deg", 25), ("aod_deg", -10)):
        np.testing.assert_allclose(estimates.get(name, expected), expected, atol=0.01)


def write_touchstone(name, matrices, freq=FREQ):
    ordered = matrices.transpose(0, 2, 1) if matrices.shape[1] == 2 else matrices
    rows = np.column_stack([freq / 1e6, np.ascontiguousarray(ordered).reshape(len(freq), -1).view(float)])
    np.savetxt(name, rows, header="MHz S RI R 50")
    return name


def write_sweep(name, s21, freq=FREQ):
    matrices = np.full((len(freq), 2, 2), 0.5 + 0j)
    matrices[:, 1, 0] = s21
    return write_touchstone(name, matrices, freq)


def test_reads_multiport_touchstone_file(beampath):
    matrices = np.full((len(FREQ), 6, 6), 0.5 + 0j)
    matrices[:, 2:, :2] = synthesise_channel(4, 2)
    write_touchstone("a.s6p", matrices)
    estimates = beampath.run_table("paths", "a.s6p", "--tx-ports", "1,2", "--tx", "ula:2", "--rx", "ula:4")
    assert_expected_path(estimates)
    assert {"aoa_deg", "aod_deg"} <= set(estimates)
    assert "--tx-ports" in beampath.get_error_message("paths", "a.s6p", "--rx", "ula:4")
    assert "its axes are freq,rx,tx" in beampath.get_error_message(
        "beam", "a.s6p", "--tx-ports", 1, "--array", "ula:4"
    )


def test_stacks_sweeps_given_in_lexicographic_order(beampath):
    names = sorted(
        write_sweep(f"p{n + 1}.s2p", s21) for n, s21 in enumerate(synthesise_channel(12)[..., 0].T)
    )
    assert_expected_path(beampath.run_table("paths", *names, "--rx", "ula:12"))
    moved_tx = beampath.run_table("paths", *names, "--tx", "ula:12", "--axes", "tx,freq")
    np.testing.assert_allclose(moved_tx["aod_deg"], 25, atol=0.01)
    write_sweep("p5.s2p", 1, FREQ + 1e6)
    assert "p5.s2p: its frequencies" in beampath.get_error_message("paths", *names, "--rx", "ula:12")


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.h5"])
def test_uses_tones_stored_with_data(beampath, name):
    np.savez("a.npz", H=synthesise_channel(4), freq=FREQ)
    scipy.io.savemat("a.mat", {"run": {"H": synthesise_channel(4)[..., 0], "f": FREQ}})
    with h5py.File("a.h5", "w") as file:
        file["run/H"], file["run/Frequency"] = synthesise_channel(4), FREQ
    arguments = ("paths", name, "--axes", "freq,rx,tx", "--rx", "ula:4")
    assert_expected_path(beampath.run_table(*arguments))
    assert "taking the tones from" in beampath(*arguments).stderr
    assert "overrides the file's" in beampath(*arguments, "--freq", "1e9:2e9").stderr
    assert "the file's" not in beampath(*arguments, "--freq", "5e9:5.5e9").stderr


def test_file_tones_override_preset(beampath):
    np.savez("a.npz", H=synthesise_channel(4, 4).T, f=FREQ)
    assert_expected_path(
        beampath.run_table("paths", "a.npz", "--preset", "mimo4x4", "--tx", "ula:4", "--rx", "ula:4")
    )


def test_ignores_tones_in_unknown_unit(beampath):
    np.savez("a.npz", H=synthesise_channel(4).T, f=FREQ / 1e9)
    assert "--freq" in beampath.get_error_message("paths", "a.npz", "--rx", "ula:4", status=2)


def test_reads_tones_from_table_or_variable(beampath):
    scipy.io.savemat("a.mat", {"H": synthesise_channel(4).T, "tones": FREQ})
    np.savetxt("tones.csv", FREQ / 1e9, header="Frequency (GHz)")
    for source in ("a.mat:tones", "tones.csv"):
        assert_expected_path(beampath.run_table("paths", "a.mat", "--rx", "ula:4", "--freq", source))
    arguments = ("paths", "a.mat", "--rx", "ula:4", "--freq", "tones.csv")
    assert "is an input" in beampath.get_error_message(*arguments, "-o", "tones.csv", status=2)


def test_infers_raw_frame_shape_from_options(beampath):
    frame = 2e7 * synthesise_channel(4, 2).T
    counts = np.stack([frame.real, frame.imag], -1).round().astype("<i2")
    arguments = ("paths", "-", "--raw", "sc16", "--tx", "ula:2", "--rx", "ula:4", "--paths", 1)
    assert_expected_path(
        beampath.run_table(*arguments, "--freq", beampath.save_array(FREQ), input=3 * counts.tobytes()),
        frames=3,
    )
    shaped = ("--freq", "5e9:5.5e9", "--shape", "2,4,101")
    assert_expected_path(beampath.run_table(*arguments, *shaped, input=2 * counts.tobytes()), frames=2)
    assert "give --shape" in beampath.get_error_message(
        *arguments, "--freq", "5e9:5.5e9", input=counts.tobytes(), status=2
    )


def test_empty_table_keeps_columns(beampath, rng):
    arguments = (
        "paths",
        beampath.save_array(draw_noise(rng, 1, 4, 101)),
        "--rx",
        "ula:4",
        "--freq",
        "5e9:5.5e9",
    )
    beampath(*arguments, "-o", "a.npz")
    beampath(*arguments, "-o", "a.mat")
    assert np.load("a.npz")["distance_m"].shape == (0,)
    assert scipy.io.loadmat("a.mat")["distance_m"].shape == (0, 1)
