"""Propagation paths and phase-only beams from antenna-array data.

    paths = beampath.paths(channel, freq=(2e9, 3e9), tx="ula:4", rx="ula:4")
    beams = beampath.beam(snapshots, array="ula:10", look=10)

Options are those of the `beampath` command, with underscores for dashes; `help(beampath.paths)` lists them.
"""

from ._library import instruction_set
from ._library import version as __version__
from ._settings import Option, options
from .cluster import distribute
from .errors import BeampathWarning, DataError, Error, FileError, FrameWarning, UsageError
from .files import Contents, Recording, Variable, info, read
from .jobs import Beamformer, Estimator, PathEstimator, beam, paths
from .results import Beams, Paths, Result
from .simulation import BeamScenes, PathScenes, simulate_beam, simulate_paths
from .studies import Training, evaluate_beam, evaluate_paths, score_paths, stats, train
from .tasks import calibrate, plot, steer

__all__ = [
    "BeamScenes",
    "Beamformer",
    "BeampathWarning",
    "Beams",
    "Contents",
    "DataError",
    "Error",
    "Estimator",
    "FileError",
    "FrameWarning",
    "Option",
    "PathEstimator",
    "PathScenes",
    "Paths",
    "Recording",
    "Result",
    "Training",
    "UsageError",
    "Variable",
    "__version__",
    "beam",
    "calibrate",
    "distribute",
    "evaluate_beam",
    "evaluate_paths",
    "info",
    "instruction_set",
    "options",
    "paths",
    "plot",
    "read",
    "score_paths",
    "simulate_beam",
    "simulate_paths",
    "stats",
    "steer",
    "train",
]
