"""`beampath beam`: numerical results. test_beam_input.py covers non-ideal and invalid input."""

import itertools

import numpy as np
import pytest
from beam_model import (
    Scene,
    compute_direction,
    compute_steering,
    draw_gaussian,
    get_weights,
    make_linear_array,
    make_rectangular_array,
    parse_list,
    to_decibels,
)
from scipy.optimize import minimize
from scipy.signal.windows import taylor

ULA = make_linear_array(10)
PAPER_SCENE = Scene(compute_steering(ULA, [10, -48, -41, -28]))
PRESET = ("--preset", "ula10", "--look", 10)
ARRAY_OPTIONS = ("--array", "ula:10", "--look", 10)
TAPER = taylor(10, 4, 18) / taylor(10, 4, 18).max()


def solve_beam(beampath, data, *options):
    """Returns the weights and the summary of the first frame."""
    inputs = () if data is None else (beampath.save_array(data),)
    table = beampath.run_table("beam", *inputs, *options, "--summary", "summary.csv")
    return get_weights(table)[0], {
        name: column[0] for name, column in beampath.read_table("summary.csv").items()
    }


def compute_sidelobe_steering(positions, look, width, step):
    sine = np.sin(np.radians(look))
    sines = np.r_[np.arange(sine - width, -1, -step), np.arange(sine + width, 1, step), -1, 1]
    return compute_steering(positions, np.degrees(np.arcsin(sines)))


def test_direct_matches_scipy(beampath):
    desired, covariance, sidelobes = (
        PAPER_SCENE.responses[:, 0],
        PAPER_SCENE.compute_interference(),
        compute_sidelobe_steering(ULA, 10, 0.22, 0.004),
    )

    def make_weights(phases):
        return TAPER * desired * np.exp(1j * phases)

    def compute_mask_slack(phases):
        return 10**-1.5 - abs(make_weights(phases).conj() @ sidelobes / TAPER.sum()) ** 2

    optimum = minimize(
        lambda x: -PAPER_SCENE.compute_gain_db(make_weights(x)),
        np.zeros(10),
        constraints={"type": "ineq", "fun": compute_mask_slack},
    )
    weights, _ = solve_beam(beampath, covariance, *PRESET, "--covariance", "--method", "direct")
    assert PAPER_SCENE.compute_gain_db(weights) == pytest.approx(-optimum.fun, abs=0.03)
    np.testing.assert_allclose(abs(weights), TAPER, atol=1e-6)


def draw_responses(rng, frames, interferers):
    sines = np.sin(np.radians(10)) + rng.uniform(0.22, 1.78, (frames, interferers))
    return [compute_steering(ULA, np.r_[10, np.degrees(np.arcsin((row + 1) % 2 - 1))]) for row in sines]


def solve_direct(beampath, scenes, *options):
    data = beampath.save_array([scene.compute_interference() for scene in scenes])
    return get_weights(beampath.run_table("beam", data, *options, "--covariance", "--method", "direct"))


def test_mask_preserves_nulls_on_strong_interferers(beampath, rng):
    """Weights for weaker interference satisfy the same mask, so they win only if the search failed."""
    responses = draw_responses(rng, 200, 3)
    strong, weak = ([Scene(each, inr_db=inr_db) for each in responses] for inr_db in (60, 50))
    strong_weights, weak_weights = (solve_direct(beampath, scenes, *PRESET) for scenes in (strong, weak))
    losses_db = [
        scene.compute_gain_db(b) - scene.compute_gain_db(a)
        for scene, a, b in zip(strong, strong_weights, weak_weights, strict=True)
    ]
    assert max(losses_db) < 20
    assert np.mean(np.array(losses_db) > 1) <= 0.01


def test_coarse_quantisation_limits_null_depth(beampath, rng):
    """On a short array, the deepest nulls cost most of the gain, and quantisation then fills them."""
    responses = [
        compute_steering(make_linear_array(8, 0.35), np.r_[0, rng.uniform(25, 90, 4) * [1, 1, -1, -1]])
        for _ in range(100)
    ]
    strong, weak = ([Scene(each, inr_db=inr_db) for each in responses] for inr_db in (45, 20))
    strong_weights, weak_weights = (
        solve_direct(beampath, each, "--array", "ula:8:0.35", "--bits", 5) for each in (strong, weak)
    )
    assert (
        max(
            scene.compute_gain_db(b) - scene.compute_gain_db(a)
            for scene, a, b in zip(strong, strong_weights, weak_weights, strict=True)
        )
        < 3
    )


def test_sinr_bound_holds_under_strong_interference(beampath, rng):
    scenes = [Scene(each, inr_db=50) for each in draw_responses(rng, 20, 2)]
    solve_direct(beampath, scenes, *PRESET, "--bound", "--summary", "summary.csv")
    summary = beampath.read_table("summary.csv")
    assert np.all(summary["sinr_gain_db"] < summary["sinr_bound_db"] + 0.01)


def test_sinr_bound_holds_with_look_error(beampath, rng):
    """The mask is then relative to a higher gain than that toward the desired source."""
    scenes = [Scene(compute_steering(ULA, [13, azimuth])) for azimuth in np.linspace(17, 22, 10)]
    data = beampath.save_array([scene.draw_snapshots(rng) for scene in scenes])
    beampath("beam", data, *ARRAY_OPTIONS, "--sidelobe", -10, "--bound", "--summary", "summary.csv")
    summary = beampath.read_table("summary.csv")
    assert np.all(summary["sinr_gain_db"] < summary["sinr_bound_db"] + 0.01)


def test_local_minima_are_rare_with_many_interferers(beampath, rng):
    """The baseline is the best of 30 runs of alternating projections."""
    scenes = [Scene(each) for each in draw_responses(rng, 200, 6)]
    suboptimal_count = 0
    for scene, weights in zip(scenes, solve_direct(beampath, scenes, *ARRAY_OPTIONS), strict=True):
        inverse, candidates = np.linalg.inv(scene.compute_interference()), draw_gaussian(rng, 10, 30)
        for _ in range(100):
            candidates = inverse @ candidates
            candidates /= abs(candidates)
        suboptimal_count += max(map(scene.compute_gain_db, candidates.T)) > scene.compute_gain_db(weights) + 1
    assert suboptimal_count <= 3


@pytest.mark.parametrize(
    ("snr_db", "count", "loss_db"), [(-10, 150, 0.05), (25, 150, 0.05), (10, 20, 0.15), (10, 10, 0.25)]
)
def test_robust_approaches_true_covariance_solution(beampath, rng, snr_db, count, loss_db):
    best, _ = solve_beam(
        beampath, PAPER_SCENE.compute_interference(), *PRESET, "--covariance", "--method", "direct"
    )
    data = [Scene(PAPER_SCENE.responses, snr_db).draw_snapshots(rng, count) for _ in range(40)]
    gains = [
        PAPER_SCENE.compute_gain_db(w)
        for w in get_weights(beampath.run_table("beam", beampath.save_array(data), *PRESET))
    ]
    assert PAPER_SCENE.compute_gain_db(best) - np.mean(gains) < loss_db


def test_summary_matches_scene_and_pattern(beampath, rng):
    weights, summary = solve_beam(beampath, 3 * PAPER_SCENE.draw_snapshots(rng, 2000), *PRESET)
    response = abs(weights.conj() @ PAPER_SCENE.responses) ** 2
    peak = abs(weights.conj() @ compute_sidelobe_steering(ULA, 10, 0.22, 0.0005)).max()
    assert (summary["status"], summary["model"], summary["interferer_count"]) == ("ok", "plane-waves", 3)
    assert summary["look_gain_db"] == pytest.approx(to_decibels(response[0] / TAPER.sum() ** 2), abs=0.001)
    assert summary["peak_sidelobe_db"] == pytest.approx(2 * to_decibels(peak / TAPER.sum()), abs=0.005)
    assert summary["sinr_db"] == pytest.approx(10 + PAPER_SCENE.compute_gain_db(weights), abs=0.3)
    assert summary["noise_db"] == pytest.approx(to_decibels(9), abs=0.1)
    assert summary["wanted_az_deg"] == pytest.approx(10, abs=0.1)
    order = np.argsort(parse_list(summary["interferer_az_deg"]))
    np.testing.assert_allclose(parse_list(summary["interferer_az_deg"])[order], [-48, -41, -28], atol=0.05)
    np.testing.assert_allclose(parse_list(summary["interferer_inr_db"]), 30, atol=0.3)
    np.testing.assert_allclose(
        parse_list(summary["null_depth_db"])[order], to_decibels(response[1:] / response[0]), atol=6
    )


def test_summary_reports_self_cancellation_of_direct(beampath, rng):
    weights, summary = solve_beam(
        beampath, Scene(PAPER_SCENE.responses, 25).draw_snapshots(rng), *ARRAY_OPTIONS, "--method", "direct"
    )
    assert PAPER_SCENE.compute_gain_db(weights) < 3
    assert summary["sinr_gain_db"] == pytest.approx(PAPER_SCENE.compute_gain_db(weights), abs=1)


def test_summary_accounts_for_unmodelled_errors(beampath, rng):
    """The steering-vector errors are independent for every element and source."""
    scenes = [Scene(PAPER_SCENE.responses + 0.1 * draw_gaussian(rng, 10, 4), snr_db=20) for _ in range(40)]
    data = beampath.save_array([scene.draw_snapshots(rng) for scene in scenes])
    weights = get_weights(beampath.run_table("beam", data, *ARRAY_OPTIONS, "--summary", "summary.csv"))
    true_db = np.mean([scene.compute_gain_db(w) for scene, w in zip(scenes, weights, strict=True)])
    assert true_db < 4
    assert beampath.read_table("summary.csv")["sinr_gain_db"].mean() == pytest.approx(true_db, abs=2.5)


def test_excitations_are_conjugate_weights(beampath, rng):
    table = beampath.run_table("beam", beampath.save_array(PAPER_SCENE.draw_snapshots(rng)), *PRESET)
    excitations = table["amplitude"] * np.exp(1j * np.radians(table["phase_deg"]))
    np.testing.assert_allclose(excitations, get_weights(table)[0].conj(), atol=1e-5)
    assert "code" not in table


def test_mvdr_matches_closed_form(beampath):
    desired = PAPER_SCENE.responses[:, 0]
    covariance = PAPER_SCENE.compute_interference() + 100 * np.outer(desired, desired.conj())
    weights, _ = solve_beam(beampath, covariance, *ARRAY_OPTIONS, "--covariance", "--method", "mvdr")
    expected = np.linalg.solve(PAPER_SCENE.compute_interference(), desired)
    np.testing.assert_allclose(weights, expected / np.vdot(desired, expected), atol=1e-3)


def test_look_tolerance_selects_desired_source(beampath, rng):
    scene = Scene(compute_steering(ULA, [14, -40]), snr_db=20)
    within_tolerance, summary = solve_beam(beampath, scene.draw_snapshots(rng), *ARRAY_OPTIONS)
    assert scene.compute_gain_db(within_tolerance) > 9.5
    assert summary["wanted_az_deg"] == pytest.approx(14, abs=0.1)
    outside_tolerance, summary = solve_beam(
        beampath, scene.draw_snapshots(rng), *ARRAY_OPTIONS, "--look-tolerance", 2
    )
    assert scene.compute_gain_db(outside_tolerance) < -10
    assert summary["interferer_count"] == 2


@pytest.mark.parametrize(
    ("array", "expected"),
    [("ula:9", taylor(9, 3, 30)), ("ura:3x5", np.outer(taylor(3, 3, 30), taylor(5, 3, 30)))],
)
def test_taylor_taper_matches_scipy(beampath, array, expected):
    amplitudes = beampath.run_table("beam", "--array", array, "--taper", "taylor:30:3")["amplitude"]
    np.testing.assert_allclose(amplitudes, expected.ravel() / expected.max(), atol=1e-6)


@pytest.mark.parametrize(
    ("count", "taper", "sidelobe_limit_db", "width"),
    [(32, "uniform", -16, 0.07), (24, "taylor:40:6", -36, 0.16), (200, "taylor:25", -24, 0.015)],
)
def test_mask_holds_between_grid_points_on_linear_array(beampath, count, taper, sidelobe_limit_db, width):
    options = (
        "--array",
        f"ula:{count}",
        "--taper",
        taper,
        "--sidelobe",
        sidelobe_limit_db,
        "--mainlobe",
        width,
    )
    weights, summary = solve_beam(beampath, None, *options, "--look", 20, "--null", "-30/45")
    sidelobes = abs(
        weights.conj() @ compute_sidelobe_steering(make_linear_array(count), 20, width, 0.02 / count)
    )
    assert summary["status"] == "ok"
    assert (
        2
        * to_decibels(sidelobes.max() / abs(np.vdot(weights, compute_steering(make_linear_array(count), 20))))
        < sidelobe_limit_db + 0.01
    )
    assert parse_list(summary["null_depth_db"]).max() < -50


def test_mask_holds_for_narrow_lobes_near_main_lobe(beampath, rng):
    """Interferers just outside the main lobe create such lobes."""
    offsets = rng.choice([-1, 1], (1000, 3)) * rng.uniform(13, 35, (1000, 3))
    beampath.save_array(
        [Scene(compute_steering(ULA, np.r_[10, 10 + row])).compute_interference() for row in offsets]
    )
    weights = get_weights(
        beampath.run_table("beam", "input.npy", *PRESET, "--covariance", "--method", "direct")
    )
    peak = abs(weights.conj() @ compute_sidelobe_steering(ULA, 10, 0.22, 0.001)).max()
    assert 2 * to_decibels(peak / TAPER.sum()) < -14.99


@pytest.mark.parametrize("shape", ["rectangle", "irregular", "volume"])
def test_mask_holds_over_all_directions(beampath, rng, shape):
    positions = make_rectangular_array(6, 6) + rng.normal(0, 0.1, (36, 3)) * [0, 1, 1] * (
        shape != "rectangle"
    )
    if shape == "volume":
        positions = 0.4 * np.array(list(itertools.product(range(4), repeat=3)))
    np.savetxt("array.csv", positions, delimiter=",")
    width, sidelobe_limit_db = (0.7, -12) if shape == "volume" else (0.4, -14)
    options = (
        "--array",
        "array.csv",
        "--carrier",
        299792458,
        "--sidelobe",
        sidelobe_limit_db,
        "--mainlobe",
        width,
    )
    weights, summary = solve_beam(beampath, None, *options, "--look", "25,15", "--null", "-30,-10")
    limit = 180 if shape == "volume" else 90
    azimuth, elevation = (
        grid.ravel() for grid in np.meshgrid(np.arange(-limit, limit + 1), np.arange(-90, 91))
    )
    offsets = (compute_direction(azimuth, elevation) - compute_direction(25, 15))[
        :, 0 if shape == "volume" else 1 :
    ]
    outside = np.linalg.norm(offsets, axis=1) >= width
    peak = abs(weights.conj() @ compute_steering(positions, azimuth[outside], elevation[outside])).max()
    assert summary["status"] == "ok"
    assert (
        sidelobe_limit_db - 0.3
        < 2 * to_decibels(peak / abs(np.vdot(weights, compute_steering(positions, 25, 15))))
        < sidelobe_limit_db + 0.01
    )


def test_detects_sidelobes_at_visible_region_edge(beampath, rng):
    width, ring = 0.75, compute_direction(np.arange(12) * 30)
    looks = rng.uniform([-180, 60], [180, 75], (200, 2))
    np.savetxt("looks.csv", looks, delimiter=",")
    options = ("--array", "uca:12:1", "--look", "looks.csv", "--mainlobe", width, "--bits", 2)
    weights = get_weights(beampath.run_table("beam", *options, "--summary", "summary.csv"))
    peaks_db = beampath.read_table("summary.csv")["peak_sidelobe_db"]
    for beam, peak_db, (azimuth, elevation) in zip(weights, peaks_db, looks, strict=True):
        radius = np.cos(np.radians(elevation))
        offset_deg = np.degrees(np.arccos((1 + radius**2 - width**2) / (2 * radius)))
        gains = abs(
            beam.conj()
            @ compute_steering(ring, azimuth + np.array([0, offset_deg, -offset_deg]), [elevation, 0, 0])
        )
        assert 2 * to_decibels(gains[1:].max() / gains[0]) < peak_db + 0.005


def test_reports_infeasible_mask_with_cost(beampath, rng):
    process = beampath(
        "beam",
        beampath.save_array(PAPER_SCENE.draw_snapshots(rng)),
        *ARRAY_OPTIONS,
        "--sidelobe",
        -30,
        "--summary",
        "summary.csv",
    )
    summary = beampath.read_table("summary.csv")
    assert summary["status"][0] == "mask-not-met"
    assert -20 < summary["peak_sidelobe_db"][0] < -10
    assert "mask of -30 dB was not met" in process.stderr
    assert f"costs {summary['mask_cost_db'][0]:.1f} dB" in process.stderr


def test_reports_conflict_between_mask_and_nulls(beampath):
    scene = Scene(compute_steering(ULA, [10, 23.3, -5]))
    unmasked, _ = solve_beam(
        beampath, scene.compute_interference(), *ARRAY_OPTIONS, "--taper", "taylor:18", "--covariance"
    )
    masked, summary = solve_beam(
        beampath, scene.compute_interference(), *PRESET, "--sidelobe", -17, "--covariance"
    )
    assert summary["status"] == "ok"
    assert summary["mask_cost_db"] == pytest.approx(
        scene.compute_gain_db(unmasked) - scene.compute_gain_db(masked), abs=0.1
    )
    assert (
        "cannot both be met"
        in beampath("beam", "input.npy", *PRESET, "--sidelobe", -17, "--covariance").stderr
    )


def test_combines_specified_and_estimated_nulls(beampath, rng):
    weights, summary = solve_beam(
        beampath, Scene(compute_steering(ULA, [10, -40])).draw_snapshots(rng), *ARRAY_OPTIONS, "--null", 45
    )
    assert to_decibels(abs(weights.conj() @ compute_steering(ULA, [-40, 45]) / 10) ** 2).max() < -50
    np.testing.assert_allclose(parse_list(summary["interferer_az_deg"]), [-40, 45], atol=0.1)


@pytest.mark.parametrize(("width", "expects_warning"), [(0, False), (1, False), (12, True)])
def test_warns_if_widened_null_overlaps_main_lobe(beampath, width, expects_warning):
    process = beampath("beam", "--array", "ula:16", "--null", 7, "--null-width", width)
    assert ("spreads the null at azimuth 7.0 into the beam" in process.stderr) == expects_warning


@pytest.mark.parametrize("source", ["given", "robust", "direct"])
def test_widened_null_covers_moving_interferer(beampath, rng, source):
    data = (
        None
        if source == "given"
        else Scene(compute_steering(make_linear_array(16), [10, -30]), snr_db=0).draw_snapshots(rng)
    )
    options = (
        "--array",
        "ula:16",
        "--look",
        10,
        *(("--null", -30) if data is None else ("--method", source)),
    )
    peak_gain_db = [
        to_decibels(
            abs(weights.conj() @ compute_steering(make_linear_array(16), np.linspace(-32, -28, 21)) / 16) ** 2
        ).max()
        for weights, _ in (solve_beam(beampath, data, *options, "--null-width", width) for width in (0, 4))
    ]
    assert peak_gain_db[0] > -34
    assert peak_gain_db[1] < -42


def test_computes_beam_per_look_direction_without_data(beampath):
    np.savetxt("looks.csv", [-20, 0, 35], header="az", comments="")
    weights = get_weights(beampath.run_table("beam", "--array", "ula:10", "--look", "looks.csv"))
    np.testing.assert_allclose(weights, compute_steering(ULA, [-20, 0, 35]).T, atol=0.02)


@pytest.mark.parametrize("sidelobe_limit_db", [None, -9])
def test_discrete_search_matches_exhaustive_search(beampath, rng, sidelobe_limit_db):
    """Six elements whose states have non-uniform phases and gains."""
    states = 10 ** (rng.uniform(-2, 0, 7) / 20) * np.exp(1j * np.radians([0, 40, 95, 150, 200, 255, 300]))
    rows = np.c_[10 + np.arange(7), 2 * to_decibels(abs(states)), np.degrees(np.angle(states))]
    np.savetxt("states.csv", rows, delimiter=",", header="code,gain_db,phase_deg", comments="")
    scene = Scene(compute_steering(make_linear_array(6), [5, -38]), inr_db=20)
    combinations = np.array(list(itertools.product(states, repeat=6)))
    desired = abs(combinations @ scene.responses[:, 0])
    gains = to_decibels(
        desired**2
        / np.einsum("fi,ij,fj->f", combinations, scene.compute_interference(), combinations.conj()).real
    )
    options = ["--array", "ula:6", "--look", 5, "--states", "states.csv", "--covariance"]
    if sidelobe_limit_db:
        peaks = abs(combinations @ compute_sidelobe_steering(make_linear_array(6), 5, 0.35, 0.02)).max(axis=1)
        gains = gains[2 * to_decibels(peaks / desired) < sidelobe_limit_db]
        options += ["--sidelobe", sidelobe_limit_db, "--mainlobe", 0.35]
    table = beampath.run_table("beam", beampath.save_array(scene.compute_interference()), *options)
    np.testing.assert_allclose(
        get_weights(table)[0].conj(), states[table["code"].astype(int) - 10], atol=1e-5
    )
    assert scene.compute_gain_db(get_weights(table)[0]) == pytest.approx(gains.max(), abs=0.05)


def test_discrete_search_outperforms_rounding_within_mask(beampath, rng):
    data = PAPER_SCENE.draw_snapshots(rng)
    continuous, _ = solve_beam(beampath, data, *PRESET)
    rounded = TAPER * np.exp(1j * np.round(np.angle(continuous) * 32 / np.pi) * np.pi / 32)
    table = beampath.run_table("beam", "input.npy", *PRESET, "--bits", 6)
    weights = get_weights(table)[0]
    np.testing.assert_allclose(table["phase_deg"], 360 * table["code"] / 64)
    assert PAPER_SCENE.compute_gain_db(weights) > PAPER_SCENE.compute_gain_db(rounded) + 1
    assert (
        2
        * to_decibels(
            abs(weights.conj() @ compute_sidelobe_steering(ULA, 10, 0.22, 0.001)).max() / TAPER.sum()
        )
        < -14.99
    )


def test_reports_quantisation_loss(beampath, rng):
    data = PAPER_SCENE.draw_snapshots(rng)
    continuous, _ = solve_beam(beampath, data, *ARRAY_OPTIONS)
    coarse, summary = solve_beam(beampath, data, *ARRAY_OPTIONS, "--bits", 2)
    assert summary["shifter_cost_db"] == pytest.approx(
        PAPER_SCENE.compute_gain_db(continuous) - PAPER_SCENE.compute_gain_db(coarse), abs=0.5
    )
    assert "too coarse for the nulls" in beampath("beam", "input.npy", *ARRAY_OPTIONS, "--bits", 2).stderr


def test_search_accounts_for_shifter_offsets(beampath, rng):
    offsets = np.c_[rng.uniform(-1, 1, 10), rng.uniform(-180, 180, 10)]
    np.savetxt("offsets.csv", offsets, delimiter=",")
    table = beampath.run_table(
        "beam",
        beampath.save_array(PAPER_SCENE.draw_snapshots(rng)),
        *ARRAY_OPTIONS,
        "--bits",
        7,
        "--shifter-offsets",
        "offsets.csv",
    )
    excitations = 10 ** (offsets[:, 0] / 20) * np.exp(
        1j * np.radians(offsets[:, 1] + 360 * table["code"] / 128)
    )
    np.testing.assert_allclose(get_weights(table)[0], excitations.conj(), atol=1e-5)
    assert PAPER_SCENE.compute_gain_db(excitations.conj()) > 9


def test_applies_measured_element_patterns(beampath, rng):
    tilts = rng.uniform(-40, 40, (10, 1))

    def evaluate_patterns(azimuth):
        return np.cos(np.radians(azimuth - tilts) / 2) ** 2 * np.exp(
            2j * np.radians(tilts) * np.sin(np.radians(azimuth))
        )

    beampath.save_array(evaluate_patterns(np.arange(-90, 91, 5)), "patterns.npy")
    scene = Scene(evaluate_patterns(np.array([10, -45, 38])) * compute_steering(ULA, [10, -45, 38]))
    options = (*ARRAY_OPTIONS, "--pattern", "patterns.npy", "--pattern-grid", "-90:90")
    weights, summary = solve_beam(beampath, scene.draw_snapshots(rng), *options)
    assert summary["model"] == "plane-waves"
    np.testing.assert_allclose(np.sort(parse_list(summary["interferer_az_deg"])), [-45, 38], atol=0.1)
    best, _ = solve_beam(
        beampath, scene.compute_interference(), *options, "--covariance", "--method", "direct"
    )
    assert (
        scene.compute_mvdr_gain_db() - 1 < scene.compute_gain_db(best) < scene.compute_gain_db(weights) + 0.05
    )
    assert "does not reach" in beampath.get_error_message("beam", *options, "--look", 100, status=2)


def test_mask_holds_with_patterns_for_each_look_direction(beampath, rng):
    tilts, azimuths, looks = rng.uniform(-40, 40, (10, 1)), np.arange(-90, 91, 0.25), [-30, 0, 25]
    patterns = np.cos(np.radians(azimuths - tilts) / 2) ** 2 * np.exp(1j * np.radians(tilts + azimuths))
    beampath.save_array(patterns[:, ::20], "patterns.npy")
    np.savetxt("looks.csv", looks)
    options = (
        "--pattern",
        "patterns.npy",
        "--pattern-grid",
        "-90:90",
        "--mainlobe",
        0.25,
        "--sidelobe",
        -13.5,
    )
    table = beampath.run_table("beam", "--array", "ula:10", "--look", "looks.csv", "--null", 50, *options)
    for beam, look in zip(get_weights(table), looks, strict=True):
        gains = abs(beam.conj() @ (patterns * compute_steering(ULA, azimuths)))
        outside = abs(np.sin(np.radians(azimuths)) - np.sin(np.radians(look))) >= 0.25
        assert 2 * to_decibels(gains[outside].max() / gains[azimuths == look][0]) == pytest.approx(
            -13.5, abs=0.02
        )


def test_solves_1024_elements_from_30_snapshots(beampath, rng):
    scene = Scene(
        compute_steering(make_rectangular_array(32, 32), [20, -40, 5, 50], [-10, 25, -12, 3]), snr_db=0
    )
    weights, summary = solve_beam(
        beampath, scene.draw_snapshots(rng, 30), "--array", "ura:32x32", "--look", "20,-10"
    )
    assert summary["interferer_count"] == 3
    assert scene.compute_gain_db(weights) > to_decibels(1024) - 0.3


def test_warm_start_matches_cold_start(beampath, rng):
    scenes = [Scene(compute_steering(ULA, [10, -45 + frame / 2, 40])) for frame in range(12)]
    beampath.save_array([scene.draw_snapshots(rng) for scene in scenes])
    cold, warm = (
        get_weights(beampath.run_table("beam", "input.npy", *PRESET, *flag))
        for flag in ((), ("--warm-start",))
    )
    for scene, first, second in zip(scenes, cold, warm, strict=True):
        assert scene.compute_gain_db(second) == pytest.approx(scene.compute_gain_db(first), abs=0.1)


def test_splits_recording_into_frames(beampath, rng):
    frames = np.array([PAPER_SCENE.draw_snapshots(rng, 50) for _ in range(6)])
    framed = beampath("beam", beampath.save_array(frames), *PRESET, "--threads", 1).stdout
    split = beampath(
        "beam", beampath.save_array(np.hstack(frames)), *PRESET, "--frame-length", 50, "--threads", 2
    ).stdout
    assert split == framed


def test_simulated_scenes_match_ground_truth(beampath):
    files = (
        "--truth",
        "truth.csv",
        "--looks",
        "looks.csv",
        "--true-covariance",
        "r.npy",
        "--true-response",
        "a.npy",
    )
    beampath(
        "simulate", "beam", "--preset", "ula10", "--frames", 3, "--snapshots", 4000, *files, "-o", "x.npy"
    )
    truth, looks = beampath.read_table("truth.csv"), beampath.read_table("looks.csv")
    for frame, (x, interference, desired) in enumerate(
        zip(*map(np.load, ("x.npy", "r.npy", "a.npy")), strict=True)
    ):
        azimuths = truth["az_deg"][truth["frame"] == frame]
        assert azimuths[0] == looks["az"][frame]
        assert abs(np.sin(np.radians(azimuths[1:])) - np.sin(np.radians(azimuths[0]))).min() >= 0.22
        np.testing.assert_allclose(desired, compute_steering(ULA, azimuths[0]), atol=1e-5)
        np.testing.assert_allclose(
            interference, Scene(compute_steering(ULA, azimuths)).compute_interference(), atol=0.01
        )
        whitened = np.linalg.solve(
            interference + 10 * np.outer(desired, desired.conj()), x @ x.conj().T / 4000
        )
        np.testing.assert_allclose(np.linalg.eigvals(whitened), 1, atol=0.15)
