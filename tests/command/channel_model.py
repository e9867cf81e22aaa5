"""A NumPy reference implementation of the manual's channel model, and scoring against it."""

from dataclasses import dataclass, field

import numpy as np
from beam_model import compute_direction
from conftest import draw_noise
from scipy.optimize import linear_sum_assignment

SPEED_OF_LIGHT = 299_792_458.0
ANGLES = ("aod_deg", "eod_deg", "aoa_deg", "eoa_deg")


def make_planar_array(rows, cols, spacing):
    z, y = np.mgrid[:rows, :cols].reshape(2, -1)
    return np.c_[0 * y, y - y.mean(), z - z.mean()] * spacing


def make_circular_array(count, radius):
    return radius * compute_direction(np.arange(count) * 360 / count)


def evaluate_isotropic_pattern(azimuth, elevation, freq):
    return np.ones((1, 1))


@dataclass
class Link:
    """A pattern maps (azimuth, elevation, tones) to responses (element, tone)."""

    freq: np.ndarray
    tx: np.ndarray = field(default_factory=lambda: np.zeros((1, 3)))
    rx: np.ndarray = field(default_factory=lambda: np.zeros((1, 3)))
    times: int = 1
    interval: float = 1e-3
    offsets: np.ndarray | None = None
    tx_pattern: object = evaluate_isotropic_pattern
    rx_pattern: object = evaluate_isotropic_pattern

    def synthesise_channel(self, paths):
        """Returns (frame, time, tx, rx, freq) for paths whose fields are (frame, path)."""
        k = 2 * np.pi * self.freq / SPEED_OF_LIGHT
        seconds = np.arange(self.times)[:, None, None] * self.interval + (
            0 if self.offsets is None else self.offsets
        )
        total = np.zeros((len(paths["gain"]), self.times, len(self.tx), len(self.rx), len(k)), complex)
        for index in np.ndindex(paths["gain"].shape):
            path = dict.fromkeys((*ANGLES, "distance_m", "doppler_hz"), 0.0) | {
                name: v[index] for name, v in paths.items()
            }
            departure, arrival = (path["aod_deg"], path["eod_deg"]), (path["aoa_deg"], path["eoa_deg"])
            tx = self.tx_pattern(*departure, self.freq) * np.exp(
                1j * np.outer(self.tx @ compute_direction(*departure), k)
            )
            rx = self.rx_pattern(*arrival, self.freq) * np.exp(
                1j * np.outer(self.rx @ compute_direction(*arrival), k)
            )
            tones = path["gain"] * np.exp(-1j * k * path["distance_m"]) * tx[:, None] * rx
            total[index[0]] += np.exp(2j * np.pi * path["doppler_hz"] * seconds)[..., None] * tones
        return total

    def write_options(self, directory):
        options = ["--interval", self.interval]
        tables = {"freq": self.freq, "tx": self.tx, "rx": self.rx}
        if self.offsets is not None:
            tables["time-offsets"] = self.offsets.ravel()
        for name, values in tables.items():
            np.savetxt(directory / f"{name}.csv", values, "%.17g", ",")
            options += [f"--{name}", directory / f"{name}.csv"]
        return options

    def estimate_paths(self, beampath, channel, *options):
        file = beampath.save_array(channel.astype(np.complex64))
        return beampath.run_table(
            "paths",
            file,
            "--axes",
            "frame,time,tx,rx,freq",
            *self.write_options(beampath.directory),
            *options,
        )


HALF_WAVELENGTH = SPEED_OF_LIGHT / 2.5e9 / 2
PAPER_LINK = Link(np.linspace(2e9, 3e9, 512), *[np.outer(-np.arange(4), [0, HALF_WAVELENGTH, 0])] * 2)


def draw_paths(rng, frames, count, stratified="distance_m", **ranges):
    """Draws paths of similar power, uniform in `ranges` and stratified in the parameter `stratified`."""
    paths = {name: rng.uniform(*span, (frames, count)) for name, span in ranges.items()}
    if stratified:
        low, high = ranges[stratified]
        paths[stratified] = (
            low + (high - low) * (np.arange(count) + rng.uniform(0.25, 0.75, (frames, count))) / count
        )
    return paths | {
        "gain": rng.uniform(0.5, 1, (frames, count)) * np.exp(2j * np.pi * rng.random((frames, count)))
    }


def add_noise(rng, channel, snr_db):
    power = np.nanmean(abs(channel) ** 2, tuple(range(1, channel.ndim)), keepdims=True)
    return channel + np.sqrt(power / 2 / 10 ** (snr_db / 10)) * draw_noise(rng, *channel.shape)


def draw_diffuse_multipath(rng, shape, freq, power, onset_m, decay_m):
    """Draws Rayleigh taps with an exponential delay profile, independent in each channel of `shape`."""
    distances = np.arange(onset_m, onset_m + 6 * decay_m, 0.1)
    profile = np.exp(-distances / decay_m)
    gains = draw_noise(rng, *shape[:-1], len(distances)) * np.sqrt(power * profile / profile.sum() / 2)
    return gains @ np.exp(-2j * np.pi * np.outer(distances, freq) / SPEED_OF_LIGHT)


def count_paths(estimates, frames):
    return np.bincount(estimates["frame"].astype(int), minlength=frames)


def compute_difference(name, a, b):
    return (a - b + 180) % 360 - 180 if name in ANGLES else a - b


def match_paths(estimates, truth):
    """Assigns estimates to true paths one to one, by distance in standard errors. Unmatched paths are NaN."""
    names = [name for name in truth if name != "gain"]
    result = {name: np.full(truth["gain"].shape, np.nan) for name in estimates}
    for frame in range(len(truth["gain"])):
        rows = np.flatnonzero(estimates["frame"] == frame)
        cost = sum(
            np.log1p(
                (
                    compute_difference(n, estimates[n][rows, None], truth[n][frame])
                    / estimates[n.replace("_", "_std_")][rows, None]
                )
                ** 2
            )
            for n in names
        )
        assigned_rows, paths = linear_sum_assignment(cost)
        for name in estimates:
            result[name][frame, paths] = estimates[name][rows[assigned_rows]]
    return result


def compute_z_scores(estimates, truth):
    """Returns each parameter's errors divided by their standard errors."""
    rows = match_paths(estimates, truth)
    return {
        n: compute_difference(n, rows[n], truth[n]) / rows[n.replace("_", "_std_")]
        for n in truth
        if n != "gain"
    }


def get_frame_paths(estimates, frame=0):
    rows = {name: values[None, estimates["frame"] == frame] for name, values in estimates.items()}
    return rows | {"gain": rows["gain_re"] + 1j * rows["gain_im"]}


def compute_error_db(estimate, truth):
    return 10 * np.log10(np.sum(abs(estimate - truth) ** 2) / np.sum(abs(truth) ** 2))
