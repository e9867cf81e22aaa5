"""SigMF archives, capture segments and alignment, against the rules of the specification."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from conftest import draw_noise
from test_formats import assert_identical, convert_to_array


def write_recording(stem, content, captures=(), **fields):
    """`captures` and `fields` have the specification's keys without the prefix "core:"."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}.sigmf-data").write_bytes(bytes(content))
    header, *segments = (
        {f"core:{key}": value for key, value in entries.items()}
        for entries in ({"datatype": "cf64_le", **fields}, *captures)
    )
    Path(f"{stem}.sigmf-meta").write_text(json.dumps({"global": header, "captures": segments}))


def write_collection(names, path="all.sigmf-collection"):
    Path(path).write_text(json.dumps({"collection": {"core:streams": [{"name": name} for name in names]}}))
    return path


def write_archive(*paths):
    with tarfile.open("all.sigmf", "w") as archive:
        for path in paths:
            archive.add(path, f"./{path}")
    return "all.sigmf"


@pytest.mark.parametrize(
    ("stem", "name"), [("{0}/rec", "{0}/rec"), ("{0}/{0}", "{0}"), ("{0}/rec{0}", "rec{0}.sigmf-meta")]
)
def test_finds_archive_members_in_subdirectories(beampath, rng, stem, name):
    samples = draw_noise(rng, 3, 20)
    for directory, channel in zip("abc", samples, strict=True):
        write_recording(stem.format(directory), channel.data)
    archive = write_archive(write_collection(map(name.format, "abc")), "c", "b", "a")
    assert_identical(convert_to_array(beampath, archive), samples.T)


def test_rejects_missing_and_ambiguous_archive_members(beampath, rng):
    for directory in "ab":
        write_recording(f"{directory}/rec", draw_noise(rng, 5).data)
    archive = write_archive(write_collection(["a/rec", "b/rec"]), "a")
    assert "has no b/rec.sigmf-meta" in beampath.get_error_message("convert", archive)
    archive = write_archive(write_collection(["rec"]), "a", "b")
    assert "several directories" in beampath.get_error_message("convert", archive)


def test_reads_uppercase_extensions(beampath, rng):
    write_recording("A", (samples := draw_noise(rng, 5)).data)
    for name in ("A.sigmf-meta", "A.sigmf-data"):
        Path(name).rename(name.upper())
    for name in ("A.SIGMF-META", "A.SIGMF-DATA", write_collection(["A"])):
        assert_identical(convert_to_array(beampath, name).ravel(), samples)


@pytest.mark.parametrize("offset", [0, 1000])
def test_skips_header_of_each_capture(beampath, rng, offset):
    samples = draw_noise(rng, 30, 2)
    content = b"abc" + samples[:10].tobytes() + b"defgh" + samples[10:].tobytes() + b"z"
    captures = [{"sample_start": offset, "header_bytes": 3}, {"sample_start": offset + 10, "header_bytes": 5}]
    write_recording("a", content, captures, num_channels=2, trailing_bytes=1, offset=offset)
    assert_identical(convert_to_array(beampath, "a.sigmf-meta"), samples)


def test_aligns_collection_by_global_index(beampath, rng):
    stream = draw_noise(rng, 3, 100)
    index_sets = [np.r_[0:40, 50:100], np.r_[3:100], np.r_[0:45, 60:70, 72:90]]
    for name, channel, indices in zip("abc", stream, index_sets, strict=True):
        starts = np.flatnonzero(np.diff(indices, prepend=-2) != 1)
        captures = [{"sample_start": int(start), "global_index": int(indices[start])} for start in starts]
        write_recording(name, channel[indices].data, captures)
    message = beampath("convert", write_collection("abc"), "-o", "out.npy").stderr
    assert_identical(np.load("out.npy"), stream[:, np.r_[3:40, 60:70, 72:90]].T)
    assert "share 65 of up to 97 samples" in message and "lost samples" in message


def test_rejects_recordings_that_are_not_simultaneous(beampath, rng):
    for name, index in (("a", 0), ("b", 50)):
        write_recording(name, draw_noise(rng, 50).data, [{"sample_start": 0, "global_index": index}])
    assert "shares no sample" in beampath.get_error_message("convert", write_collection("ab"))
    message = beampath.get_error_message("beam", "a.sigmf-meta", "b.sigmf-meta", "--array", "ula:2")
    assert "core:global_index" in message
