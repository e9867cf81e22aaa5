"""`stats` and `steer`: statistics and beams from a path list."""

import numpy as np
import pytest
from channel_model import SPEED_OF_LIGHT, add_noise, draw_diffuse_multipath
from conftest import parse_table
from scipy.stats import circmean, circstd


def save_paths(name="paths.csv", **columns):
    rows = np.column_stack(np.broadcast_arrays(*columns.values()))
    np.savetxt(name, rows, fmt="%.15g", delimiter=",", header=",".join(columns), comments="")
    return name


def test_two_paths_match_closed_forms(beampath):
    stats = beampath.run_table("stats", save_paths(delay_ns=[100, 140], aoa_deg=[170, -150], power_db=-80))
    assert stats["path_loss_db"] == pytest.approx(80 - 10 * np.log10(2))
    assert stats["k_factor_db"] == 0
    assert stats["delay_spread_ns"] == stats["mean_excess_delay_ns"] == 20
    assert stats["asa_deg"] == pytest.approx(np.degrees(np.sqrt(-2 * np.log(np.cos(np.radians(20))))))
    assert stats["mean_aoa_deg"] == pytest.approx(-170)
    assert "asd_deg" not in stats and "doppler_spread_hz" not in stats


def test_shuffled_frames_match_scipy(beampath, rng):
    """Integer powers serve as repeat counts, so that SciPy's unweighted statistics are power-weighted."""
    frame, power = rng.integers(0, 5, 60) * 7, rng.permutation(60) + 1
    parameters = {"delay_ns": rng.uniform(1e6, 1e6 + 300, 60), "doppler_hz": rng.normal(50, 20, 60)}
    parameters |= {name: rng.uniform(-180, 180, 60) for name in ("aod_deg", "aoa_deg")}
    parameters |= {name: rng.uniform(-60, 60, 60) for name in ("eod_deg", "eoa_deg")}
    gain = 1e-7 * np.sqrt(power) * np.exp(2j * np.pi * rng.random(60))
    stats = beampath.run_table(
        "stats", save_paths(frame=frame, gain_re=gain.real, gain_im=gain.imag, **parameters)
    )
    assert list(stats["frame"]) == [0, 7, 14, 21, 28]
    for row, number in enumerate(stats["frame"]):
        frame_powers = power[frame == number]
        repeated = {
            name: np.repeat(values[frame == number], frame_powers) for name, values in parameters.items()
        }
        first = frame_powers[parameters["delay_ns"][frame == number].argmin()]
        expected = {
            "paths": len(frame_powers),
            "resolved_fraction": 1,
            "path_loss_db": 140 - 10 * np.log10(frame_powers.sum()),
            "k_factor_db": 10 * np.log10(frame_powers.max() / (frame_powers.sum() - frame_powers.max())),
            "first_k_factor_db": 10 * np.log10(first / (frame_powers.sum() - first)),
            "first_delay_ns": repeated["delay_ns"].min(),
            "mean_excess_delay_ns": repeated["delay_ns"].mean() - repeated["delay_ns"].min(),
            "delay_spread_ns": repeated["delay_ns"].std(),
            "mean_doppler_hz": repeated["doppler_hz"].mean(),
            "doppler_spread_hz": repeated["doppler_hz"].std(),
        }
        for spread, angle in {"asd": "aod", "asa": "aoa", "zsd": "eod", "zsa": "eoa"}.items():
            expected[f"{spread}_deg"] = circstd(repeated[f"{angle}_deg"], 180, -180)
            expected[f"mean_{angle}_deg"] = circmean(repeated[f"{angle}_deg"], 180, -180)
        assert {name: stats[name][row] for name in stats if name not in ("frame", "status")} == pytest.approx(
            expected, rel=1e-6
        )


def test_delay_spread_is_invariant_to_wrapping(beampath):
    """Tones 1 MHz apart alias delays every 1000 ns, and each packet's timing offset shifts both paths."""
    freq = 5e9 + 1e6 * np.arange(128)
    starts = np.array([100, 940, 955, 990])[:, None, None, None] * 1e-9
    channel = np.exp(-2j * np.pi * freq * starts) + 0.5 * np.exp(-2j * np.pi * freq * (starts + 50e-9))
    beampath("paths", beampath.save_array(channel), "--freq", "5e9:5.127e9", "-o", "paths.csv")
    stats = beampath.run_table("stats", "paths.csv")
    assert stats["delay_spread_ns"] == pytest.approx([20] * 4, abs=0.01)
    assert stats["first_k_factor_db"] == pytest.approx([20 * np.log10(2)] * 4, abs=0.01)
    absolute_spread = beampath.run_table("stats", "paths.csv", "--absolute")["delay_spread_ns"]
    assert absolute_spread == pytest.approx([20, 380, 380, 20], abs=0.1)


TONES = 5e9 + 2e6 * np.arange(128)  # delays wrap at 500 ns
TAIL_DECAY_NS, TAIL_ONSET_NS = 30, 10  # the onset is relative to the path


def extract_path_with_tail(beampath, rng, tail_power, delay_ns):
    """Writes paths.csv for 20 frames of one broadside path at -60 dB, with `tail_power` relative to it."""
    onset_m, decay_m = np.array([delay_ns + TAIL_ONSET_NS, TAIL_DECAY_NS]) * 1e-9 * SPEED_OF_LIGHT
    tail = draw_diffuse_multipath(rng, (20, 1, 8, 128), TONES, 1, onset_m, decay_m)
    tail *= np.sqrt(tail_power).reshape(-1, 1, 1, 1)
    channel = add_noise(rng, 1e-3 * (np.exp(-2e-9j * np.pi * TONES * delay_ns) + tail), 25)
    link = ("--freq", f"{TONES[0]}:{TONES[-1]}", "--rx", "ula:8")
    beampath("paths", beampath.save_array(channel), *link, "-o", "paths.csv")


@pytest.mark.parametrize("delay_ns", [61, 440], ids=["inside", "wrapped"])
@pytest.mark.parametrize("tail_power", [0.4, 4])
def test_statistics_include_diffuse_multipath(beampath, rng, tail_power, delay_ns):
    extract_path_with_tail(beampath, rng, tail_power, delay_ns)
    stats = beampath.run_table("stats", "paths.csv")
    tail_fraction, tail_mean_ns = tail_power / (1 + tail_power), TAIL_ONSET_NS + TAIL_DECAY_NS
    spread_ns = np.sqrt(tail_fraction * (TAIL_DECAY_NS**2 + (1 - tail_fraction) * tail_mean_ns**2))
    assert len(stats["frame"]) == 20 and set(stats["status"]) == {"ok"}
    assert stats["path_loss_db"].mean() == pytest.approx(60 - 10 * np.log10(1 + tail_power), abs=0.3)
    assert stats["k_factor_db"].mean() == pytest.approx(-10 * np.log10(tail_power), abs=0.5)
    assert stats["resolved_fraction"].mean() == pytest.approx(1 - tail_fraction, abs=0.03)
    assert stats["mean_excess_delay_ns"].mean() == pytest.approx(tail_fraction * tail_mean_ns, rel=0.1)
    assert stats["delay_spread_ns"].mean() == pytest.approx(spread_ns, rel=0.1)


def test_angle_statistics_require_half_of_power_in_paths(beampath, rng):
    """The path holds 71% of the power in the even frames, and 20% in the odd ones."""
    extract_path_with_tail(beampath, rng, np.tile([0.4, 4], 10), 61)
    process = beampath("stats", "paths.csv")
    stats = parse_table(process.stdout)
    for name in ("asa_deg", "mean_aoa_deg"):
        assert list(np.isnan(stats[name])) == [False, True] * 10
    assert "frame 1:" in process.stderr and "frame 0:" not in process.stderr
    assert "--dynamic-range" in process.stderr
    paths_only = beampath.run_table("stats", "paths.csv", "--dynamic-range", 30)
    assert paths_only["mean_aoa_deg"] == pytest.approx(np.zeros(20), abs=3)
    assert np.median(paths_only["path_loss_db"]) == pytest.approx(60, abs=0.5)


def test_path_loss_includes_interference_of_close_paths(beampath):
    """Two paths half a cell apart and in antiphase have far less power than the sum of their powers."""
    offsets_hz = TONES - TONES.mean()
    channel = np.exp(-2j * np.pi * offsets_hz * 100e-9) - 0.9 * np.exp(-2j * np.pi * offsets_hz * 102e-9)
    name = beampath.save_array(channel[None, None, None])
    beampath("paths", name, "--freq", f"{TONES[0]}:{TONES[-1]}", "-o", "paths.csv")
    stats = beampath.run_table("stats", "paths.csv")
    assert stats["paths"] == 2
    assert stats["path_loss_db"] == pytest.approx(-10 * np.log10(np.mean(abs(channel) ** 2)), abs=0.1)


def test_reports_ambiguous_unwrapping(beampath):
    """The longest gap lies between the two paths, and either order spans much of the 500 ns period."""
    channel = np.exp(-2j * np.pi * TONES * 50e-9) + np.exp(-2j * np.pi * TONES * 350e-9)
    name = beampath.save_array(channel[None, None, None])
    beampath("paths", name, "--freq", f"{TONES[0]}:{TONES[-1]}", "-o", "paths.csv")
    process = beampath("stats", "paths.csv")
    assert parse_table(process.stdout)["status"] == "ambiguous" and "--absolute" in process.stderr
    absolute = beampath.run_table("stats", "paths.csv", "--absolute")
    assert absolute["status"] == "ok" and absolute["delay_spread_ns"] == pytest.approx(150, abs=0.01)


def test_dynamic_range_excludes_weak_path(beampath):
    name = save_paths(distance_m=[3, 30], aod_deg=[10, 25], power_db=[-40, -5])
    stats = beampath.run_table("stats", name, "--dynamic-range", 30)
    assert stats["paths"] == 1 and stats["k_factor_db"] == np.inf
    assert stats["delay_spread_ns"] == stats["asd_deg"] == 0
    assert stats["first_delay_ns"] == pytest.approx(30e9 / SPEED_OF_LIGHT)


def test_handles_empty_and_invalid_path_lists(beampath):
    assert len(beampath.run_table("stats", "-", input=b"frame,delay_ns,power_db\n")["delay_spread_ns"]) == 0
    assert "delay_ns" in beampath.get_error_message("stats", "-", input=b"frame,status,power_db\n0,ok,3\n")
    assert "power_db" in beampath.get_error_message("stats", "-", input=b"frame,delay_ns\n0,3\n")


def compute_gain_db(weights, azimuth_deg, elevation_deg=0, columns=16):
    """Returns the gain of a half-wavelength array in the y-z plane, relative to the sum of the amplitudes."""
    excitations = weights["amplitude"] * np.exp(1j * np.radians(weights["phase_deg"]))
    row, column = np.divmod(weights["element"], columns)
    azimuth, elevation = np.radians(np.broadcast_arrays(np.atleast_1d(azimuth_deg), elevation_deg))
    phases = np.outer(np.sin(azimuth) * np.cos(elevation), column) + np.outer(np.sin(elevation), row)
    return 20 * np.log10(abs(np.exp(1j * np.pi * phases) @ excitations) / weights["amplitude"].sum())


@pytest.mark.parametrize(("end", "desired"), [("rx", 0), ("rx", 2), ("tx", 1)])
def test_steer_keeps_desired_path_and_nulls_others(beampath, end, desired):
    angles = {"rx": np.array([[12, -35, 50], [-20, 5, 44]]), "tx": np.array([[-8, 30, 61], [0, -50, 25]])}
    name = save_paths(
        frame=[3, 3, 3, 9, 9, 9],
        aoa_deg=angles["rx"].ravel(),
        aod_deg=angles["tx"].ravel(),
        power_db=[0, -3, -6] * 2,
    )
    weights = beampath.run_table("steer", name, "--array", "ula:16", "--end", end, "--path", desired)
    assert weights["amplitude"] == pytest.approx(1, abs=1e-6)
    for frame, azimuths in zip((3, 9), angles[end], strict=True):
        gains = compute_gain_db(
            {key: column[weights["frame"] == frame] for key, column in weights.items()}, azimuths
        )
        assert gains[desired] > -0.5 and np.delete(gains, desired).max() < -60


def test_steer_on_planar_array_with_discrete_shifters(beampath):
    azimuths, elevations = [20, -30, 25], [-10, 15, 35]
    name = save_paths(aoa_deg=azimuths, eoa_deg=elevations, power_db=[0, -3, -6])
    weights = beampath.run_table("steer", name, "--array", "ura:6x8", "--bits", 5)
    gains = compute_gain_db(weights, azimuths, elevations, columns=8)
    assert weights["phase_deg"] == pytest.approx(weights["code"] * 360 / 32)
    assert gains[0] > -0.5 and gains[1:].max() < -45


def test_steer_reports_paths_not_nulled(beampath):
    """On a half-wavelength line, -88 degrees is an alias of 80."""
    name = save_paths(aoa_deg=[80, 78, -88, 10, -20], power_db=[0, -1, -2, -3, -4])
    process = beampath(
        "steer", name, "--array", "ula:16", "--max-nulls", 1, "-o", "w.csv", "--summary", "s.csv"
    )
    assert "with the desired path: 2" in process.stderr and "--max-nulls: 1" in process.stderr
    assert beampath.read_table("s.csv")["interferer_az_deg"] == pytest.approx(10)
    assert compute_gain_db(beampath.read_table("w.csv"), 80) > -0.2


def test_steer_is_invariant_to_thread_count(beampath, rng):
    frames = np.sort(rng.integers(0, 200, 500))
    name = save_paths(frame=frames, aoa_deg=rng.uniform(-60, 60, 500), power_db=rng.uniform(-9, 0, 500))
    serial, parallel = (
        beampath("steer", name, "--array", "ula:8", "--bits", 5, "--path", 1, "--threads", count)
        for count in (1, 3)
    )
    assert (serial.stdout, serial.stderr) == (parallel.stdout, parallel.stderr)


def test_steer_rejects_missing_paths_and_columns(beampath):
    name = save_paths(frame=[0, 1, 1], aoa_deg=[0, 10, 40], power_db=[0, 0, -3])
    steer = ("steer", name, "--array", "ula:8")
    assert "no path 1: 1" in beampath(*steer, "--path", 1).stderr
    assert "no path 2" in beampath.get_error_message(*steer, "--path", 2)
    assert "angle of departure" in beampath.get_error_message(*steer, "--end", "tx")
    assert "at most 7" in beampath.get_error_message(*steer, "--max-nulls", 8, status=2)
