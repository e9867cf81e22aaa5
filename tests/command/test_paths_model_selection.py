"""`paths` selects the path count and the blocks: dense and close paths, pulse shapes, diffuse multipath."""

import numpy as np
import pytest
from channel_model import (
    PAPER_LINK,
    SPEED_OF_LIGHT,
    Link,
    add_noise,
    compute_z_scores,
    count_paths,
    draw_diffuse_multipath,
    draw_paths,
    make_planar_array,
    match_paths,
)
from conftest import draw_noise

TONES = 6e9 + 4e6 * np.arange(64)
CELL_M = SPEED_OF_LIGHT / (64 * 4e6)  # one delay resolution cell
ARRAY = make_planar_array(1, 4, SPEED_OF_LIGHT / TONES.mean() / 2)
SISO_LINK, SIMO_LINK, MIMO_LINK = Link(TONES), Link(TONES, rx=ARRAY), Link(TONES, ARRAY, ARRAY)


def draw_phasors(rng, *shape):
    return np.exp(2j * np.pi * rng.random(shape))


def draw_separated_paths(rng, frames, count, **angle_ranges):
    """Neighbouring paths are at least 26 / count cells apart."""
    return draw_paths(rng, frames, count, distance_m=(2 * CELL_M, 54 * CELL_M), **angle_ranges)


def compute_coverage(z_scores):
    """Returns the fraction of 95% intervals that hold the true value. A missed path counts as outside."""
    return np.mean(abs(z_scores) < 1.96)


def test_finds_twelve_paths_on_64_tones_without_noise(beampath, rng):
    truth = draw_separated_paths(rng, 20, 12)
    estimates = SISO_LINK.estimate_paths(beampath, SISO_LINK.synthesise_channel(truth))
    assert list(count_paths(estimates, 20)) == [12] * 20
    matched = match_paths(estimates, truth)
    assert matched["distance_m"] == pytest.approx(truth["distance_m"], abs=1e-3 * CELL_M)
    assert matched["power_db"] == pytest.approx(20 * np.log10(abs(truth["gain"])), abs=0.01)


def test_finds_twelve_paths_on_64_tones_in_noise(beampath, rng):
    truth = draw_separated_paths(rng, 100, 12)
    estimates = SISO_LINK.estimate_paths(beampath, add_noise(rng, SISO_LINK.synthesise_channel(truth), 20))
    assert np.mean(count_paths(estimates, 100) == 12) >= 0.95
    assert abs(match_paths(estimates, truth)["distance_m"] - truth["distance_m"]).max() < 0.2 * CELL_M
    assert compute_coverage(compute_z_scores(estimates, truth)["distance_m"]) == pytest.approx(0.95, abs=0.03)


def test_resolves_close_pair_with_valid_intervals(beampath, rng):
    distances = CELL_M * (rng.uniform(10, 40, (200, 1)) + np.array([0, 0.3]))
    truth = {"distance_m": distances, "gain": [1, 0.8] * draw_phasors(rng, 200, 2)}
    channel = SISO_LINK.synthesise_channel(truth)
    estimates = SISO_LINK.estimate_paths(beampath, channel + 0.01 * draw_noise(rng, *channel.shape))
    assert np.mean(count_paths(estimates, 200) == 2) >= 0.97
    assert compute_coverage(compute_z_scores(estimates, truth)["distance_m"]) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize(
    "response", [np.exp(-(np.linspace(-1.2, 1.2, 64) ** 2)), np.hanning(66)[1:-1]], ids=["gaussian", "hann"]
)
def test_frequency_response_keeps_path_count(beampath, rng, response):
    truth = draw_separated_paths(rng, 40, 3, aoa_deg=(-50, 50))
    channel = add_noise(rng, SIMO_LINK.synthesise_channel(truth) * response, 25)
    estimates = SIMO_LINK.estimate_paths(beampath, channel, "--summary", "summary.csv")
    assert np.mean(count_paths(estimates, 40) == 3) >= 0.95
    assert compute_coverage(compute_z_scores(estimates, truth)["distance_m"]) > 0.88
    expected_error = response.std() / np.sqrt(np.mean(response**2))
    assert beampath.read_table("summary.csv")["response_error"] == pytest.approx(expected_error, rel=0.1)


def test_ideal_link_activates_no_block(beampath, rng):
    truth = draw_separated_paths(rng, 100, 3, aod_deg=(-50, 50), aoa_deg=(-50, 50))
    channel = add_noise(rng, MIMO_LINK.synthesise_channel(truth), 20)
    MIMO_LINK.estimate_paths(beampath, channel, "--summary", "summary.csv")
    summary = beampath.read_table("summary.csv")
    for name in ("response_error", "element_error", "diffuse_db"):
        assert np.isnan(summary[name]).mean() >= 0.98, name


@pytest.mark.parametrize("aod_deg", [-20, 35], ids=["same_departure", "other_departure"])
def test_finds_weak_path_at_delay_of_strong_path(beampath, rng, aod_deg):
    """With the same angle of departure, gain errors at the receiver are a competing explanation."""
    truth = {
        "distance_m": np.repeat(CELL_M * rng.uniform(10, 40, (50, 1)), 2, axis=1),
        "aod_deg": np.tile([-20.0, aod_deg], (50, 1)),
        "aoa_deg": np.tile([15.0, -30.0], (50, 1)),
        "gain": [1, 0.1] * draw_phasors(rng, 50, 2),
    }
    estimates = MIMO_LINK.estimate_paths(beampath, add_noise(rng, MIMO_LINK.synthesise_channel(truth), 20))
    assert np.mean(count_paths(estimates, 50) == 2) >= 0.9
    weak = {name: values[:, 1] for name, values in match_paths(estimates, truth).items()}
    assert np.mean((abs(weak["aoa_deg"] + 30) < 3) & (abs(weak["power_db"] + 20) < 1)) >= 0.9


def test_first_arrival_keeps_angle_before_diffuse_tail(beampath, rng):
    """The tail starts half a cell after the path, and has twice its power."""
    truth = {
        "distance_m": np.full((60, 1), 10.3 * CELL_M),
        "aoa_deg": rng.uniform(-45, 45, (60, 1)),
        "gain": draw_phasors(rng, 60, 1),
    }
    channel = SIMO_LINK.synthesise_channel(truth)
    channel += draw_diffuse_multipath(rng, channel.shape, TONES, 2, 10.8 * CELL_M, 8 * CELL_M)
    estimates = SIMO_LINK.estimate_paths(beampath, add_noise(rng, channel, 25))
    assert count_paths(estimates, 60).min() >= 1
    is_first = estimates["excess_distance_m"] == 0
    assert estimates["distance_m"][is_first] == pytest.approx(10.3 * CELL_M, abs=0.3 * CELL_M)
    assert np.sqrt(np.mean((estimates["aoa_deg"][is_first] - truth["aoa_deg"][:, 0]) ** 2)) < 3


@pytest.mark.parametrize(("max_paths", "status"), [(4, "path-limit"), (6, "path-limit"), (7, "ok")])
def test_reports_path_limit_only_at_limit(beampath, rng, max_paths, status):
    truth = draw_separated_paths(rng, 20, 6, aoa_deg=(-50, 50))
    channel = add_noise(rng, SIMO_LINK.synthesise_channel(truth), 20)
    options = ("--max-paths", max_paths, "--false-alarm", 1e-4, "--summary", "summary.csv")
    estimates = SIMO_LINK.estimate_paths(beampath, channel, *options)
    assert list(count_paths(estimates, 20)) == [min(max_paths, 6)] * 20
    assert set(beampath.read_table("summary.csv")["status"]) == {status}


def test_diffuse_multipath_does_not_reach_path_limit(beampath, rng):
    """The search under white noise may reach the limit, but the selected model does not."""
    truth = draw_paths(rng, 20, 1, distance_m=(8 * CELL_M, 10 * CELL_M), aoa_deg=(-50, 50))
    channel = SIMO_LINK.synthesise_channel(truth)
    channel += draw_diffuse_multipath(rng, channel.shape, TONES, 0.5, 11 * CELL_M, 8 * CELL_M)
    options = ("--max-paths", 8, "--summary", "summary.csv")
    estimates = SIMO_LINK.estimate_paths(beampath, add_noise(rng, channel, 30), *options)
    assert np.mean(count_paths(estimates, 20) == 1) >= 0.9
    assert set(beampath.read_table("summary.csv")["status"]) == {"ok"}


def test_gain_errors_split_no_path_on_wide_band_at_high_snr(beampath, rng):
    """Beam squint keeps a change of direction from absorbing the errors' phase tilt."""
    truth = draw_paths(rng, 20, 1, distance_m=(5, 15), aod_deg=(-60, 60), aoa_deg=(-60, 60))
    channel = PAPER_LINK.synthesise_channel(truth) * (1 + 0.04 * draw_noise(rng, 20, 1, 1, 4, 1))
    assert list(count_paths(PAPER_LINK.estimate_paths(beampath, add_noise(rng, channel, 30)), 20)) == [1] * 20
