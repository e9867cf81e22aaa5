"""Simulation, training and scoring."""

from pathlib import Path

import beampath as bp
import numpy as np
import pandas as pd
import pytest

from .conftest import LINK, run_command, synthesise_channel

GEOMETRY = {name: LINK[name] for name in ("freq", "tx", "rx")}


def test_simulated_path_list_matches_formula():
    path_list = pd.DataFrame(
        {"frame": [2, 0], "distance_m": [7, 9], "aod_deg": 10, "aoa_deg": -5, "gain_re": 2}
    )
    channel, truth = bp.simulate_paths(path_list.assign(gain_im=0), **GEOMETRY)
    np.testing.assert_allclose(
        channel, [2 * synthesise_channel(d, 10, -5) * (d > 0) for d in (9, 0, 7)], atol=1e-3
    )
    assert truth["frame"].tolist() == [0, 2]
    assert bp.simulate_paths({"distance_m": 7}, frames=2, **GEOMETRY).truth["distance_m"].tolist() == [7, 7]
    for invalid_table in ({"width": 7}, {"distance_m": "far"}, path_list.assign(frame=-1)):
        with pytest.raises(bp.DataError):
            bp.simulate_paths(invalid_table, **GEOMETRY)


def test_rebuilds_channel_from_result(channel):
    rebuilt = bp.simulate_paths(bp.paths(channel, **LINK), **GEOMETRY).channel
    assert np.std(channel - rebuilt) == pytest.approx(0.02, rel=0.05)


def test_random_scenes_match_command():
    run_command("simulate", "paths", "--preset", "mimo4x4", "--snr", 5, "--frames", 3, "-o", "h.npy")
    assert np.array_equal(bp.simulate_paths(preset="mimo4x4", snr=5, frames=3).channel, np.load("h.npy"))
    run_command("simulate", "beam", "--preset", "ula10", "--snr", "0:9", "--frames", 3, "-o", "x.npy")
    assert np.array_equal(bp.simulate_beam(preset="ula10", snr=(0, 9), frames=3).snapshots, np.load("x.npy"))


def test_sinr_gain_matches_definition():
    scenes = bp.simulate_beam(array="ula:8", frames=5, interferers=(1, 2))
    w = bp.beam(scenes.snapshots, array="ula:8", look=scenes.look).weights
    desired_power = abs((w.conj() * scenes.wanted).sum(1)) ** 2
    interference_power = np.einsum("fi,fij,fj->f", w.conj(), scenes.interference, w).real
    np.testing.assert_allclose(
        scenes.sinr_gain_db(w), 10 * np.log10(desired_power / interference_power), atol=1e-3
    )
    assert np.array_equal(scenes.sources[:, 0, :2], scenes.look)


def test_statistics_match_definitions(channel):
    (row,) = bp.stats({"delay_ns": [30, 10], "power_db": [-60, -60]})
    assert (row["delay_spread_ns"], row["path_loss_db"]) == pytest.approx((10, 60 - 10 * np.log10(2)))
    assert np.isnan(row["asa_deg"])
    np.testing.assert_allclose(bp.stats(bp.paths(channel, **LINK))["mean_aoa_deg"], [35] * 40, atol=0.3)
    with pytest.raises(bp.DataError, match="power_db"):
        bp.stats({"delay_ns": [1]})


def test_scores_paths_against_ground_truth(channel):
    result = bp.paths(channel[:4], **LINK)
    truth = {"frame": range(4), "distance_m": [10, 11, 12, 20], "aod_deg": -20, "aoa_deg": 35}
    assert bp.score_paths(truth, result)["hit_percent"].tolist() == [75]
    with pytest.raises(bp.DataError, match="no column 'frame'"):
        bp.score_paths({"distance_m": 10}, result)
    scores = bp.evaluate_paths(
        preset="mimo4x4", methods=["ml", "esprit+refine"], paths=1, snr=[20, 30], trials=4
    )
    assert scores["method"].tolist() == ["ml", "esprit+refine"] * 2
    assert scores["hit_percent"].min() >= 50


def test_evaluate_beam_returns_table():
    scores = pd.DataFrame(bp.evaluate_beam(preset="ula10", study="snr", methods=["ideal"], trials=2))
    assert set(scores.method) == {"ideal"}
    np.testing.assert_allclose(scores.sinr_db, scores.sinr_db[0] + scores.snr_db - scores.snr_db[0], atol=0.1)


def test_accepts_trained_weights_as_bytes():
    weights, curve = bp.train("cascade", array="ula:4", samples=256, pairs=128, epochs=1, steps=2)
    assert len(curve) > 0 and np.isfinite(curve["training_loss"]).all()
    scenes = bp.simulate_beam(array="ula:4", look=0, interferers=1)
    beams = bp.beam(scenes.snapshots, array="ula:4", method="cascade", weights=weights)
    np.testing.assert_allclose(abs(beams.weights), 1, atol=1e-6)


def test_interrupted_training_resumes_to_same_weights():
    def raise_interrupt(fraction, detail):
        raise KeyboardInterrupt

    options = {"freq": "2e9:3e9:32", "tx": "ula:2", "rx": "ula:2", "distance": (5, 6), "steps": 10}
    with pytest.raises(KeyboardInterrupt):
        bp.train("nn", output="w.safetensors", progress=raise_interrupt, **options)
    assert [path.name for path in Path().iterdir()] == ["w.safetensors.checkpoint"]
    bp.train("nn", output="w.safetensors", **options)
    assert [path.read_bytes() for path in Path().iterdir()] == [bp.train("nn", **options).weights]
