"""`paths` against channels from the NumPy model: accuracy, path counts and standard errors."""

import numpy as np
import pytest
from channel_model import (
    HALF_WAVELENGTH,
    PAPER_LINK,
    SPEED_OF_LIGHT,
    Link,
    add_noise,
    compute_direction,
    compute_error_db,
    compute_z_scores,
    count_paths,
    draw_paths,
    get_frame_paths,
    make_circular_array,
    make_planar_array,
    match_paths,
)
from conftest import draw_noise

BAND = np.linspace(2e9, 3e9, 96)
LINEAR_ARRAY = make_planar_array(1, 6, HALF_WAVELENGTH)
FRONT_SECTOR = (-60, 60)
SIX_PARAMETER_RANGES = {
    "aod_deg": FRONT_SECTOR,
    "eod_deg": (-40, 40),
    "aoa_deg": FRONT_SECTOR,
    "eoa_deg": (-40, 40),
    "doppler_hz": (-450, 450),
}
GEOMETRY_RNG = np.random.default_rng(7)

# Name: (link, parameter ranges of its paths, extra options).
LINKS = {
    "paper": (PAPER_LINK, {"aod_deg": FRONT_SECTOR, "aoa_deg": FRONT_SECTOR}, ["--distance", "2:20"]),
    "one antenna": (Link(BAND), {}, []),
    "odd tone count": (Link(BAND[:75], tx=LINEAR_ARRAY[:3]), {"aod_deg": FRONT_SECTOR}, []),
    "tones in FFT order": (Link(np.fft.fftshift(BAND), rx=LINEAR_ARRAY), {"aoa_deg": FRONT_SECTOR}, []),
    "uneven tones": (
        Link(GEOMETRY_RNG.uniform(2e9, 3e9, 70), rx=LINEAR_ARRAY),
        {"aoa_deg": FRONT_SECTOR},
        ["--distance", "0:25"],
    ),
    "two bands": (Link(np.r_[BAND[:24], BAND[-24:]], rx=LINEAR_ARRAY), {"aoa_deg": FRONT_SECTOR}, []),
    "line along x": (Link(BAND, rx=LINEAR_ARRAY[:, [1, 0, 2]]), {"aoa_deg": (30, 150)}, []),
    "line along z": (Link(BAND, rx=LINEAR_ARRAY[:, [0, 2, 1]]), {"eoa_deg": FRONT_SECTOR}, []),
    "oblique line": (
        Link(BAND, rx=np.outer(LINEAR_ARRAY[:, 1], compute_direction(120))),
        {"aoa_deg": (-30, 90)},
        [],
    ),
    "rear half-plane of a line": (Link(BAND, rx=LINEAR_ARRAY), {"aoa_deg": (120, 240)}, ["--aoa", "90:270"]),
    "long sparse line": (Link(BAND, rx=5 * LINEAR_ARRAY), {"aoa_deg": FRONT_SECTOR}, []),
    "long line": (Link(BAND, rx=make_planar_array(1, 24, HALF_WAVELENGTH)), {"aoa_deg": FRONT_SECTOR}, []),
    "wide panel": (
        Link(BAND[::2], rx=make_planar_array(4, 6, HALF_WAVELENGTH)),
        {"aoa_deg": FRONT_SECTOR, "eoa_deg": FRONT_SECTOR},
        [],
    ),
    "x-z plane": (
        Link(BAND, rx=make_planar_array(3, 3, HALF_WAVELENGTH)[:, [1, 0, 2]]),
        {"aoa_deg": (30, 150), "eoa_deg": FRONT_SECTOR},
        [],
    ),
    "plane, fixed elevation": (
        Link(BAND, rx=make_planar_array(3, 3, HALF_WAVELENGTH)),
        {"aoa_deg": FRONT_SECTOR},
        ["--eoa", 0],
    ),
    "ring": (Link(BAND, rx=make_circular_array(8, 0.08)), {"aoa_deg": (-180, 180), "eoa_deg": (20, 80)}, []),
    "ring, fixed elevation": (
        Link(BAND, rx=make_circular_array(5, 0.05)),
        {"aoa_deg": (-180, 180)},
        ["--eoa", 0],
    ),
    "random volume off the origin": (
        Link(BAND, rx=GEOMETRY_RNG.uniform(0.4, 0.6, (10, 3))),
        {"aoa_deg": (-180, 180), "eoa_deg": (-80, 80)},
        [],
    ),
    "six parameters": (
        Link(
            BAND[::2], make_planar_array(2, 2, HALF_WAVELENGTH), make_planar_array(2, 3, HALF_WAVELENGTH), 4
        ),
        SIX_PARAMETER_RANGES,
        [],
    ),
    "switched sounder": (
        Link(
            BAND[::2],
            make_planar_array(2, 2, HALF_WAVELENGTH),
            make_planar_array(2, 3, HALF_WAVELENGTH),
            4,
            offsets=GEOMETRY_RNG.permutation(24).reshape(4, 6) / 24e3,
        ),
        SIX_PARAMETER_RANGES,
        [],
    ),
}


def draw_paper_paths(rng, frames, count, **ranges):
    return draw_paths(
        rng,
        frames,
        count,
        **{"distance_m": (5, 15), "aod_deg": FRONT_SECTOR, "aoa_deg": FRONT_SECTOR} | ranges,
    )


def assert_standard_normal(errors):
    for name, values in errors.items():
        assert abs(values).max() < 5.5, name
        assert 0.85 < values.std() < 1.15, name


@pytest.mark.parametrize("name", LINKS)
def test_recovers_all_paths_with_calibrated_standard_errors(beampath, rng, name):
    link, ranges, options = LINKS[name]
    truth = draw_paths(rng, 80, 3, distance_m=(3, 12), **ranges)
    estimates = link.estimate_paths(beampath, add_noise(rng, link.synthesise_channel(truth), 10), *options)
    assert count_paths(estimates, 80).min() == 3 and count_paths(estimates, 80).mean() < 3.04
    assert_standard_normal(compute_z_scores(estimates, truth))
    measured = {name for name in estimates if name in (*SIX_PARAMETER_RANGES, "distance_m")}
    assert measured == set(truth) - {"gain"}


@pytest.mark.parametrize("name", LINKS)
def test_noiseless_estimates_reconstruct_channel(beampath, rng, name):
    link, ranges, options = LINKS[name]
    channel = link.synthesise_channel(draw_paths(rng, 4, 4, distance_m=(3, 12), **ranges))
    estimates = link.estimate_paths(beampath, channel, *options)
    assert list(count_paths(estimates, 4)) == [4] * 4
    for frame in range(4):
        assert (
            compute_error_db(link.synthesise_channel(get_frame_paths(estimates, frame))[0], channel[frame])
            < -70
        )


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 3e4, 1e30])
def test_input_scale_affects_only_gains(beampath, rng, scale):
    channel = add_noise(rng, PAPER_LINK.synthesise_channel(draw_paper_paths(rng, 3, 3)), 20)
    unscaled, scaled = (PAPER_LINK.estimate_paths(beampath, channel * factor) for factor in (1, scale))
    for name in ("distance_m", "aod_deg", "aoa_deg", "snr_db"):
        assert scaled[name] == pytest.approx(unscaled[name], abs=0.02)
    assert scaled["power_db"] == pytest.approx(unscaled["power_db"] + 20 * np.log10(scale), abs=0.01)


def test_results_are_invariant_to_threads_and_batching(beampath, rng):
    channel = add_noise(rng, PAPER_LINK.synthesise_channel(draw_paper_paths(rng, 40, 3)), 5)
    serial, parallel = (PAPER_LINK.estimate_paths(beampath, channel, "--threads", n) for n in (1, 3))
    last = PAPER_LINK.estimate_paths(beampath, channel[-1:])
    for name in set(serial) - {"frame"}:
        assert np.array_equal(serial[name], parallel[name])
        assert np.array_equal(serial[name][serial["frame"] == 39], last[name])


def test_errors_attain_cramer_rao_bound(beampath, rng):
    link, point, count = (
        Link(BAND, LINEAR_ARRAY[:4], LINEAR_ARRAY[2:]),
        np.array([7.3, 25.0, -40.0, 1.0, 0.0]),
        500,
    )

    def synthesise_channel(values):
        names = ("distance_m", "aod_deg", "aoa_deg")
        return link.synthesise_channel(
            {n: np.array([[v]]) for n, v in zip(names, values, strict=False)}
            | {"gain": np.array([[values[3] + 1j * values[4]]])}
        )

    jacobian = np.array(
        [
            (synthesise_channel(point + step) - synthesise_channel(point - step)).ravel() / 2e-6
            for step in 1e-6 * np.eye(5)
        ]
    )
    bound = np.sqrt(np.diag(np.linalg.inv(2 * (jacobian.conj() @ jacobian.T).real)))
    estimates = link.estimate_paths(
        beampath, add_noise(rng, synthesise_channel(point).repeat(count, 0), 0), "--paths", 1
    )
    for i, name in enumerate(("distance_m", "aod_deg", "aoa_deg")):
        assert np.sqrt(np.mean((estimates[name] - point[i]) ** 2)) == pytest.approx(bound[i], rel=0.1)
    centre_phase_deg = -360 * point[0] * BAND.mean() / SPEED_OF_LIGHT
    assert_standard_normal(
        {
            "power": estimates["power_db"] / estimates["power_std_db"],
            "phase": ((estimates["phase_deg"] - centre_phase_deg + 180) % 360 - 180)
            / estimates["phase_std_deg"],
        }
    )
    assert estimates["snr_db"].mean() == pytest.approx(10 * np.log10(16 * 96), abs=0.2)


@pytest.mark.parametrize(
    "link", [Link(BAND[:32], rx=LINEAR_ARRAY), Link(BAND), Link(BAND[:1], rx=LINEAR_ARRAY)]
)
def test_false_alarm_rate_on_noise(beampath, rng, link):
    frames = draw_noise(rng, 3000, 1, 1, len(link.rx), len(link.freq))
    assert np.mean(count_paths(link.estimate_paths(beampath, frames), 3000) > 0) < 0.007
    assert (
        0.005
        < np.mean(count_paths(link.estimate_paths(beampath, frames, "--false-alarm", 0.1), 3000) > 0)
        < 0.1
    )


def test_estimates_angles_from_single_tone(beampath, rng):
    link = Link(BAND[48:49], rx=make_planar_array(1, 16, HALF_WAVELENGTH))
    truth = draw_paths(rng, 100, 3, "aoa_deg", aoa_deg=FRONT_SECTOR)
    estimates = link.estimate_paths(beampath, add_noise(rng, link.synthesise_channel(truth), 25))
    assert "distance_m" not in estimates and count_paths(estimates, 100).min() == 3
    assert np.mean(abs(compute_z_scores(estimates, truth)["aoa_deg"]) < 1.96) == pytest.approx(0.95, abs=0.04)


def test_squint_resolves_endfire_ambiguity(beampath, rng):
    truth = draw_paper_paths(rng, 60, 1, aod_deg=(78, 90), aoa_deg=(-90, -78))
    estimates = PAPER_LINK.estimate_paths(beampath, add_noise(rng, PAPER_LINK.synthesise_channel(truth), 5))
    assert abs(estimates["aod_deg"] - truth["aod_deg"][:, 0]).max() < 5
    assert abs(estimates["aoa_deg"] - truth["aoa_deg"][:, 0]).max() < 5


def test_resolves_paths_within_one_resolution_cell(beampath, rng):
    truth = {
        "distance_m": np.array([[8, 8.1]]),
        "aod_deg": np.array([[5, 12]]),
        "aoa_deg": np.array([[0, -6]]),
        "gain": np.array([[1, 0.8j]]),
    }
    estimates = PAPER_LINK.estimate_paths(beampath, add_noise(rng, PAPER_LINK.synthesise_channel(truth), 30))
    assert estimates["distance_m"] == pytest.approx([8, 8.1], abs=0.005)


def test_recovers_forty_paths(beampath, rng):
    truth = draw_paths(rng, 2, 40, None, distance_m=(5, 40), aod_deg=FRONT_SECTOR, aoa_deg=FRONT_SECTOR)
    channel = add_noise(rng, PAPER_LINK.synthesise_channel(truth), 20)
    estimates = PAPER_LINK.estimate_paths(beampath, channel)
    assert list(count_paths(estimates, 2)) == [40, 40]
    assert abs(match_paths(estimates, truth)["distance_m"] - truth["distance_m"]).max() < 0.02
    assert (
        "--max-paths"
        in beampath(
            "paths",
            "input.npy",
            "--axes",
            "frame,time,tx,rx,freq",
            *PAPER_LINK.write_options(beampath.directory),
            "--max-paths",
            5,
        ).stderr
    )


def test_strong_out_of_range_path_causes_no_false_paths(beampath, rng):
    truth = draw_paper_paths(rng, 20, 2)
    channel = PAPER_LINK.synthesise_channel(truth) + 5 * PAPER_LINK.synthesise_channel(
        draw_paper_paths(rng, 20, 2, distance_m=(15.2, 24))
    )
    estimates = PAPER_LINK.estimate_paths(beampath, add_noise(rng, channel, 40), "--distance", "5:15")
    assert list(count_paths(estimates, 20)) == [2] * 20
    assert abs(compute_z_scores(estimates, truth)["distance_m"]).max() < 5


@pytest.mark.parametrize(
    ("tones", "far_m", "far_count"),
    [
        (GEOMETRY_RNG.uniform(2e9, 3e9, 96), (17, 60), 1),
        (BAND + GEOMETRY_RNG.uniform(-1e6, 1e6, 96), (17, 45), 1),
        (np.linspace(2e9, 3e9, 256)[GEOMETRY_RNG.random(256) > 0.3], (17, 70), 14),
    ],
    ids=["uneven", "nearly even", "many paths with missing tones"],
)
@pytest.mark.parametrize("element_count", [1, 4])
def test_out_of_range_leakage_masks_no_path(beampath, rng, tones, far_m, far_count, element_count):
    link = Link(tones, rx=LINEAR_ARRAY[:element_count] - LINEAR_ARRAY[:element_count].mean(0))
    truth = draw_paths(rng, 20, 2, distance_m=(5, 15), aoa_deg=FRONT_SECTOR)
    far = link.synthesise_channel(draw_paths(rng, 20, far_count, distance_m=far_m, aoa_deg=FRONT_SECTOR))
    channel = link.synthesise_channel(truth) + 6 * far + 0.05 * draw_noise(rng, *far.shape)
    estimates = link.estimate_paths(beampath, channel, "--distance", "5:15")
    assert list(count_paths(estimates, 20)) == [2] * 20
    assert (
        abs(
            compute_z_scores(estimates, {name: truth[name] for name in ("distance_m", "gain")})["distance_m"]
        ).max()
        < 5
    )


@pytest.mark.parametrize("options", [[], ["--paths", 12]])
@pytest.mark.parametrize("tone_count", [241, 256])
def test_leakage_from_missing_tones_masks_no_weak_path(beampath, rng, tone_count, options):
    tones = np.linspace(2e9, 3e9, tone_count)
    link = Link(tones[np.r_[True, rng.random(tone_count - 2) > 0.15, True]], rx=LINEAR_ARRAY)
    truth = draw_paths(rng, 20, 12, distance_m=(-1, 65), aoa_deg=FRONT_SECTOR)
    truth["gain"] *= 10 ** -rng.uniform(0, 2, (20, 12))
    estimates = link.estimate_paths(beampath, add_noise(rng, link.synthesise_channel(truth), 50), *options)
    assert list(count_paths(estimates, 20)) == [12] * 20
    assert abs(compute_z_scores(estimates, truth)["distance_m"]).max() < 5


def test_distances_wrap_into_range_with_consistent_gains(beampath, rng):
    link = Link(BAND + 3e6, rx=LINEAR_ARRAY)
    span = SPEED_OF_LIGHT / (BAND[1] - BAND[0])
    truth = {
        "distance_m": np.array([[span - 1.19], [span + 5]]),
        "aoa_deg": np.zeros((2, 1)),
        "gain": np.ones((2, 1)),
    }
    estimates = link.estimate_paths(beampath, link.synthesise_channel(truth))
    assert estimates["distance_m"] % span == pytest.approx([span - 1.19, 5], abs=1e-4)
    assert (
        compute_error_db(
            link.synthesise_channel(get_frame_paths(estimates)), link.synthesise_channel(truth)[:1]
        )
        < -70
    )


def test_handles_randomly_missing_samples(beampath, rng):
    link = Link(BAND, LINEAR_ARRAY[:3], LINEAR_ARRAY)
    truth = draw_paper_paths(rng, 60, 3)
    channel = add_noise(rng, link.synthesise_channel(truth), 10)
    channel[rng.random(channel.shape) < 0.3] = np.nan
    estimates = link.estimate_paths(beampath, channel, "--summary", "summary.csv")
    assert count_paths(estimates, 60).mean() == pytest.approx(3, abs=0.04)
    assert_standard_normal(compute_z_scores(estimates, truth))
    assert list(beampath.read_table("summary.csv")["missing_samples"]) == list(
        np.isnan(channel).sum((1, 2, 3, 4))
    )


def test_missing_tones_cause_no_false_paths(beampath, rng):
    link = Link(np.linspace(2e9, 3e9, 53))
    channel = link.synthesise_channel(draw_paths(rng, 100, 3, distance_m=(1, 13)))
    channel[..., rng.random(53) < 0.15] = np.nan
    assert list(count_paths(link.estimate_paths(beampath, channel), 100)) == [3] * 100


def test_summary_reports_noise_and_explained_power(beampath, rng):
    channel = PAPER_LINK.synthesise_channel(draw_paper_paths(rng, 10, 3))
    PAPER_LINK.estimate_paths(
        beampath, add_noise(rng, channel, 10), "--distance", "5:15", "--summary", "summary.csv"
    )
    summary = beampath.read_table("summary.csv")
    assert summary["noise_db"] == pytest.approx(
        10 * np.log10(np.mean(abs(channel) ** 2, (1, 2, 3, 4))) - 10, abs=0.6
    )
    assert summary["explained"] == pytest.approx(10 / 11, abs=0.012)
    assert np.isnan(summary["diffuse_db"]).all()
