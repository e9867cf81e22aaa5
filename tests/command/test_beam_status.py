"""`beampath beam` on data that does not determine the beam: the status, and the message's remedy."""

import numpy as np
import pytest
from beam_model import (
    Scene,
    compute_steering,
    draw_gaussian,
    get_weights,
    make_linear_array,
    make_rectangular_array,
)

FRAME_COUNT = 20


def run_scene(beampath, rng, scene, *options, snapshot_count=150):
    """Returns the gains in dB, the set of statuses and the messages."""
    frames = [scene.draw_snapshots(rng, snapshot_count) for _ in range(FRAME_COUNT)]
    process = beampath(
        "beam", beampath.save_array(frames), *options, "--summary", "summary.csv", "-o", "weights.csv"
    )
    gains_db = [scene.compute_gain_db(w) for w in get_weights(beampath.read_table("weights.csv"))]
    return np.array(gains_db), set(beampath.read_table("summary.csv")["status"]), process.stderr


@pytest.mark.parametrize("method", ["robust", "mvdr"])
def test_flags_source_just_outside_look_tolerance(beampath, rng, method):
    scene = Scene(compute_steering(make_linear_array(10), [7, -40]), snr_db=15)
    options = ("--array", "ula:10", "--method", method)
    _, statuses, message = run_scene(beampath, rng, scene, *options)
    assert statuses == {"ambiguous"}
    assert "increase --look-tolerance" in message
    gains_db, statuses, _ = run_scene(beampath, rng, scene, *options, "--look-tolerance", 8)
    assert statuses == {"ok"}
    assert gains_db.min() > 9.5


def test_accepts_close_interferer_beside_source_in_look_direction(beampath, rng):
    scene = Scene(compute_steering(make_linear_array(10), [0, 8]))
    assert run_scene(beampath, rng, scene, "--array", "ula:10")[1] == {"ok"}


def test_direct_keeps_ok_because_it_does_not_use_the_estimate(beampath, rng):
    scene = Scene(compute_steering(make_linear_array(10), [7, -40]))
    assert run_scene(beampath, rng, scene, "--array", "ula:10", "--method", "direct")[1] == {"ok"}


@pytest.mark.parametrize("fault", ["permuted", "uncalibrated", "inverted"])
def test_flags_lone_source_that_is_no_plane_wave(beampath, rng, fault):
    response = {
        "permuted": compute_steering(make_linear_array(8), [20])[[2, 0, 5, 1, 7, 3, 6, 4]],
        "uncalibrated": compute_steering(make_linear_array(4), [20]) * np.exp(1j * np.c_[[0, 1.7, -1.2, 3]]),
        "inverted": compute_steering(make_linear_array(4), [20]) * np.c_[[1, -1, 1, 1]],
    }[fault]
    scene, options = Scene(response, snr_db=20), ("--array", f"ula:{len(response)}", "--look", 20)
    _, statuses, message = run_scene(beampath, rng, scene, *options)
    assert statuses == {"model-mismatch"}
    assert "not plane waves" in message and "--reference" in message
    reference = (
        "--reference",
        beampath.save_array(scene.draw_snapshots(rng), "reference.npy"),
        "--reference-direction",
        20,
    )
    gains_db, statuses, _ = run_scene(beampath, rng, scene, *options, *reference)
    assert statuses == {"ok"}
    assert gains_db.min() > scene.compute_mvdr_gain_db() - 0.1


@pytest.mark.parametrize("connected_count", [1, 2])
def test_flags_inputs_without_antenna(beampath, rng, connected_count):
    scene = Scene(np.c_[np.arange(5) < connected_count].astype(complex), snr_db=20)
    _, statuses, message = run_scene(beampath, rng, scene, "--array", "ula:5", snapshot_count=1000)
    assert statuses == {"model-mismatch"}
    assert "connect their antennas" in message


@pytest.mark.parametrize(
    ("array", "positions", "azimuths"),
    [
        ("ula:2", make_linear_array(2), [0, 50]),
        ("ula:3", make_linear_array(3), [0, 40, -45, 70]),
        ("ura:4x4", make_rectangular_array(4, 4), [0, -55, -33, 45]),
    ],
)
def test_flags_more_sources_than_array_resolves(beampath, rng, array, positions, azimuths):
    _, statuses, message = run_scene(
        beampath, rng, Scene(compute_steering(positions, azimuths)), "--array", array
    )
    assert statuses == {"ambiguous"}
    assert "more sources than the array can resolve" in message


def test_flags_more_sources_than_limit(beampath, rng):
    _, statuses, message = run_scene(beampath, rng, Scene(draw_gaussian(rng, 40, 34)), "--array", "ula:40")
    assert statuses == {"ambiguous"}
    assert "more than 32 sources" in message


def test_flags_too_few_snapshots(beampath, rng):
    scene = Scene(draw_gaussian(rng, 10, 2), snr_db=-20)
    _, statuses, message = run_scene(beampath, rng, scene, "--array", "ula:10", snapshot_count=3)
    assert statuses == {"ambiguous"}
    assert "use longer frames" in message


def test_flags_sinr_that_response_errors_dominate(beampath, rng):
    responses = compute_steering(make_linear_array(10), [0, -40, 25]) + 0.1 * draw_gaussian(rng, 10, 3)
    _, statuses, message = run_scene(beampath, rng, Scene(responses, snr_db=30), "--array", "ula:10")
    assert statuses == {"model-mismatch"}
    assert "leaves sinr_db uncertain" in message


def test_keeps_ok_and_reports_true_sinr_on_calibrated_array(beampath, rng):
    """Residual gain errors of 3%, and up to three interferers."""
    azimuths = [[20, *rng.uniform(-70, 0, frame % 4)] for frame in range(200)]
    scenes = [
        Scene(compute_steering(make_linear_array(8), each) * (1 + 0.03 * draw_gaussian(rng, 8, 1)), 20, 20)
        for each in azimuths
    ]
    data = beampath.save_array([scene.draw_snapshots(rng) for scene in scenes])
    weights = get_weights(
        beampath.run_table("beam", data, "--array", "ula:8", "--look", 20, "--summary", "summary.csv")
    )
    summary = beampath.read_table("summary.csv")
    errors_db = summary["sinr_db"] - [
        20 + scene.compute_gain_db(w) for scene, w in zip(scenes, weights, strict=True)
    ]
    assert np.mean(summary["status"] == "ok") >= 0.99
    assert np.mean(abs(errors_db) < 1.5) >= 0.95
