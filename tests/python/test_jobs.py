"""Both jobs on arrays: results, layouts, options and errors."""

import io
import itertools
import json
import pickle
from pathlib import Path

import beampath as bp
import numpy as np
import pandas as pd
import pytest

from .conftest import (
    LINK,
    SPEED_OF_LIGHT,
    TONES,
    assert_results_equal,
    compute_steering,
    draw_noise,
    run_command,
)


def test_path_estimates_convert_to_pandas(channel):
    result = bp.paths(channel, **LINK)
    table = pd.DataFrame(result.rows)
    assert table.frame.tolist() == list(range(40))
    np.testing.assert_allclose(table.distance_m, 10 + np.arange(40), atol=0.01)
    np.testing.assert_allclose(table[["aod_deg", "aoa_deg"]], [[-20, 35]] * 40, atol=0.3)
    np.testing.assert_allclose(abs(result.gains), 1, atol=0.01)
    assert "doppler_hz" not in table
    assert (pd.DataFrame(result.summary).status == "ok").all()


def test_beam_nulls_interferer(snapshots):
    beamformer = bp.Beamformer(array="ula:8", look=0)
    beams = beamformer(snapshots)
    gain_db = 20 * np.log10(abs(beams.weights.conj() @ compute_steering(np.array([0, 40])).T) / 8)
    assert gain_db[:, 0].min() > -1 and gain_db[:, 1].max() < -35
    np.testing.assert_allclose([azimuths[0] for azimuths in beams.summary["interferer_az_deg"]], 40, atol=0.5)
    np.testing.assert_allclose(beamformer.pattern(beams.weights[3], [0, 40]), gain_db[3], atol=0.01)
    with pytest.raises(bp.DataError, match="320 weights for 8 elements"):
        beamformer.pattern(beams.weights, 0)


def test_beam_without_data():
    (weights,) = bp.beam(array="ula:8", look=0, null=[25, -40]).weights
    assert abs(compute_steering(np.array([25, -40])) @ weights.conj()).max() < 0.05
    assert bp.beam(array="ula:8", look=[0, 10, 20]).weights.shape == (3, 8)
    unplanned = bp.Beamformer(array="ula:8", covariance=True, snapshots=10)
    assert unplanned.pattern(np.ones(8), 0) == pytest.approx(0, abs=1e-6)


def test_rows_match_command_output(channel):
    np.save("h.npy", channel)
    text = run_command("paths", "h.npy", "--freq", "5e9:5.2e9", "--tx", "ula:2", "--rx", "ula:4")
    result = bp.paths(channel, freq=(5e9, 5.2e9), tx="ula:2", rx="ula:4")
    pd.testing.assert_frame_equal(
        pd.DataFrame(result.rows), pd.read_csv(io.StringIO(text)), check_dtype=False, rtol=1e-2
    )


@pytest.mark.parametrize("dtype", ["c8", "c16", ">c8", np.clongdouble])
def test_accepts_any_axis_and_memory_order(channel, dtype):
    expected = bp.paths(channel, **LINK, threads=1)
    names = ("frame", "tx", "rx", "freq")
    for order in itertools.permutations(range(4)):
        stored = np.ascontiguousarray(channel.transpose(order), dtype)
        assert_results_equal(
            bp.paths(stored, **LINK, axes=[names[axis] for axis in order], threads=3), expected
        )
    assert_results_equal(bp.paths(np.asfortranarray(channel, dtype), **LINK), expected)


def test_accepts_reversed_strided_and_unaligned_arrays(channel):
    expected = bp.paths(channel, **LINK)
    reversed_array = np.repeat(channel[::-1, :, ::-1, ::-1], 2, axis=3)
    unaligned = np.frombuffer(b"x" + channel.tobytes(), channel.dtype, offset=1).reshape(channel.shape)
    for array in (reversed_array[::-1, :, ::-1, ::-2], unaligned, channel.tolist()):
        assert_results_equal(bp.paths(array, **LINK), expected)


def test_treats_masked_samples_as_missing(channel):
    channel[..., 7] = 1000
    masked = np.ma.masked_where(abs(channel) > 100, channel)
    assert_results_equal(bp.paths(masked, **LINK), bp.paths(masked.filled(np.nan), **LINK))


def test_estimator_handles_streaming_and_shape_change(snapshots):
    looks = np.linspace(-3, 3, 40)
    beamformer = bp.Beamformer(array="ula:8", look=looks)
    unsplit = beamformer(snapshots)
    assert unsplit.summary["look_az_deg"].tolist() == looks.tolist()
    parts = [beamformer(frame, first_frame=n).rows for n, frame in enumerate(snapshots)]
    assert np.array_equal(np.concatenate(parts), unsplit.rows)
    with pytest.raises(bp.DataError, match="39 frames, but the settings have a row for each of 40"):
        beamformer(snapshots[1:])
    beamformer.steer(2)
    for part in (snapshots[:3], snapshots[:3, :, :20]):
        assert_results_equal(beamformer(part), bp.beam(part, array="ula:8", look=2))
    with pytest.raises(bp.UsageError):
        beamformer.steer(np.nan)
    assert beamformer.options["look"].tolist() == [[2, 0]]


def test_reports_and_skips_unusable_frame(snapshots):
    snapshots[1] = 0
    with pytest.warns(bp.FrameWarning, match="frame 6: skipped") as warnings:
        beams = bp.Beamformer(array="ula:8")(snapshots[:3], first_frame=5)
    assert warnings[0].filename == __file__
    assert np.isnan(beams.weights).all(axis=1).tolist() == [False, True, False]
    with pytest.warns(bp.FrameWarning):
        single_frame = bp.beam(snapshots[1], array="ula:8")
    assert len(single_frame) == 0 and single_frame.summary["status"][0] != "ok"


def test_option_forms_are_equivalent(channel):
    expected = bp.paths(channel, **LINK | {"aoa": "0:60", "skip_tones": "3,5"})
    y = (np.arange(4) - 1.5) * SPEED_OF_LIGHT / TONES.mean() / 2
    positions = pd.DataFrame({"Y": y, "z": 0.0, "x": 0.0})
    positions.to_csv("rx.csv", index=False)
    Path("link.json").write_text(json.dumps({"tx": "ula:2", "paths": 9, "array": "ula:3", "format": "csv"}))
    common = {"freq": (5e9, 5.2e9), "aoa": (0, 60), "skip_tones": [3, 5], "paths": np.int8(1), "aod": None}
    for rx in (positions, positions[["x", "Y", "z"]].to_numpy(), Path("rx.csv"), "rx.csv"):
        result = bp.paths(channel, **common, rx=rx, setup="link.json", relative=False)
        np.testing.assert_allclose(result["aoa_deg"], expected["aoa_deg"], atol=1e-3)


def test_reference_uses_data_axes(channel):
    cable_gains = np.exp(1j * draw_noise(np.random.default_rng(3), 2, 4, 1).real) * np.ones(64)
    result = bp.paths((channel * cable_gains).T, **LINK, axes="freq,rx,tx,frame", reference=cable_gains.T)
    np.testing.assert_allclose(result["aoa_deg"], 35, atol=0.3)


def test_pickle_embeds_option_files(channel):
    np.savetxt("tones.csv", TONES)
    estimator = bp.PathEstimator(**LINK | {"freq": "tones.csv"}, axes="freq,rx,tx,frame", relative=True)
    Path("tones.csv").unlink()
    result = estimator(channel.T)
    assert_results_equal(pickle.loads(pickle.dumps(estimator))(channel.T), result)
    assert_results_equal(pickle.loads(pickle.dumps(result)), result)


@pytest.mark.parametrize(
    ("transform", "options", "error", "expected_message"),
    [
        (abs, {}, bp.DataError, "phase is needed"),
        (lambda h: h.real.astype(int), {}, bp.DataError, "phase is needed"),
        (lambda h: h[:0], {}, bp.DataError, "empty"),
        (lambda h: h.T, {}, bp.DataError, "try `axes` freq,rx,tx,frame"),
        (lambda h: h.reshape(h.shape + (1,) * 5), {}, bp.DataError, "at most 8 axes"),
        (lambda h: {"h": h}, {}, bp.DataError, "complex numbers or file names"),
        (lambda h: None, {}, bp.UsageError, "requires an array or a file"),
        (lambda h: "absent.npy", {}, bp.FileError, "absent.npy"),
        (np.array, {"max_path": 3}, bp.UsageError, "did you mean `max_paths`"),
        (np.array, {"paths": 1.5}, bp.UsageError, "not an integer"),
        (np.array, {"aoa": (1, 2, 3)}, bp.UsageError, "MIN:MAX"),
        (np.array, {"paths": True}, bp.UsageError, "not a number"),
        (np.array, {"aoa": 1j}, bp.UsageError, "real numbers"),
        (np.array, {"rx": [[0, 0, 0], [1]]}, bp.UsageError, "array of numbers"),
        (np.array, {"rx": {"x": [0], "y": [0]}}, bp.DataError, "no column 'z'"),
        (np.array, {"rx": b"ula:4"}, bp.UsageError, "does not accept bytes"),
        (np.array, {"var": "h"}, bp.UsageError, "applies only to files"),
    ],
)
def test_rejects_invalid_input(channel, transform, options, error, expected_message):
    with pytest.raises(error, match=expected_message):
        bp.paths(transform(channel), **LINK | options)


def test_help_lists_every_option():
    command_options = {
        line.split()[0] for line in run_command("beam", "--help").splitlines() if line.startswith("  --")
    }
    package_options = {f"--{name.replace('_', '-')}" for name in bp.options("beam") | bp.options("input")}
    assert package_options == command_options - {"--summary", "--format", "--setup"}
    assert all(f"\n{name} : " in bp.beam.__doc__ for name in bp.options("beam"))


def test_warnings_have_codes():
    frames = np.ones((6, 1, 4, 16), np.complex64)
    frames[1:] = 0
    with pytest.warns(bp.BeampathWarning) as warnings:
        result = bp.paths(frames, freq="2e9:2.1e9", rx="ula:4", distance=(-1, 10))
    issued = [(warning.category, warning.message.code) for warning in warnings]
    assert issued == [(bp.BeampathWarning, "mirror-ambiguity")] + 4 * [(bp.FrameWarning, "zero-frame")]
    assert [message.frame_count for message in result.messages] == [0, 1, 1, 1, 5]
