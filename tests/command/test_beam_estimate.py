"""Ill-conditioned scenes for the robust method. The tests bound the worst frame, not only the mean."""

from pathlib import Path

import numpy as np
import pytest
from beam_model import (
    Scene,
    compute_steering,
    draw_gaussian,
    get_weights,
    make_linear_array,
    make_rectangular_array,
    parse_list,
)
from channel_model import SPEED_OF_LIGHT

DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data"
WIFI_ARC_DIRECTORY, RECORDING_DIRECTORY = DATA_DIRECTORY / "wifi-arc", DATA_DIRECTORY / "sdr-16"


def make_circular_array(count, radius):
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.c_[np.cos(angles), np.sin(angles), np.zeros(count)]


def add_gain_errors(rng, responses, phase_deg=5, gain=0.05):
    shape = (len(responses), 1)
    return responses * rng.normal(1, gain, shape) * np.exp(1j * np.radians(rng.normal(0, phase_deg, shape)))


def compute_gains_db(beampath, positions, scenes, frames, *options):
    np.savetxt("array.csv", positions, delimiter=",")
    geometry = ("--array", "array.csv", "--carrier", SPEED_OF_LIGHT)
    table = beampath.run_table(
        "beam", beampath.save_array(frames), *geometry, "--summary", "summary.csv", *options
    )
    return np.array([scene.compute_gain_db(w) for scene, w in zip(scenes, get_weights(table), strict=True)])


def compute_robust_gains_db(beampath, rng, positions, scenes, count=150):
    return compute_gains_db(
        beampath, positions, scenes, [scene.draw_snapshots(rng, count) for scene in scenes]
    )


def compute_losses_db(beampath, rng, positions, scenes):
    """Returns each frame's SINR loss against `direct` with diagonal loading 10 dB above the noise."""
    frames = np.array([scene.draw_snapshots(rng) for scene in scenes])
    loaded = frames @ frames.conj().transpose(0, 2, 1) / frames.shape[2] + 10 * np.eye(len(positions))
    baseline = compute_gains_db(beampath, positions, scenes, loaded, "--covariance", "--method", "direct")
    return baseline - compute_gains_db(beampath, positions, scenes, frames)


def test_resolves_close_interferers_on_circular_array(beampath, rng):
    """The second interferer has no separate peak in the spatial spectrum."""
    positions = make_circular_array(8, 0.6)
    azimuths = rng.uniform(70, 290, 60)
    scenes = [Scene(compute_steering(positions, [0, first, first + 5], [0, 7, 17])) for first in azimuths]
    compute_robust_gains_db(beampath, rng, positions, scenes)
    azimuth_estimates = [
        np.sort(parse_list(cell) % 360) for cell in beampath.read_table("summary.csv")["interferer_az_deg"]
    ]
    errors = [
        abs(pair[[0, -1]] - [first, first + 5]).max()
        for pair, first in zip(azimuth_estimates, azimuths, strict=True)
    ]
    assert max(errors) < 2


@pytest.mark.parametrize("snr_db", [10, 25])
def test_nearly_coincident_interferers_with_array_errors(beampath, rng, snr_db):
    """They produce a small eigenvalue, which can cause self-cancellation of the desired signal."""
    azimuths = rng.uniform(25, 70, 100)
    responses = [
        compute_steering(make_linear_array(10), [0, -40, first, first + rng.uniform(0.1, 0.6)])
        for first in azimuths
    ]
    scenes = [Scene(add_gain_errors(rng, each), snr_db) for each in responses]
    assert compute_losses_db(beampath, rng, make_linear_array(10), scenes).max() < 3


def test_multipath_interference_preserves_desired_response(beampath, rng):
    positions = make_linear_array(24)
    desired = compute_steering(positions, 0)
    scenes = [Scene(np.c_[desired, draw_gaussian(rng, 24, 3)], inr_db=15) for _ in range(40)]
    assert compute_losses_db(beampath, rng, positions, scenes).max() < 3


def test_fits_position_errors_that_do_not_affect_desired_response(beampath, rng):
    """Displacements along the array axis do not affect a wave from broadside."""
    displaced = [make_linear_array(10) + np.outer(rng.normal(0, 0.02, 10), [0, 1, 0]) for _ in range(20)]
    scenes = [Scene(compute_steering(positions, [0, -45, 30]), snr_db=25) for positions in displaced]
    assert np.median(compute_robust_gains_db(beampath, rng, make_linear_array(10), scenes)) > 9


def test_keeps_two_sources_within_look_tolerance_with_array_errors(beampath, rng):
    responses = [
        add_gain_errors(rng, compute_steering(make_linear_array(10), [-2, 3, 40])) for _ in range(10)
    ]
    frames = [
        (each * [10, 7, 30]) @ draw_gaussian(rng, 3, 150) + draw_gaussian(rng, 10, 150) for each in responses
    ]
    for source_index in (0, 1):
        assert (
            compute_gains_db(
                beampath,
                make_linear_array(10),
                [Scene(each[:, [source_index, 2]]) for each in responses],
                frames,
            ).min()
            > 0
        )


def test_large_phase_errors_do_not_misclassify_interferer(beampath, rng):
    """Such a misclassification costs 40 dB. It still occurs in about one of a thousand such frames."""
    responses = compute_steering(make_linear_array(10), [0, -14, -60, 35])
    scenes = [Scene(add_gain_errors(rng, responses, 45, 0), snr_db=-10) for _ in range(200)]
    assert compute_robust_gains_db(beampath, rng, make_linear_array(10), scenes).min() > -15


@pytest.mark.parametrize("element", range(4))
def test_resolves_inverted_element_ambiguity(beampath, rng, element):
    """Inverting element n + 2 instead fits equally well, with every sine shifted by 1."""
    signs = np.where(np.arange(4) == element, -1, 1)[:, None]
    scenes = [
        Scene(signs * compute_steering(make_linear_array(4), [0, azimuth])) for azimuth in (-50, -35, 35, 50)
    ]
    assert compute_robust_gains_db(beampath, rng, make_linear_array(4), scenes).min() > 4
    assert set(beampath.read_table("summary.csv")["inverted_elements"]) == {element}


def test_estimates_noise_floor_without_snapshot_count(beampath, rng):
    """Coherent interferers make the element powers unequal, although the noise is uniform."""
    positions = make_rectangular_array(8, 8)
    echoes = compute_steering(positions, [-50, -25, 20, 35, 60], [10, -40, 45, -20, 30])
    scenes = [Scene(np.c_[compute_steering(positions, 0), echoes @ draw_gaussian(rng, 5)]) for _ in range(3)]
    frames = [(x := scene.draw_snapshots(rng)) @ x.conj().T for scene in scenes]
    assert compute_gains_db(beampath, positions, scenes, frames, "--covariance").min() > 17


def test_fits_position_errors_on_large_array(beampath, rng):
    positions = make_rectangular_array(20, 20)
    displaced = positions + rng.normal(0, 0.02, positions.shape)
    scene = Scene(
        compute_steering(displaced, [0, -50, -25, 20, 35, 60], [0, 10, -40, 45, -20, 30]), snr_db=20
    )
    assert compute_robust_gains_db(beampath, rng, positions, [scene], 40)[0] > 25.5
    assert beampath.read_table("summary.csv")["model"] == "array-errors"


@pytest.mark.parametrize("fault", [0, np.nan, 1])
def test_detects_dead_element_with_fewer_snapshots_than_elements(beampath, rng, fault):
    scene = Scene((np.arange(40) != 6)[:, None] * compute_steering(make_linear_array(40), [0, -40, 25]))
    frame = scene.draw_snapshots(rng, 39)
    frame[6] *= fault
    assert compute_gains_db(beampath, make_linear_array(40), [scene], [frame])[0] > 15.3
    assert beampath.read_table("summary.csv")["dead_elements"] == 6


@pytest.mark.skipif(not WIFI_ARC_DIRECTORY.exists(), reason="requires the measured Wi-Fi channels")
def test_measured_multipath_as_interference(beampath, rng):
    """A few neighbouring tones of an indoor channel, at every third position along an arc."""
    channel = np.load(WIFI_ARC_DIRECTORY / "link1.npy")[0, ::3]
    positions = (
        np.loadtxt(WIFI_ARC_DIRECTORY / "link1-rx.csv", delimiter=",", skiprows=1)[::3]
        * 5.54e9
        / SPEED_OF_LIGHT
    )
    channel /= np.sqrt(np.mean(abs(channel) ** 2))
    desired = compute_steering(positions, 0)
    scenes = [Scene(np.c_[desired, channel[:, first : first + 3]], inr_db=20) for first in range(27)]
    losses = compute_losses_db(beampath, rng, positions, scenes)
    assert losses.mean() < 0 and losses.max() < 6


@pytest.mark.skipif(not RECORDING_DIRECTORY.exists(), reason="requires the 16-element recording")
@pytest.mark.parametrize("frame_length", [128, 1024, 8192])
def test_keeps_desired_signal_in_measured_recording(beampath, frame_length):
    """Steering gives 20 dB of SINR, and the best phases 37.6 dB."""
    options = ("--array", "ula:16:0.045m", "--carrier", 3.3e9, "--look", 19.5, "--frame-length", frame_length)
    weights = get_weights(beampath.run_table("beam", RECORDING_DIRECTORY / "snapshots.npy", *options))
    truth = np.load(RECORDING_DIRECTORY / "truth.npz")
    signal, interference = (
        np.einsum("fi,ij,fj->f", weights.conj(), truth[name], weights).real
        for name in ("signal", "interference")
    )
    assert 10 * np.log10(signal / interference).min() > 31


def draw_rough_scenes(rng, count):
    """Three 25 dB sources, each with its own response error of -20 dB."""
    nominal = compute_steering(make_linear_array(16), [0, -35, 20])
    return [Scene(nominal + 0.1 * draw_gaussian(rng, 16, 3), 25, 25) for _ in range(count)]


@pytest.mark.parametrize("missing_count", [0, 5])
def test_separates_tones_by_snapshot_order(beampath, rng, missing_count):
    """The same snapshots in random order have the same covariance, and give a lower SINR."""
    scenes, positions = draw_rough_scenes(rng, 20), make_linear_array(16)
    tones = 10 ** (25 / 20) * np.exp(2j * np.pi * np.outer([0.013, 0.051, -0.12], np.arange(256)))
    frames = np.array([scene.responses @ tones + draw_gaussian(rng, 16, 256) for scene in scenes])
    frames[:, 3, 256 - missing_count :] = np.nan
    ordered, shuffled = (
        compute_gains_db(beampath, positions, scenes, data)
        for data in (frames, frames[..., rng.permutation(256)])
    )
    assert ordered.min() > 10.5
    assert np.median(shuffled) < 8.5


def test_weak_spurs_do_not_cancel_desired_signal(beampath, rng):
    """Each interferer leaks 0.01 / (2 M) at best, which limits the gain to 6 dB."""
    scenes = draw_rough_scenes(rng, 40)
    frames = [
        scene.draw_snapshots(rng, 2000) + 0.4 * draw_gaussian(rng, 16, 2) @ draw_gaussian(rng, 2, 2000)
        for scene in scenes
    ]
    gains_db = compute_gains_db(beampath, make_linear_array(16), scenes, frames)
    assert np.median(gains_db) > 4.5
    assert gains_db.min() > -4


def test_unequal_receiver_noise_costs_no_frame(beampath, rng):
    scene = Scene(compute_steering(make_linear_array(16), [0, -35, 20]), 25, 25)
    frames = [
        scene.draw_snapshots(rng) + rng.uniform(0, 1, (16, 1)) * draw_gaussian(rng, 16, 150)
        for _ in range(60)
    ]
    assert compute_gains_db(beampath, make_linear_array(16), [scene] * 60, frames).min() > 11.5


def test_distorted_desired_wavefront_does_not_bias_interferers(beampath, rng):
    scenes = [Scene(compute_steering(make_linear_array(10), [0, -50, -20]), snr_db=30) for _ in range(60)]
    for scene in scenes:
        scene.responses[:, 0] *= np.exp(1j * np.cumsum(rng.normal(0, 0.15, 10)))
    assert np.percentile(compute_robust_gains_db(beampath, rng, make_linear_array(10), scenes, 30), 10) > 9


def test_result_is_scale_invariant_with_four_sources_at_one_elevation(beampath, rng):
    positions = make_rectangular_array(4, 4)
    scenes = [
        Scene(compute_steering(positions, [0, *rng.uniform([-60, -45, 35], [-50, -35, 60])]))
        for _ in range(30)
    ]
    frames = np.array([scene.draw_snapshots(rng) for scene in scenes])
    plain, scaled = (compute_gains_db(beampath, positions, scenes, scale * frames) for scale in (1, 3))
    assert np.percentile(abs(plain - scaled), 90) < 0.5
    assert plain.min() > 0


@pytest.mark.parametrize("look", [0, 150])
def test_takes_look_tolerance_from_patterns_without_positions(beampath, rng, look):
    positions = make_circular_array(8, 0.6)
    patterns = beampath.save_array(compute_steering(positions, np.arange(-180, 180, 2)), "patterns.npy")
    scene = Scene(compute_steering(positions, look + np.array([3, -50, 130])))
    frames = [scene.draw_snapshots(rng) for _ in range(5)]
    known = compute_gains_db(beampath, positions, [scene] * 5, frames, "--look", look)
    unknown = compute_gains_db(
        beampath,
        0 * positions,
        [scene] * 5,
        frames,
        "--look",
        look,
        "--pattern",
        patterns,
        "--pattern-grid",
        "-180:178",
    )
    np.testing.assert_allclose(unknown, known, atol=0.3)
    np.testing.assert_allclose(beampath.read_table("summary.csv")["wanted_az_deg"], look + 3, atol=0.5)
