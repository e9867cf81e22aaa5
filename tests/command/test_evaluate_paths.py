"""`evaluate paths`: studies, the paper's figures, and scoring files."""

import numpy as np
import pytest

STUDY = ("evaluate", "paths", "--preset", "mimo4x4")
SMALL_LINK = ("--rx", "ula:4", "--freq", "5e9:5.2e9:32")


def test_bundled_network_outperforms_grid_search_and_ml_attains_crb(beampath):
    rows = beampath.run_table(*STUDY, "--methods", "grid,nn,ml", "--paths", 1, "--trials", 300)
    grid, network, _ = rows["hit_percent"]
    assert grid < 96 < network
    np.testing.assert_allclose((rows["gained"] - rows["lost"]) / 3, rows["hit_percent"] - grid, atol=0.01)
    assert np.all((rows["hit_low"] < rows["hit_percent"]) & (rows["hit_percent"] <= rows["hit_high"]))
    assert abs(rows["error_over_crb"][2] - 1) < 0.1


def test_study_scores_match_file_scores(beampath):
    scene = (*SMALL_LINK, "--snr", 10)
    beampath("simulate", "paths", *scene, "--paths", 2, "--frames", 50, "--truth", "truth.csv", "-o", "h.npy")
    beampath("paths", "h.npy", *SMALL_LINK, "--paths", 2, "--method", "esprit", "--refine", "-o", "found.csv")
    from_files = beampath.run_table("evaluate", "paths", "found.csv", "--truth", "truth.csv", *scene)
    from_study = beampath.run_table(
        "evaluate", "paths", *scene, "--paths", 2, "--trials", 50, "--methods", "esprit+refine"
    )
    for name in ("hit_percent", "hit_low", "angular_mcd", "distance_mcd", "energy_captured", "aoa_crb_deg"):
        np.testing.assert_allclose(from_files[name], from_study[name], rtol=1e-3, equal_nan=False)


def test_scores_files_without_link_options(beampath):
    (beampath.directory / "truth.csv").write_text("frame,delay_ns,aoa_deg\n1,20,10\n0,30,-5\n2,30,0\n")
    (beampath.directory / "found.csv").write_text("frame,distance_m,aoa_deg\n0,9.0,-4\n1,6.0,20\n")
    score = beampath.run_table("evaluate", "paths", "found.csv", "--truth", "truth.csv")
    assert score["hit_percent"] == pytest.approx(100 / 3, abs=0.01)
    assert np.isnan(score["energy_captured"])


@pytest.mark.parametrize(
    ("estimates", "expected_message"),
    [
        ("frame,power_db\n0,3\n", "share no column"),
        ("frame,aoa_deg,distance_m\n0,3,5\n1,,5\n", "empty in only some rows"),
        ("aoa_deg\n3\n", "has no column 'frame'"),
    ],
)
def test_rejects_incomparable_files(beampath, estimates, expected_message):
    (beampath.directory / "truth.csv").write_text("frame,distance_m,aoa_deg\n0,5,10\n1,5,0\n")
    (beampath.directory / "found.csv").write_text(estimates)
    assert expected_message in beampath.get_error_message(
        "evaluate", "paths", "found.csv", "--truth", "truth.csv"
    )


def test_figures_include_every_method(beampath):
    points = beampath.run_table(*STUDY, "--figures", "--trials", 4)
    for figure in ("4", "5a", "5b", "5c", "6a", "6b"):
        methods = set(points["method"][points["figure"] == figure])
        assert methods == {"ml", "grid", "nn", "music", "esprit", "oneshot"}
    curve = (points["figure"] == "5c") & (points["method"] == "nn") & (points["snr_db"] == 10)
    assert list(points["y"][curve]) == [0.25, 0.5, 0.75, 1]
    assert np.all(np.diff(points["x"][curve]) >= 0)


def test_skips_unsupported_method_only_by_default(beampath):
    study = ("evaluate", "paths", *SMALL_LINK, "--paths", 1, "--trials", 4)
    process = beampath(*study)
    assert "nn is skipped" in process.stderr
    assert "music," in process.stdout
    assert "beampath train nn" in beampath.get_error_message(*study, "--methods", "ml,nn", status=2)


@pytest.mark.parametrize(
    "options",
    [
        ("--snr", "5:10"),
        ("--paths", "1.5"),
        ("--methods", "ml,best"),
        ("--figures", "--snr", 3),
        ("found.csv",),
    ],
)
def test_rejects_invalid_usage(beampath, options):
    assert beampath.get_error_message(*STUDY, *options, status=2)
