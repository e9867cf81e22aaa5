"""`paths` with sounder impairments: diffuse multipath, patterns, gain errors, calibration, invalid input."""

import json
from dataclasses import replace

import numpy as np
import pytest
from channel_model import (
    HALF_WAVELENGTH,
    PAPER_LINK,
    SPEED_OF_LIGHT,
    Link,
    add_noise,
    compute_error_db,
    compute_z_scores,
    count_paths,
    draw_paths,
    get_frame_paths,
    make_planar_array,
    match_paths,
)
from conftest import ROOT, draw_noise

BAND = np.linspace(2e9, 3e9, 128)
LINK = Link(BAND, make_planar_array(1, 3, HALF_WAVELENGTH), make_planar_array(1, 4, HALF_WAVELENGTH))
LINK_OPTIONS = ("--freq", "2e9:3e9", "--tx", "ula:3", "--rx", "ula:4")
DATA = ROOT.parent / "shared" / "data"
requires_data = pytest.mark.skipif(not DATA.is_dir(), reason="requires the public measurements")


def draw_link_paths(rng, frames, count, **ranges):
    return draw_paths(
        rng, frames, count, **{"distance_m": (5, 15), "aod_deg": (-60, 60), "aoa_deg": (-60, 60)} | ranges
    )


def assert_paths_recovered(estimates, truth):
    frames, count = truth["gain"].shape
    assert (
        count_paths(estimates, frames).min() == count and count_paths(estimates, frames).mean() < count + 0.11
    )
    for name, errors in compute_z_scores(estimates, truth).items():
        assert abs(errors).max() < 5.5, name


def draw_diffuse_tail(rng, shape, power, onset_m, decay_m):
    distances = np.arange(onset_m, onset_m + 6 * decay_m, 0.1)
    profile = np.exp(-distances / decay_m)
    gains = draw_noise(rng, *shape[:-1], len(distances)) * np.sqrt(power * profile / profile.sum() / 2)
    return gains @ np.exp(-2j * np.pi * np.outer(distances, BAND) / SPEED_OF_LIGHT)


@pytest.mark.parametrize("gaps", [[], [40, 63, 64, 65]])
def test_estimates_and_whitens_diffuse_multipath(beampath, rng, gaps):
    truth = draw_link_paths(rng, 100, 3)
    channel = LINK.synthesise_channel(truth)
    channel += draw_diffuse_tail(rng, channel.shape, 0.4, 5, 3) + np.sqrt(0.01 / 2) * draw_noise(
        rng, *channel.shape
    )
    channel[..., gaps] = np.nan
    estimates = LINK.estimate_paths(beampath, channel, "--summary", "summary.csv")
    assert_paths_recovered(estimates, truth)
    for errors in compute_z_scores(estimates, truth).values():
        assert np.mean(abs(errors) < 1.96) == pytest.approx(0.95, abs=0.04)
    summary = {
        name: np.median(values)
        for name, values in beampath.read_table("summary.csv").items()
        if "_db" in name or "_ns" in name
    }
    assert summary["diffuse_db"] == pytest.approx(10 * np.log10(0.4), abs=0.7)
    assert summary["diffuse_onset_ns"] == pytest.approx(5e9 / SPEED_OF_LIGHT, abs=1)
    assert summary["diffuse_decay_ns"] == pytest.approx(3e9 / SPEED_OF_LIGHT, rel=0.15)
    assert summary["noise_db"] == pytest.approx(-20, abs=3.5 if gaps else 1)


def test_missing_tones_preserve_accuracy_before_diffuse_tail(beampath, rng):
    truth = draw_link_paths(rng, 300, 1, distance_m=(3.6, 4.8))
    channel = LINK.synthesise_channel(truth)
    channel += draw_diffuse_tail(rng, channel.shape, 0.4, 5, 3) + 0.02 * draw_noise(rng, *channel.shape)
    errors = []
    for gaps in ([], [10, 100]):
        channel[..., gaps] = np.nan
        errors.append(
            np.std(
                match_paths(LINK.estimate_paths(beampath, channel), truth)["distance_m"] - truth["distance_m"]
            )
        )
    assert errors[1] < 1.1 * errors[0]


def test_frames_are_processed_independently(beampath, rng):
    channel = add_noise(rng, LINK.synthesise_channel(draw_link_paths(rng, 60, 3, distance_m=(5, 25))), 30)
    channel[::2] += draw_diffuse_tail(rng, channel[::2].shape, 0.2, 5, 3)
    channel[::3, ..., rng.random(len(BAND)) < 0.1] = np.nan
    channel[::5] *= 1 + 0.3 * draw_noise(rng, 4, 1)
    channel[::7] *= 1e-20
    channel[::11, :, 0] = 0
    options = ("--distance", "5:20", "--threads", 1)
    forward, backward = (
        LINK.estimate_paths(beampath, frames, *options) for frames in (channel, channel[::-1])
    )
    order = np.argsort(-backward["frame"], kind="stable")
    for name in forward.keys() - {"frame"}:
        assert np.array_equal(forward[name], backward[name][order]), name


def test_detects_weak_late_path_after_diffuse_peaks(beampath, rng):
    truth = draw_link_paths(rng, 20, 1, distance_m=(28, 32))
    truth["gain"] *= 0.04 / abs(truth["gain"])
    channel = LINK.synthesise_channel(truth)
    channel += draw_diffuse_tail(rng, channel.shape, 1, 5, 2) + np.sqrt(0.01 / 2) * draw_noise(
        rng, *channel.shape
    )
    estimates = LINK.estimate_paths(beampath, channel)
    is_late = estimates["distance_m"] > 20  # the tail's own peak is always a path too
    assert list(estimates["frame"][~is_late]) == list(range(20))
    assert_paths_recovered({name: column[is_late] for name, column in estimates.items()}, truth)


def test_gain_errors_cause_no_false_paths(beampath, rng):
    truth = draw_link_paths(rng, 60, 2)
    errors = rng.normal(1, 0.05, (60, 1, 3, 1, 1)) * rng.normal(1, 0.05, (60, 1, 1, 4, 1))
    channel = add_noise(rng, LINK.synthesise_channel(truth) * errors, 40)
    assert_paths_recovered(LINK.estimate_paths(beampath, channel), truth)
    assert count_paths(LINK.estimate_paths(beampath, channel, "--element-error", 0), 60).mean() > 2.5


WIFI = Link(np.linspace(5.17e9, 5.25e9, 64), rx=make_planar_array(1, 4, SPEED_OF_LIGHT / 5.21e9 / 2))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("gaps", [[], [0, 1, 32]])
def test_large_chain_gain_errors_split_no_path(beampath, rng, count, gaps):
    truth = draw_paths(rng, 30, count, distance_m=(5, 60), aoa_deg=(-50, 50))
    chain_gains = np.array([[1, 1, 1, 0.5], [1, 2, 2, 2], [1, 1.5, 2.2, 1.1]]).repeat(10, 0)[
        :, None, None, :, None
    ]
    channel = add_noise(rng, WIFI.synthesise_channel(truth) * chain_gains, 30)
    channel[..., gaps] = np.nan
    estimates = WIFI.estimate_paths(beampath, channel, "--summary", "summary.csv")
    assert_paths_recovered(estimates, truth)
    assert abs(match_paths(estimates, truth)["aoa_deg"] - truth["aoa_deg"]).max() < 0.3
    assert beampath.read_table("summary.csv")["explained"] == pytest.approx(0.93, abs=0.035)


def test_warns_of_uncalibrated_chains_and_implausible_units(beampath, rng):
    channel = add_noise(rng, LINK.synthesise_channel(draw_link_paths(rng, 1, 2)), 20)[:, 0]
    assert "calibrate" not in beampath("paths", beampath.save_array(channel), *LINK_OPTIONS).stderr
    assert "in hertz" in beampath("paths", "input.npy", *LINK_OPTIONS, "--freq", "2:3").stderr
    channel[:, :, 1] *= 0.4
    assert "calibrate" in beampath("paths", beampath.save_array(channel), *LINK_OPTIONS).stderr


def test_distinguishes_equal_delay_paths_from_gain_errors(beampath, rng):
    truth = draw_paths(rng, 100, 2, "aoa_deg", distance_m=(20, 20), aoa_deg=(-30, 30))
    assert (
        np.mean(
            count_paths(
                WIFI.estimate_paths(beampath, add_noise(rng, WIFI.synthesise_channel(truth), 25)), 100
            )
            == 2
        )
        > 0.94
    )


@pytest.mark.parametrize(("snr_db", "min_coverage"), [(18, 0.85), (35, 0.905)])
def test_standard_errors_include_gain_errors(beampath, rng, snr_db, min_coverage):
    """At 18 dB the errors of some frames are too small to detect, but still tilt the wavefront."""
    truth = draw_paths(rng, 400, 1, distance_m=(5, 60), aoa_deg=(-50, 50))
    chain_gains = 1 + 0.05 * draw_noise(rng, 400, 1, 1, 4, 1)
    estimates = WIFI.estimate_paths(
        beampath, add_noise(rng, WIFI.synthesise_channel(truth) * chain_gains, snr_db)
    )
    assert min_coverage < np.mean(abs(compute_z_scores(estimates, truth)["aoa_deg"]) < 1.96) < 0.985


def test_keeps_weak_path_at_same_delay(beampath, rng):
    truth = {
        "distance_m": np.array([[8, 8.0]]),
        "aod_deg": np.array([[5, 5]]),
        "aoa_deg": np.array([[0, 40]]),
        "gain": np.array([[1, 0.03]]),
    }
    assert_paths_recovered(
        PAPER_LINK.estimate_paths(beampath, add_noise(rng, PAPER_LINK.synthesise_channel(truth), 40)), truth
    )


def make_cardioid_pattern(slope):
    """Returns four cardioids with different boresights; `slope` sets their frequency dependence."""

    def evaluate_pattern(azimuth, elevation, freq):
        offset = np.radians(azimuth - np.array([[-50], [-15], [15], [50]]))
        tilt = slope * (freq - 2.5e9) / 1e9
        return (
            (1.2 + np.cos(offset) * np.cos(np.radians(elevation)))
            * np.exp(1j * (0.6 + tilt) * np.sin(offset))
            * (1 + tilt)
        )

    return evaluate_pattern


@pytest.mark.parametrize(
    ("slope", "origin", "spacing"),
    [(0, "element", 1), (0.5, "element", 1), (0.5, "array", 1), (0, "element", 0)],
)
def test_applies_element_patterns(beampath, rng, slope, origin, spacing):
    link = replace(LINK, rx=spacing * LINK.rx, rx_pattern=make_cardioid_pattern(slope))
    freq, azimuths = np.linspace(2e9, 3e9, 6 if slope else 1), np.arange(-180, 180, 5)
    table = np.stack([link.rx_pattern(azimuth, 0, freq) for azimuth in azimuths], -1)
    if origin == "array":
        table = table * np.exp(
            2j
            * np.pi
            / SPEED_OF_LIGHT
            * link.rx[:, 1, None, None]
            * freq[:, None]
            * np.sin(np.radians(azimuths))
        )
    grid = "-180:175,2e9:3e9" if slope else "-180:175"
    options = [
        "--rx-pattern",
        beampath.save_array(table.squeeze(), "pattern.npy"),
        "--rx-pattern-grid",
        grid,
        "--rx-pattern-origin",
        origin,
    ]
    truth = draw_link_paths(rng, 40, 3)
    estimates = link.estimate_paths(beampath, add_noise(rng, link.synthesise_channel(truth), 15), *options)
    assert_paths_recovered(estimates, truth)
    assert 0.8 < compute_z_scores(estimates, truth)["aoa_deg"].std() < 1.2
    assert (
        compute_error_db(
            link.synthesise_channel(get_frame_paths(estimates)), link.synthesise_channel(truth)[:1]
        )
        < -30
    )


def test_fit_with_patterns_does_not_stall_at_endfire(beampath, rng):
    def evaluate_pattern(azimuth, elevation, freq):
        angle = np.radians(azimuth)
        return (1.2 + np.cos(angle)) * np.exp(1j * angle * np.array([[0.1], [-0.1], [0.6], [0.1]]))

    link = Link(BAND, rx=make_planar_array(2, 2, HALF_WAVELENGTH), rx_pattern=evaluate_pattern)
    table = np.stack([np.tile(evaluate_pattern(azimuth, 0, 0), 3) for azimuth in range(-90, 91, 5)], -1)
    truth = draw_paths(rng, 100, 1, distance_m=(5, 15), aoa_deg=(68, 78), eoa_deg=(-30, 30))
    options = (
        "--rx-pattern",
        beampath.save_array(table, "pattern.npy"),
        "--rx-pattern-grid",
        "-90:90,-60:60",
    )
    estimates = link.estimate_paths(
        beampath, add_noise(rng, link.synthesise_channel(truth), 30), *options, "--paths", 1
    )
    assert abs(estimates["aoa_deg"] - truth["aoa_deg"][:, 0]).max() < 2


def test_applies_reference_conjugation_and_skipped_tones(beampath, rng):
    truth = draw_link_paths(rng, 5, 2)
    cable_gains = (1 + 0.3 * draw_noise(rng, 3, 4, 1)) * np.exp(
        -2j * np.pi * BAND * rng.uniform(0, 2e-8, (3, 4, 1))
    )
    measured = (add_noise(rng, LINK.synthesise_channel(truth), 30)[:, 0] * cable_gains).conj()
    measured[..., [0, 1, 64]] = 1e4
    beampath.save_array(measured.transpose(0, 3, 2, 1))
    beampath.save_array(cable_gains.conj().T, "reference.npy")
    options = [
        "--axes",
        "frame,freq,rx,tx",
        "--reference",
        "reference.npy",
        "--conjugate",
        "--skip-tones",
        "0:1,64",
    ]
    assert_paths_recovered(beampath.run_table("paths", "input.npy", *LINK_OPTIONS, *options), truth)
    assert "--reference-axes" in beampath.get_error_message(
        "paths", "input.npy", *LINK_OPTIONS, *options, "--reference-axes", "tx,rx,freq"
    )


@pytest.mark.parametrize("end", ["tx", "rx"])
def test_calibrates_from_known_direction(beampath, rng, end):
    gain_db, phase_deg, delay_ns = np.array([[0, 2, -3, 1], [0, 170, -40, 75], [0, 0.7, -2.4, 6]])[
        :, : 3 if end == "tx" else 4
    ]
    chain_gains = 10 ** (gain_db[:, None] / 20) * np.exp(
        1j * np.radians(phase_deg[:, None]) - 2e-9j * np.pi * delay_ns[:, None] * (BAND - 2.5e9)
    )
    chain_gains = chain_gains[:, None] if end == "tx" else chain_gains
    beampath.save_array(
        add_noise(
            rng,
            LINK.synthesise_channel(draw_link_paths(rng, 30, 1, aod_deg=(20, 20), aoa_deg=(-10, -10)))
            * chain_gains,
            10,
        )[:, 0]
    )
    beampath(
        "calibrate",
        "input.npy",
        *LINK_OPTIONS,
        "--end",
        end,
        "--aod",
        20,
        "--aoa",
        -10,
        "-o",
        "correction.csv",
    )
    correction = beampath.read_table("correction.csv")
    assert correction["gain_db"] == pytest.approx(-gain_db, abs=0.15)
    assert correction["phase_deg"] == pytest.approx(-phase_deg, abs=1)
    assert correction["delay_ns"] == pytest.approx(-delay_ns, abs=0.01)
    assert "direction" in beampath.get_error_message("calibrate", "input.npy", *LINK_OPTIONS, status=2)

    truth = draw_link_paths(rng, 5, 2)
    channel = add_noise(rng, LINK.synthesise_channel(truth), 10) * chain_gains
    assert_paths_recovered(
        LINK.estimate_paths(beampath, channel, f"--{end}-correction", "correction.csv"), truth
    )
    LINK.estimate_paths(beampath, channel, "--paths", 2, "--summary", "summary.csv")
    assert beampath.read_table("summary.csv")["explained"].max() < 0.7


def test_reports_and_excludes_dead_tones_and_elements(beampath, rng):
    truth = draw_link_paths(rng, 5, 2)
    channel = add_noise(rng, LINK.synthesise_channel(truth), 20)
    channel[..., 2, :] = 0
    assert_paths_recovered(LINK.estimate_paths(beampath, channel), truth)
    channel[..., [0, 1, 2, 64]] = 0
    assert_paths_recovered(LINK.estimate_paths(beampath, channel), truth)
    assert (
        "tones 0:2,64 rx elements 2"
        in beampath("paths", beampath.save_array(channel[:, 0]), *LINK_OPTIONS).stderr
    )


def test_warns_of_invalid_tones_and_reference_excludes_them(beampath, rng):
    truth = draw_link_paths(rng, 5, 2)
    response = np.ones(128)
    response[[0, 1, 64]] = 1e-3
    channel = add_noise(rng, LINK.synthesise_channel(truth)[:, 0] * response, 35)
    assert "tones 0:1,64\n" in beampath("paths", beampath.save_array(channel), *LINK_OPTIONS).stderr
    assert_paths_recovered(
        beampath.run_table(
            "paths",
            "input.npy",
            *LINK_OPTIONS,
            "--reference",
            beampath.save_array(response + 0j, "reference.npy"),
        ),
        truth,
    )
    assert (
        "excluded"
        not in beampath(
            "paths", beampath.save_array(LINK.synthesise_channel(truth)[:, 0]), *LINK_OPTIONS
        ).stderr
    )


def test_frequency_response_ripple_causes_no_false_paths(beampath, rng):
    truth = draw_link_paths(rng, 20, 1)
    channel = LINK.synthesise_channel(truth) * (1 + 0.1 * draw_noise(rng, 20, 1, 1, 1, 128))
    assert_paths_recovered(LINK.estimate_paths(beampath, add_noise(rng, channel, 30)), truth)


def test_quantised_zeros_are_not_missing_samples(beampath, rng):
    truth = draw_link_paths(rng, 5, 2)
    quantised = np.round(3 * add_noise(rng, LINK.synthesise_channel(truth), 10))
    assert (quantised == 0).any()
    assert_paths_recovered(LINK.estimate_paths(beampath, quantised, "--summary", "summary.csv"), truth)
    assert not beampath.read_table("summary.csv")["missing_samples"].any()


def test_relative_delays_are_invariant_to_packet_timing(beampath, rng):
    truth = {name: values.repeat(12, 0) for name, values in draw_link_paths(rng, 1, 3).items()}
    expected = (truth["distance_m"] - truth["distance_m"].min())[0, np.argsort(-abs(truth["gain"][0]))]
    truth["distance_m"] += np.linspace(0, 40, 12)[:, None]
    estimates = LINK.estimate_paths(beampath, LINK.synthesise_channel(truth), "--relative")
    assert estimates["excess_distance_m"] == pytest.approx(np.tile(expected, 12), abs=1e-3)


def test_baseband_tones_require_carrier(beampath, rng):
    truth = draw_link_paths(rng, 2, 2)
    options = (
        beampath.save_array(add_noise(rng, LINK.synthesise_channel(truth), 20)[:, 0]),
        *LINK_OPTIONS,
        "--freq",
        "-5e8:5e8",
    )
    assert_paths_recovered(beampath.run_table("paths", *options, "--carrier", 2.5e9), truth)
    assert "--carrier" in beampath.get_error_message("paths", *options, status=2)


def test_reports_aliases_and_mirror_ambiguity(beampath):
    beampath.save_array(np.exp(2j * np.pi * np.arange(4) * np.sin(np.radians(50))).reshape(1, 4, 1))
    process = beampath("paths", "input.npy", "--freq", 2e9, "--rx", "ula:4:1")
    assert "aliases" in process.stderr and "cone" in process.stderr
    assert beampath.run_table("paths", "input.npy", "--freq", 2e9, "--rx", "ula:4:1")[
        "aoa_deg"
    ] == pytest.approx([np.degrees(np.arcsin(np.sin(np.radians(50)) - 1))], abs=0.01)
    assert beampath.run_table("paths", "input.npy", "--freq", 2e9, "--rx", "ula:4:1", "--aoa", "20:80")[
        "aoa_deg"
    ] == pytest.approx([50], abs=0.01)
    assert "aliases" not in beampath("paths", "input.npy", "--freq", 2e9, "--rx", "ula:4").stderr
    assert "mirror" in beampath("paths", "input.npy", "--freq", 2e9, "--rx", "ura:2x2").stderr
    assert (
        "m apart look alike"
        in beampath("paths", beampath.save_array(np.ones((3, 4, 8), complex)), *LINK_OPTIONS).stderr
    )


def test_residual_and_rebuilt_channel_sum_to_input(beampath, rng):
    truth = draw_link_paths(rng, 3, 3)
    clean = LINK.synthesise_channel(truth)[:, 0]
    noisy = add_noise(rng, clean, 10)
    beampath(
        "paths", beampath.save_array(noisy), *LINK_OPTIONS, "--residual", "residual.npy", "-o", "paths.csv"
    )
    beampath("rebuild", "paths.csv", *LINK_OPTIONS, "--freq", "2e9:3e9:128", "-o", "rebuilt.npy")
    assert compute_error_db(np.load("rebuilt.npy"), clean) < -28
    assert compute_error_db(np.load("rebuilt.npy") + np.load("residual.npy"), noisy) < -80
    beampath(
        "rebuild", "paths.csv", *LINK_OPTIONS, "--freq", "2e9:3e9:128", "--rx", "ula:8", "-o", "larger.npy"
    )
    assert (
        compute_error_db(
            np.load("larger.npy"),
            replace(LINK, rx=make_planar_array(1, 8, HALF_WAVELENGTH)).synthesise_channel(truth)[:, 0],
        )
        < -25
    )


def test_rebuilds_long_sparse_path_list_in_parallel(beampath, rng):
    frames = np.sort(rng.integers(0, 1500, 2000))
    gains = rng.normal(size=len(frames))
    rows = "".join(f"{frame},0,{gain},0\n" for frame, gain in zip(frames, gains, strict=True))
    (beampath.directory / "list.csv").write_text("frame,distance_m,gain_re,gain_im\n" + rows)
    beampath(
        "rebuild", "list.csv", "--freq", "2e9:3e9:512", "--frames", 1600, "--threads", 3, "-o", "out.npy"
    )
    assert np.load("out.npy")[:, 0, 0, 7] == pytest.approx(np.bincount(frames, gains, 1600), abs=1e-5)


def test_simulated_channels_match_formula(beampath):
    link = Link(BAND[:16], make_planar_array(2, 2, 0.05), LINK.rx, 3)
    options = [
        *link.write_options(beampath.directory),
        "--times",
        3,
        "--frames",
        20,
        "--paths",
        11,
        "--truth",
        "truth.csv",
    ]
    beampath("simulate", "paths", *options, "-o", "clean.npy")
    beampath("simulate", "paths", *options, "--snr", 7, "-o", "noisy.npy")
    assert (
        compute_error_db(
            np.load("clean.npy")[4:5],
            link.synthesise_channel(get_frame_paths(beampath.read_table("truth.csv"), 4)),
        )
        < -80
    )
    assert compute_error_db(np.load("noisy.npy"), np.load("clean.npy")) == pytest.approx(-7, abs=0.15)

    (beampath.directory / "list.csv").write_text(
        "Two paths\nDelay (ns);AoA deg;power_db;phase_deg\n20;30;-6;90\n\n35,5;-10;0;0\n"
    )
    beampath("simulate", "paths", "list.csv", "--freq", "2e9:3e9:128", "--rx", "ula:4", "-o", "listed.npy")
    estimates = beampath.run_table("paths", "listed.npy", "--freq", "2e9:3e9", "--rx", "ula:4")
    assert np.c_[
        estimates["delay_ns"], estimates["aoa_deg"], estimates["power_db"], estimates["phase_deg"]
    ] == pytest.approx(np.array([[35.5, -10, 0, 0], [20, 30, -6, 90]]), abs=0.01)


@pytest.mark.parametrize(
    ("options", "status", "expected_message"),
    [
        (["--eoa", "-30:30"], 2, "only one angle"),
        (["--doppler", "-5:5"], 2, "time axis"),
        (["--paths", 2000], 2, "at most 614"),
        (["--distance", 3], 2, "MIN:MAX"),
        (["--skip-tones", "3:200"], 1, "the last tone is 127"),
        (["--skip-tones", "three"], 2, "list"),
        (["--freq", "2e9:2e9"], 1, "are both"),
        (["--rx", "ula:5"], 1, "--rx has 5 elements"),
        (["--rx", "ula:4:1e9"], 2, "metres"),
    ],
)
def test_rejects_invalid_options(beampath, options, status, expected_message):
    beampath.save_array(np.ones((3, 4, 128), np.complex64))
    assert expected_message in beampath.get_error_message(
        "paths", "input.npy", *LINK_OPTIONS, *options, status=status
    )


def test_rejects_empty_cell_in_path_list(beampath):
    (beampath.directory / "list.csv").write_text("distance_m,aoa_deg,power_db\n6,10,0\n7,,-3\n")
    assert "path 2 of the list has no finite aoa_deg" in beampath.get_error_message(
        "rebuild", "list.csv", "--preset", "mimo4x4"
    )


def test_skips_unusable_frames(beampath, rng):
    channel = add_noise(rng, LINK.synthesise_channel(draw_link_paths(rng, 5, 1)), 20)
    channel[1], channel[2], channel[3, 0, 1, 1, 7] = np.nan, 0, np.inf
    assert list(LINK.estimate_paths(beampath, channel, "--summary", "summary.csv")["frame"]) == [0, 4]
    assert list(beampath.read_table("summary.csv")["status"]) == ["ok", "empty", "zero", "infinite", "ok"]


@requires_data
def test_measured_wifi_aoa_matches_transmitter(beampath):
    arc = DATA / "wifi-arc"
    for link, azimuth in json.loads((arc / "true-azimuth.json").read_text()).items():
        estimates = beampath.run_table(
            "paths",
            arc / f"{link}.npy",
            "--freq",
            arc / "freq.csv",
            "--rx",
            arc / f"{link}-rx.csv",
            "--eoa",
            0,
        )
        assert abs((estimates["aoa_deg"][0] - azimuth + 180) % 360 - 180) < 3
        assert estimates["power_db"][0] > 23, "fading along the arc was misattributed to gain errors"


@requires_data
def test_agc_steps_do_not_bias_cable_angle(beampath):
    cable = DATA / "wifi-4x4" / "cable.npy"
    options = ("--axes", "frame,freq,rx", "--freq", "5.17e9:5.2496875e9", "--rx", "ula:4")
    estimates = beampath.run_table("paths", cable, *options, "--reference", cable)
    assert estimates["aoa_deg"][estimates["power_db"] > -25] == pytest.approx(0, abs=1)
    assert count_paths(estimates, 20).min() == 1


@requires_data
def test_measured_router_packets_have_plausible_path_counts(beampath):
    options = ("--axes", "frame,freq,rx,tx", "--freq", "5.17e9:5.2496875e9", "--tx", "ula:4", "--rx", "ula:4")
    estimates = beampath.run_table("paths", DATA / "wifi-4x4" / "csi.mat", *options)
    assert count_paths(estimates, 10).min() >= 1 and count_paths(estimates, 10).max() <= 6
    assert estimates["aoa_deg"][estimates["path"] == 0] == pytest.approx(12, abs=2)
