"""`paths` on frames that contradict their options: invalid tones, named causes, and remedies that work."""

import re

import numpy as np
import pytest
from channel_model import SPEED_OF_LIGHT
from conftest import ROOT, draw_noise

CARRIER_HZ = 5.21e9
PATHS = [(20, 25, 1), (95, -35, 0.5j)]  # distance_m, aoa_deg, gain
DATA = ROOT.parent / "shared" / "data"


def make_tones(count, spacing_hz=312.5e3):
    return CARRIER_HZ + (np.arange(count) - (count - 1) / 2) * spacing_hz


def make_channel(tones, rx_count, paths=PATHS, has_squint=True):
    """Returns the noiseless (rx, freq) response of a half-wavelength line array."""
    y_m = (np.arange(rx_count) - (rx_count - 1) / 2) * SPEED_OF_LIGHT / CARRIER_HZ / 2
    steering_hz = tones if has_squint else np.full(len(tones), CARRIER_HZ)
    return sum(
        gain
        * np.exp(2j * np.pi * np.outer(y_m * np.sin(np.radians(aoa_deg)), steering_hz) / SPEED_OF_LIGHT)
        * np.exp(-2j * np.pi * distance_m * tones / SPEED_OF_LIGHT)
        for distance_m, aoa_deg, gain in paths
    )


def add_noise(rng, channel, deviation=0.02):
    return channel + deviation * draw_noise(rng, *channel.shape)


def get_link_options(tones, channel):
    axes = "frame,rx,freq" if channel.ndim == 3 else "rx,freq"
    return "--axes", axes, "--freq", f"{tones[0]}:{tones[-1]}", "--rx", f"ula:{channel.shape[-2]}"


def run_paths(beampath, tones, channel, *options):
    """Returns the rows, the summary and the messages about frames."""
    process = beampath(
        "paths",
        beampath.save_array(channel),
        *get_link_options(tones, channel),
        *options,
        "-o",
        "paths.csv",
        "--summary",
        "summary.csv",
    )
    messages = re.findall(r"frame \d+: (.*)", process.stderr)
    return beampath.read_table("paths.csv"), beampath.read_table("summary.csv"), messages


def assert_recovered(beampath, tones, channel, *options):
    rows, summary, messages = run_paths(beampath, tones, channel, *options)
    assert list(summary["status"]) == ["ok"]
    assert rows["distance_m"] == pytest.approx([path[0] for path in PATHS], abs=0.5)
    if channel.shape[-2] > 1:
        assert rows["aoa_deg"] == pytest.approx([path[1] for path in PATHS], abs=0.5)
    return messages


def get_diagnosis(beampath, tones, channel, *options):
    _, summary, messages = run_paths(beampath, tones, channel, *options)
    assert list(summary["status"]) == ["model-mismatch"] and len(messages) == 1
    return messages[0]


@pytest.mark.parametrize("rx_count", [1, 4])
@pytest.mark.parametrize("content", ["noise", "strong", "constant"])
def test_excludes_guard_and_dc_tones_of_one_frame(beampath, rng, rx_count, content):
    tones, invalid = make_tones(128), [0, 1, 2, 3, 4, 5, 64, 123, 124, 125, 126, 127]
    channel = add_noise(rng, make_channel(tones, rx_count))
    noise = draw_noise(rng, rx_count, len(invalid))
    channel[:, invalid] = {"noise": 0.02 * noise, "strong": 30 * noise / abs(noise), "constant": 1}[content]
    messages = assert_recovered(beampath, tones, channel, "--residual", "residual.npy")
    assert len(messages) == 1 and messages[0].endswith("tones 0:5,64,123:127")
    assert list(np.flatnonzero(np.isnan(np.load("residual.npy")[0, 0, 0]))) == invalid
    assert run_paths(beampath, tones, channel, "--invalid-tones", "keep")[1]["invalid_tone_count"] == 0


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_excludes_unoccupied_subchannels_at_any_scale(beampath, rng, scale):
    tones = make_tones(512)
    channel = add_noise(rng, make_channel(tones, 4) * (abs(np.arange(512) - 160) <= 28))
    assert assert_recovered(beampath, tones, scale * channel)[0].endswith("tones 0:131,189:511")


@pytest.mark.parametrize("rx_count", [1, 3])
def test_keeps_faded_windowed_and_quantised_tones(beampath, rng, rx_count):
    tones, x = make_tones(64), np.linspace(-1, 1, 64)
    channel = make_channel(tones, rx_count)
    # Two equal paths from one direction cancel exactly at tone 32, on all elements.
    fades = [
        1 - np.exp(2j * np.pi * taps * (np.arange(64) - 32) / 64) for taps in (1, 2, 5, 8, 16, 64 / 3, 32)
    ]
    windows = [np.hanning(64), np.blackman(64), np.exp(-4 * x**2), np.sinc(x)]
    frames = [add_noise(rng, make_channel(tones, rx_count, PATHS[:1]) * fade) for fade in fades]
    frames += [add_noise(rng, channel * window) for window in windows]
    frames += [np.round(4 * add_noise(rng, make_channel(tones, rx_count, [(20, 0, 1)]), 0.1))]
    summary = run_paths(beampath, tones, np.array(frames))[1]
    assert set(summary["status"]) == {"ok"} and not summary["invalid_tone_count"].any()


def test_names_fft_order(beampath, rng):
    tones = make_tones(63)
    channel = np.fft.ifftshift(add_noise(rng, make_channel(tones, 3)), axes=-1)
    assert "fftshift" in get_diagnosis(beampath, tones, channel)
    assert_recovered(beampath, tones, np.fft.fftshift(channel, axes=-1))


def test_names_impulse_response(beampath, rng):
    tones = make_tones(128)
    taps = np.fft.ifft(np.fft.ifftshift(add_noise(rng, make_channel(tones, 4)), axes=-1))
    assert "fftshift(fft(taps))" in get_diagnosis(beampath, tones, taps)
    assert_recovered(beampath, tones, np.fft.fftshift(np.fft.fft(taps), axes=-1))


@pytest.mark.parametrize("steps", [{64: 180}, {128: 90}, {64: 180, 128: 180, 192: 180}])
def test_names_subband_rotation_with_its_steps(beampath, rng, steps):
    def make_rotation(phase_steps):
        return np.exp(1j * sum(np.radians(step) * (np.arange(256) >= tone) for tone, step in phase_steps))

    tones = make_tones(256)
    channel = add_noise(rng, make_channel(tones, 4)) * make_rotation(steps.items())
    found = re.findall(r"(-?\d+) degrees at tone (\d+)", get_diagnosis(beampath, tones, channel))
    reference = make_rotation((int(tone), int(step)) for step, tone in found)
    assert_recovered(beampath, tones, channel, "--reference", beampath.save_array(reference, "rotation.npy"))


def test_names_phase_sign(beampath, rng):
    tones, options = make_tones(64), ("--distance", "0:150")
    channel = add_noise(rng, make_channel(tones, 4))
    swapped = channel.imag + 1j * channel.real
    assert "add --conjugate" in get_diagnosis(beampath, tones, swapped, *options)
    assert "remove --conjugate" in get_diagnosis(beampath, tones, channel, *options, "--conjugate")
    assert_recovered(beampath, tones, swapped, *options, "--conjugate")


def test_names_path_outside_angle_range(beampath, rng):
    tones = make_tones(64)
    channel = add_noise(rng, make_channel(tones, 6))
    found = re.search(
        r"at (\S+) degrees is outside --aoa", get_diagnosis(beampath, tones, channel, "--aoa", "0:90")
    )
    assert float(found[1]) == pytest.approx(-35, abs=3)
    assert_recovered(beampath, tones, channel, "--aoa", "-45:90")


@pytest.mark.parametrize(
    ("delays_ns", "cause"), [([0, 100, 50, 200], "delays of the rx chains"), ([0, 0, 0, 0], "plane wave")]
)
def test_names_uncalibrated_chains(beampath, rng, delays_ns, cause):
    tones = make_tones(128)
    errors = np.exp(1j * np.c_[[0, 2, -1, 0.5]] - 2e-9j * np.pi * np.outer(delays_ns, tones - CARRIER_HZ))
    channel = add_noise(rng, make_channel(tones, 4) * errors)
    message = get_diagnosis(beampath, tones, channel)
    assert cause in message and "calibrate --end rx" in message
    source = add_noise(rng, make_channel(tones, 4, [(10, 0, 10)]) * errors)
    beampath(
        "calibrate",
        beampath.save_array(source),
        *get_link_options(tones, source),
        "--end",
        "rx",
        "--aoa",
        0,
        "-o",
        "rx.csv",
    )
    assert_recovered(beampath, tones, channel, "--rx-correction", "rx.csv")


def test_names_element_order(beampath, rng):
    tones = make_tones(128)
    channel = add_noise(rng, make_channel(tones, 6))[[0, 3, 2, 1, 4, 5]]
    indices = re.search(r"indices ([\d,]+\d)", get_diagnosis(beampath, tones, channel))[1]
    assert_recovered(beampath, tones, channel[[int(index) for index in indices.split(",")]])


def test_names_missing_beam_squint(beampath, rng):
    tones = make_tones(128, 2e6)
    channel = add_noise(rng, make_channel(tones, 16, has_squint=False))
    assert "--steering carrier" in get_diagnosis(beampath, tones, channel)
    assert_recovered(beampath, tones, channel, "--steering", "carrier")


@pytest.mark.parametrize("method", ["ml", "music", "esprit"])
def test_carrier_steering_matches_closed_form_off_centre(beampath, method):
    """The carrier is the first tone, and the origin is the first element."""
    tones, positions = make_tones(64, 4e6), np.arange(8) / 2
    channel = 2j * np.outer(
        np.exp(2j * np.pi * positions * np.sin(np.radians(40))),
        np.exp(-2j * np.pi * tones * 30 / SPEED_OF_LIGHT),
    )
    options = (
        "--rx",
        "line:" + ",".join(map(str, positions)),
        "--carrier",
        tones[0],
        "--steering",
        "carrier",
    )
    rows = run_paths(beampath, tones, channel, *options, "--method", method, "--refine", "--paths", 1)[0]
    assert [rows[name][0] for name in ("distance_m", "aoa_deg", "gain_re", "gain_im")] == pytest.approx(
        [30, 40, 0, 2], abs=0.01
    )
    assert "--method grid" in beampath.get_error_message(
        "paths", "input.npy", *get_link_options(tones, channel), *options, "--method", "grid", status=2
    )


@pytest.mark.parametrize("rx_count", [1, 4])
def test_valid_multipath_keeps_its_status_and_tones(beampath, rng, rx_count):
    tones = make_tones(64)
    scenes = [
        zip(
            rng.uniform(5, 150, count),
            rng.uniform(-60, 60, count),
            draw_noise(rng, count) / count,
            strict=True,
        )
        for count in [*rng.integers(1, 6, 90), *[30] * 10]
    ]
    frames = add_noise(rng, np.array([make_channel(tones, rx_count, scene) for scene in scenes]))
    summary = run_paths(beampath, tones, frames)[1]
    assert np.sum(summary["status"] != "ok") <= 1 and np.count_nonzero(summary["invalid_tone_count"]) <= 1


@pytest.mark.skipif(not DATA.is_dir(), reason="requires the public measurements")
@pytest.mark.parametrize("link", range(1, 6))
def test_measured_synthetic_aperture_keeps_its_status(beampath, link):
    directory = DATA / "wifi-arc"
    beampath(
        "paths",
        directory / f"link{link}.npy",
        "--freq",
        directory / "freq.csv",
        "--rx",
        directory / f"link{link}-rx.csv",
        "--eoa",
        0,
        "--summary",
        "summary.csv",
    )
    assert list(beampath.read_table("summary.csv")["status"]) == ["ok"]
