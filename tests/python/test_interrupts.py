"""Ctrl-C while the library is inside one frame."""

import os
import signal
import subprocess
import sys

# The read of a named pipe blocks inside the library, as a long frame does, until the test closes the pipe.
BLOCKED_SCRIPT = """
import signal, beampath as bp
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    bp.paths("pipe", raw="cf32", freq="5e9:5.1e9:16")
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""


def test_interrupt_returns_before_the_library_does():
    os.mkfifo("pipe")
    with subprocess.Popen([sys.executable, "-c", BLOCKED_SCRIPT], stdout=subprocess.PIPE, text=True) as child:
        with open("pipe", "wb"):
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "interrupted\n"
        assert child.wait() == 0
