"""File input through the Python package."""

import beampath as bp
import numpy as np
import pytest
import scipy.io
import skrf

from .conftest import LINK, TONES, assert_results_equal


def test_file_input_matches_array_input(channel):
    scipy.io.savemat("h.mat", {"H": channel.T, "other": channel[0], "level": np.arange(6.0).reshape(2, 3)})
    assert bp.info("h.mat").variables[0][:3] == ("H", (64, 4, 2, 40), True)
    data = bp.read("h.mat", var="H").data
    assert data.dtype == np.complex64 and np.array_equal(data, channel.T)
    assert bp.read("h.mat", var="level").data.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert_results_equal(
        bp.paths("h.mat", var="H", axes="freq,rx,tx,frame", **LINK), bp.paths(channel, **LINK)
    )
    with pytest.raises(bp.Error, match="`var`"):
        bp.read("h.mat")


def test_touchstone_file_supplies_tones(channel, tmp_path):
    s = np.zeros((64, 6, 6), complex)
    s[:, 2:, :2] = channel[0].T
    skrf.Network(frequency=skrf.Frequency.from_f(TONES, unit="Hz"), s=s).write_touchstone("link.s6p")
    sweep = bp.read(tmp_path / "link.s6p")
    np.testing.assert_allclose(sweep.data, s, atol=1e-12)
    np.testing.assert_allclose(sweep.freq_hz, TONES)
    result = bp.paths("link.s6p", tx_ports=[1, 2], tx="ula:2", rx="ula:4", paths=1)
    assert result["aoa_deg"] == pytest.approx([35], abs=0.3)


def test_splits_recording_into_frames(snapshots):
    np.save("x.npy", np.hstack(snapshots))
    assert_results_equal(bp.beam("x.npy", frame_length=50, array="ula:8"), bp.beam(snapshots, array="ula:8"))


def test_returns_summary_without_usable_frames(channel):
    np.save("zero.npy", 0 * channel[:2])
    with pytest.warns(bp.FrameWarning, match="skipped"):
        result = bp.paths("zero.npy", **LINK)
    assert (len(result), len(result.summary)) == (0, 2)
