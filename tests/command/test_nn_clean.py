"""NN-CLEAN and its baselines on channels synthesised from the paper's equations, and their training."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from channel_model import SPEED_OF_LIGHT
from conftest import draw_noise

PRESET = ("--preset", "mimo4x4")
PRESET_LINK = (-np.arange(4) / 2, -np.arange(4) / 2, np.linspace(2e9, 3e9, 512))
CUSTOM_OPTIONS = (
    "--rx",
    "line:0,0.5,1.5,2",
    "--freq",
    "5.0e9:5.2e9:32",
    "--distance",
    "3:18",
    "--aoa",
    "-60:60",
)
CUSTOM_LINK = (np.zeros(1), np.array([0, 0.5, 1.5, 2]), np.linspace(5e9, 5.2e9, 32))
METHODS = ("nn", "music", "esprit", "oneshot")


def synthesise_channels(link, distance, aod, aoa, gain):
    """Returns (frame, tx, rx, freq) from parameters of shape (frame, path). Positions are in wavelengths."""
    tx, rx, freq = link
    wavenumber, wavelength = 2 * np.pi * freq / SPEED_OF_LIGHT, SPEED_OF_LIGHT / freq.mean()

    def compute_steering(positions, angle):
        return np.exp(
            1j * np.multiply.outer(np.sin(np.radians(angle)), np.outer(positions * wavelength, wavenumber))
        )

    delay = gain[..., None] * np.exp(-1j * np.multiply.outer(distance, wavenumber))
    return np.einsum("npf,nptf,nprf->ntrf", delay, compute_steering(tx, aod), compute_steering(rx, aoa))


def draw_separated_paths(rng, frames, paths):
    """Draws paths of similar power, separated in distance and away from endfire, by descending gain."""
    distance = 5 + (np.arange(paths) + rng.uniform(0.3, 0.7, (frames, paths))) * 10 / paths
    gain = 0.8 ** np.arange(paths) * np.exp(2j * np.pi * rng.random((frames, paths)))
    return distance, *rng.uniform(-55, 55, (2, frames, paths)), gain


def add_noise(rng, clean, noise_std=0.3):
    return (clean + noise_std * draw_noise(rng, *clean.shape)).astype(np.complex64)


def read_metadata(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]


@pytest.mark.parametrize("method", METHODS)
def test_recovers_separated_paths_and_powers(beampath, rng, method):
    distance, aod, aoa, gain = scene = draw_separated_paths(rng, 20, 3)
    file = beampath.save_array(add_noise(rng, synthesise_channels(PRESET_LINK, *scene)))
    estimates = beampath.run_table("paths", file, *PRESET, "--method", method, "--paths", 3)
    is_hit = (
        (abs(estimates["distance_m"] - distance.ravel()) < 0.1)
        & (abs(estimates["aod_deg"] - aod.ravel()) < 2)
        & (abs(estimates["aoa_deg"] - aoa.ravel()) < 2)
        & (abs(estimates["power_db"] - 20 * np.log10(abs(gain.ravel()))) < 0.7)
    )
    assert is_hit.mean() > (0.85 if method == "oneshot" else 0.95)


@pytest.mark.parametrize("method", ["nn", "oneshot"])
@pytest.mark.parametrize("gap", [np.s_[:, :, 0], np.s_[:, 3, :, :400]], ids=["dead element", "missing tones"])
def test_missing_samples_do_not_bias_network_angles(beampath, rng, method, gap):
    _, aod, aoa, _ = scene = draw_separated_paths(rng, 20, 1)
    frames = add_noise(rng, synthesise_channels(PRESET_LINK, *scene))
    frames[gap] = np.nan
    estimates = beampath.run_table(
        "paths", beampath.save_array(frames), *PRESET, "--method", method, "--paths", 1
    )
    for name, truth in (("aod_deg", aod), ("aoa_deg", aoa)):
        np.testing.assert_allclose(estimates[name], truth.ravel(), atol=1)
        np.testing.assert_allclose(estimates[name], estimates[name].round(), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_results_are_invariant_to_scale_threads_and_batching(beampath, rng, method):
    frames = add_noise(rng, synthesise_channels(PRESET_LINK, *draw_separated_paths(rng, 15, 2)))
    frames[3] = 0
    options = (*PRESET, "--method", method, "--paths", 2)
    all_frames = beampath.run_table("paths", beampath.save_array(frames), *options, "--threads", 1)
    last_frames = beampath.run_table(
        "paths", beampath.save_array(frames[13:] * np.float32(2.0**-24)), *options, "--threads", 3
    )
    assert 3 not in all_frames["frame"]
    for name in ("distance_m", "aod_deg", "aoa_deg"):
        np.testing.assert_allclose(last_frames[name], all_frames[name][-4:], atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_estimates_model_order(beampath, rng, method):
    frames = synthesise_channels(PRESET_LINK, *draw_separated_paths(rng, 20, 2))
    frames[10:] = 0
    estimates = beampath.run_table(
        "paths", beampath.save_array(add_noise(rng, frames, 3)), *PRESET, "--method", method
    )
    counts = np.bincount(estimates["frame"].astype(int), minlength=20)
    assert counts[:10].min() == 2
    assert counts[:10].sum() <= 22
    assert not counts[10:].any()


def test_network_returns_grid_points_unless_refined(beampath, rng):
    distance, *_ = scene = draw_separated_paths(rng, 10, 2)
    options = (
        beampath.save_array(add_noise(rng, synthesise_channels(PRESET_LINK, *scene))),
        *PRESET,
        "--method",
        "nn",
        "--paths",
        2,
    )
    estimates = beampath.run_table("paths", *options)
    for name, step in (("distance_m", 0.05), ("aod_deg", 1), ("aoa_deg", 1)):
        np.testing.assert_allclose(estimates[name] / step, np.round(estimates[name] / step), atol=1e-5)
    refined = beampath.run_table("paths", *options, "--refine")
    np.testing.assert_allclose(refined["distance_m"], distance.ravel(), atol=0.004)


def test_network_handles_noiseless_input_and_missing_tones(beampath, rng):
    distance, _, aoa, _ = scene = draw_separated_paths(rng, 10, 1)
    frames = synthesise_channels(PRESET_LINK, *scene).astype(np.complex64)
    frames[5:, :, :, 250:260] = np.nan
    estimates = beampath.run_table(
        "paths", beampath.save_array(frames), *PRESET, "--method", "nn", "--paths", 1
    )
    np.testing.assert_allclose(estimates["distance_m"], distance.ravel(), atol=0.06)
    np.testing.assert_allclose(estimates["aoa_deg"], aoa.ravel(), atol=1.5)


@pytest.mark.parametrize("method", ["music", "esprit"])
def test_subspace_methods_resolve_aliases_by_squint(beampath, rng, method):
    link = (np.zeros(1), 0.8 * (np.arange(5) - 2), np.linspace(2e9, 3e9, 100))
    aoa = np.array([[-70.0], [-35], [10], [50]])
    file = beampath.save_array(
        add_noise(rng, synthesise_channels(link, np.full((4, 1), 21.3), 0 * aoa, aoa, 1 + 0 * aoa), 0.01)
    )
    estimates = beampath.run_table(
        "paths", file, "--rx", "ula:5:0.8", "--freq", "2e9:3e9", "--method", method, "--paths", 1
    )
    np.testing.assert_allclose(estimates["aoa_deg"], aoa.ravel(), atol=0.3)
    np.testing.assert_allclose(estimates["distance_m"], 21.3, atol=0.005)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (
            ("--method", "nn", "--distance", "5:20"),
            "distance grid (first, last, step) 5 15 0.05, but this configuration has 5 20",
        ),
        (
            ("--method", "nn", "--freq", "2e9:2.5e9"),
            "band (MHz) 2000 3000, but this configuration has 2000 2500",
        ),
        (("--method", "oneshot", "--rx", "ula:4:0.4"), "rx positions"),
        (("--method", "nn", "--rx", "ura:2x2"), "line arrays"),
        (("--method", "music", "--tx", "uca:4:0.5"), "line arrays"),
        (("--method", "esprit", "--rx", "line:0,0.5,1.5,2"), "evenly spaced elements"),
        (("--method", "oneshot", "--paths", 5), "at most 4"),
        (("--method", "music", "--paths", 40), "at most"),
    ],
)
def test_rejects_unsupported_configuration(beampath, rng, options, expected_message):
    file = beampath.save_array(draw_noise(rng, 4, 4, 512))
    assert expected_message in beampath.get_error_message("paths", file, *PRESET, *options, status=2)


def test_music_rejects_oversized_arrays(beampath, rng):
    link = ("--freq", "2e9:3e9", "--tx", "ula:100", "--rx", "ula:100", "--method", "music")
    assert "smaller arrays" in beampath.get_error_message(
        "paths", beampath.save_array(draw_noise(rng, 100, 100, 8)), *link, status=2
    )


def test_trains_network_for_custom_link(beampath, rng):
    beampath(
        "train",
        "nn",
        *CUSTOM_OPTIONS,
        "--steps",
        150,
        "--snr",
        "10:20",
        "-o",
        "own.safetensors",
        "--curve",
        "curve.csv",
    )
    assert set(beampath.read_table("curve.csv")["stage"]) == {
        "dominant path",
        "teacher forcing",
        "autoregressive",
    }
    recorded = read_metadata(beampath.directory / "own.safetensors")
    assert recorded["format_version"] == "1"
    assert "--distance 3:18" in recorded["command"]

    distance, _, aoa, _ = scene = draw_separated_paths(rng, 40, 1)
    file = beampath.save_array(add_noise(rng, synthesise_channels(CUSTOM_LINK, *scene), 0.05))
    estimates = beampath.run_table(
        "paths", file, *CUSTOM_OPTIONS, "--method", "nn", "--weights", "own.safetensors", "--paths", 1
    )
    assert np.median(abs(estimates["aoa_deg"] - aoa.ravel())) < 1.5
    assert np.median(abs(estimates["distance_m"] - distance.ravel())) < 0.2
    message = beampath.get_error_message(
        "paths", file, *CUSTOM_OPTIONS, "--method", "oneshot", "--weights", "own.safetensors"
    )
    assert "holds the network 'nn'" in message


@pytest.mark.parametrize("network", ["nn", "oneshot"])
def test_paper_network_and_schedule_train_and_run(beampath, rng, network):
    options = ("--input", "tones", "--schedule", "paper", "--steps", 40, "--curve", "curve.csv")
    beampath("train", network, *CUSTOM_OPTIONS, *options, "-o", "tones.safetensors")
    losses = beampath.read_table("curve.csv")["training_loss"]
    assert losses[-1] < losses[0]
    assert "adam 0.001" in read_metadata(beampath.directory / "tones.safetensors")["stages"]
    file = beampath.save_array(
        add_noise(rng, synthesise_channels(CUSTOM_LINK, *draw_separated_paths(rng, 3, 1)))
    )
    estimates = beampath.run_table(
        "paths", file, *CUSTOM_OPTIONS, "--method", network, "--weights", "tones.safetensors", "--paths", 2
    )
    assert len(estimates["frame"]) == 6


def test_killed_training_resumes_to_same_weights(beampath):
    training = ("train", "nn", *CUSTOM_OPTIONS, "--steps", "40")
    beampath(*training, "--threads", 2, "-o", "whole.safetensors")
    resumed_training = (*training, "--threads", "1", "-o", "resumed.safetensors")
    with subprocess.Popen([beampath.path, *resumed_training, "--checkpoint-interval", "0"]) as process:
        while process.poll() is None and not (beampath.directory / "resumed.safetensors.checkpoint").exists():
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert "resuming" in beampath(*resumed_training).stderr
    assert (beampath.directory / "resumed.safetensors").read_bytes() == (
        beampath.directory / "whole.safetensors"
    ).read_bytes()
