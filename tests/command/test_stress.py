"""Full disks, closed pipes, signals, truncated input and memory limits must leave outputs unchanged."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import COMMAND, draw_noise

LINK, ARRAY = "--freq 5e9:5.1e9:16 --rx ula:3", "--array ula:3"
BEAM = f"beam snapshots.npy {ARRAY} --method mvdr"

# The outputs are in the directory "out".
COMMAND_LINES = [
    f"paths channel.npy {LINK} -o out/a.csv --summary out/b.jsonl --residual out/c.npy",
    f"{BEAM} -o out/a.npz --summary out/b.mat",
    f"beam {ARRAY} --null 40 -o out/a.csv --summary out/b.csv",
    f"calibrate channel.npy {LINK} --aoa 0 -o out/a.csv",
    f"steer paths.csv {ARRAY} -o out/a.csv --summary out/b.csv",
    "stats paths.csv -o out/a.mat",
    f"rebuild paths.csv {LINK} -o out/a.npy --truth out/b.csv",
    f"simulate beam {ARRAY} -o out/a.npy --looks out/b.csv --true-covariance out/c.npy",
    "convert channel.npy -o out/a.npy",
    "evaluate paths paths.csv --truth paths.csv -o out/a.csv",
    f"evaluate paths {LINK} --methods ml --trials 2 -o out/a.csv",
    f"evaluate beam {ARRAY} --study random --methods robust --trials 1 -o out/a.csv",
    f"train resnet {ARRAY} --recipe paper --pairs 100 --epochs 1 -o out/a.safetensors --curve out/b.csv",
    f"train nn {LINK} --steps 10 --checkpoint-interval 0 -o out/a.safetensors",
    "plot frames paths.csv -o out/a.svg",
]

without_sanitizer = pytest.mark.skipif(
    b"__asan_init" in COMMAND.read_bytes(), reason="ASan reserves terabytes"
)


@pytest.fixture(autouse=True)
def _create_inputs(beampath, rng):
    beampath.save_array(1 + 0.1 * draw_noise(rng, 4, 1, 3, 16), "channel.npy")
    beampath.save_array(draw_noise(rng, 4, 3, 10), "snapshots.npy")
    Path("paths.csv").write_text("distance_m,aoa_deg,power_db,phase_deg\n10,0,0,0\n20,50,-3,0\n")
    os.mkdir("out")


def read_outputs():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def create_previous_outputs(command_line):
    for argument in command_line.split():
        if argument.startswith("out/"):
            Path(argument).write_text("previous")
    return read_outputs()


def make_limit_setter(resource_id, value):
    return lambda: resource.setrlimit(resource_id, (value, value))


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_full_disk_preserves_outputs(beampath, command_line):
    previous = create_previous_outputs(command_line)
    assert "File too large" in beampath.get_error_message(
        *command_line.split(), preexec_fn=make_limit_setter(resource.RLIMIT_FSIZE, 20)
    )
    assert read_outputs() == previous


def test_failed_output_rolls_back_other_outputs(beampath):
    command_line = f"{BEAM} -o out/a.csv --summary /dev/full"
    previous = create_previous_outputs(command_line)
    assert "/dev/full: cannot write: No space left" in beampath.get_error_message(*command_line.split())
    assert read_outputs() == previous


def test_reports_missing_temporary_directory(beampath):
    np.savez_compressed("a.npz", f=np.linspace(5e9, 5.1e9, 16))
    message = beampath.get_error_message("info", "a.npz", "--var", "f", env=os.environ | {"TMPDIR": "absent"})
    assert "a.npz: f: cannot create a temporary file in absent" in message


def start_command(command_line, **options):
    # A shell that runs the tests in the background makes them ignore SIGINT.
    restore_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([COMMAND, *command_line.split()], preexec_fn=restore_sigint, **pipes | options)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_signal_during_write_preserves_outputs(signal_number):
    command_line = f"simulate beam {ARRAY} --frames 1e9 --truth out/a.csv --true-response out/b.npy"
    previous = create_previous_outputs(command_line)
    with start_command(command_line) as process:
        process.stdout.read(1 << 20)
        process.stdout.close() if signal_number == signal.SIGPIPE else process.send_signal(signal_number)
        assert process.wait() == -signal_number
    assert read_outputs().items() >= previous.items()
    added = {"a.partial.csv"} if signal_number in (signal.SIGINT, signal.SIGTERM) else set()
    assert read_outputs().keys() - previous.keys() == added or signal_number == signal.SIGKILL


@pytest.mark.parametrize("name", ["a.npy", "a.h5"])
def test_reports_input_truncated_during_read(name):
    data = np.ones((64, 1 << 14), np.complex64)
    np.save("a.npy", data)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("H", data=data, chunks=(8, 1 << 14))
    with start_command(f"convert {name}") as process:
        process.stdout.read(1)  # The process now blocks on the pipe, near the start of the file.
        os.truncate(name, data.nbytes // 2)
        message = process.communicate()[1].decode()
    assert process.returncode == 1 and "truncated while it was being read" in message


def test_closed_stderr_does_not_corrupt_output(beampath):
    command_line = f"paths channel.npy {LINK} -o out/a.csv".split()
    assert beampath(*command_line).stderr
    expected = read_outputs()
    beampath(*command_line, preexec_fn=lambda: os.closerange(0, 3))
    assert read_outputs() == expected
    assert "cannot write" in beampath.get_error_message(*command_line[:-2], preexec_fn=lambda: os.close(1))


def test_unloadable_library_fails_before_run():
    subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", "libarchive.so.13"], check=True)
    command_line = f"beam - --raw cf32 --frame-length 8 {ARRAY} -o out/a.npz --summary -"
    with start_command(
        command_line, stdin=subprocess.PIPE, env=os.environ | {"LD_LIBRARY_PATH": "."}
    ) as process:
        summary, message = process.communicate(bytes(1000))
    assert b"cannot load the required library libarchive" in message and not summary and not read_outputs()


@without_sanitizer
def test_memory_limit_gives_result_or_error(beampath):
    command_line = f"paths channel.npy {LINK} --threads 4".split()
    expected, statuses = beampath(*command_line).stdout, set()
    for megabytes in range(100, 800, 25):
        set_limit = make_limit_setter(resource.RLIMIT_AS, megabytes << 20)
        process = subprocess.run(
            [COMMAND, *command_line], capture_output=True, text=True, preexec_fn=set_limit, timeout=60
        )
        assert process.stdout == expected if process.returncode == 0 else "out of memory" in process.stderr
        statuses.add(process.returncode)
    assert statuses == {0, 1}


@without_sanitizer
def test_tolerates_thread_creation_failure(beampath):
    def set_oversized_stack_limit():
        make_limit_setter(resource.RLIMIT_STACK, 8 << 30)()
        make_limit_setter(resource.RLIMIT_AS, 4 << 30)()

    command_line = f"{BEAM} --threads 4".split()
    assert (
        beampath(*command_line, preexec_fn=set_oversized_stack_limit).stdout == beampath(*command_line).stdout
    )
