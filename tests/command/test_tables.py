"""Tables that users write, and results that carry over to the next command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from channel_model import SPEED_OF_LIGHT
from conftest import draw_noise

TONES = np.linspace(5.17e9, 5.25e9, 64)
BAND = ("--freq", "5.17e9:5.25e9:64")
LINK = (*BAND, "--rx", "ula:4")
ELEMENT_Y = (np.arange(4) - 1.5) * SPEED_OF_LIGHT / TONES.mean() / 2


def make_channel(rng, azimuth_deg=25, frame_count=1, noise=0.01):
    """Returns (frame, 1, rx, freq) of one path at 20 m."""
    lengths = 20 - ELEMENT_Y * np.sin(np.radians(azimuth_deg))
    response = np.exp(-2j * np.pi * np.outer(lengths, TONES) / SPEED_OF_LIGHT)
    return response + noise * draw_noise(rng, frame_count, 1, 4, 64)


def test_positions_in_wavelengths_need_no_carrier(beampath, rng):
    Path("array.csv").write_text(
        "element,x (λ),y (λ),z (λ)\n" + "".join(f"{n},0,{n / 2 - 0.75},0\n" for n in (3, 1, 0, 2))
    )
    beampath.save_array(make_channel(rng))
    paths = beampath.run_table("paths", "input.npy", *BAND, "--rx", "array.csv", "--paths", 1)
    assert paths["aoa_deg"] == pytest.approx(25, abs=0.1)
    weights = beampath.run_table("beam", "--array", "array.csv", "--look", 30)
    assert np.diff(weights["phase_deg"]) % 360 == pytest.approx(270, abs=0.1)


def test_path_list_synonyms_and_units_are_converted(beampath):
    Path("list.csv").write_text(
        "Ray tracer export\nToA;Azimuth of arrival;ZoA;Path loss\nµs;rad;deg;dB\n"
        "0,1;0,5;60;80\n0,14;0,5;60;80\nMean;0,5;60;80\n"
    )
    stats = beampath.run_table("stats", "list.csv")
    assert (stats["paths"], stats["delay_spread_ns"], stats["mean_eoa_deg"]) == pytest.approx((2, 20, 30))
    assert stats["mean_aoa_deg"] == pytest.approx(np.degrees(0.5))
    assert stats["path_loss_db"] == pytest.approx(80 - 10 * np.log10(2))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("frame,delay_ns,power_db,snr_db\n0,10,-60.5,30\n0,50,-6", "line 3 is truncated"),
        ("delay_ns,power_db,comment\n10,-60.5,first\n50,-6", "line 3 is truncated"),
        ("delay,power_db\n1e-8,0\n", "'delay': the unit is missing"),
        ("delay_ns,power\n10,1e-6\n", "'power': the unit is missing"),
        ("delay_ns,azimuth,power_db\n10,20,0\n", "rename it to aod_deg"),
        ("delay_ns,eoa_deg,power_db\n10,110,0\n", "zoa_deg"),
        ("a,b\n1,2\n", "frame, path, distance_m"),
    ],
)
def test_rejects_ambiguous_path_list(beampath, text, expected_message):
    assert expected_message in beampath.get_error_message("stats", "-", input=text.encode())


def test_fixed_elevation_reaches_steer_and_rebuild(beampath):
    link = (*BAND, "--rx", "ura:4x4")
    Path("truth.csv").write_text("distance_m,aoa_deg,eoa_deg,power_db\n20,25,30,0\n")
    beampath("rebuild", "truth.csv", *link, "-o", "channel.npy")
    beampath("paths", "channel.npy", *link, "--eoa", 30, "--paths", 1, "-o", "paths.csv")
    beampath("steer", "paths.csv", "--array", "ura:4x4", "--summary", "summary.csv")
    assert beampath.read_table("summary.csv")["look_el_deg"] == pytest.approx(30)
    beampath("rebuild", "paths.csv", *link, "-o", "rebuilt.npy")
    np.testing.assert_allclose(np.load("rebuilt.npy"), np.load("channel.npy"), atol=0.01)


def test_correction_applies_to_another_band_and_without_its_frequency(beampath, rng):
    cables = np.exp(-2j * np.pi * np.outer([0, 3e-9, 6e-9, 9e-9], TONES))
    beampath.save_array(make_channel(rng, 0, 10) * cables)
    beampath("calibrate", "input.npy", *LINK, "--aoa", 0, "-o", "new.csv")
    assert beampath.read_table("new.csv")["freq_hz"] == pytest.approx(5.21e9)
    Path("old.csv").write_text(
        "".join(line.rpartition(",")[0] + "\n" for line in Path("new.csv").read_text().splitlines())
    )
    for name, count in (("new.csv", 16), ("old.csv", 64)):
        beampath.save_array((make_channel(rng) * cables)[..., :count])
        band = ("--freq", f"5.17e9:{TONES[count - 1]}", "--carrier", 5.21e9)
        paths = beampath.run_table("paths", "input.npy", *band, "--rx", "ula:4", "--rx-correction", name)
        assert paths["aoa_deg"][0] == pytest.approx(25, abs=0.2)


@pytest.mark.parametrize(
    "change",
    [np.exp(1j * np.radians(40)), 0.6, *np.exp(-2j * np.pi * np.outer([5e-9, 50e-9], TONES - 5.21e9))],
)
@pytest.mark.parametrize(("period", "main_status"), [(3, "ambiguous"), (30, "ok")])
def test_calibration_states_are_flagged_and_not_averaged(beampath, rng, change, period, main_status):
    channel = make_channel(rng, 0, 60, 0.05)
    channel[::period, :, 2] *= change
    arguments = ("calibrate", beampath.save_array(channel), *LINK, "--aoa", 0, "-o", "rx.csv")
    assert "calibration states" in beampath(*arguments, "--summary", "summary.csv").stderr
    expected = np.where(np.arange(60) % period, main_status, "model-mismatch")
    assert list(beampath.read_table("summary.csv")["status"]) == list(expected)
    corrections = beampath.read_table("rx.csv")
    assert corrections["phase_deg"] == pytest.approx(0, abs=0.5)
    assert corrections["gain_db"] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("tone_count", [4, 16, 64])
@pytest.mark.parametrize("noise", [0, 0.2, 0.7, 2])
def test_noise_is_not_a_calibration_state(beampath, rng, noise, tone_count):
    chains = np.exp(1j * np.c_[[0, 2, -1, 3]] - 2j * np.pi * np.outer([0, 3e-8, 6e-9, 0], TONES))
    beampath.save_array((make_channel(rng, 0, 300, noise) * chains)[..., :tone_count])
    band = ("--freq", f"5.17e9:{TONES[tone_count - 1]}")
    beampath("calibrate", "input.npy", *band, "--rx", "ula:4", "--aoa", 0, "--summary", "summary.csv")
    assert np.mean(beampath.read_table("summary.csv")["status"] == "ok") >= 0.99


def test_moving_echo_is_averaged_but_drift_is_flagged(beampath, rng):
    arguments = ("calibrate", "input.npy", *LINK, "--aoa", 0, "--summary", "summary.csv")
    echo = 0.25 * np.exp(2j * np.pi * rng.random((400, 1, 1, 1))) * make_channel(rng, 40, noise=0)
    beampath.save_array(make_channel(rng, 0, 400) + echo)
    assert beampath.run_table(*arguments)["phase_deg"] == pytest.approx(0, abs=6)
    assert np.mean(beampath.read_table("summary.csv")["status"] == "ok") > 0.95
    channel = make_channel(rng, 0, 400)
    channel[:, 0, 1] *= np.exp(1j * np.linspace(0, 1.5, 400))[:, None]
    beampath.save_array(channel)
    assert "element 1" in beampath(*arguments).stderr
    assert "ok" not in beampath.read_table("summary.csv")["status"]


def test_json_and_tsv_hold_the_rows_of_the_csv(beampath, rng):
    beampath.save_array(make_channel(rng, frame_count=40))
    for extension in ("csv", "tsv", "json"):
        beampath("paths", "input.npy", *LINK, "--paths", 1, "--threads", 2, "-o", f"paths.{extension}")
    rows = list(csv.DictReader(Path("paths.csv").read_text().splitlines()))
    assert list(csv.DictReader(Path("paths.tsv").read_text().splitlines(), delimiter="\t")) == rows
    assert json.loads(Path("paths.json").read_text()) == [
        {name: float(cell) if cell else None for name, cell in row.items()} for row in rows
    ]
    assert beampath("stats", "paths.tsv").stdout == beampath("stats", "paths.csv").stdout
    assert json.loads(beampath("stats", "-", "--format", "json", input=b"delay_ns,power_db\n").stdout) == []


@pytest.mark.parametrize("source", ["file", "stack", "raw"])
@pytest.mark.parametrize("shape", [(4, 64), (64, 4), (1, 64, 1, 4), (4, 1, 64)])
def test_axes_hint_gives_the_right_paths(beampath, rng, source, shape):
    frame = make_channel(rng)[0, 0]
    frame = (frame if shape[0] == 4 else frame.T).reshape(shape)
    inputs = [beampath.save_array(frame, name) for name in ("a.npy", "b.npy")[: 1 + (source == "stack")]]
    if source == "raw":
        np.stack([frame] * 3).astype("c8").tofile("a.bin")
        inputs = ["a.bin", "--raw", "cf32", "--shape", ",".join(map(str, shape))]
    arguments = ("paths", *inputs, "--freq", "5.17e9:5.25e9", "--rx", "ula:4", "--paths", 1)
    hint = beampath.get_error_message(*arguments).partition("try --axes ")[2].strip()
    assert beampath.run_table(*arguments, "--axes", hint)["aoa_deg"] == pytest.approx(25, abs=0.1)


@pytest.mark.parametrize("axes", ["frame freq rx", "Frame,freq,rx,", "frame, freq, rx"])
def test_reference_follows_any_spelling_of_axes(beampath, rng, axes):
    response = draw_noise(rng, 64, 4) + 5
    beampath.save_array(make_channel(rng)[0].transpose(0, 2, 1) * response)
    reference = beampath.save_array(response, "reference.npy")
    paths = beampath.run_table("paths", "input.npy", *LINK, "--axes", axes, "--reference", reference)
    assert paths["aoa_deg"][0] == pytest.approx(25, abs=0.1)
