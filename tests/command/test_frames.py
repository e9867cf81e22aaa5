"""A job receives the same frames from every storage layout, and skips unusable ones."""

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import draw_noise

OPTIONS = ("--array", "ula:4", "--look", "10", "--method", "direct")


@pytest.fixture
def snapshots(rng):
    return draw_noise(rng, 50, 4, 24).astype(np.complex64)


@pytest.fixture
def expected(beampath, snapshots):
    return beampath("beam", beampath.save_array(snapshots, "plain.npy"), *OPTIONS, "--threads", 1).stdout


@pytest.mark.parametrize("axes", ["frame,sample,element", "element,frame,sample", "sample,element,frame"])
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.h5"])
def test_accepts_any_container_and_axis_order(beampath, snapshots, expected, name, axes):
    data = snapshots.transpose([["frame", "element", "sample"].index(axis) for axis in axes.split(",")])
    np.save("a.npy", np.asfortranarray(data))
    np.savez("a.npz", x=data.astype(">c16"))
    scipy.io.savemat("a.mat", {"x": data})
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=data, chunks=(3, 3, 3))
    assert beampath("beam", name, *OPTIONS, "--axes", axes, "--threads", 3).stdout == expected


def test_splits_recording_into_frames(beampath, snapshots, expected):
    recording = np.concatenate([*snapshots, snapshots[0, :, :5]], axis=1)
    process = beampath("beam", beampath.save_array(recording), *OPTIONS, "--frame-length", 24)
    assert process.stdout == expected and "last 5 samples" in process.stderr
    raw = ("--raw", "cf32", *OPTIONS, "--frame-length", 24)
    recording.T.tofile("a.iq")
    assert beampath("beam", "a.iq", *raw).stdout == expected
    process = beampath("beam", "-", *raw, input=recording.T.tobytes())
    assert process.stdout == expected and "last 160 bytes" in process.stderr


def test_reads_raw_frames_of_given_shape(beampath, snapshots, expected):
    raw = ("--raw", "cf32", "--shape", "4,24", *OPTIONS)
    assert beampath("beam", "-", *raw, input=snapshots.tobytes()).stdout == expected


def test_concatenates_multiple_files(beampath, snapshots, expected):
    frame_files = [beampath.save_array(frame, f"frame{i}.npy") for i, frame in enumerate(snapshots)]
    assert beampath("beam", *frame_files, *OPTIONS).stdout == expected
    batches = [
        beampath.save_array(part, f"run{i}.npy") for i, part in enumerate(np.split(snapshots, [7, 40]))
    ]
    assert beampath("beam", *batches, *OPTIONS).stdout == expected
    channels = [beampath.save_array(snapshots[:, i], f"channel{i}.npy") for i in range(4)]
    assert beampath("beam", *channels, *OPTIONS, "--axes", "element,frame,sample").stdout == expected


def test_suggested_axis_order_is_valid(beampath, snapshots, expected):
    message = beampath.get_error_message("beam", beampath.save_array(snapshots.transpose(0, 2, 1)), *OPTIONS)
    assert "axis 'element' has 24 entries but --array has 4 elements; axis 3 has 4" in message
    assert beampath("beam", "input.npy", *OPTIONS, *message.split("try ")[1].split()).stdout == expected


def test_command_suggested_by_info_runs(beampath, snapshots):
    np.savez("a.npz", x=snapshots.transpose(0, 2, 1), t=np.arange(5))
    line = next(line for line in beampath("info", "a.npz").stdout.splitlines() if "beampath beam" in line)
    assert len(beampath.run_table(*line.split()[1:], "--method", "direct")["frame"]) == 200


def test_rejects_magnitude_only_input(beampath, snapshots):
    assert "phase is needed" in beampath.get_error_message(
        "beam", beampath.save_array(abs(snapshots)), *OPTIONS
    )


def test_skips_and_counts_unusable_frames(beampath, snapshots):
    snapshots[10:30], snapshots[40] = 0, np.nan
    process = beampath(
        "beam", beampath.save_array(snapshots), *OPTIONS, "-o", "rows.csv", "--summary", "summary.csv"
    )
    assert "frame 10: skipped" in process.stderr and "frame 40: skipped" in process.stderr
    assert "20 frames in all" in process.stderr and process.stderr.count("\n") < 10
    assert set(beampath.read_table("rows.csv")["frame"]) == set(range(50)) - {*range(10, 30), 40}
    assert list(beampath.read_table("summary.csv")["status"][[9, 10, 40]]) == ["ok", "zero", "empty"]
    assert "no frame is usable" in beampath.get_error_message(
        "beam", beampath.save_array(0 * snapshots[:9]), *OPTIONS
    )


def test_rejects_look_count_mismatch(beampath, snapshots):
    np.savetxt("look.csv", np.zeros(49))
    message = beampath.get_error_message(
        "beam", beampath.save_array(snapshots), *OPTIONS, "--look", "look.csv"
    )
    assert "50 frames" in message and "49" in message
