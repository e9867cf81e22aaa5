"""Each format's reader against its reference implementation, including edge cases."""

import gzip
import io
import json
import subprocess
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import draw_noise


def convert_to_array(beampath, *arguments, **options):
    beampath("convert", *arguments, "-o", "out.npy", **options)
    return np.load("out.npy")


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    assert actual.shape == expected.shape


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize(
    "code", ["c8", "c16", "f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"]
)
def test_npy_types_and_orders(beampath, rng, code, endian, order):
    values = 30 * draw_noise(rng, 3, 5, 4)
    values = values if code[0] == "c" else abs(values) if code[0] == "u" else values.real
    array = values.astype(endian + code, order=order)
    assert_identical(convert_to_array(beampath, beampath.save_array(array)), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_header_versions(beampath, rng, version):
    array = draw_noise(rng, 2, 3)
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_identical(convert_to_array(beampath, "a.npy"), array)


def test_npy_scalars_empty_arrays_and_integer_records(beampath):
    for array in (np.array(2 + 1j), np.zeros((0, 3), complex), np.zeros((3, 0), complex)):
        assert_identical(convert_to_array(beampath, beampath.save_array(array)), array)
    records = np.array([(1, -2), (3, 4)], [("re", "<i2"), ("im", "<i2")])
    assert_identical(convert_to_array(beampath, beampath.save_array(records)), np.array([1 - 2j, 3 + 4j]))


def test_npy_from_pipe(beampath, rng):
    array, buffer = draw_noise(rng, 40, 500).T, io.BytesIO()
    np.save(buffer, array)
    assert_identical(convert_to_array(beampath, "-", input=buffer.getvalue()), array)


def test_npy_rejects_object_arrays(beampath):
    assert "Python objects" in beampath.get_error_message("convert", beampath.save_array(np.array([{}, 1])))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_selects_only_complex_array(beampath, rng, save):
    channel = draw_noise(rng, 7, 9, 300)
    save("a.npz", note="run 3", gain=1j, f=np.arange(9.0), **{"Hé": np.asfortranarray(channel)})
    assert_identical(convert_to_array(beampath, "a.npz"), channel)
    assert_identical(convert_to_array(beampath, "a.npz", "--var", "f"), np.arange(9.0))
    assert "Hé (7 x 9 x 300)" in beampath.get_error_message("convert", "a.npz", "--var", "H")


def test_npz_zip64_and_ambiguous_selection(beampath, rng):
    arrays = {"a": draw_noise(rng, 4), "b": draw_noise(rng, 2, 2)}
    with zipfile.ZipFile("a.npz", "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    assert "choose with --var from a (4), b (2 x 2)" in beampath.get_error_message("convert", "a.npz")
    assert_identical(convert_to_array(beampath, "a.npz", "--var", "b"), arrays["b"])


@pytest.mark.parametrize("compress", [False, True])
def test_mat_structs_and_cells(beampath, rng, compress):
    large, small = draw_noise(rng, 30, 40, 50), draw_noise(rng, 2, 3).astype(np.complex64)
    cells = np.array(["text", small], object)
    content = {
        "note": "run 3",
        "run": {"name": "a", "inner": {"H": large}},
        "c": cells,
        "n": np.int16([[1, 2]]),
    }
    scipy.io.savemat("a.mat", content, do_compression=compress)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "run.inner.H"), large)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "c{2}"), small)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "n"), np.array([[1, 2]]))


def test_corrupt_mat_file_does_not_crash(beampath, rng):
    scipy.io.savemat("a.mat", {"run": {"name": "a", "c": np.array(["b", draw_noise(rng, 2)], object)}})
    content = (beampath.directory / "a.mat").read_bytes()
    for offset in range(131, len(content), 12):
        (beampath.directory / "a.mat").write_bytes(content[:offset] + b"\x7f" + content[offset + 1 :])
        assert subprocess.run([beampath.path, "info", "a.mat"], capture_output=True).returncode in (0, 1)


def test_mat_version_4(beampath, rng):
    array = draw_noise(rng, 3, 5)
    scipy.io.savemat("a.mat", {"H": array}, format="4")
    assert_identical(convert_to_array(beampath, "a.mat"), array)


def to_records(array, names=("real", "imag"), code="<f8"):
    records = np.empty(array.shape, [(name, code) for name in names])
    records["real"], records["imag"] = array.real, array.imag
    return records


def test_mat_73_reverses_axes_and_skips_text(beampath, rng):
    array = draw_noise(rng, 3, 5, 4)
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file.create_group("run").attrs["MATLAB_class"] = np.bytes_("struct")
        file.create_dataset("run/H", data=to_records(array.T)).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("note", data=np.uint16([[104], [105]])).attrs["MATLAB_class"] = np.bytes_("char")
    with open("a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "run.H"), array)
    assert "note" not in beampath("info", "a.mat").stdout


@pytest.mark.parametrize("storage", [{}, {"chunks": (4, 7, 33)}, {"compression": "gzip", "shuffle": True}])
def test_hdf5_compound_types(beampath, rng, storage):
    array = np.round(100 * draw_noise(rng, 9, 20, 500))
    with h5py.File("a.h5", "w") as file:
        file["text"] = "not numbers"
        file.create_dataset("group/r_i", data=array, **storage)
        file.create_dataset("real_imag", data=to_records(array, code=">f4"), **storage)
        file.create_dataset("imag_real", data=to_records(array, ("imag", "real"), "<i2"), **storage)
    for name in ("/group/r_i", "real_imag", "imag_real"):
        assert_identical(convert_to_array(beampath, "a.h5", "--var", name), array)


def test_hdf5_reports_missing_filter(beampath, rng):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("H", data=np.ones(1000, complex), compression="lzf")
    assert "'lzf'" in beampath.get_error_message("convert", "a.h5")


def test_combines_separate_real_and_imaginary_parts(beampath, rng):
    array = draw_noise(rng, 3, 5)
    np.savez("a.npz", re=array.real, im=array.imag, pairs=np.stack([array.real, array.imag], -1))
    assert_identical(convert_to_array(beampath, "a.npz", "--var", "re", "--imag", "im"), array)
    assert_identical(convert_to_array(beampath, "a.npz", "--var", "pairs", "--iq-pairs"), array)
    assert "last axis of 2" in beampath.get_error_message("convert", "a.npz", "--var", "re", "--iq-pairs")


def write_sigmf(stem, data, datatype, channels=1, **extra):
    data.tofile(f"{stem}.sigmf-data")
    fields = {"core:datatype": datatype, "core:num_channels": channels, **extra}
    with open(f"{stem}.sigmf-meta", "w") as file:
        json.dump({"global": fields, "captures": [{"core:sample_start": 0, "core:frequency": 915e6}]}, file)


@pytest.mark.parametrize(
    ("datatype", "code", "offset", "scale"),
    [
        ("ci8", "i1", 0, 2**7),
        ("cu8", "u1", 2**7, 2**7),
        ("ci16_be", ">i2", 0, 2**15),
        ("cu16_le", "<u2", 2**15, 2**15),
        ("ci32_le", "<i4", 0, 2**31),
        ("cf64_be", ">f8", 0, 1),
    ],
)
def test_sigmf_scales_integers_and_interleaves_channels(beampath, rng, datatype, code, offset, scale):
    counts = rng.integers(-128, 128, (50, 3, 2))
    write_sigmf("a", (counts + offset).astype(code), datatype, 3)
    expected = counts @ [1, 1j] / scale
    assert_identical(convert_to_array(beampath, "a.sigmf-meta"), expected)
    assert_identical(convert_to_array(beampath, "a.sigmf-data"), expected)
    raw = ("--raw", datatype, "--shape", 3)
    assert_identical(convert_to_array(beampath, "a.sigmf-data", *raw), expected)
    assert_identical(
        convert_to_array(beampath, "-", *raw, input=(beampath.directory / "a.sigmf-data").read_bytes()),
        expected,
    )


@pytest.mark.parametrize(("name", "mode"), [("a.sigmf", "w"), ("a.sigmf.gz", "w:gz")])
def test_sigmf_collections_and_archives(beampath, rng, name, mode):
    samples = draw_noise(rng, 3000, 3).astype(np.complex64)
    for stem, channel in zip("cab", samples.T, strict=True):
        write_sigmf(stem, channel, "cf32_le")
    streams = [{"name": "c"}, {"name": "a"}, ["b", "hash"]]
    (beampath.directory / "all.sigmf-collection").write_text(
        json.dumps({"collection": {"core:streams": streams}})
    )
    assert_identical(convert_to_array(beampath, "all.sigmf-collection"), samples)
    for pattern, expected in (("*.sigmf-*", samples), ("a.sigmf-*", samples[:, 1])):
        with tarfile.open(name, mode) as archive:
            for path in beampath.directory.glob(pattern):
                archive.add(path, f"capture/{path.name}")
        assert_identical(convert_to_array(beampath, name), expected)
    write_sigmf("b", samples[:10, 2], "cf32_le")
    assert "b: it has 10 samples" in beampath.get_error_message("convert", "all.sigmf-collection")


def test_sigmf_data_file_is_not_overwritten(beampath, rng):
    write_sigmf("a", draw_noise(rng, 5), "cf64_le")
    assert "is an input" in beampath.get_error_message(
        "convert", "a.sigmf-meta", "-o", "a.sigmf-data", status=2
    )


def test_reports_trailing_bytes_of_raw_capture(beampath):
    (beampath.directory / "a.iq").write_bytes(bytes(21))
    assert "last 5 bytes" in beampath("convert", "a.iq", "--raw", "cf32", "-o", "out.npy").stderr
    assert np.load("out.npy").shape == (2,)


def test_stacks_numbered_files_in_numeric_order(beampath):
    names = sorted(beampath.save_array(np.full(2, n + 0j), f"p{n}.npy") for n in range(1, 13))
    assert list(convert_to_array(beampath, *names)[:, 0]) == list(range(1, 13))
    assert list(convert_to_array(beampath, "p3.npy", "p1.npy", "p2.npy")[:, 0]) == [3, 1, 2]
    beampath.save_array(np.ones(3, complex), "p7.npy")
    assert "p7.npy: it holds 3 " in beampath.get_error_message("convert", *names)


def write_hdf5(name, H):
    with h5py.File(name, "w") as file:
        file["H"] = H


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda name, H: np.save(name, H)),
        ("a.npz", np.savez),
        ("a.npz", np.savez_compressed),
        ("a.mat", lambda name, H: scipy.io.savemat(name, {"H": H})),
        ("a.mat", lambda name, H: scipy.io.savemat(name, {"H": H}, do_compression=True)),
        ("a.mat", lambda name, H: scipy.io.savemat(name, {"H": H}, format="4")),
        ("a.h5", write_hdf5),
    ],
)
def test_rejects_truncated_file(beampath, rng, name, save):
    save(name, H=draw_noise(rng, 50, 60))
    content = (beampath.directory / name).read_bytes()
    for size in (9, 100, len(content) // 2, len(content) - 30):
        (beampath.directory / name).write_bytes(content[:size])
        message = beampath.get_error_message("convert", name, "-o", "out.npy")
        assert message.startswith(f"beampath: {name}: ") and message.count("\n") == 1
    assert not (beampath.directory / "out.npy").exists()


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_detects_corrupt_compressed_data(beampath, rng, name):
    np.savez_compressed("a.npz", H=draw_noise(rng, 50, 60))
    scipy.io.savemat("a.mat", {"H": draw_noise(rng, 50, 60)}, do_compression=True)
    content = bytearray((beampath.directory / name).read_bytes())
    for offset in range(20000, 20060):
        (beampath.directory / name).write_bytes(
            content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :]
        )
        assert "corrupt" in beampath.get_error_message("convert", name)


def test_duplicate_mat_variable_uses_last_definition(beampath, rng):
    first, second = draw_noise(rng, 2, 2, 3)
    with open("a.mat", "wb") as file:
        scipy.io.savemat(file, {"H": first})
        scipy.io.savemat(file, {"H": second})
    assert_identical(convert_to_array(beampath, "a.mat"), second)
    assert_identical(convert_to_array(beampath, "a.mat", "--var", "H"), second)


def test_reports_trailing_arrays_in_npy_file(beampath):
    with open("a.npy", "wb") as file:
        np.save(file, np.ones(2, complex))
        np.save(file, np.ones(2, complex))
    assert "160 bytes after the array are ignored" in beampath("convert", "a.npy").stderr


def test_reports_external_link_and_gzip_input(beampath):
    with h5py.File("a.h5", "w") as file:
        file["H"] = h5py.ExternalLink("b.h5", "H")
    assert "'H' is a link to another file" in beampath.get_error_message("convert", "a.h5")
    assert "compressed with gzip" in beampath.get_error_message("convert", "-", input=gzip.compress(b"x"))


def test_rejects_magnitudes_in_complex_array(beampath, rng):
    arguments = ("paths", "input.npy", "--freq", "5e9:5.1e9", "--rx", "ula:4")
    beampath.save_array(abs(draw_noise(rng, 1, 4, 16)).astype(complex))
    assert "phase is needed" in beampath.get_error_message(*arguments)
    beampath.save_array(np.ones((1, 4, 16), complex))
    np.testing.assert_allclose(beampath.run_table(*arguments)["aoa_deg"], [0], atol=1e-3)
