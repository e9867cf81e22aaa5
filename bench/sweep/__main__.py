"""Times every method and command through C, the CLI and Python, against a roofline lower bound.

    python bench/sweep [paths|beam|commands [FILTER]]

FILTER selects the cases whose names contain it.
"""

import contextlib
import sys
import tempfile
import warnings

import beampath
from cases import BEAM, PATHS
from commands import time_commands
from jobs import time_cases
from roofline import measure_peak_rates


def main(section: str = "", name_filter: str = "") -> None:
    warnings.simplefilter("ignore", beampath.BeampathWarning)
    byte_rate, fft_rate, mac_rate = (rate / 1e9 for rate in measure_peak_rates())
    print(f"Per ns: {byte_rate:.0f} bytes, {fft_rate:.0f} FFT operations, {mac_rate:.0f} multiply-adds")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for job, cases in (("paths", PATHS), ("beam", BEAM)):
            if section in ("", job):
                time_cases(job, (case for case in cases if name_filter in case.name))
        if section in ("", "commands"):
            time_commands()


if __name__ == "__main__":
    main(*sys.argv[1:])
