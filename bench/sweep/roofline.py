"""Roofline model: a job's minimum work, and its time at this machine's peak rates."""

import math
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from timing import BUILD

SAMPLE_BYTES = 8
# Without this limit, negligible absolute overheads would give the smallest frames the worst ratios.
MIN_SECONDS = 1e-6
WEIGHTS = Path(__file__).parents[2] / "weights"


@cache
def measure_peak_rates() -> list[float]:
    """Bytes, FFT operations (n log2 n) and complex multiply-adds per second."""
    return [float(word) for word in subprocess.check_output([BUILD / "bench" / "bench_rates"]).split()]


@dataclass(frozen=True)
class Work:
    byte_count: float = 0
    fft_points: float = 0
    multiply_adds: float = 0

    @property
    def seconds(self) -> float:
        amounts = self.byte_count, self.fft_points, self.multiply_adds
        return max(
            MIN_SECONDS,
            sum(amount / rate for amount, rate in zip(amounts, measure_peak_rates(), strict=True)),
        )


def count_network_multiply_adds(method: str) -> float:
    """One real multiply-add, a quarter of a complex one, for each weight of four bytes."""
    file = WEIGHTS / f"{method}.safetensors"
    return file.stat().st_size / 16 if file.exists() else 0


def estimate_paths_work(shape: tuple[int, ...], paths: int, method: str, grid_points: float) -> Work:
    """Reading the frame, one FFT over all its axes, and one joint fit of all the paths.

    The fit touches each path's 16 nearest taps on each channel for the gain and for each axis, and solves
    one real system for all the unknowns. A grid search also visits each point, and a network each weight.
    """
    samples = math.prod(shape)
    axes = sum(size > 1 for size in shape)
    fit_samples = samples / shape[-1] * min(shape[-1], 16)
    fit = paths * (axes + 1) * fit_samples + (paths * (axes + 2)) ** 3 / 24
    search = paths * (grid_points + count_network_multiply_adds(method))
    return Work(SAMPLE_BYTES * samples, samples * math.log2(samples), fit + search)


def estimate_beam_work(shape: tuple[int, ...], method: str, has_mask: bool, bits: int) -> Work:
    """Reading the frame, its Gram matrix and that matrix's Cholesky factor.

    A mask adds the pattern at 16 directions per element, and discrete shifters one evaluation of each state
    against the covariance. A network adds its weights. DIRR adds one relaxation: 20 real Cholesky
    factorisations, with a row per element and per mask direction.
    """
    elements = shape[0]
    rank, long_side = sorted(shape)
    directions = 16 * elements * has_mask
    count = (
        rank**2 * long_side / 2 + rank**3 / 6 + elements * directions + count_network_multiply_adds(method)
    )
    count += elements * (elements + 2**bits) if bits else 0
    count += 20 * (elements + directions) ** 3 / 24 if method == "dirr" else 0
    return Work(SAMPLE_BYTES * rank * long_side, 0, count)
