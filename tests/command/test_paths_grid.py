"""`--method grid` against GS-CLEAN by brute force."""

import functools
import itertools

import numpy as np
import pytest
from channel_model import (
    HALF_WAVELENGTH,
    PAPER_LINK,
    Link,
    add_noise,
    count_paths,
    draw_paths,
    make_planar_array,
)

BAND = np.linspace(2e9, 3e9, 48)
DISTANCES = {"distance_m": np.arange(50, 71) / 10}


@functools.cache
def compute_dictionary(name):
    """Returns the grid points of case `name` and the channel of each."""
    link, axes, _ = CASES[name]
    axes = DISTANCES | axes
    points = np.array(list(itertools.product(*axes.values())))
    grid = {name: points[:, i, None] for i, name in enumerate(axes)} | {"gain": np.ones((len(points), 1))}
    return points, link.synthesise_channel(grid).reshape(len(points), -1)


def run_exhaustive_clean(points, atoms, frame, count):
    """Equations 2 to 4 of the paper."""
    atoms = atoms * np.isfinite(frame.ravel())
    residual, rows = np.nan_to_num(frame.ravel()), []
    for _ in range(count):
        correlation = (atoms @ residual.conj()).conj()
        best = np.argmax(abs(correlation))
        gain = correlation[best] / np.vdot(atoms[best], atoms[best])
        residual = residual - gain * atoms[best]
        rows.append((abs(gain), *points[best], gain.real, gain.imag))
    return np.array(sorted(rows, reverse=True))[:, 1:]


CASES = {
    "lines": (
        Link(BAND, PAPER_LINK.tx, PAPER_LINK.rx),
        {"aod_deg": range(-90, 91, 15), "aoa_deg": range(-90, 91, 15)},
        [],
    ),
    "plane": (
        Link(BAND, rx=make_planar_array(2, 3, HALF_WAVELENGTH)),
        {"aoa_deg": range(-60, 61, 15), "eoa_deg": range(-30, 31, 15)},
        ["--aoa", "-60:60", "--eoa", "-30:30"],
    ),
    "fine angles and many distances": (
        Link(BAND[::4], PAPER_LINK.tx[:2], PAPER_LINK.rx[:3]),
        {"distance_m": np.arange(50, 116) / 40, "aod_deg": range(-90, -49, 2), "aoa_deg": range(-12, 13, 2)},
        [
            "--distance",
            "1.25:2.875",
            "--distance-step",
            0.025,
            "--aod",
            "-90:-50",
            "--aoa",
            "-12:12",
            "--angle-step",
            2,
        ],
    ),
    "uneven tones, fine angles in a plane": (
        Link(
            np.sort(np.random.default_rng(2).uniform(2e9, 3e9, 30)),
            rx=make_planar_array(2, 2, HALF_WAVELENGTH),
        ),
        {"distance_m": np.arange(10, 76) / 10, "aoa_deg": range(-20, 21, 2), "eoa_deg": range(-6, 7, 2)},
        ["--distance", "1:7.5", "--aoa", "-20:20", "--eoa", "-6:6", "--angle-step", 2],
    ),
    "few tones and Doppler": (
        Link(BAND[[0, 1, 3, 7, 12, 20]], rx=PAPER_LINK.rx, times=3),
        {"aoa_deg": range(-90, 91, 15), "doppler_hz": range(-400, 401, 100)},
        ["--doppler", "-400:400", "--doppler-step", 100],
    ),
}


@pytest.mark.parametrize("snr_db", [-25, 10])
@pytest.mark.parametrize("name", CASES)
def test_matches_exhaustive_search(beampath, rng, name, snr_db):
    link, axes, options = CASES[name]
    axes = DISTANCES | axes
    truth = draw_paths(rng, 2, 2, None, **{name: (min(values), max(values)) for name, values in axes.items()})
    channel = add_noise(rng, link.synthesise_channel(truth), snr_db).astype(np.complex64)
    channel[1, ..., 2] = np.nan
    steps = ["--distance", "5:7", "--distance-step", 0.1, "--angle-step", 15]
    estimates = link.estimate_paths(beampath, channel, "--method", "grid", "--paths", 3, *steps, *options)
    expected = np.concatenate(
        [run_exhaustive_clean(*compute_dictionary(name), frame, 3) for frame in channel]
    )
    assert np.c_[tuple(estimates[name] for name in (*axes, "gain_re", "gain_im"))] == pytest.approx(
        expected, abs=2e-3
    )


def test_resolves_adjacent_grid_points_at_endfire(beampath):
    angles = np.array([[86], [88], [89], [90], [-89]])
    truth = {
        "distance_m": np.full((5, 1), 9.35),
        "aod_deg": angles,
        "aoa_deg": -angles,
        "gain": np.ones((5, 1)),
    }
    estimates = PAPER_LINK.estimate_paths(
        beampath, PAPER_LINK.synthesise_channel(truth), "--distance", "5:15", "--method", "grid"
    )
    assert estimates["aod_deg"] == pytest.approx(angles[:, 0]) and estimates["aoa_deg"] == pytest.approx(
        -angles[:, 0]
    )


def test_stopping_rules_and_refinement(beampath, rng):
    truth = draw_paths(rng, 10, 3, distance_m=(5, 15), aod_deg=(-60, 60), aoa_deg=(-60, 60))
    truth["gain"] *= [1, 0.5, 0.2] / abs(truth["gain"])
    channel, grid = (
        add_noise(rng, PAPER_LINK.synthesise_channel(truth), 20),
        ("--distance", "5:15", "--method", "grid"),
    )
    assert list(count_paths(PAPER_LINK.estimate_paths(beampath, channel, *grid), 10)) == [3] * 10
    assert (
        list(count_paths(PAPER_LINK.estimate_paths(beampath, channel, *grid, "--min-power", -10), 10))
        == [2] * 10
    )
    refined = PAPER_LINK.estimate_paths(beampath, channel, *grid, "--refine")
    assert refined["distance_m"] == pytest.approx(truth["distance_m"].ravel(), abs=0.004)


def test_rejects_oversized_grid(beampath):
    beampath.save_array(np.ones((16, 16, 64), np.complex64))
    message = beampath.get_error_message(
        "paths",
        "input.npy",
        "--freq",
        "2e9:3e9",
        "--tx",
        "ura:4x4",
        "--rx",
        "ura:4x4",
        "--method",
        "grid",
        status=2,
    )
    assert "--angle-step" in message
