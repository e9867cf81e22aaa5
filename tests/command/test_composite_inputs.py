"""Inputs that consist of parts: cell arrays, linked HDF5 files, numbered or split files, and pipes."""

import io
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import draw_noise
from test_campaign import FREQ, assert_expected_path, synthesise_channel
from test_formats import assert_identical, convert_to_array, to_records

LINK = ("--freq", f"{FREQ[0]}:{FREQ[-1]}:{len(FREQ)}", "--tx", "ula:2", "--rx", "ula:4", "--paths", 1)


def make_cell(entries):
    cell = np.empty(len(entries), object)
    for index, entry in enumerate(entries):
        cell[index] = entry
    return cell


def test_stacks_cell_entries_with_nan_padding(beampath, rng):
    expected = draw_noise(rng, 4, 2, 3, 9)
    entries = [{"csi": expected[0]}, np.zeros((0, 0)), {"csi": expected[2, :1]}, {"csi": expected[3], "n": 1}]
    expected[1] = expected[2, 1] = complex(np.nan, np.nan)
    scipy.io.savemat("a.mat", {"packets": make_cell(entries)})
    assert "2 of the 4 entries of packets{:}.csi" in beampath("convert", "a.mat", "-o", "out.npy").stderr
    assert_identical(np.load("out.npy"), expected)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "packets{4}.csi"), expected[3])


def test_stacks_long_struct_array(beampath, rng):
    expected = draw_noise(rng, 1500, 2, 3)
    runs = np.array([(entry, 1.0) for entry in expected], [("H", object), ("rssi", object)])
    scipy.io.savemat("a.mat", {"runs": runs}, do_compression=True)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "runs(:).H"), expected)
    assert "--var 'runs(:).H' --axes frame,rx,freq" in beampath("info", "a.mat").stdout


def test_stacks_cell_entries_of_mat_73(beampath, rng):
    expected = draw_noise(rng, 3, 2, 5)
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        entries = [file.create_dataset(f"#refs#/{i}", data=to_records(x.T)) for i, x in enumerate(expected)]
        cell = file.create_dataset("c", data=[[entry.ref] for entry in entries], dtype=h5py.ref_dtype)
        cell.attrs["MATLAB_class"] = np.bytes_("cell")
    with open("a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_identical(convert_to_array(beampath, "a.mat"), expected)


def test_cell_entries_are_frames(beampath):
    scipy.io.savemat("a.mat", {"c": make_cell([synthesise_channel(4, 2).T] * 3)})
    for axes in ((), ("--axes", "tx,rx,freq"), ("--axes", "frame,tx,rx,freq")):
        assert_expected_path(beampath.run_table("paths", "a.mat", *LINK, *axes), frames=3)


def test_rejects_cell_entries_with_different_tone_counts(beampath, rng):
    scipy.io.savemat("a.mat", {"c": make_cell([draw_noise(rng, 2, 56), draw_noise(rng, 2, 114)])})
    assert "c{1} is 2 x 56" in beampath.get_error_message("convert", "a.mat")
    assert "--var 'c{2}'" in beampath("info", "a.mat").stdout


def test_rejects_soft_link_through_external_link(beampath):
    with h5py.File("b.h5", "w") as target, h5py.File("a.h5", "w") as file:
        target["H"], file["other"] = np.full(3, 2j), np.full(3, 1j)
        file["run"], file["latest"] = h5py.ExternalLink("b.h5", "/"), h5py.SoftLink("/run/H")
        file["same"] = h5py.SoftLink("/other")
    assert "'latest' is a link to another" in beampath.get_error_message("convert", "a.h5", "--var", "latest")
    assert_identical(convert_to_array(beampath, "a.h5", "--var", "same"), np.full(3, 1j))


def test_reads_virtual_dataset_only_with_every_source(beampath, rng):
    expected, layout = draw_noise(rng, 2, 3), h5py.VirtualLayout((2, 3), complex)
    Path("run").mkdir()
    for index, row in enumerate(expected):
        layout[index] = h5py.VirtualSource(f"part{index}.h5", "H", (3,))
        with h5py.File(f"run/part{index}.h5", "w") as file:
            file["H"] = row
    with h5py.File("run/a.h5", "w") as file:
        file.create_virtual_dataset("H", layout)
    assert_identical(convert_to_array(beampath, "run/a.h5"), expected)
    h5py.File("run/part1.h5", "w").close()
    assert "'H' in run/part1.h5 is missing" in beampath.get_error_message("convert", "run/a.h5")
    Path("run/part1.h5").unlink()
    assert "part1.h5 is missing" in beampath.get_error_message("convert", "run/a.h5")


def test_rejects_truncated_external_dataset(beampath, rng):
    expected = draw_noise(rng, 8)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("H", data=expected, external=[("a.bin", 0, h5py.h5f.UNLIMITED)])
    assert_identical(convert_to_array(beampath, "a.h5"), expected)
    Path("a.bin").write_bytes(bytes(100))
    assert "shorter than 128 bytes" in beampath.get_error_message("convert", "a.h5")


@pytest.mark.parametrize(
    "stems",
    [
        ["y-0.1m", "y-0.05m", "y0m", "y0.05m", "y0.1m"],
        ["az-10", "az-5", "az+0", "az+5", "az+10"],
        ["run-1", "run-2", "run-10"],
        ["run1.1", "run1.2", "run1.10"],
        ["d5e-05", "d0.0001", "d0.00015"],
        ["x-1_y-2", "x-1_y3", "x1_y-2", "x1_y3", "x10_y-2"],
    ],
)
def test_orders_files_by_signed_decimal_numbers(beampath, stems):
    names = [beampath.save_array(np.array([1j * index]), f"{stem}.npy") for index, stem in enumerate(stems)]
    assert list(convert_to_array(beampath, *sorted(names)).imag.ravel()) == list(range(len(stems)))


def write_parts(content, *boundaries):
    names = [f"part{index}.bin" for index in range(len(boundaries) + 1)]
    for name, start, end in zip(names, (0, *boundaries), (*boundaries, None), strict=True):
        Path(name).write_bytes(content[start:end])
    return names


def test_joins_raw_files_split_inside_sample(beampath):
    frames = np.array([synthesise_channel(4, 2).T] * 5)
    names = write_parts(frames.tobytes(), 20001, 40002)
    for axes in ((), ("--axes", "frame,tx,rx,freq"), ("--shape", "2,4,101")):
        assert_expected_path(beampath.run_table("paths", *names, "--raw", "cf64", *LINK, *axes), frames=5)
    assert_identical(convert_to_array(beampath, *names, "--raw", "cf64", "--shape", "2,4,101"), frames)


def test_rejects_ambiguous_raw_files(beampath, rng):
    content = draw_noise(rng, 3, 2, 4, 101).tobytes()
    names = write_parts(content[:-500], 20000)
    arguments = ("paths", *names, "--raw", "cf64", *LINK, "--axes", "frame,tx,rx,freq")
    assert "part0.bin ends 7072 bytes into a frame" in beampath.get_error_message(*arguments)
    arguments = ("beam", *write_parts(content, len(content) // 2), "--raw", "cf64", "--array", "ula:2")
    assert "one for each channel" in beampath.get_error_message(*arguments, status=2)
    assert len(beampath.run_table(*arguments, "--axes", "sample,element")["element"]) == 2


@pytest.mark.parametrize("order", "CF")
def test_reads_iq_interleaved_along_last_axis(beampath, rng, order):
    expected = draw_noise(rng, 3, 4, 9000)
    name = beampath.save_array(np.asarray(expected.view(float), order=order))
    assert_identical(convert_to_array(beampath, name, "--iq-pairs"), expected)


def serialise_array(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_keeps_only_complete_frames_of_truncated_pipe(beampath):
    frame = np.ascontiguousarray(synthesise_channel(4, 2).T)
    content = serialise_array(np.array([frame] * 4))[:-100]
    assert_expected_path(beampath.run_table("paths", "-", *LINK, input=content), frames=3)
    assert "only 3 of the 4" in beampath("paths", "-", *LINK, input=content).stderr
    assert "truncated" in beampath.get_error_message("convert", "-", input=content)
    by_tone = serialise_array(np.ascontiguousarray(frame.T))[:-1000]
    arguments = ("paths", "-", *LINK[2:], "--freq", "5e9:5.5e9", "--axes", "freq,rx,tx")
    assert "truncated" in beampath.get_error_message(*arguments, input=by_tone)


@pytest.mark.parametrize(("head", "status"), [(b"", 1), (serialise_array(np.ones(3, complex)), 0)])
def test_does_not_drain_pipe(beampath, head, status):
    command = [beampath.path, "convert", "-", "-o", "out.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        with pytest.raises(BrokenPipeError):
            for block in (head, *[bytes(1 << 16)] * 64):
                process.stdin.write(block)
        assert process.wait() == status
