"""The installed C library, as a downstream project uses it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .conftest import ROOT, run_command

FIND_PATHS_OUTPUT = "12.00 m, AoD -20.0 deg, AoA 35.0 deg\n19.00 m, AoD 40.0 deg, AoA -10.0 deg\n"


def list_exported_symbols(library):
    return set(run_command("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split())


def test_libraries_export_only_public_api(prefix, library_directory):
    core_symbols, io_symbols = (
        list_exported_symbols(library_directory / "libbeampath.so"),
        list_exported_symbols(library_directory / "libbeampath_io.so"),
    )
    headers = "".join(path.read_text() for path in prefix.glob("include/beampath/*.h"))
    declarations = " ".join(re.findall(r"^BP_API [^;]*;", headers, re.M))
    assert io_symbols == set(re.findall(r"\b(bp_\w+)(?=[(\[;]|, bp_\w+[,;](?<!error;))", declarations))
    assert "bp_plan_run" in core_symbols and core_symbols < io_symbols


def test_core_library_is_versioned_and_has_no_io_dependencies(library_directory):
    version = run_command("pkg-config", "--modversion", "beampath").strip()
    header = run_command("objdump", "-p", library_directory / f"libbeampath.so.{version}")
    assert re.search(r"SONAME +libbeampath\.so\.\d", header)
    needed = set(re.findall(r"NEEDED +lib(\w+)", header))
    assert needed <= {"fftw3f", "lapacke", "openblas", "m", "mvec", "c", "pthread"}


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-xc"), ("c++", "-std=c++11", "-xc++")])
def test_each_header_compiles_standalone(prefix, compiler):
    headers = sorted(prefix.glob("include/beampath/*.h"))
    assert [path.name for path in headers] == sorted(path.name for path in ROOT.glob("include/beampath/*"))
    run_command(*compiler, "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", *headers)


def test_examples_build_with_cmake_and_run(prefix):
    shutil.copytree(ROOT / "examples", "examples")
    run_command("cmake", "-S", "examples", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_command("cmake", "--build", "build")
    assert run_command("build/find_paths") == FIND_PATHS_OUTPUT
    assert re.findall(r"at (\d+) deg; codes(?: \d+){8}", run_command("build/receiver")) == ["25", "35", "45"]

    Path("link.json").write_text('{"preset": "mimo4x4"}')
    Path("list.csv").write_text("distance_m,power_db\n9,-10\n7,0\n")
    run_command(prefix / "bin" / "beampath", "rebuild", "list.csv", "--setup", "link.json", "-o", "h.npy")
    assert run_command("build/strongest_path", "link.json", "h.npy") == "frame 0: 7.00 m\n"


@pytest.mark.parametrize("flags", [(), ("--static",)])
def test_examples_build_with_pkg_config(compile_c, flags):
    program = compile_c(ROOT / "examples" / "find_paths.c", "beampath", *flags)
    assert run_command(program) == FIND_PATHS_OUTPUT
    assert ("libbeampath" in run_command("ldd", program)) == (not flags)
    compile_c(ROOT / "examples" / "strongest_path.c", "beampath_io", *flags)


WORKER_COUNT_PROGRAM = r"""
#include <beampath/beam.h>
#include <beampath/plan.h>
#include <stdio.h>

int main() {
    bp_error error;
    bp_settings *settings;
    bp_plan *plan;
    if (bp_settings_create(bp_beam_schema(), &settings, &error) ||
        bp_settings_set(settings, "array", "ula:4", &error) ||
        bp_plan_create(settings, &(bp_shape){2, {4, 16}}, &plan, &error))
        return puts(error.message), 1;
    printf("%zu", bp_plan_describe(plan)->worker_count);
}
"""


@pytest.mark.parametrize(("quota_us", "core_count"), [(80000, 1), (120000, 2)])
def test_default_thread_count_follows_cgroup_quota(compile_c, bubblewrap, quota_us, core_count):
    Path("count.c").write_text(WORKER_COUNT_PROGRAM)
    Path("cgroup/cpu").mkdir(parents=True)
    Path("cgroup/cpu.max").write_text(f"{quota_us} 100000\n")
    Path("cgroup/cpu/cpu.cfs_quota_us").write_text(f"{quota_us}\n")
    Path("cgroup/cpu/cpu.cfs_period_us").write_text("100000\n")
    mounts = ("--ro-bind", "/", "/", "--ro-bind", "cgroup", "/sys/fs/cgroup")
    output = run_command(bubblewrap, *mounts, compile_c(Path("count.c"), "beampath"))
    assert int(output) == min(core_count, len(os.sched_getaffinity(0)))


def test_man_page_lists_every_command_and_option(prefix):
    page = prefix / "share" / "man" / "man1" / "beampath.1"
    groff = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, text=True
    )
    assert (groff.returncode, groff.stderr) == (0, "")
    command = prefix / "bin" / "beampath"
    names = re.findall(r"^  (\w[\w-]*(?: \w[\w-]*)?) +\w", run_command(command, "--help"), re.M)
    assert {"paths", "simulate beam"} <= set(names)
    for name in names:
        assert f"beampath {name}" in groff.stdout
        for option in re.findall(r"^  (--[\w-]+)", run_command(command, *name.split(), "--help"), re.M):
            assert option in groff.stdout
