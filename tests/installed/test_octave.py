from pathlib import Path


def test_mex_function_runs_both_jobs(octave):
    assert octave(Path(__file__).with_name("check_mex.m")).endswith("all passed\n")
