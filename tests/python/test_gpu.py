"""device="cuda" in the command and the package, on the emulated GPU of tests/gpu."""

import ctypes
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import beampath as bp
import numpy as np
import pytest

from .conftest import COMMAND, LINK, assert_results_equal, draw_noise, run_command

MODULE = COMMAND.parent / "tests" / "libemulated_cuda.so"
ARGUMENTS = "paths channel.npy --freq 5e9:5.2e9 --tx ula:2 --rx ula:4 --paths 1 --device cuda"
HOST_TO_DEVICE = 1


@pytest.fixture(autouse=True)
def _use_emulated_gpu(monkeypatch):
    monkeypatch.setenv("BEAMPATH_CUDA_MODULE", str(MODULE))


class GpuArray:
    """A copy of an array in GPU memory."""

    def __init__(self, array, **changes):
        runtime, address, size = ctypes.CDLL(MODULE), ctypes.c_void_p(), ctypes.c_size_t(array.nbytes)
        assert runtime.cudaMalloc(ctypes.byref(address), size) == 0
        assert runtime.cudaMemcpy(address, ctypes.c_void_p(array.ctypes.data), size, HOST_TO_DEVICE) == 0
        self.__cuda_array_interface__ = array.__array_interface__ | {"data": (address.value, False)} | changes


def assert_same_grid_points(frames, **options):
    cpu, gpu = (bp.paths(frames, device=device, **options).rows for device in ("cpu", "cuda"))
    assert len(set(cpu["aoa_deg"])) > 2
    for column in ("distance_m", "aod_deg", "aoa_deg"):
        np.testing.assert_allclose(gpu[column], cpu[column], atol=1e-6)


def test_host_and_gpu_arrays_give_same_paths(channel):
    result = bp.paths(channel, device="cuda", **LINK)
    np.testing.assert_allclose(result.rows["distance_m"], 10 + np.arange(40), atol=0.01)
    np.testing.assert_allclose(result.rows["aoa_deg"], 35, atol=0.2)
    assert_results_equal(bp.paths(GpuArray(channel), device="cuda", **LINK), result)


@pytest.mark.parametrize(
    ("changes", "device", "expected_message"),
    [
        ({}, "cpu", "is on a GPU"),
        ({"typestr": "<c16"}, "cuda", "must be complex64"),
        ({"strides": (8, 320, 640, 2560)}, "cuda", "must be contiguous"),
        ({"stream": 12345}, "cuda", "default stream"),
    ],
)
def test_rejects_unsupported_gpu_array(channel, changes, device, expected_message):
    with pytest.raises((bp.DataError, bp.UsageError), match=expected_message):
        bp.paths(GpuArray(channel, **changes), device=device, **LINK)


def test_rejects_lazily_conjugated_tensor(channel):
    tensor = GpuArray(channel)
    tensor.is_conj = lambda: True
    with pytest.raises(bp.DataError, match="resolve_conj"):
        bp.paths(tensor, device="cuda", **LINK)


def test_command_splits_input_larger_than_gpu_memory(channel, monkeypatch):
    np.save("channel.npy", channel)
    unsplit = run_command(*ARGUMENTS.split())
    assert len(unsplit.splitlines()) == 41
    monkeypatch.setenv("EMULATED_DEVICE_BYTES", str(channel.nbytes))
    assert run_command(*ARGUMENTS.split()) == unsplit


@pytest.mark.parametrize("network_input", ["beams", "tones"])
def test_custom_network_matches_cpu(network_input):
    """A barely trained network is sensitive to every input. The band is wide enough for squint."""
    link = {"freq": "2e9:4e9:64", "tx": "ula:2", "rx": "ula:5", "distance": "1:4", "paths": 2}
    options = [f"--{name}={value}" for name, value in link.items()]
    run_command(
        "train", "nn", *options[:-1], "--input", network_input, "--steps=10", "-o", "link.safetensors"
    )
    run_command("simulate", "paths", *options, "--snr=10", "--frames=12", "-o", "channel.npy")
    assert_same_grid_points(np.load("channel.npy"), method="nn", weights="link.safetensors", **link)


def test_grid_search_matches_cpu():
    """In noise many grid points score near the maximum, so an underestimated bound would prune it."""
    frames = draw_noise(np.random.default_rng(3), 16, 3, 4, 32).astype(np.complex64)
    assert_same_grid_points(
        frames, method="grid", freq="2e9:2.5e9:32", tx="ula:3", rx="ula:4", distance="5:7", paths=1
    )


def test_benchmark_rehearsal_passes_and_plots_figure_6(monkeypatch):
    monkeypatch.setenv("EMULATED_DEVICE_BYTES", "40000000")  # small blocks are quick to set up
    script = Path(__file__).parents[2] / "bench" / "gpu.py"
    library = COMMAND.parent / "libbeampath.so"
    subprocess.run(
        [sys.executable, script, "--rehearse", "--library", library, "--output", "6.csv"], check=True
    )
    run_command("plot", "evaluation", "6.csv", "-o", "6.svg")
    svg = Path("6.svg").read_text()
    for label in ("ml (GPU)", "nn (GPU)", "grid (GPU)"):
        assert label in svg
    assert ("nn (PyTorch on the GPU)" in svg) == bool(importlib.util.find_spec("torch"))


def test_error_names_missing_cuda_module(channel, monkeypatch):
    monkeypatch.setenv("BEAMPATH_CUDA_MODULE", "./absent.so")
    with pytest.raises(OSError, match=r"cuda: .*absent\.so"):
        bp.paths(channel, device="cuda", **LINK)


def test_loads_cuda_module_from_command_directory(channel):
    if not (COMMAND.parent / "libbeampath_cuda.so").exists():
        pytest.skip("the CUDA module is built only if nvcc is installed")
    np.save("channel.npy", channel)
    environment = os.environ | {"BEAMPATH_CUDA_MODULE": "", "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run([COMMAND, *ARGUMENTS.split()], env=environment, capture_output=True, text=True)
    assert process.returncode == 1
    assert "--device cuda: no usable NVIDIA GPU" in process.stderr


def test_cpu_run_loads_no_cuda_module():
    script = (
        "beampath.paths(1j * numpy.ones((1, 1, 8)), freq='1e9:2e9'); print(open('/proc/self/maps').read())"
    )
    maps = subprocess.check_output([sys.executable, "-c", f"import beampath, numpy; {script}"], text=True)
    assert "_native" in maps
    assert MODULE.name not in maps
    assert "libcu" not in maps.replace("libcurl", "")
