"""Runs the built command, which is $BEAMPATH or else build/beampath, in each test's own directory."""

import csv
import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("BEAMPATH", ROOT / "build" / "beampath")).resolve()
os.environ.setdefault("LSAN_OPTIONS", f"suppressions='{ROOT}/tests/command/leaks.supp':print_suppressions=0")


def draw_noise(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def parse_table(text):
    """Returns the columns by name: floats (NaN if empty) if every cell is numeric, else strings."""
    header, *rows = csv.reader(io.StringIO(text))
    table = {}
    for index, name in enumerate(header):
        cells = [row[index] for row in rows]
        try:
            table[name] = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            table[name] = np.array(cells)
    return table


class Command:
    def __init__(self, directory):
        self.directory = directory
        self.path = COMMAND

    def __call__(self, *arguments, status=0, **options):
        """Asserts the exit status, and returns the finished process with its output as text."""
        process = subprocess.run(
            [self.path, *map(str, arguments)], cwd=self.directory, capture_output=True, **options
        )
        process.stdout, process.stderr = (
            process.stdout.decode(errors="replace"),
            process.stderr.decode(errors="replace"),
        )
        assert process.returncode == status, process.stderr
        return process

    def run_table(self, *arguments, **options):
        """Runs the command and parses its standard output as CSV."""
        return parse_table(self(*arguments, **options).stdout)

    def read_table(self, name):
        """Parses a CSV file that the command wrote."""
        return parse_table((self.directory / name).read_text())

    def get_error_message(self, *arguments, status=1, **options):
        """Runs a command that must fail with `status`, and returns its standard error."""
        return self(*arguments, status=status, **options).stderr

    def save_array(self, array, name="input.npy"):
        np.save(self.directory / name, array)
        return name


@pytest.fixture
def beampath(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(1)
