"""The default method against diagonal loading and plain steering, on scenes that violate its model.

With `pytest -s` it prints the values in docs/beam-method.md.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from beam_model import (
    compute_direction,
    compute_steering,
    draw_gaussian,
    get_weights,
    make_linear_array,
    to_decibels,
)

FRAME_COUNT = 100
SNAPSHOT_COUNT = 150
LOADING = 10  # relative to the noise power
MAX_MEAN_LOSS_DB = 0.5
OUTLIER_DB, MAX_OUTLIER_COUNT = 3, 1
PLANE = "--sector-elevation -50:50"
LINE = make_linear_array(10)

SCENES = {
    "ula:10": [
        "",
        "--snr 40 --inr 10",
        "--snr -10:30 --inr 0:50 --interferers 1:5",
        "--snr -100",
        "--snr -10",
        "--interferers 0",
        "--interferers 0 --snr -100",
        "--interferers 6",
        "--interferers 12",
        "--interferers 12 --snapshots 12",
        "--interferers 20 --sector -90:90 --inr 5",
        "--coherent interferers --interferers 3",
        "--coherent interferers --interferers 8",
        "--coherent interferers --phase-error 5 --snr -10",
        "--coherent all --interferers 2",
        "--coherent all --inr 5 --phase-error 5",
        "--spread 2",
        "--spread 10",
        "--spread 30",
        "--spread 10 --snr -10",
        "--spread 10 --phase-error 5",
        "--snapshots 1",
        "--snapshots 3 --phase-error 5",
        "--snapshots 3 --interferers 0 --snr -100",
        "--snapshots 4 --interferers 8",
        "--snapshots 5 --phase-error 5 --snr -5",
        "--snapshots 10 --phase-error 5",
        "--look-error -4:4",
        "--gain-error 0.05 --phase-error 5",
        "--position-error 0.02",
        "--coupling -20",
        "--gain-error 0.05 --phase-error 5 --position-error 0.02 --coupling -20",
        "--gain-error 0.5 --phase-error 20",
        "--gain-error 0.5 --phase-error 20 --snr -10",
        "--phase-error 45 --snr -10",
        "--phase-error 5 --interferers 6",
        "--mainlobe 0.12 --sector -20:20 --snr -100",
        "--mainlobe 0.12 --sector -20:20 --phase-error 10 --snr -5",
    ],
    "ula:2": ["--interferers 1 --mainlobe 0.6 --sector -90:90"],
    "ula:4": [
        "--interferers 3",
        "--interferers 2 --phase-error 5",
        "--interferers 1 --gain-error 0.5 --snr -5",
    ],
    "ula:24": ["--interferers 5 --snapshots 15 --phase-error 5", "--interferers 30"],
    "uca:8:0.6": ["--sector -180:180", "--sector -180:180 --coupling -15"],
    "ura:4x4": [
        f"{PLANE} {fault}" for fault in ("--snapshots 2", "--spread 10", "--coherent all", "--interferers 20")
    ],
    "irregular.csv": [f"{PLANE} {fault}" for fault in ("--phase-error 10 --snr 0", "--interferers 12")],
}


@dataclass
class Frames:
    snapshots: np.ndarray  # (frame, element, sample)
    signal: np.ndarray  # (frame, element, element): the true covariance of the desired source
    interference: np.ndarray  # the same of interference and noise


def compute_outer_products(columns):
    return columns @ columns.conj().transpose(0, 2, 1)


@pytest.fixture(scope="module")
def results():
    """Collects, for each `ok` frame, its loss against the better reference and the error of its sinr_db."""
    rows = []
    yield rows
    losses_db, errors_db = np.array(rows).reshape(-1, 2).T
    print(f"\n{len(rows)} frames ok, {np.sum(losses_db > OUTLIER_DB)} of them outliers")
    print(f"{np.sum(abs(errors_db) < 3)} of {np.sum(np.isfinite(errors_db))} values of sinr_db within 3 dB")


def assert_safe(beampath, results, name, frames, *options):
    """Returns the errors of sinr_db in the `ok` frames that report it."""

    def compute_sinr_db(*arguments):
        w = get_weights(beampath.run_table("beam", *arguments, *options, "--threads", 1))
        signal, interference = (
            np.einsum("fi,fij,fj->f", w.conj(), covariance, w).real
            for covariance in (frames.signal, frames.interference)
        )
        return to_decibels(signal / interference)

    sample = compute_outer_products(frames.snapshots) / frames.snapshots.shape[2]
    identity = np.broadcast_to(np.eye(sample.shape[1], dtype=complex), sample.shape)
    loaded, steered = (
        compute_sinr_db(beampath.save_array(covariance), "--covariance", "--method", "direct")
        for covariance in (sample + LOADING * identity, identity)
    )
    from_covariance = compute_sinr_db(beampath.save_array(sample), "--covariance")
    robust = compute_sinr_db(beampath.save_array(frames.snapshots), "--summary", "summary.csv")
    summary = beampath.read_table("summary.csv")
    is_ok = summary["status"] == "ok"
    losses_db, errors_db = (np.maximum(loaded, steered) - robust)[is_ok], (summary["sinr_db"] - robust)[is_ok]
    results.extend(zip(losses_db, errors_db, strict=True))
    means = f"steered {steered.mean():.1f}, loaded {loaded.mean():.1f}, robust {robust.mean():.1f}"
    errors_db = errors_db[np.isfinite(errors_db)]
    print(
        f"\n{name}: {means}, {is_ok.sum()} ok, {np.sum(abs(errors_db) < 3)} of {len(errors_db)} within 3 dB"
    )
    assert robust.mean() > loaded.mean() - MAX_MEAN_LOSS_DB
    assert from_covariance.mean() > loaded.mean() - MAX_MEAN_LOSS_DB
    assert np.sum(losses_db > OUTLIER_DB) <= MAX_OUTLIER_COUNT
    return errors_db


def simulate_frames(beampath, rng, array, scene):
    """Returns the frames of `simulate beam`, and the options that describe them."""
    np.savetxt("irregular.csv", rng.uniform(-1.6, 1.6, (20, 3)) * [0, 1, 1], delimiter=",")
    geometry = ("--array", array, "--carrier", 299792458)
    files = (
        "--looks",
        "looks.csv",
        "--truth",
        "truth.csv",
        "--true-covariance",
        "r.npy",
        "--true-response",
        "a.npy",
        "-o",
        "x.npy",
    )
    beampath("simulate", "beam", *geometry, *scene.split(), "--frames", FRAME_COUNT, *files)
    snapshots, interference, desired = (np.load(name).astype(complex) for name in ("x.npy", "r.npy", "a.npy"))
    truth = beampath.read_table("truth.csv")
    snr_db = truth["power_db"][np.unique(truth["frame"], return_index=True)[1]]
    signal = compute_outer_products((desired * 10 ** (snr_db[:, None] / 20))[..., None])
    return Frames(snapshots, signal, interference), (*geometry, "--look", "looks.csv")


@pytest.mark.parametrize(
    ("array", "scene"), [(array, scene) for array, scenes in SCENES.items() for scene in scenes]
)
def test_robust_is_safe_on_simulated_scenes(beampath, rng, results, array, scene):
    frames, options = simulate_frames(beampath, rng, array, scene)
    assert_safe(beampath, results, f"{array} {scene}", frames, *options)


@pytest.mark.parametrize("scene", ["", "--snr -5", "--phase-error 15", "--snapshots 20"])
def test_robust_tolerates_14_db_receiver_gain_spread(beampath, rng, results, scene):
    """The gains are applied after the noise, so they also scale it."""
    frames, options = simulate_frames(beampath, rng, "ula:10", scene)
    gains = 10 ** (rng.uniform(-7, 7, (FRAME_COUNT, 10, 1)) / 20)
    scales = compute_outer_products(gains)
    frames = Frames(frames.snapshots * gains, frames.signal * scales, frames.interference * scales)
    assert_safe(beampath, results, f"gain spread {scene}", frames, *options)


def draw_frames(rng, snr_db, distort=None):
    """A source at broadside and one to three 30 dB interferers. `distort` returns their actual responses."""
    responses = np.zeros((FRAME_COUNT, 10, 4), complex)
    for frame in responses:
        count = rng.integers(1, 4)
        azimuths = np.r_[
            0, rng.choice([-1, 1], count) * np.degrees(np.arcsin(rng.uniform(0.22, 0.87, count)))
        ]
        actual = distort(rng, azimuths) if distort else compute_steering(LINE, azimuths)
        frame[:, : count + 1] = actual * 10 ** (np.r_[snr_db, [30] * count] / 20)
    snapshots = responses @ draw_gaussian(rng, FRAME_COUNT, 4, SNAPSHOT_COUNT) + draw_gaussian(
        rng, FRAME_COUNT, 10, SNAPSHOT_COUNT
    )
    return Frames(
        snapshots,
        compute_outer_products(responses[..., :1]),
        compute_outer_products(responses[..., 1:]) + np.eye(10),
    )


def add_coupling(rng, azimuths):
    """-10 dB between neighbours."""
    coupling = 10**-0.5 * np.exp(2j * np.pi * rng.random()) * (np.eye(10, k=1) + np.eye(10, k=-1))
    return (np.eye(10) + coupling) @ compute_steering(LINE, azimuths)


def add_multipath(rng, azimuths):
    """Two Rayleigh echoes of -10 dB for each source, which count as part of it."""
    echoes = [compute_steering(LINE, rng.uniform(-80, 80, 2)) @ draw_gaussian(rng, 2) for _ in azimuths]
    return compute_steering(LINE, azimuths) + 10**-0.5 * np.transpose(echoes)


def add_curvature(rng, azimuths):
    """The desired source or an interferer is 8 to 30 wavelengths away; the far field begins at 40."""
    responses, source, distance = compute_steering(LINE, azimuths), rng.integers(2), rng.uniform(8, 30)
    ranges = np.linalg.norm(distance * compute_direction(azimuths[source]) - LINE, axis=1)
    responses[:, source] = distance / ranges * np.exp(-2j * np.pi * (ranges - distance))
    return responses


def add_iq_imbalance(rng, frames):
    """Each receiver has its own image, of -30 dB RMS."""
    images = 10**-1.5 * draw_gaussian(rng, FRAME_COUNT, 10, 1)
    image_covariance = compute_outer_products(images) * (frames.signal + frames.interference).conj()
    return Frames(
        frames.snapshots + images * frames.snapshots.conj(),
        frames.signal,
        frames.interference + image_covariance,
    )


def add_skew(rng, frames):
    """Each receiver has its own delay, of 0.05 samples RMS."""
    filters = np.exp(2j * np.pi * rng.normal(0, 0.05, (FRAME_COUNT, 10, 1)) * np.fft.fftfreq(SNAPSHOT_COUNT))
    coherence = compute_outer_products(filters) / SNAPSHOT_COUNT
    return Frames(
        np.fft.ifft(np.fft.fft(frames.snapshots) * filters),
        frames.signal * coherence,
        frames.interference * coherence,
    )


def add_clipping(rng, frames):
    """I and Q clip at twice their RMS. By Bussgang's theorem, that is a gain plus uncorrelated distortion."""
    limits = np.sqrt(2 * np.mean(abs(frames.snapshots) ** 2, (1, 2), keepdims=True))
    gain, draw_count = 0.9545, 2000

    def clip(samples):
        return np.clip(samples.real, -limits, limits) + 1j * np.clip(samples.imag, -limits, limits)

    draws = np.linalg.cholesky(frames.signal + frames.interference) @ draw_gaussian(
        rng, FRAME_COUNT, 10, draw_count
    )
    distortion = compute_outer_products(clip(draws) - gain * draws) / draw_count
    return Frames(clip(frames.snapshots), gain**2 * frames.signal, gain**2 * frames.interference + distortion)


@pytest.mark.parametrize("snr_db", [10, 25])
@pytest.mark.parametrize("distort", [add_coupling, add_multipath, add_curvature])
def test_robust_is_safe_with_distorted_responses(beampath, rng, results, distort, snr_db):
    frames = draw_frames(rng, snr_db, distort)
    errors_db = assert_safe(beampath, results, f"{distort.__name__} {snr_db}", frames, "--array", "ula:10")
    assert np.mean(abs(errors_db) < 3) >= 0.85


@pytest.mark.parametrize("snr_db", [10, 25])
@pytest.mark.parametrize("impair", [add_iq_imbalance, add_skew, add_clipping])
def test_robust_is_safe_with_receiver_impairments(beampath, rng, results, impair, snr_db):
    assert_safe(
        beampath,
        results,
        f"{impair.__name__} {snr_db}",
        impair(rng, draw_frames(rng, snr_db)),
        "--array",
        "ula:10",
    )
