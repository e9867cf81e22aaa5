"""The wheel of `make wheel`, in a root that has only Python and the libraries that manylinux guarantees."""

import os
import re
import sys
import sysconfig
from pathlib import Path

import h5py
import numpy as np
import pytest

from .conftest import PACKAGE_DIRECTORIES, install_wheel, run_command

C_RUNTIME = (
    "c.so.6 m.so.6 mvec.so.1 dl.so.2 rt.so.1 pthread.so.0 util.so.1 resolv.so.2 gcc_s.so.1 stdc++.so.6"
)
BASE_LIBRARIES = [f"lib{name}" for name in f"{C_RUNTIME} z.so.1 expat.so.1".split()]
X11_LIBRARIES = ["libX11.so.6", "libXext.so.6", "libXrender.so.1"]  # cairo links them

SCRIPT = """
import beampath

paths = beampath.paths("channel.h5", freq="5e9:5.4e9:64")
print(f"{paths['distance_m'][0]:.3f}")
"""


def list_dependencies(binary):
    """Maps the name of each library that `binary` loads to its path."""
    return dict(re.findall(r"(\S+) => (/\S+)", run_command("ldd", binary)))


def find_library(name):
    return re.search(rf"^\t{re.escape(name)} .* => (.*)$", run_command("/sbin/ldconfig", "-p"), re.M)[1]


@pytest.fixture(scope="module")
def run_in_root(wheel, bubblewrap, tmp_path_factory):
    """Runs a program of the installed wheel, with `libraries` and their dependencies added to the root."""
    directory = tmp_path_factory.mktemp("repaired")
    search_path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    run_command("auditwheel", "repair", "-z1", "-w", directory, wheel, env=os.environ | {"PATH": search_path})
    venv = install_wheel(next(directory.glob("*.whl")), directory / "venv")
    interpreter = Path(sys.executable).resolve()
    modules = Path(sysconfig.get_config_var("DESTSHARED"))
    python_libraries = list_dependencies(interpreter)
    for module in modules.glob("_ctypes.*"):  # NumPy imports it
        python_libraries |= list_dependencies(module)
    loader = re.search(r"^\s*(/\S*/ld-\S+)", run_command("ldd", interpreter), re.M)[1]
    paths = [
        interpreter,
        sys._base_executable,
        loader,
        sysconfig.get_path("stdlib"),
        *PACKAGE_DIRECTORIES,
        venv,
    ]

    def run_program(name, *arguments, libraries=(), mounts=()):
        files = dict(python_libraries)
        for library in (*BASE_LIBRARIES, *libraries):
            files |= {library: find_library(library)} | list_dependencies(find_library(library))
        options = [("--ro-bind", path, path) for path in paths]
        options += [("--ro-bind", path, f"/usr/lib/{library}") for library, path in files.items()]
        options += [("--ro-bind", *mount) for mount in mounts]
        options += [("--bind", Path.cwd(), Path.cwd()), ("--dev", "/dev"), ("--ro-bind", "/proc", "/proc")]
        flags = [flag for option in options for flag in option]
        return run_command(bubblewrap, "--clearenv", *flags, venv / "bin" / name, *arguments)

    return run_program


@pytest.fixture
def channel():
    samples = np.exp(-2j * np.pi * np.linspace(5e9, 5.4e9, 64) * 12 / 299792458).reshape(1, 1, 64)
    with h5py.File("channel.h5", "w") as file:
        file.create_dataset("H", data=samples, compression="gzip")
    return samples


def test_package_reads_hdf5(run_in_root, channel):
    assert run_in_root("python", "-c", SCRIPT) == "12.000\n"


def test_command_reads_hdf5_and_writes_archives(run_in_root, channel):
    run_in_root("beampath", "paths", "channel.h5", "--freq", "5e9:5.4e9:64", "-o", "paths.npz")
    assert np.load("paths.npz")["distance_m"] == pytest.approx([12], abs=1e-3)


def test_command_plots_with_x11_libraries_and_a_font(run_in_root, channel):
    arguments = ("plot", "profile", "channel.h5", "--freq", "5e9:5.4e9:64", "-o", "paths.pdf")
    fonts = [("/usr/share/fonts", "/usr/share/fonts")]
    run_in_root("beampath", *arguments, libraries=X11_LIBRARIES, mounts=fonts)
    assert b"/FontFile" in Path("paths.pdf").read_bytes()
