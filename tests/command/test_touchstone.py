"""Touchstone files, against closed forms and scikit-rf."""

import numpy as np
import pytest
import skrf
from conftest import draw_noise

VERSION_2 = "[Version] 2.0\n# Hz S RI\n[Number of Ports] {}\n{}\n[Network Data]\n{}\n[End]\n"


def read_touchstone(beampath, text, name="a.s2p", *options):
    (beampath.directory / name).write_bytes(text.encode())
    beampath("convert", name, *options, "-o", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize("form", ["ri", "ma", "db"])
@pytest.mark.parametrize("ports", [1, 2, 3, 9])
def test_matches_scikit_rf(beampath, rng, ports, form):
    network = skrf.Network(frequency=skrf.Frequency(2, 3, 5, "GHz"), s=draw_noise(rng, 5, ports, ports) / 100)
    network.write_touchstone("a", form=form)
    beampath("convert", f"a.s{ports}p", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), network.s, rtol=1e-13)
    assert "5 from 2000000000 to 3000000000 Hz" in beampath("info", f"a.s{ports}p").stdout


def test_two_port_order_defaults_to_column_major(beampath):
    row = "1 11 0 21 0 12 0 22 0"
    assert read_touchstone(beampath, f"# Hz S RI\n{row}\n")[0].tolist() == [[11, 12], [21, 22]]
    for order, expected in (("21_12", [[11, 12], [21, 22]]), ("12_21", [[11, 21], [12, 22]])):
        text = VERSION_2.format(2, f"[Two-Port Data Order] {order}", row)
        assert read_touchstone(beampath, text, "a.s4p")[0].tolist() == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_parses_options_in_any_order_and_case_with_wrapped_rows(beampath, newline):
    text = "\ufeff! title\n\n#\tr 75 db mHz s ! comment\n1 20 90\n 0 0 ! more\n-20 180 0 0\n"
    matrices = read_touchstone(beampath, text.replace("\n", newline), "a.S2P")
    np.testing.assert_allclose(matrices[0], [[10j, -0.1], [1, 1]], atol=1e-14)
    assert "from 1000000 to" in beampath("info", "a.S2P").stdout


def test_skips_noise_parameters_but_keeps_descending_sweep(beampath):
    assert (
        len(
            read_touchstone(
                beampath, "#\n2 1 0 1 0 1 0 1 0\n3 1 0 1 0 1 0 1 0\n2 .7 .6 69 .3\n9 .7 .6 69 .3\n"
            )
        )
        == 2
    )
    assert len(read_touchstone(beampath, "#\n3 1 0 1 0 1 0 1 0\n2 1 0 1 0 1 0 1 0\n")) == 2


@pytest.mark.parametrize(
    ("shape", "expected"),
    [("Lower", [[1, 2, 4], [2, 3, 5], [4, 5, 6]]), ("upper", [[1, 2, 3], [2, 4, 5], [3, 5, 6]])],
)
def test_mirrors_triangular_matrix_without_conjugation(beampath, shape, expected):
    keywords = (
        f"[Reference] 50\n50 50\n[Begin Information]\n[Any] 7\n8\n[End Information]\n[Matrix Format] {shape}"
    )
    text = VERSION_2.format(3, keywords, "1 0 1 0 2 0 3\n0 4 0 5 0 6")
    np.testing.assert_array_equal(read_touchstone(beampath, text, "a.ts")[0], 1j * np.array(expected))


def test_selects_ports(beampath):
    text = "# Hz S RI\n1" + "".join(
        f" {destination}{source} 0" for destination in range(1, 5) for source in range(1, 5)
    )
    assert read_touchstone(beampath, text, "a.s4p", "--tx-ports", "2,1", "--rx-ports", "4")[0].tolist() == [
        [42, 41]
    ]
    assert read_touchstone(beampath, text, "a.s4p", "--rx-ports", "2-4")[0].tolist() == [[21], [31], [41]]
    assert "ports are 1 to 4" in beampath.get_error_message("convert", "a.s4p", "--tx-ports", 0)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        *[(f"# GHz {kind} RI\n1 1 0 1 0 1 0 1 0\n", f"{kind}-parameters") for kind in "YZHG"],
        (VERSION_2.format(2, "[Mixed-Mode Order] D1,2 C1,2", ""), "mixed-mode"),
        (VERSION_2.format(1, "[Number of Frequencies] 2", "1 1 0"), "is 2, but there are 1"),
        ("#\n1 1 0 1 0 1 0 1 0\n2 1 0\n", "truncated"),
        ("#\n1 1 0 1 0 1 0\n2 1 0 1 0 1 0\n", "line 3: a frequency has 14 numbers"),
        ("#\n1,5 1 0 1 0 1 0 1 0\n", "line 2: '1,5' is not a number"),
        ("1 1 0 1 0 1 0 1 0\n", "option line"),
        (VERSION_2.format(2, "", "1 11 0 12 0 21 0 22 0"), "[Two-Port Data Order] is missing"),
        (VERSION_2.format(1, "[Matrix Fromat] Lower", "1 1 0"), "[Matrix Fromat] is not a keyword"),
        (VERSION_2.format(1, "", "1 1 0") * 2, "second file"),
        ("#\n1 1 0\n2 1 0\n3 1 0\n", "rename the file to .s1p"),
        ("# RI\n1 -inf 0 1 0 1 0 1 0\n", "'-inf' is not a number"),
    ],
)
def test_rejects_invalid_files(beampath, text, expected_message):
    (beampath.directory / "a.s2p").write_text(text)
    assert expected_message in beampath.get_error_message("convert", "a.s2p")


def test_keywords_ignore_case_and_punctuation(beampath):
    text = VERSION_2.format(2, "[two port_data-ORDER] 12_21", "1 11 0 12 0 21 0 22 0")
    assert read_touchstone(beampath, text)[0].tolist() == [[11, 12], [21, 22]]


def test_reciprocal_two_port_needs_no_data_order(beampath):
    text = VERSION_2.format(2, "", "1 11 0 5 0 5 0 22 0")
    assert read_touchstone(beampath, text)[0].tolist() == [[11, 5], [5, 22]]


def test_reads_minus_infinity_db_and_nan(beampath):
    matrix = read_touchstone(beampath, "# DB\n1 -inf 0 -Inf nan -1.#INF00 0 NaN 0\n")[0]
    np.testing.assert_array_equal(abs(matrix), [[0, 0], [0, np.nan]])


@pytest.mark.parametrize("ports", [1, 2, 3, 9])
def test_infers_port_count_on_pipe(beampath, rng, ports):
    network = skrf.Network(frequency=skrf.Frequency(2, 3, 5, "GHz"), s=draw_noise(rng, 5, ports, ports))
    text = "! a long header\n" * 400 + network.write_touchstone("a", return_string=True)
    beampath("convert", "-", "-o", "out.npy", input=text.encode())
    np.testing.assert_allclose(np.load("out.npy"), network.s, rtol=1e-13)


def test_averages_repeated_segment_boundary(beampath):
    text = "# RI\n" + "".join(f"{f} 0 0 {s21} 0 0 0 0 0\n" for f, s21 in ((1, 1), (2, 2), (2, 4), (3, 5)))
    assert read_touchstone(beampath, text, "a.s2p", "--tx-ports", 1).ravel().tolist() == [1, 3, 5]
    assert len(read_touchstone(beampath, text)) == 4
