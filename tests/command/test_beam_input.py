"""`beampath beam` with array errors, degenerate data and invalid options."""

from pathlib import Path

import numpy as np
import pytest
from beam_model import (
    Scene,
    compute_direction,
    compute_steering,
    draw_gaussian,
    get_weights,
    make_linear_array,
    parse_list,
    to_decibels,
)
from test_beam import ARRAY_OPTIONS, PAPER_SCENE, ULA, solve_beam

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture
def cable_gains(rng):
    return 10 ** (rng.uniform(-3, 3, 10) / 20) * np.exp(2j * np.pi * rng.random(10))


def test_calibration_and_reference_correct_cable_gains(beampath, rng, cable_gains):
    scene = Scene(cable_gains[:, None] * PAPER_SCENE.responses)
    data = scene.draw_snapshots(rng)
    np.savetxt(
        "cables.csv",
        np.c_[2 * to_decibels(abs(cable_gains)), np.degrees(np.angle(cable_gains))],
        delimiter=",",
    )
    beampath.save_array(
        Scene(cable_gains[:, None] * compute_steering(ULA, [-25]), snr_db=50).draw_snapshots(rng),
        "reference.npy",
    )
    assert solve_beam(beampath, data, *ARRAY_OPTIONS)[1]["unexplained_db"] > -10
    for options in (
        ("--calibration", "cables.csv"),
        ("--reference", "reference.npy", "--reference-direction", -25),
    ):
        weights, summary = solve_beam(beampath, data, *ARRAY_OPTIONS, *options)
        assert summary["unexplained_db"] < -45
        assert scene.compute_gain_db(weights) > scene.compute_mvdr_gain_db() - 1.5


def test_fits_inverted_element(beampath, rng):
    scene = Scene(np.where(np.arange(10) == 3, -1, 1)[:, None] * PAPER_SCENE.responses)
    weights, summary = solve_beam(beampath, scene.draw_snapshots(rng), *ARRAY_OPTIONS)
    assert (summary["model"], summary["inverted_elements"]) == ("array-errors", 3)
    assert summary["unexplained_db"] > -8
    assert scene.compute_gain_db(weights) > 9.3
    assert "180 degrees" in beampath("beam", "input.npy", *ARRAY_OPTIONS).stderr


def test_mask_holds_with_inverted_element(beampath, rng):
    signs = np.where(np.arange(10) == 3, -1, 1)[:, None]
    weights, summary = solve_beam(
        beampath, Scene(signs * PAPER_SCENE.responses).draw_snapshots(rng), *ARRAY_OPTIONS, "--sidelobe", -12
    )
    azimuths = np.arange(-90, 90, 0.1)
    pattern = abs(weights.conj() @ (signs * compute_steering(ULA, np.r_[10, azimuths]))) ** 2
    outside = abs(np.sin(np.radians(azimuths)) - np.sin(np.radians(10))) > 0.2
    peak_db = to_decibels(pattern[1:][outside].max() / pattern[0])
    assert peak_db < -11.9 and summary["peak_sidelobe_db"] == pytest.approx(peak_db, abs=0.1)


def test_conjugate_option_inverts_phase_convention(beampath, rng):
    data = PAPER_SCENE.draw_snapshots(rng)
    baseline, _ = solve_beam(beampath, data, *ARRAY_OPTIONS)
    conjugated, summary = solve_beam(beampath, data.conj(), *ARRAY_OPTIONS, "--conjugate")
    assert PAPER_SCENE.compute_gain_db(conjugated.conj()) == pytest.approx(
        PAPER_SCENE.compute_gain_db(baseline), abs=0.02
    )
    assert summary["wanted_az_deg"] == pytest.approx(10, abs=0.2)


def test_reports_grating_lobes_and_mirror_ambiguity(beampath):
    assert "aliases (grating lobes) at -30.0" in beampath("beam", "--array", "ula:8:1", "--look", 30).stderr
    assert beampath("beam", "--array", "ula:8", "--look", 30).stderr == ""
    assert "mirror image 60,0" in beampath.get_error_message(
        "beam", "--array", "ula:8", "--look", 120, status=2
    )
    assert "mirror image 30,20" in beampath.get_error_message(
        "beam", "--array", "uca:8:0.6", "--look", "30,-20", status=2
    )


@pytest.mark.parametrize("look", [-50, -10, 30])
def test_distinguishes_desired_source_from_its_alias(beampath, rng, look):
    scene = Scene(compute_steering(make_linear_array(8, 1.5), [look + 0.5, look + 14]), snr_db=20)
    data = beampath.save_array([scene.draw_snapshots(rng) for _ in range(10)])
    weights = get_weights(beampath.run_table("beam", data, "--array", "ula:8:1.5", "--look", look))
    assert min(scene.compute_gain_db(w) for w in weights) > scene.compute_mvdr_gain_db() - 0.7


def test_suggests_axes_for_transposed_input(beampath, rng):
    data = PAPER_SCENE.draw_snapshots(rng)
    assert "--axes sample,element" in beampath.get_error_message(
        "beam", beampath.save_array(data.T), *ARRAY_OPTIONS
    )
    assert (
        PAPER_SCENE.compute_gain_db(
            solve_beam(beampath, data.T, *ARRAY_OPTIONS, "--axes", "sample,element")[0]
        )
        > 9.5
    )


@pytest.mark.parametrize("scale", [1e-18, 1e-6, 3e4, 1e15])
def test_input_scale_affects_only_noise_power(beampath, rng, scale):
    data = PAPER_SCENE.draw_snapshots(rng)
    (baseline, first), (scaled, second) = (
        solve_beam(beampath, factor * data, *ARRAY_OPTIONS) for factor in (1, scale)
    )
    np.testing.assert_allclose(scaled, baseline, atol=1e-3)
    assert second["noise_db"] - first["noise_db"] == pytest.approx(2 * to_decibels(scale), abs=0.01)


@pytest.mark.parametrize("as_covariance", [False, True])
def test_handles_noiseless_input(beampath, rng, as_covariance):
    data = PAPER_SCENE.responses @ draw_gaussian(rng, 4, 50)
    options = ["--covariance"] * as_covariance
    weights, summary = solve_beam(
        beampath, data @ data.conj().T if as_covariance else data, *ARRAY_OPTIONS, *options
    )
    np.testing.assert_allclose(np.sort(parse_list(summary["interferer_az_deg"])), [-48, -41, -28], atol=0.01)
    assert PAPER_SCENE.compute_gain_db(weights) > 9.5


def test_rejects_magnitude_only_input(beampath, rng):
    assert "phase is needed" in beampath.get_error_message(
        "beam", beampath.save_array(abs(PAPER_SCENE.draw_snapshots(rng))), *ARRAY_OPTIONS
    )


@pytest.mark.parametrize("fault", ["zero", "nan", "noise"])
@pytest.mark.parametrize("method", ["robust", "mvdr"])
def test_reports_and_excludes_dead_element(beampath, rng, fault, method):
    scene = Scene((np.arange(10) != 6)[:, None] * compute_steering(ULA, [10, -40]))
    data = scene.draw_snapshots(rng)
    data[6] *= {"zero": 0, "nan": np.nan, "noise": 1}[fault]
    weights, summary = solve_beam(beampath, data, *ARRAY_OPTIONS, "--method", method)
    assert (summary["dead_count"], summary["dead_elements"]) == (1, 6)
    assert scene.compute_gain_db(weights) > 8.5
    assert "element 6" in beampath("beam", "input.npy", *ARRAY_OPTIONS).stderr


def test_drops_only_snapshots_with_missing_samples(beampath, rng):
    data = PAPER_SCENE.draw_snapshots(rng)
    clean, _ = solve_beam(beampath, data[:, 20:], *ARRAY_OPTIONS)
    data[rng.integers(10, size=20), np.arange(20)] = np.nan
    np.testing.assert_allclose(solve_beam(beampath, data, *ARRAY_OPTIONS)[0], clean, atol=1e-4)


@pytest.mark.parametrize(("count", "min_gain_db"), [(1, 7), (2, 8.5), (5, 9.3)])
def test_handles_fewer_snapshots_than_elements(beampath, rng, count, min_gain_db):
    scene = Scene(compute_steering(ULA, [10, -40, 42]))
    weights = get_weights(
        beampath.run_table(
            "beam", beampath.save_array([scene.draw_snapshots(rng, count) for _ in range(30)]), *ARRAY_OPTIONS
        )
    )
    assert np.median([scene.compute_gain_db(w) for w in weights]) > min_gain_db


@pytest.mark.parametrize("phase_error_deg", [0, 3])
def test_coherent_multipath_does_not_cancel_desired_signal(beampath, rng, phase_error_deg):
    errors = np.exp(1j * np.radians(rng.normal(0, phase_error_deg, (10, 1))))
    desired, echo, interferer = (errors * compute_steering(ULA, [10, -25, 50])).T
    data = Scene(np.c_[desired + 0.7j * echo, interferer], snr_db=20).draw_snapshots(rng)
    assert (
        Scene(np.c_[desired, interferer]).compute_gain_db(solve_beam(beampath, data, *ARRAY_OPTIONS)[0]) > 8
    )


def test_skips_unusable_frames(beampath, rng):
    frames = np.array([PAPER_SCENE.draw_snapshots(rng) for _ in range(5)])
    frames[1], frames[2], frames[3, 4, 5] = 0, np.nan, np.inf
    process = beampath(
        "beam", beampath.save_array(frames), *ARRAY_OPTIONS, "--summary", "summary.csv", "-o", "weights.csv"
    )
    assert list(beampath.read_table("summary.csv")["status"]) == ["ok", "zero", "empty", "infinite", "ok"]
    assert set(beampath.read_table("weights.csv")["frame"]) == {0, 4}
    assert process.stderr.count("skipped") == 3


def test_rejects_invalid_covariance(beampath, rng):
    non_hermitian, indefinite = (
        PAPER_SCENE.compute_interference() + 50 * draw_gaussian(rng, 10, 10),
        PAPER_SCENE.compute_interference() - 100 * np.eye(10),
    )
    assert "not Hermitian" in beampath.get_error_message(
        "beam", beampath.save_array(non_hermitian), *ARRAY_OPTIONS, "--covariance"
    )
    assert "negative eigenvalue" in beampath.get_error_message(
        "beam", beampath.save_array(indefinite), *ARRAY_OPTIONS, "--covariance"
    )


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("extra", [(), ("--bits", 1), ("--sidelobe", -6), ("--method", "mvdr")])
def test_handles_arrays_of_one_to_three_elements(beampath, rng, count, extra):
    scene = Scene(compute_steering(make_linear_array(count), [0]))
    weights, _ = solve_beam(beampath, scene.draw_snapshots(rng), "--array", f"ula:{count}", *extra)
    assert scene.compute_gain_db(weights) == pytest.approx(to_decibels(count), abs=0.7)


@pytest.mark.parametrize(
    ("options", "table", "status", "expected_message"),
    [
        ("", "", 2, "--array is needed"),
        ("--array ura:33x32", "", 2, "limit for beams is 1024"),
        ("--array ula:4:0.1m", "", 2, "--carrier is needed"),
        ("--array ula:4 --look 0,95", "", 2, "is not a valid direction"),
        ("--array ula:4 --look t.csv", "az\n10\n150\n", 1, "row 1: 150,0 is outside the array's view"),
        ("--array ula:4 --null 5", "", 2, "within the look tolerance"),
        ("--array ula:4 --null -40,50", "", 2, "put / between directions"),
        ("--array ula:4 --taper taylor:x", "", 2, "taylor:SLL[:NBAR]"),
        ("--array uca:8:0.6 --taper taylor:20", "", 2, "needs a line or a ura"),
        ("--array ula:3 --taper t.csv", "1\n1\n", 1, "2 amplitudes but --array has 3"),
        ("--array ula:3 --taper t.csv", "-3\n0\n-3\n", 1, "not in dB"),
        ("--array ula:4 --sidelobe 15", "", 2, "outside -100 to 0"),
        ("--array ula:4 --states t.csv", "0,0,0\n1,0,90\n1,0,180\n", 1, "code 1 is repeated"),
        ("--array ula:4 --states t.csv", "0.5,0,0\n1,0,90\n", 1, "not a whole number"),
        ("--array ula:4 --states t.csv --bits 2", "0,0,0\n1,0,90\n", 2, "give one of them"),
        ("--array ula:4 --bits 4 --method mvdr", "", 2, "does not support --bits"),
        ("--array ula:4 --calibration t.csv", "0,0\n0,10\n", 1, "2 rows but --array has 4"),
        ("--array ula:4 --snapshots 10", "", 2, "requires --covariance"),
    ],
)
def test_rejects_invalid_options(beampath, options, table, status, expected_message):
    Path("t.csv").write_text(table)
    assert expected_message in beampath.get_error_message("beam", *options.split(), status=status)


@pytest.mark.skipif(not (DATA / "lofar").exists(), reason="requires the LOFAR station's covariance")
def test_locates_sources_in_lofar_data(beampath):
    """Cas A, Cyg A and the Sun, each 22 to 24 dB below the noise of one dipole."""
    options = (
        "--covariance",
        "--array",
        DATA / "lofar/positions.csv",
        "--carrier",
        68359375,
        "--look",
        "0,90",
    )
    _, summary = solve_beam(beampath, np.load(DATA / "lofar/covariance.npy"), *options)
    estimated_directions = compute_direction(
        parse_list(summary["interferer_az_deg"]), parse_list(summary["interferer_el_deg"])
    )
    true_directions = compute_direction([150, 154, -7.6], [68.9, 32.6, 35.2])
    assert summary["dead_elements"] == 46
    assert np.degrees(np.arccos((estimated_directions * true_directions).sum(axis=1))).max() < 1.5
