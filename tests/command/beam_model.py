"""A NumPy reference model of arrays and interference, independent of the library."""

from dataclasses import dataclass

import numpy as np


def make_linear_array(count, spacing=0.5):
    """Returns the positions (element, xyz) in wavelengths of a uniform linear array along y."""
    return np.outer(np.arange(count) - (count - 1) / 2, [0, spacing, 0])


def make_rectangular_array(rows, columns):
    return (make_linear_array(rows)[:, None, [0, 2, 1]] + make_linear_array(columns)[None]).reshape(-1, 3)


def compute_direction(azimuth, elevation=0.0):
    azimuth, elevation = np.radians(np.broadcast_arrays(azimuth, elevation))
    return np.stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1
    )


def compute_steering(positions, azimuth, elevation=0.0):
    """Returns exp(j 2 pi p.u) with shape (element, source), or (element,) for one direction."""
    return np.exp(2j * np.pi * positions @ compute_direction(azimuth, elevation).T)


def draw_gaussian(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def to_decibels(power):
    return 10 * np.log10(power)


def get_weights(table):
    """Returns the complex weights with shape (frame, element)."""
    return (table["weight_re"] + 1j * table["weight_im"]).reshape(len(np.unique(table["frame"])), -1)


def parse_list(cell):
    """Returns the numbers in one cell of a summary's list column."""
    return np.array(str(cell).split(), float)


@dataclass
class Scene:
    responses: np.ndarray  # (element, source), the desired source first
    snr_db: float = 10
    inr_db: float = 30

    def compute_interference(self):
        interferers = self.responses[:, 1:]
        return 10 ** (self.inr_db / 10) * interferers @ interferers.conj().T + np.eye(len(interferers))

    def draw_snapshots(self, rng, count=150):
        elements, sources = self.responses.shape
        amplitudes = 10 ** (np.r_[self.snr_db, [self.inr_db] * (sources - 1)] / 20)
        return (self.responses * amplitudes) @ draw_gaussian(rng, sources, count) + draw_gaussian(
            rng, elements, count
        )

    def compute_gain_db(self, weights):
        """Returns the output SINR minus the input SNR."""
        desired = abs(np.vdot(weights, self.responses[:, 0])) ** 2
        return to_decibels(desired / np.vdot(weights, self.compute_interference() @ weights).real)

    def compute_mvdr_gain_db(self):
        return self.compute_gain_db(np.linalg.solve(self.compute_interference(), self.responses[:, 0]))
