"""DIRR, the SINR upper bound, and the cascade network with its training and evaluation."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from beam_model import draw_gaussian
from scipy.signal.windows import taylor

PRESET = ("--preset", "ula10")
ULA = (np.arange(10) - 4.5) / 2  # wavelengths
TAPER = taylor(10, 4, 18) / taylor(10, 4, 18).max()
PAPER_SCENE = (10, -48, -41, -28)  # the look direction, then the interferers
OPTIMAL_GAIN_DB = 9.762  # in that scene, by SciPy's SLSQP from many starts
WEIGHTS = Path(__file__).resolve().parents[2] / "weights"
SHORT_TRAINING = ("--samples", 1500, "--pairs", 100, "--epochs", 2)


def compute_steering(degrees, positions=ULA):
    return np.exp(2j * np.pi * np.multiply.outer(positions, np.sin(np.radians(degrees))))


def compute_interference(scene, positions=ULA):
    interferers = compute_steering(scene[1:], positions)
    return 1000 * interferers @ interferers.conj().T + np.eye(len(positions))


def draw_snapshots(rng, scene, frames=10, count=100, snr_db=15, positions=ULA):
    amplitudes = np.sqrt([10 ** (snr_db / 10)] + [1000] * (len(scene) - 1))
    sources = compute_steering(scene, positions) * amplitudes
    return sources @ draw_gaussian(rng, frames, len(scene), count) + draw_gaussian(
        rng, frames, len(positions), count
    )


def solve_beam(beampath, data, scene, *options):
    table = beampath.run_table("beam", beampath.save_array(data), "--look", scene[0], *options)
    return (table["weight_re"] + 1j * table["weight_im"]).reshape(-1, data.shape[-2])


def compute_gain_db(weights, scene, positions=ULA):
    interference_power = np.einsum(
        "fi,ij,fj->f", weights.conj(), compute_interference(scene, positions), weights
    ).real
    return np.mean(
        10 * np.log10(abs(weights.conj() @ compute_steering(scene[0], positions)) ** 2 / interference_power)
    )


def compute_mask_excess_db(weights, look, is_relative_to_look=False):
    sines = np.linspace(-1, 1, 4001)
    outside = np.degrees(np.arcsin(sines[abs(sines - np.sin(np.radians(look))) >= 0.22]))
    reference = abs(weights.conj() @ compute_steering([look])) if is_relative_to_look else TAPER.sum()
    return 20 * np.log10((abs(weights.conj() @ compute_steering(outside)) / reference).max()) + 15


@pytest.mark.parametrize("reference", ["taper", "look"])
@pytest.mark.parametrize("scene", [PAPER_SCENE, (-4, 33), (2, -50, 24)])
def test_dirr_approaches_sinr_bound(beampath, scene, reference):
    options = (*PRESET, "--sidelobe-ref", reference, "--covariance", "--bound", "--summary", "summary.csv")
    direct = compute_gain_db(
        solve_beam(beampath, compute_interference(scene), scene, *options, "--method", "direct"), scene
    )
    weights = solve_beam(beampath, compute_interference(scene), scene, *options, "--method", "dirr")
    bound = beampath.read_table("summary.csv")["sinr_bound_db"][0]
    assert abs(abs(weights) - TAPER).max() < 1e-5
    assert compute_mask_excess_db(weights, scene[0], reference == "look") < 0.01
    assert direct - 0.3 < compute_gain_db(weights, scene) < bound + 0.002
    assert direct < bound + 0.002


def test_sinr_bound_is_tight_for_known_optimum(beampath):
    options = ("--covariance", "--method", "direct", "--bound", "--summary", "summary.csv")
    solve_beam(beampath, np.eye(10) + 0j, (20,), "--array", "ula:10", "--taper", "taylor:18", *options)
    steered = 10 * np.log10(TAPER.sum() ** 2 / (TAPER**2).sum())
    assert beampath.read_table("summary.csv")["sinr_bound_db"] == pytest.approx(steered, abs=1e-3)
    solve_beam(beampath, compute_interference(PAPER_SCENE), PAPER_SCENE, *PRESET, *options)
    assert (
        OPTIMAL_GAIN_DB - 0.001
        < beampath.read_table("summary.csv")["sinr_bound_db"][0]
        < OPTIMAL_GAIN_DB + 0.02
    )
    solve_beam(beampath, compute_interference(PAPER_SCENE), PAPER_SCENE, *PRESET, "--sidelobe", -40, *options)
    assert np.isnan(beampath.read_table("summary.csv")["sinr_bound_db"][0])


def test_dirr_supports_planar_arrays_up_to_64_elements(beampath):
    y, z = (np.arange(16) % 4 - 1.5) / 2, (np.arange(16) // 4 - 1.5) / 2
    interferer = np.exp(2j * np.pi * (0.6 * y - 0.5 * z))
    covariance = 1000 * np.outer(interferer, interferer.conj()) + np.eye(16)
    options = ("--covariance", "--method", "dirr", "--sidelobe", -10)
    (w,) = solve_beam(beampath, covariance, (0,), "--array", "ura:4x4", *options)
    assert 10 * np.log10(abs(w.sum()) ** 2 / np.vdot(w, covariance @ w).real) > 11.8  # of 12.04
    large = beampath.save_array(np.eye(81) + 0j)
    assert "up to 64 elements" in beampath.get_error_message(
        "beam", large, "--array", "ura:9x9", *options, status=2
    )


@pytest.mark.parametrize(("snr_db", "count"), [(-10, 150), (30, 150), (10, 20)])
def test_bundled_cascade_is_near_optimal(beampath, rng, snr_db, count):
    data = draw_snapshots(rng, PAPER_SCENE, 30, count, snr_db)
    weights = solve_beam(beampath, data, PAPER_SCENE, *PRESET, "--method", "cascade")
    assert compute_gain_db(weights, PAPER_SCENE) > OPTIMAL_GAIN_DB - 0.7
    assert compute_mask_excess_db(weights, 10) < 0.3
    assert abs(abs(weights) - TAPER).max() < 1e-5


@pytest.mark.parametrize("scene", [(45, -20, 5), (-35, 70), (0,)])
def test_cascade_generalises_to_untrained_look_directions(beampath, rng, scene):
    weights = solve_beam(beampath, draw_snapshots(rng, scene), scene, *PRESET, "--method", "cascade")
    best = solve_beam(
        beampath, compute_interference(scene), scene, *PRESET, "--covariance", "--method", "direct"
    )
    assert compute_gain_db(weights, scene) > compute_gain_db(best, scene) - 0.5


def test_cascade_is_invariant_to_scale_batching_and_conjugation(beampath, rng):
    data, options = draw_snapshots(rng, PAPER_SCENE, 19), (*PRESET, "--method", "cascade")
    weights = solve_beam(beampath, data, PAPER_SCENE, *options)
    assert (solve_beam(beampath, data[7], PAPER_SCENE, *options) == weights[7]).all()
    assert solve_beam(beampath, data * 1e-7, PAPER_SCENE, *options) == pytest.approx(weights, abs=2e-3)
    conjugated = solve_beam(beampath, data.conj(), PAPER_SCENE, *options, "--conjugate")
    assert conjugated.conj() == pytest.approx(weights, abs=2e-3)


@pytest.mark.parametrize("method", ["cascade", "resnet"])
def test_refinement_satisfies_mask(beampath, rng, method):
    data = draw_snapshots(rng, PAPER_SCENE, snr_db=25)
    weights = solve_beam(beampath, data, PAPER_SCENE, *PRESET, "--method", method, "--refine")
    assert compute_mask_excess_db(weights, 10) < 0.01
    assert compute_gain_db(weights, PAPER_SCENE) > OPTIMAL_GAIN_DB - 0.3


def test_out_of_distribution_frames_fall_back_to_robust(beampath, rng):
    scene, options = (5, -40), (*PRESET, "--method", "cascade", "--summary", "summary.csv")
    data = draw_snapshots(rng, scene, 2)
    data[1, 0] = 0
    weights = solve_beam(beampath, data, scene, *options)
    assert [model == "cascade" for model in beampath.read_table("summary.csv")["model"]] == [True, False]
    assert beampath.read_table("summary.csv")["sinr_gain_db"][0] == pytest.approx(
        compute_gain_db(weights[:1], scene), abs=0.3
    )
    assert compute_gain_db(weights[1:, 1:], scene, ULA[1:]) > 7
    assert (
        compute_gain_db(solve_beam(beampath, draw_snapshots(rng, scene, count=5), scene, *options), scene) > 8
    )


def test_accepts_noiseless_and_skips_indefinite_covariance(beampath):
    scene, options = (0, -40, 25), (*PRESET, "--covariance", "--method", "cascade")
    desired = np.ones((10, 10), complex)
    noiseless = compute_interference(scene) - np.eye(10) + desired
    assert compute_gain_db(solve_beam(beampath, noiseless, scene, *options), scene) > 8
    desired_only = solve_beam(beampath, desired, scene, *options)
    assert abs(desired_only.sum()) > 0.9 * TAPER.sum()
    assert "negative" in beampath.get_error_message(
        "beam", beampath.save_array(noiseless - 500 * np.eye(10)), *options
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--sidelobe", -16), "--sidelobe -15, but this configuration has -16"),
        (("--taper", "uniform"), "amplitudes 0.72"),
        (("--array", "ula:10:0.4"), "positions (wavelengths) -2.25"),
        (("--array", "uca:10:1", "--taper", "uniform"), "need a line array"),
        (("--look", 70), "the weights support -51.3 to 51.3 degrees"),
        (("--loading", -20), "supports --loading only with --refine"),
        (("--method", "direct", "--refine"), "--refine requires"),
        (("--method", "robust", "--weights", WEIGHTS / "cascade.safetensors"), "--weights requires"),
    ],
)
def test_rejects_mismatched_configuration(beampath, rng, options, expected_message):
    data = beampath.save_array(draw_snapshots(rng, PAPER_SCENE, 1))
    assert expected_message in beampath.get_error_message(
        "beam", data, *PRESET, "--method", "cascade", *options, status=2
    )


def test_rejects_invalid_weight_files(beampath, rng):
    data = beampath.save_array(draw_snapshots(rng, PAPER_SCENE, 1))
    arguments = ("beam", data, *PRESET, "--method", "cascade", "--weights")
    assert "not a safetensors file" in beampath.get_error_message(*arguments, data)
    assert "'resnet', not 'cascade'" in beampath.get_error_message(*arguments, WEIGHTS / "resnet.safetensors")
    shipped = (WEIGHTS / "cascade.safetensors").read_bytes()
    Path("later.safetensors").write_bytes(shipped.replace(b'"format_version":"1"', b'"format_version":"2"'))
    assert "format version 2" in beampath.get_error_message(*arguments, "later.safetensors")


def read_safetensors(path):
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    metadata = header.pop("__metadata__")
    types = {"F32": "<f4", "F16": "<f2"}
    return metadata, {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], types[entry["dtype"]])
        .reshape(entry["shape"])
        .astype(float)
        for name, entry in header.items()
    }


def test_phases_match_paper_equations(beampath):
    """Implements the paper's equations 5 to 7 and 11, with an independent safetensors reader."""
    path = WEIGHTS / "cascade-paper.safetensors"
    _, tensors = read_safetensors(path)

    def apply_dense(name, x):
        return tensors[f"{name}.weight"] @ x + tensors[f"{name}.bias"]

    def apply_batch_norm(name, x):
        centred = (x - tensors[f"{name}.running_mean"]) / np.sqrt(tensors[f"{name}.running_var"] + 1e-5)
        return centred * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    scene = (-6, 25, 50)
    triangle, look = (
        compute_interference(scene)[np.triu_indices(10)],
        compute_steering(scene[0]) / np.sqrt(10),
    )
    x = apply_batch_norm("scaling", np.r_[triangle.real, triangle.imag] / np.linalg.norm(triangle))
    for i in range(3):
        x = apply_batch_norm(f"encoder.{i}.norm", apply_dense(f"encoder.{i}", np.maximum(x, 0) if i else x))
    x = apply_dense("resnet.in", np.r_[x, look.real, look.imag])
    for i in range(3):
        branch = apply_dense(f"resnet.{i}.first", x)
        x = x + apply_dense(f"resnet.{i}.second", branch / (1 + np.exp(-branch)))
    expected = TAPER * np.exp(1j * (2 * np.pi * apply_dense("resnet.out", x) - np.pi))
    options = (*PRESET, "--covariance", "--method", "cascade", "--weights", path)
    (weights,) = solve_beam(beampath, compute_interference(scene), scene, *options)
    assert weights / weights[0] == pytest.approx(expected / expected[0], abs=1e-3)


def test_trains_for_nonuniform_linear_array(beampath, rng):
    positions = np.array([-1.3, -0.8, -0.25, 0.2, 0.8, 1.35])
    np.savetxt("array.csv", np.outer(positions, [0, 1, 0]), delimiter=",")
    beam = ("--array", "array.csv", "--carrier", 299792458, "--sidelobe", -8)
    scenes = ("--interferers", 1, "--look", "0:20", "--sector", "-60:-30", "--inr", 30)
    beampath(
        "train",
        "cascade",
        *beam,
        *scenes,
        *SHORT_TRAINING,
        "--steps",
        150,
        "-o",
        "own",
        "--curve",
        "curve.csv",
    )
    assert list(beampath.read_table("curve.csv")["stage"]) == ["autoencoder"] * 2 + ["resnet"] * 2 + ["sinr"]
    assert "--sidelobe -8" in read_safetensors("own")[0]["command"]

    scene, options = (12, -35), (*beam, "--method", "cascade", "--weights", "own")
    weights = solve_beam(beampath, draw_snapshots(rng, scene, positions=positions), scene, *options)
    steered = compute_gain_db(compute_steering(scene[0], positions)[None], scene, positions)
    assert compute_gain_db(weights, scene, positions) > max(steered + 6, 2)
    assert "support 0 to 20 degrees" in beampath.get_error_message(
        "beam", "input.npy", *options, "--look", -5, status=2
    )


def test_training_resumes_after_sigkill(beampath):
    arguments = ["train", "resnet", "--array", "ula:4", "--recipe", "paper", "--pairs", "100"]
    arguments += ["--epochs", "150", "--checkpoint-interval", "0"]
    with subprocess.Popen([beampath.path, *arguments, "-o", "resumed"]) as process:
        while process.poll() is None and not Path("resumed.checkpoint").exists():
            time.sleep(0.002)
        process.kill()
    assert not Path("resumed").exists()
    arguments[-1] = "100"
    assert "seed" in beampath.get_error_message(*arguments, "-o", "resumed", "--seed", 2, status=2)
    assert "resuming" in beampath(*arguments, "-o", "resumed").stderr
    beampath(*arguments, "-o", "whole", "--threads", 1)
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()
    assert not list(Path().glob("*.checkpoint"))


def test_trains_on_dirr_labels(beampath):
    options = (
        "--array",
        "ula:3",
        "--interferers",
        1,
        "--recipe",
        "paper",
        "--labels",
        "dirr",
        *SHORT_TRAINING,
    )
    beampath("train", "cascade", *options, "--epochs", 20, "-o", "own", "--curve", "curve.csv")
    curve = beampath.read_table("curve.csv")
    for stage in ("autoencoder", "resnet"):
        losses = curve["training_loss"][curve["stage"] == stage]
        assert losses[-1] < losses[0] / 2


def test_training_rejects_invalid_options(beampath):
    assert "-o FILE" in beampath.get_error_message("train", "cascade", *PRESET, status=2)
    assert "line array" in beampath.get_error_message(
        "train", "cascade", "--array", "ura:3x3", "-o", "own", status=2
    )
    assert "cannot create" in beampath.get_error_message("train", "cascade", *PRESET, "-o", "missing/own")


def test_evaluation_covers_every_study(beampath):
    scores = beampath.run_table("evaluate", "beam", *PRESET, "--trials", 4)

    def select_values(column, **where):
        return scores[column][np.all([scores[name] == value for name, value in where.items()], axis=0)]

    assert set(scores["study"]) == {"covariance", "snr", "snapshots", "random"}
    assert set(scores["array_error"]) == {"none", "look", "gain-phase", "position", "coupling"}
    figure_4 = {"study": "snr", "array_error": "none"}
    ideal = select_values("sinr_db", **figure_4, method="ideal") - select_values(
        "snr_db", **figure_4, method="ideal"
    )
    assert ideal == pytest.approx(OPTIMAL_GAIN_DB, abs=0.06)
    assert select_values("loss_db", **figure_4, method="conventional")[-1] > 10
    assert select_values("loss_db", **figure_4, method="cascade").max() < 0.7
    assert (
        select_values("distance", method="autoencoder", snr_db=25).mean()
        < select_values("distance", method="sample", snr_db=25).mean()
    )
    assert "'best' is not one of" in beampath.get_error_message(
        "evaluate", "beam", *PRESET, "--methods", "best", status=2
    )
