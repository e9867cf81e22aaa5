"""The wheel and the MEX function inside host processes that have their own libraries, limits and locale."""

import os
import re
from pathlib import Path

import pytest

from .conftest import run_command

# OpenBLAS with 64-bit integers and the usual symbol names, like MATLAB's BLAS.
GLOBAL_ILP64_BLAS = {"LD_PRELOAD": "libopenblas64.so.0"}

PYTHON_SCRIPT = """
import beampath

link = dict(freq="5e9:5.4e9:64", rx="ula:4")
channel, _ = beampath.simulate_paths(**link, paths=2, snr=30, seed=1)
print(beampath.paths(channel, **link, method="esprit")["distance_m"].round(3))
scenes = beampath.simulate_beam(array="ula:8", seed=1)
print(beampath.beam(scenes.snapshots, array="ula:8").weights.round(3))
"""

# It has no matrix product, which would call Octave's BLAS.
OCTAVE_SCRIPT = """
warning('off', 'beampath:remark');
f = linspace(5e9, 5.4e9, 128)';
for repetition = 1:2
  paths = beampath('paths', exp(-2j * pi * f * 12 / 299792458), 'axes', 'freq,rx', 'freq', f);
  printf('%.3f ', paths.distance_m);
  clear beampath
end
randn('state', 1);
beam = beampath('beam', complex(randn(8, 100), randn(8, 100)), 'array', 'ula:8');
printf('%.3f ', beam.weight_re);
"""

CUDA_SCRIPT = """
import errno, locale, os, beampath, numpy

locale.setlocale(locale.LC_ALL, "")
print(os.strerror(errno.ENOENT))
try:
    beampath.paths(1j * numpy.ones((1, 1, 8)), freq="1e9:2e9", device="cuda")
except OSError as error:
    print(error)
"""


def list_numerical_symbols(module):
    """The dynamic symbols of BLAS, LAPACK and FFTW that `module` imports or exports."""
    symbols = run_command("nm", "--dynamic", "--format=just-symbols", module).split()
    return [name for name in symbols if re.search(r"blas|LAPACK|fftw|^[a-z][a-z0-9]+_$", name)]


def test_wheel_is_isolated_from_global_blas(venv):
    command = (venv / "bin" / "python", "-c", PYTHON_SCRIPT)
    assert run_command(*command, env=os.environ | GLOBAL_ILP64_BLAS, timeout=120) == run_command(*command)
    assert not list_numerical_symbols(next(venv.glob("lib/*/site-packages/beampath/_native*.so")))


def test_mex_function_is_isolated_from_global_blas_and_fftw(octave, prefix):
    Path("script.m").write_text(OCTAVE_SCRIPT)
    output = octave("script.m", env=os.environ | GLOBAL_ILP64_BLAS, timeout=120)
    assert output.startswith("12.000 12.000 ") and output == octave("script.m")
    assert not list_numerical_symbols(next(prefix.glob("**/beampath.mex")))


def test_module_errors_do_not_depend_on_language(venv):
    command = (venv / "bin" / "python", "-c", CUDA_SCRIPT)
    environment = os.environ | {"LANGUAGE": "de", "LC_ALL": "C.UTF-8", "LD_LIBRARY_PATH": "."}
    output = run_command(*command, env=environment)
    if "No such file" in output.splitlines()[0]:
        pytest.skip("the C library does not translate its messages")
    assert "libbeampath_cuda.so was not found" in output

    run_command("cc", "-shared", "-xc", os.devnull, "-o", "libabsent.so")
    link_flags = ("-L.", "-Wl,--no-as-needed", "-labsent")
    run_command("cc", "-shared", "-xc", os.devnull, *link_flags, "-o", "libbeampath_cuda.so")
    Path("libabsent.so").unlink()
    assert "needs CUDA's cuFFT and cuBLAS: libabsent.so" in run_command(*command, env=environment)
