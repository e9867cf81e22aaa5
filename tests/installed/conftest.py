"""Installs the library, the wheel and the MEX function outside the checkout, each at most once."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BEAMPATH", ROOT / "build" / "beampath")).resolve().parent
PIP = (sys.executable, "-m", "pip", "--quiet")
PACKAGE_DIRECTORIES = [entry for entry in sys.path if entry.endswith("site-packages")]


def run_command(*command, **options):
    """Runs `command`, asserts that it succeeds, and returns its standard output."""
    process = subprocess.run(
        [str(argument) for argument in command], capture_output=True, text=True, **options
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def add_to_search_path(name, directory):
    os.environ[name] = os.pathsep.join(filter(None, [str(directory), os.environ.get(name)]))


@pytest.fixture(autouse=True)
def _isolate_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The install prefix. It is renamed after installation, to test that it is relocatable."""
    directory = tmp_path_factory.mktemp("library")
    run_command("cmake", "--install", BUILD, "--prefix", directory / "first")
    prefix = (directory / "first").rename(directory / "prefix")
    add_to_search_path("PKG_CONFIG_PATH", next(prefix.glob("**/pkgconfig")))
    return prefix


@pytest.fixture(scope="session")
def library_directory(prefix):
    return next(prefix.glob("**/libbeampath.a")).parent


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """A wheel of the last commit."""
    directory = tmp_path_factory.mktemp("wheel")
    run_command(*PIP, "wheel", "--no-deps", "--no-cache-dir", f"git+{ROOT.as_uri()}", cwd=directory)
    return next(directory.glob("*.whl"))


def install_wheel(wheel, venv):
    """Creates a virtual environment with `wheel`. It shares this environment's other packages."""
    run_command(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "host-packages.pth").write_text("\n".join(PACKAGE_DIRECTORIES))
    run_command(*PIP, "--python", venv / "bin" / "python", "install", "--no-index", wheel)
    return venv


@pytest.fixture(scope="session")
def venv(wheel):
    return install_wheel(wheel, wheel.parent / "venv")


@pytest.fixture(scope="session")
def bubblewrap():
    """The command that runs a program with its own mounts."""
    if subprocess.run(["bwrap", "--ro-bind", "/", "/", "true"], capture_output=True).returncode != 0:
        pytest.skip("bubblewrap cannot create a mount namespace")
    return "bwrap"


@pytest.fixture(scope="session")
def octave(prefix):
    """Runs a script with the MEX function on the path."""
    directory = prefix / "share" / "beampath" / "matlab"
    command = ("octave-cli", "--norc", "--no-history", "--quiet", "--path", directory)
    run_command(*command, "--eval", "beampath_build", cwd=prefix)
    return lambda script, **options: run_command(*command, script, **options)


@pytest.fixture(scope="session")
def compile_c(library_directory):
    """Compiles a program with the flags of a pkg-config package, and returns its path."""

    def compile_program(source, package, *flags):
        program = Path(source.stem).absolute()
        package_flags = run_command("pkg-config", "--cflags", "--libs", package, *flags).split()
        if "--static" in flags:
            package_flags = [
                f"-l:lib{flag[2:]}.a" if flag.startswith("-lbeampath") else flag for flag in package_flags
            ]
        run_command(
            "cc",
            "-std=c23",
            "-Wall",
            "-Werror",
            source,
            "-o",
            program,
            *package_flags,
            f"-Wl,-rpath,{library_directory}",
        )
        return program

    return compile_program
