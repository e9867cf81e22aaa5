"""NN-CLEAN's loop and shipped weights in PyTorch on one core, compared with bench/nn_clean.c.

Like the library, it works on delay taps with the batch norms folded; the beam map is one matrix. It omits
the library's frame validation and standard errors.
"""

import csv
import importlib.util
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

if not importlib.util.find_spec("torch"):
    print("NN-CLEAN in PyTorch: skipped, because torch is not installed")
    sys.exit()

import torch
from torch import Tensor
from torch.nn import functional

COMMAND = Path(os.environ.get("BEAMPATH", "build/beampath")).resolve()
TONES, PATHS, BINS, FIRST_TAP, END_TAP = 512, 4, 31, 9, 59
GATE, WINDOW = torch.arange(FIRST_TAP, END_TAP), torch.arange(-6, 7)
WAVELENGTH, TAP = 299_792_458 / 2.5e9, 299_792_458 / 1e9 * 511 / 512
OFFSETS = 0.75 - torch.arange(4) / 2  # of the elements from their centre, in wavelengths
ROTATION = torch.exp(-1j * math.pi * GATE * 511 / 512) / math.sqrt(TONES)

Weights = dict[str, Tensor]


def create_beamformer_bank(inputs: int, outputs: int, step: float) -> Tensor:
    """Returns weights of shape (element, input tap, beam, output delay)."""
    advance = torch.outer(OFFSETS, torch.arange(8) / 4 - 0.875)[:, None, :, None]
    taps = (torch.arange(inputs) - inputs // 2)[:, None, None] - step * (torch.arange(outputs) - outputs // 2)
    x = (taps + advance * WAVELENGTH / TAP).double() / 1.2
    pulse = torch.sinc(x) * torch.cos(0.2 * math.pi * x) / (1 - (0.4 * x) ** 2) / 1.2
    return torch.exp(-2j * math.pi * advance) / 2 * pulse.float()


BANKS = create_beamformer_bank(13, 9, 1), create_beamformer_bank(9, 5, 0.5)
BEAM_MAP = torch.einsum("tiam,rmbd->tridab", *BANKS).reshape(16 * 13, 5 * 64)


def read_shipped_tensors() -> Weights:
    """Parses the file directly, because a GPU machine may lack the safetensors package."""
    file = (Path(__file__).parents[1] / "weights/nn.safetensors").read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    entries, data = json.loads(file[8:start]), bytearray(file[start:])
    del entries["__metadata__"]
    dtypes = {"F16": torch.float16, "F32": torch.float32}
    return {
        name: torch.frombuffer(data[slice(*entry["data_offsets"])], dtype=dtypes[entry["dtype"]]).view(
            entry["shape"]
        )
        for name, entry in entries.items()
    }


def load_weights(fold: bool) -> Weights:
    weights = {name: tensor.to(GATE.device, torch.float32) for name, tensor in read_shipped_tensors().items()}
    for name in [key.removesuffix(".weight") for key in weights if key.endswith(".weight")]:
        if weights[f"{name}.weight"].ndim == 3:
            weights[f"{name}.weight"] = weights[f"{name}.weight"].transpose(1, 2).flatten(1)
    for name in [key.removesuffix("_norm.bias") for key in weights if key.endswith("_norm.bias") and fold]:
        scale = weights[f"{name}_norm.weight"] / (weights[f"{name}_norm.running_var"] + 1e-5).sqrt()
        centred = weights[f"{name}.bias"] - weights[f"{name}_norm.running_mean"]
        weights[f"{name}.bias"] = centred * scale + weights.pop(f"{name}_norm.bias")
        weights[f"{name}.weight"] *= scale[:, None]
    return weights


def apply_dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    x = functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])
    if f"{name}_norm.bias" not in weights:
        return x
    mean, variance, scale, shift = (
        weights[f"{name}_norm.{p}"] for p in ("running_mean", "running_var", "weight", "bias")
    )
    return functional.batch_norm(x, mean, variance, scale, shift)


def compute_power(z: Tensor) -> Tensor:
    return z.real**2 + z.imag**2


def compute_features(taps: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Amplitudes, phasors, their summary, and the distance of the first bin, from (frame, pair, tap)."""
    power = compute_power(taps).sum(1)
    peak = power[:, 6:-6].argmax(1, keepdim=True) + 6
    window = peak + WINDOW
    beams = taps.gather(2, window[:, None].expand(-1, 16, -1)).flatten(1) @ BEAM_MAP
    amplitudes = compute_power(beams).sqrt()
    largest, index = amplitudes.max(1, keepdim=True)
    amplitudes /= largest
    phasors = beams.view(-1, 5, 64)[:, ::2].flatten(1) / beams.gather(1, index)
    profile = power.gather(1, window)
    snr = (largest**2 * 16 / power.median(1, keepdim=True).values).clamp(1, 1e5)
    distance_bin = (GATE[peak] * TAP - 5) / 0.05
    context = (
        (profile / (profile + largest**2)).sqrt(),
        snr.log() / 4 - 2,
        distance_bin - distance_bin.round(),
    )
    summary = torch.cat((amplitudes.view(-1, 5, 64).amax(1), *context), 1)
    return (
        amplitudes,
        torch.view_as_real(phasors).flatten(1),
        summary,
        5 + 0.05 * (distance_bin.round()[:, 0] - BINS // 2),
    )


def compute_logits(
    weights: Weights, amplitudes: Tensor, phasors: Tensor, summary: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    x = apply_dense(weights, "amplitudes", amplitudes) + apply_dense(weights, "phasors", phasors)
    x = (x + apply_dense(weights, "summary", summary)).relu()
    for block in ("block0", "block1"):
        x = x + apply_dense(weights, f"{block}.dense2", apply_dense(weights, f"{block}.dense1", x).relu())
    x = x.relu()
    aod, aoa = apply_dense(weights, "aod0", x), apply_dense(weights, "aoa0", x)
    gate = apply_dense(weights, "gate0", torch.cat((aod.softmax(1), aoa.softmax(1)), 1)).sigmoid()
    return aod, aoa, apply_dense(weights, "distance0", apply_dense(weights, "gated0", x) * gate)


def compute_responses(aod: Tensor, aoa: Tensor, distance: Tensor) -> Tensor:
    """Returns unit-energy path responses of shape (frame, pair, tap)."""
    tx, rx = aod.deg2rad().sin()[:, None], aoa.deg2rad().sin()[:, None]
    advance = ((tx * OFFSETS)[:, :, None] + (rx * OFFSETS)[:, None]).flatten(1)
    delay = (distance[:, None] + (0.75 * (tx + rx) - advance) * WAVELENGTH) / TAP
    return torch.exp(2j * math.pi * advance)[..., None] / 4 * torch.sinc(GATE - delay[..., None])


def subtract_path(
    taps: Tensor, logits: tuple[Tensor, Tensor, Tensor], first_distance_m: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the residual, and the (aod, aoa, distance) at the argmax of each head."""
    path = (
        logits[0].argmax(1) - 90.0,
        logits[1].argmax(1) - 90.0,
        (first_distance_m + 0.05 * logits[2].argmax(1)).clamp(5, 15),
    )
    response = compute_responses(*path)
    return taps - (response.conj() * taps).sum((1, 2), keepdim=True) * response, torch.stack(path, 1)


@torch.inference_mode()  # type: ignore[untyped-decorator, unused-ignore]
def extract_paths(weights: Weights, frames: Tensor) -> Tensor:
    taps = torch.fft.ifft(frames, norm="forward")[..., FIRST_TAP:END_TAP] * ROTATION
    *inputs, first_distance_m = compute_features(taps)
    return subtract_path(taps, compute_logits(weights, *inputs), first_distance_m)[1]


def run_training_step(weights: Weights, optimiser: torch.optim.Optimizer, batch: int) -> None:
    """One step of the autoregressive phase, with the paths labelled in descending order of power."""
    bins = [torch.randint(count, (batch, PATHS)) for count in (181, 181, 201)]
    gains = torch.randn(batch, PATHS, dtype=torch.complex64)
    gains = gains.gather(1, gains.abs().argsort(1, descending=True))
    responses = compute_responses(
        bins[0].flatten() - 90.0, bins[1].flatten() - 90.0, 5 + 0.05 * bins[2].flatten()
    )
    taps = torch.bmm(gains[:, None], responses.view(batch, PATHS, -1)).view(batch, 16, -1)
    taps += 0.02 * torch.randn_like(taps)
    optimiser.zero_grad()
    loss = torch.zeros(())
    for iteration in range(PATHS):
        *inputs, first_distance_m = compute_features(taps)
        logits = compute_logits(weights, *inputs)
        centres = (
            bins[0][:, iteration],
            bins[1][:, iteration],
            bins[2][:, iteration] - (first_distance_m - 5) / 0.05,
        )
        for head, centre, weight in zip(logits, centres, (1, 1, 3), strict=True):
            target = (-((torch.arange(head.shape[1]) - centre[:, None]) ** 2) / 8).clamp(min=-30).softmax(1)
            loss = loss + weight / PATHS * functional.cross_entropy(head, target)
        taps, _ = subtract_path(taps, logits, first_distance_m)
    torch.autograd.backward(loss)
    optimiser.step()


def measure_training_rate(batch: int) -> float:
    weights = load_weights(fold=False)
    trained = [tensor.requires_grad_() for name, tensor in weights.items() if "running" not in name]
    optimiser = torch.optim.Adam(trained, 1e-5, fused=True)
    times = timeit.repeat(
        lambda: run_training_step(weights, optimiser, batch), number=4, repeat=5, timer=time.process_time
    )
    return 4 * PATHS * batch / min(times)


def simulate_paper_frames(count: int) -> tuple[Tensor, Tensor]:
    """Returns single-path frames at 5 dB, and the library's estimates for them."""
    with tempfile.TemporaryDirectory() as directory:
        file, options = f"{directory}/frames.npy", ["--preset", "mimo4x4", "--paths", "1"]
        subprocess.run(
            [COMMAND, "simulate", "paths", *options, "--snr", "5", "--frames", str(count), "-o", file],
            check=True,
        )
        text = subprocess.check_output(
            [COMMAND, "paths", file, *options, "--method", "nn"], text=True, stderr=subprocess.DEVNULL
        )
        names = ("aod_deg", "aoa_deg", "distance_m")
        paths = [[float(row[name]) for name in names] for row in csv.DictReader(text.splitlines())]
        samples = bytearray(count * 16 * TONES * 8)
        with open(file, "rb") as stream:  # in place, because a copy would hide PyTorch's own peak memory
            stream.seek(-len(samples), os.SEEK_END)
            stream.readinto(samples)
        return torch.frombuffer(samples, dtype=torch.complex64).view(count, 16, TONES), torch.tensor(paths)


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    torch.set_num_threads(1)
    _, _, *lines, paper, quick = subprocess.check_output(
        [COMMAND.parent / "bench/bench_nn_clean"], text=True
    ).splitlines()
    frames, expected = simulate_paper_frames(4096)
    before = get_peak_megabytes()
    weights = load_weights(fold=True)
    print("NN-CLEAN against PyTorch, one path")
    print("  batch  us/frame: beampath, PyTorch  MB excluding input: beampath, PyTorch")
    for batch, microseconds, megabytes in (map(float, line.split()) for line in lines):
        run = partial(extract_paths, weights, frames[: int(batch)])
        seconds = min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3 + int(512 / batch)))
        times = f"{microseconds:16.1f} {1e6 * seconds / batch:8.1f}"
        print(f"  {batch:5.0f}  {times}  {megabytes:26.1f} {get_peak_megabytes() - before:8.1f}")
    agreement = ((extract_paths(weights, frames) - expected).abs() < 1e-3).all(1).float().mean()
    print(f"  the same grid point in {agreement:.1%} of frames")
    print(f"{paper}; PyTorch with Adam {measure_training_rate(128):.0f}")
    print(f"{quick}; PyTorch with Adam {measure_training_rate(256):.0f}")


if __name__ == "__main__":
    main()
