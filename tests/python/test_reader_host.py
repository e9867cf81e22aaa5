"""The readers in a host process that has its own locale and threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from .conftest import bp, draw_noise

TURKISH_SCRIPT = """
import locale, beampath
locale.setlocale(locale.LC_CTYPE, "dotless")
print(beampath.read("a.ts").data.item(), beampath.read("a.bin", raw="CI8").data.item())
"""


def test_reads_files_in_turkish_locale():
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", "./dotless"], capture_output=True)
    if not Path("dotless/LC_CTYPE").exists():
        pytest.skip("localedef has no source for tr_TR")
    Path("a.ts").write_text("[VERSION] 2.0\n# HZ S RI\n[NUMBER OF PORTS] 1\n[NETWORK DATA]\n1 2 3\n")
    Path("a.bin").write_bytes(bytes([64, 32]))
    environment = os.environ | {"LOCPATH": os.getcwd()}
    output = subprocess.check_output([sys.executable, "-c", TURKISH_SCRIPT], env=environment, text=True)
    assert output.split() == ["(2+3j)", "(0.5+0.25j)"]


def test_threads_read_hdf5_concurrently():
    expected = draw_noise(np.random.default_rng(1), 20, 50)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("H", data=expected, chunks=(1, 50), compression="gzip")
    with ThreadPoolExecutor(4) as pool:
        for recording in pool.map(bp.read, ["a.h5"] * 40):
            np.testing.assert_array_equal(recording.data, expected)
