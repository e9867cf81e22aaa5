"""Behaviour common to all commands: options, configuration files and outputs."""

import json
import os
import pty
import shutil
import subprocess
import tempfile
import termios
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from conftest import draw_noise

BEAM = ("beam", "input.npy", "--array", "ula:4", "--look", "-10", "--method", "direct")
STREAMING_BEAM = ("beam", "-", "--raw", "cf32", "--frame-length", "20", *BEAM[2:])


@pytest.fixture
def snapshots(beampath, rng):
    data = draw_noise(rng, 30, 4, 20).astype(np.complex64)
    beampath.save_array(data)
    return data


def list_files(beampath):
    return sorted(path.name for path in beampath.directory.iterdir())


def test_every_command_has_help(beampath):
    listing = beampath("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    for line in listing.splitlines():
        name = line.strip().split("  ")[0]
        assert f"Usage: beampath {name}" in beampath(*name.split(), "--help").stdout
    assert beampath("--version").stdout.startswith("beampath 0.")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((), "a command is required"),
        (("baem",), "did you mean 'beam'?"),
        (("simulate",), "must be followed by one of:"),
        (("convert", "input.npy", "-o", "a.mat"), "is a .npy file"),
        (("convert",), "convert requires INPUT"),
        ((*BEAM, "--sumary", "s.csv"), "did you mean --summary?"),
        ((*BEAM, "--summary"), "--summary requires a value"),
        ((*BEAM, "--summary", "--threads", "1"), "--summary requires a value"),
        ((*BEAM, "--threads=0"), "--threads: 0 is outside"),
        ((*BEAM, "--array", "ulla:4"), "'ulla:4' is neither a file nor"),
        ((*BEAM, "--axes", "frame,element,time"), "'time' is not one of frame,element,sample"),
        ((*BEAM, "-o", "input.npy", "--format", "csv"), "is an input"),
        ((*BEAM, "-o", "a.csv", "--summary", "./a.csv"), "two outputs"),
        ((*BEAM, "-o", "a.xlsx"), "a table is written as"),
    ],
)
def test_rejects_invalid_usage(beampath, snapshots, arguments, expected_message):
    assert expected_message in beampath.get_error_message(*arguments, status=2)
    assert list_files(beampath) == ["input.npy"]


def test_table_formats_contain_same_results(beampath, snapshots):
    for extension in ("csv", "jsonl", "npz", "mat"):
        beampath(*BEAM, "-o", f"rows.{extension}", "--summary", f"summary.{extension}")
    for stem in ("rows", "summary"):
        lines = [json.loads(line) for line in (beampath.directory / f"{stem}.jsonl").read_text().splitlines()]
        npz, mat = np.load(f"{stem}.npz"), scipy.io.loadmat(f"{stem}.mat", simplify_cells=True)
        for name, expected in beampath.read_table(f"{stem}.csv").items():
            if isinstance(lines[0][name], list):
                assert len(npz[name]) == len(mat[name]) == len(expected)
                continue
            for actual in ([line[name] for line in lines], npz[name], mat[name]):
                if expected.dtype.kind == "U":
                    assert list(actual) == list(expected)
                else:
                    np.testing.assert_allclose(np.array(actual, float), expected, rtol=1e-2)


def test_terminal_table_fits_terminal_width(beampath, snapshots):
    beampath.save_array(snapshots[0])
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 40))
    subprocess.run([beampath.path, *BEAM], stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    lines = os.read(controller, 65536).decode().splitlines()
    assert lines[0].split()[:2] == ["frame", "element"] and len({len(line) for line in lines[:5]}) == 1
    assert max(map(len, lines)) <= 40 and "phase_deg" in "".join(lines)


def test_output_preserves_symlinks_permissions_and_pipes(beampath, snapshots):
    target = beampath.directory / "target.csv"
    target.touch(0o640)
    os.symlink("target.csv", "link.csv")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    beampath(*BEAM, "-o", "link.csv", "--summary", "pipe")
    assert os.path.islink("link.csv") and target.stat().st_mode & 0o777 == 0o640
    assert target.read_text().startswith("frame,") and os.read(reader, 6) == b"frame,"
    os.close(reader)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_output_preserves_group_of_other_users_file(beampath):
    owner_uid, user, shared_gid = 4001, 4002, 4003
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        result = Path(directory, "a.csv")
        result.touch()
        result.chmod(0o660)
        os.chown(result, owner_uid, shared_gid)
        command = [shutil.copy(beampath.path, directory), "beam", "--array", "ula:2", "-o", result]
        subprocess.run(command, user=user, group=user, extra_groups=[shared_gid], cwd=directory, check=True)
        assert result.stat().st_gid == shared_gid


def test_stream_output_is_flushed_per_frame(beampath, snapshots):
    expected = beampath(*BEAM).stdout.encode().splitlines(keepends=True)
    with subprocess.Popen(
        [beampath.path, *STREAMING_BEAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for frame in snapshots[:3]:
            process.stdin.write(frame.T.tobytes())
            for _ in range(4 + expected[0].startswith(b"frame")):
                assert process.stdout.readline() == expected.pop(0)
    assert process.returncode == 0


def test_configuration_file_matches_command_line(beampath, snapshots):
    directory = beampath.directory / "sounder"
    directory.mkdir()
    positions = [[0, y, 0] for y in (0, 0.1, 0.25, 0.3)]
    np.savetxt(directory / "array.csv", positions, delimiter=",")
    expected = beampath(*BEAM, "--array", "sounder/array.csv", "--carrier", "1e9").stdout
    for array in ("array.csv", positions):
        setup = {"version": 1, "array": array, "carrier": 1e9, "look": 40, "beam": {"method": "direct"}}
        (directory / "s.json").write_text(json.dumps({**setup, "seed": 3, "method": "ml"}))
        assert beampath("beam", "input.npy", "--look=-10", "--setup", "sounder/s.json").stdout == expected


@pytest.mark.parametrize(
    ("text", "status", "expected_message"),
    [
        ('{"version": 2}', 1, '"version": 1 only'),
        ('{"arary": "ula:4"}', 2, 'did you mean "array"?'),
        ('{"array": "ula:4",\n}', 1, "line 2"),
        ('{"threads": "many"}', 2, "s.json: --threads"),
    ],
)
def test_rejects_invalid_configuration_file(beampath, snapshots, text, status, expected_message):
    (beampath.directory / "s.json").write_text(text)
    assert expected_message in beampath.get_error_message(*BEAM, "--setup", "s.json", status=status)
