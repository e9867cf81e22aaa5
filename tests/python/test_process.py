"""The package's effects on its host process: memory, threads, signals and forks."""

import concurrent.futures
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import beampath as bp
import pytest

from .conftest import LINK, assert_results_equal

# A broadcast array gives hours of work without using memory, so the script ends only if interrupted.
LONG_RUNNING_SCRIPT = """
import signal
import beampath as bp, numpy as np, threading, time
frame = bp.simulate_paths(preset="mimo4x4", paths=30, snr=30).channel
frames = np.broadcast_to(frame, (500_000, *frame.shape[1:]))
estimator = bp.PathEstimator(preset="mimo4x4", paths=30, threads=2)
estimator(frame)
started = time.process_time()

def print_when_running():
    while time.process_time() < started + 0.1:
        time.sleep(0.01)
    print("running", flush=True)

# A shell that runs the tests in the background makes them ignore SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=print_when_running).start()
try:
    estimator(frames)
except KeyboardInterrupt:
    print("interrupted", len(estimator(frame)))
"""

MEMORY_GROWTH_SCRIPT = """
import beampath as bp, numpy as np, resource
frames = np.ones((2000, 4, 2048), "{dtype}")
beamformer = bp.Beamformer(array="ula:4", method="mvdr", threads=1)
beamformer(frames[:20])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
beamformer(frames)
for _ in range(5000):
    beamformer(frames[0, :, :8]).summary
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""


def test_releases_gil_and_handles_sigint():
    with subprocess.Popen(
        [sys.executable, "-c", LONG_RUNNING_SCRIPT], stdout=subprocess.PIPE, text=True
    ) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        first = child.stdout.readline()
        child.send_signal(signal.SIGINT)
        rest = child.stdout.read()
        watchdog.cancel()
    assert (first, rest) == ("running\n", "interrupted 30\n")


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_neither_copies_input_nor_leaks_memory(dtype):
    script = MEMORY_GROWTH_SCRIPT.format(dtype=dtype)
    megabytes = subprocess.check_output([sys.executable, "-W", "ignore", "-c", script])
    assert float(megabytes) < 8  # the input is 125 or 250 MB


MEMORY_LIMIT_SCRIPT = """
import os, resource, numpy as np
threads = len(os.listdir("/proc/self/task"))
import beampath as bp
print(len(os.listdir("/proc/self/task")) - threads, "OPENBLAS_NUM_THREADS" in os.environ)
for headroom_mb in (20, 200):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (headroom_mb << 20), resource.RLIM_INFINITY))
    try:
        print(len(bp.beam(np.ones((50, 4, 9), complex), array="ula:4", threads=4)))
    except MemoryError as error:
        print(str(error).split()[:4])
"""


def test_import_starts_no_threads_and_memory_limit_raises(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    lines = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", MEMORY_LIMIT_SCRIPT], text=True, timeout=60
    )
    assert lines.splitlines() == ["0 False", "['out', 'of', 'memory:', 'OpenBLAS']", "200"]


LOCALE_SCRIPT = """
import locale, beampath as bp
locale.setlocale(locale.LC_NUMERIC, "comma")
found = bp.beam(array="ula:4:0.5", look="look.csv", setup="setup.json", sidelobe=-10.5, null_width=1 / 3)
print(locale.str(0.5), repr(found["phase_deg"].tolist()))
"""


def test_results_are_independent_of_locale():
    Path("look.csv").write_text("10.25\n")
    Path("setup.json").write_text('{"null": 40.5, "mainlobe": 0.55}')
    Path("source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    subprocess.run(["localedef", "-c", "-i", "./source", "./comma"], capture_output=True)
    if not Path("comma/LC_NUMERIC").exists():
        pytest.skip("localedef has no character maps")
    formatted_half, phases = zip(
        *(
            subprocess.check_output(
                [sys.executable, "-W", "ignore", "-c", LOCALE_SCRIPT.replace("comma", name)],
                text=True,
                env=os.environ | {"LOCPATH": os.getcwd()},
            ).split(maxsplit=1)
            for name in ("comma", "C")
        ),
        strict=True,
    )
    assert formatted_half == ("0,5", "0.5") and phases[0] == phases[1]


def test_estimator_is_thread_safe(channel):
    estimator = bp.PathEstimator(**LINK)
    expected = estimator(channel)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for result in pool.map(estimator, [channel] * 16):
            assert_results_equal(result, expected)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_is_safe_during_concurrent_calls(channel):
    estimator = bp.PathEstimator(**LINK, threads=2)
    expected = estimator(channel)
    stop_event = threading.Event()

    def run_until_stopped():
        while not stop_event.is_set():
            bp.paths(channel[0], **LINK)
            estimator(channel[0])

    def check_in_child():
        assert_results_equal(estimator(channel), expected)
        assert_results_equal(bp.paths(channel, **LINK), expected)

    background_thread = threading.Thread(target=run_until_stopped)
    background_thread.start()
    try:
        for _ in range(10):
            time.sleep(0.001)
            child = multiprocessing.get_context("fork").Process(target=check_in_child, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        stop_event.set()
        background_thread.join()
