"""Both jobs on a local cluster of worker processes."""

import os
import signal
from pathlib import Path

import beampath as bp
import dask.array as da
import distributed
import numpy as np
import pytest

from .conftest import LINK, assert_results_equal


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with (
        distributed.LocalCluster(n_workers=3, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster) as cluster_client,
    ):
        yield cluster_client


def test_dask_array_matches_single_process(client, channel, snapshots):
    estimator = bp.PathEstimator(**LINK, axes="freq,rx,tx,frame")
    assert_results_equal(
        bp.distribute(estimator, da.from_array(channel.T, (30, 4, 1, 7))), estimator(channel.T)
    )
    beamformer = bp.Beamformer(array="ula:8", look=np.linspace(-3, 3, 40))
    chunks = ((11, 0, 29), (8,), (50,))
    assert_results_equal(bp.distribute(beamformer, da.from_array(snapshots, chunks)), beamformer(snapshots))


def test_file_list_matches_single_process(client, channel):
    channel[10:20] = 0
    files = [f"{n}.npy" for n in range(4)]
    for file, part in zip(files, np.split(channel, 4), strict=True):
        np.save(file, part)
    estimator = bp.PathEstimator(**LINK)
    with pytest.warns(bp.FrameWarning):
        result = bp.distribute(estimator, files)
        assert_results_equal(result, estimator(files))
    assert result.summary["file"].tolist() == np.repeat(files, 10).tolist()
    assert any(message.startswith("1.npy: frame 0: skipped") for message in result.messages)
    with pytest.raises(bp.FileError, match="absent"):
        bp.distribute(estimator, [files[0], "absent.npy"])


def test_recovers_from_killed_worker(client, channel):
    marker = Path("killed").absolute()

    def kill_once(block, block_id=None):
        if block_id[0] == 5 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    frames = da.from_array(channel, (4, -1, -1, -1)).map_blocks(kill_once, meta=channel[:0])
    estimator = bp.PathEstimator(**LINK)
    assert_results_equal(bp.distribute(estimator, frames), estimator(channel))
    assert int(marker.read_text()) not in client.run(os.getpid).values()


def test_rejects_unsplittable_jobs(snapshots):
    frames = da.from_array(snapshots)
    with pytest.raises(bp.UsageError, match="warm_start"):
        bp.distribute(bp.Beamformer(array="ula:8", warm_start=True), frames)
    with pytest.raises(bp.UsageError, match="one of them frame"):
        bp.distribute(bp.Beamformer(array="ula:8", axes="element,sample"), frames[0])
    with pytest.raises(bp.DataError, match="a row for each of 50"):
        bp.distribute(bp.Beamformer(array="ula:8", look=np.zeros(50)), frames, scheduler="sync")
