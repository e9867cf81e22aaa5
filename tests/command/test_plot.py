"""Plots, verified by parsing the SVG and mapping its paths to data coordinates through the axis ticks."""

import re
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import draw_noise

SVG = "{http://www.w3.org/2000/svg}"
BLUE, GREEN, VERMILION, ORANGE, BLACK = 0x0072B2, 0x009E73, 0xD55E00, 0xE69F00, 0x1A1A1A


def get_stroke_colour(element):
    match = re.search(r"stroke(?::|=\")rgb\((.*?)\)", ElementTree.tostring(element, encoding="unicode"))
    percentages = re.findall(r"[\d.]+", match[1]) if match else []
    return int.from_bytes(bytes(round(float(percentage) * 2.55) for percentage in percentages), "big")


def get_points(element):
    return np.array(re.findall(r"[MLC] ([-\d.]+) ([-\d.]+)", element.get("d")), float)


class SvgPlot:
    def __init__(self, name="out.svg"):
        self.root = ElementTree.parse(name).getroot()
        self.texts = [element.text for element in self.root.iter(SVG + "text")]

    def get_lines(self, colour):
        return [
            get_points(element)
            for element in self.root.iter(SVG + "path")
            if get_stroke_colour(element) == colour
        ]

    def fit_axis(self, anchor, axis):
        """Returns the linear map from page to data coordinates along `axis` of a single-panel plot."""
        positions, values = [], []
        for element in self.root.iter(SVG + "text"):
            text = element.text.replace("\N{MINUS SIGN}", "-")
            is_tick = element.get("font-size") == "80" and re.fullmatch(r"-?[\d.]+", text)
            if is_tick and element.get("text-anchor") == anchor:
                positions.append(int(re.findall(r"-?\d+", element.get("transform"))[axis]) / 10)
                values.append(float(text))
        return np.polynomial.Polynomial.fit(positions, values, 1)

    def get_curves(self, colour):
        """Returns (x, y) of each line in `colour`, except the first, which is the legend's."""
        x, y = self.fit_axis("middle", 0), self.fit_axis("end", 1)
        return [(x(line[:, 0]), y(line[:, 1])) for line in self.get_lines(colour)[1:]]

    def get_longest_curve(self, colour):
        return max(self.get_curves(colour), key=lambda curve: len(curve[0]))


def draw_plot(beampath, *arguments, **options):
    beampath("plot", *arguments, "-o", "out.svg", **options)
    return SvgPlot()


@pytest.fixture
def channel(beampath, rng):
    """An empty frame, then one of two paths on four receivers."""
    freq = np.linspace(5e9, 5.5e9, 101)
    lead_s = np.outer(np.sin(np.radians([-30, 40])), np.arange(4) - 1.5) / 2 / 5.25e9
    delay_s = np.array([40e-9, 70e-9])[:, None] - lead_s
    frame = np.tensordot([0.1, 0.01j], np.exp(-2j * np.pi * delay_s[..., None] * freq), 1)
    frames = np.stack([0 * frame, frame + 1e-3 * draw_noise(rng, 4, 101)])
    return beampath.save_array(frames[:, None]), "--freq", "5e9:5.5e9", "--rx", "ula:4"


def test_profile_shows_channel_paths_and_noise_floor(beampath, channel):
    plot = draw_plot(beampath, "profile", *channel)
    assert {"Delay (ns)", "Power (dB)", "Measured", "Residual"} <= set(plot.texts)
    assert any(text.startswith("Frame 1; paths found: 2") for text in plot.texts)
    delay, power = plot.get_longest_curve(BLUE)
    tapered = np.load(channel[0])[1, 0] * np.hanning(103)[1:-1]
    taps = tapered @ np.exp(2j * np.pi * np.outer(np.arange(101) * 5e6, delay * 1e-9)) / 51
    assert 10 ** (power / 20) == pytest.approx(np.sqrt((abs(taps) ** 2).mean(0)), rel=0.05, abs=2e-4)
    stems = [(x[-1], y[-1]) for x, y in plot.get_curves(VERMILION)]
    assert stems == pytest.approx(np.array([(40, -20), (70, -40)]), abs=0.1)
    floor_db = 10 * np.log10(2e-6 * 1.5 / 102)
    assert plot.get_longest_curve(BLACK)[1] == pytest.approx([floor_db] * 2, abs=1)
    assert np.median(plot.get_longest_curve(ORANGE)[1]) == pytest.approx(floor_db, abs=2)


def test_plots_maps_only_for_measured_angles(beampath, channel):
    texts = draw_plot(beampath, "paths", *channel).texts
    assert "Arrival azimuth (°)" in texts and "Departure azimuth (°)" not in texts
    assert "does not measure" in beampath.get_error_message(
        "plot", "map", *channel, "--angle", "aod", "-o", "x.png", status=2
    )


def test_single_tone_plots_power_against_angle(beampath):
    name = beampath.save_array(np.exp(1j * np.pi * np.arange(8) * np.sin(np.radians(25))).reshape(1, 8, 1))
    angle, power = draw_plot(beampath, "paths", name, "--freq", "5e9", "--rx", "ula:8").get_longest_curve(
        BLUE
    )
    assert angle[power.argmax()] == pytest.approx(25, abs=1) and power.max() == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("order", ["C", "F"])
def test_late_frame_plot_matches_single_frame_plot(beampath, rng, order):
    frames = draw_noise(rng, 700, 1, 2, 16).astype(np.complex64)
    frames[:650] = 0
    link = ("--freq", "2e9:3e9", "--rx", "ula:2")
    beampath(
        "plot", "profile", beampath.save_array(frames.copy(order)), *link, "--frame", 690, "-o", "late.svg"
    )
    beampath("plot", "profile", beampath.save_array(frames[690:]), *link, "-o", "alone.svg")
    late, single = ((beampath.directory / name).read_text() for name in ("late.svg", "alone.svg"))
    assert late.replace("Frame 690", "Frame 0") == single


def test_failed_plot_preserves_existing_file(beampath, channel):
    Path("old.png").write_text("old")
    assert "last frame is 1" in beampath.get_error_message(
        "plot", "map", *channel, "--frame", 2, "-o", "old.png"
    )
    assert "frame 0 cannot" in beampath.get_error_message(
        "plot", "map", *channel, "--frame", 0, "-o", "old.png"
    )
    assert Path("old.png").read_text() == "old"


def test_beam_plot_shows_pattern_and_mask(beampath):
    options = "--preset", "ula10", "--look", 10, "--null", "-48/-28"
    weights = beampath.run_table("beam", *options)
    plot = draw_plot(beampath, "beam", *options)
    azimuth, gain = plot.get_longest_curve(BLUE)
    response = np.exp(1j * np.pi * np.outer(np.sin(np.radians(azimuth)), np.arange(10)))
    expected = abs(response @ (weights["weight_re"] - 1j * weights["weight_im"])) / weights["amplitude"].sum()
    assert 10 ** (gain / 20) == pytest.approx(expected, abs=0.02)
    (left, level), (right, _) = plot.get_curves(BLACK)
    assert level == pytest.approx(-15, abs=0.05)
    edges = np.degrees(np.arcsin(np.sin(np.radians(10)) + np.array([-0.22, 0.22])))
    assert [left.max(), right.min()] == pytest.approx(edges, abs=0.25)
    assert [x[0] for x, _ in plot.get_curves(VERMILION)] == pytest.approx([-48, -28], abs=0.05)


def test_marks_and_reports_mask_violation(beampath):
    process = beampath(
        "plot", "beam", "--array", "ura:4x4", "--look", "20,10", "--sidelobe", -30, "-o", "out.svg"
    )
    assert "frame 0" in process.stderr
    assert {"Lobe over the mask", "Elevation (°)", "At azimuth 20°"} <= set(SvgPlot().texts)


def test_steer_plots_selected_frame(beampath):
    paths = b"frame,aoa_deg,power_db\n0,0,0\n4,-25,0\n4,30,-3\n"
    azimuth, gain = draw_plot(
        beampath, "steer", "-", "--array", "ula:12", "--frame", 4, input=paths
    ).get_longest_curve(BLUE)
    assert azimuth[gain.argmax()] == pytest.approx(-25, abs=0.5) and gain[abs(azimuth - 30) < 0.2].min() < -50


@pytest.mark.parametrize("count", [0, 1, 50_000])
def test_file_size_is_bounded_for_any_path_count(beampath, rng, count):
    rows = np.column_stack([np.arange(count), rng.uniform(0, 90, (count, 2))])
    np.savetxt("paths.csv", rows, "%g", ",", header="frame,delay_ns,power_db", comments="")
    assert {"Frame", "Delay (ns)", f"Paths: {count}"} <= set(draw_plot(beampath, "frames", "paths.csv").texts)
    assert Path("out.svg").stat().st_size < 500_000


def test_decimation_preserves_spike(beampath):
    losses = "".join(f"{epoch},{-1 if epoch == 31_234 else -9 + epoch % 2}\n" for epoch in range(100_000))
    epoch, loss = draw_plot(
        beampath, "training", "-", input=f"epoch,training_loss\n{losses}".encode()
    ).get_longest_curve(BLUE)
    assert len(epoch) < 10_000
    assert loss.max() == pytest.approx(-1, abs=0.01) and epoch[loss.argmax()] == pytest.approx(
        31_234, abs=100
    )


def test_escapes_markup_in_user_text(beampath):
    markup = '</text><script>alert("&amp; %s ]]>")</script>'
    curve = b"stage,epoch,training_loss\n<b>\x01&\xc3\xa9,1,1e-6\n"
    plot = draw_plot(beampath, "training", "-", "--title", markup, input=curve)
    assert markup in plot.texts and "Stage: <b> &é" in plot.texts
    assert not list(plot.root.iter(SVG + "script"))


def test_wraps_title_and_strips_control_characters(beampath):
    long_word = "\N{GREEK SMALL LETTER LAMDA}x" * 60
    texts = draw_plot(
        beampath, "beam", "--array", "ula:2", "--title", f"one\ttwo {long_word}", "--width", 85
    ).texts
    pieces = [text for text in texts if text in long_word]
    assert texts[0] == "one two" and "".join(pieces) == long_word and max(map(len, pieces)) < 45


def test_plots_single_element_against_azimuth(beampath):
    x, _ = draw_plot(beampath, "beam", "--array", "ula:1", "--look", 20).get_longest_curve(GREEN)
    assert x == pytest.approx(20, abs=0.5)


def test_omits_panels_of_all_zero_parameters(beampath):
    beampath("simulate", "paths", "--freq", "2e9:3e9:8", "--rx", "ula:2", "--truth", "truth.csv")
    labels = [text for text in draw_plot(beampath, "frames", "truth.csv").texts if "(" in text]
    assert set(labels) == {"Delay (ns)", "Arrival azimuth (°)", "Power (dB)"}
    assert "Delay (ns)" in draw_plot(beampath, "frames", "-", input=b"delay_ns,power_db\n0,0\n").texts


def test_output_formats_and_sizes(beampath):
    beam = "plot", "beam", "--array", "ula:4"
    beampath(*beam, "--width", 254, "--height", 127, "--dpi", 50, "-o", "a.PNG")
    assert struct.unpack(">4s12xII", Path("a.PNG").read_bytes()[:24]) == (b"\x89PNG", 500, 250)
    beampath(*beam, "-o", "a.pdf")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert ".png, .svg or .pdf" in beampath.get_error_message(*beam, "-o", "a.jpg", status=2)
    assert ".png, .svg or .pdf" in beampath.get_error_message(*beam, status=2)


def test_command_does_not_link_cairo(beampath):
    assert "cairo" not in subprocess.run(["ldd", beampath.path], capture_output=True, text=True).stdout


def test_beam_evaluation_plot_matches_table(beampath):
    study = "--preset", "ula10", "--study", "snr", "--methods", "conventional", "--trials", 3
    beampath("evaluate", "beam", *study, "-o", "scores.csv")
    scores = beampath.read_table("scores.csv")
    snr, sinr = draw_plot(beampath, "evaluation", "scores.csv", "--figure", 4).get_longest_curve(BLUE)
    assert np.interp(scores["snr_db"], snr, sinr) == pytest.approx(scores["sinr_db"], abs=0.05)
    assert "no figure 5, only 4" in beampath.get_error_message(
        "plot", "evaluation", "scores.csv", "--figure", 5, "-o", "x.png"
    )


def test_rejects_tables_of_wrong_type(beampath):
    other = b"method,epoch\na,1\n"
    assert "evaluate" in beampath.get_error_message("plot", "evaluation", "-", "-o", "x.png", input=other)
    assert "training_loss" in beampath.get_error_message("plot", "training", "-", "-o", "x.png", input=other)


def test_unwraps_path_delays(beampath):
    freq = 5e9 + 1e6 * np.arange(128)
    channel = np.exp(-2j * np.pi * freq * 950e-9) + 0.5 * np.exp(-2j * np.pi * freq * 1010e-9)
    plot = draw_plot(beampath, "profile", beampath.save_array(channel[None, None]), "--freq", "5e9:5.127e9")
    assert [x[0] for x, _ in plot.get_curves(VERMILION)] == pytest.approx([950, 1010], abs=0.1)


def test_plots_distribution_per_method_and_snr(beampath):
    rows = [
        f"5c,{method},2,{snr},{x + snr / 100 + (method == 'nn') / 50},{y},,"
        for x, y in [(0.6, 1), (0.4, 0), (0.5, 0.2)]
        for method in ("ml", "nn")
        for snr in (-5, 10)
    ]
    Path("scores.csv").write_text(
        "\n".join(["figure,method,paths,snr_db,x,y,low,high", "4,ml,1,5,1,99,,", *rows])
    )
    plot = draw_plot(beampath, "evaluation", "scores.csv", "--figure", 5)
    assert {"ml", "nn", "SNR \N{MINUS SIGN}5 dB", "SNR 10 dB", "Energy captured, 2 paths"} <= set(plot.texts)
    lines = np.array([line for line in plot.get_curves(BLUE) if len(line[0]) == 3])
    expected = [[[0.35, 0.45, 0.55], [0, 0.2, 1]], [[0.5, 0.6, 0.7], [0, 0.2, 1]]]
    assert lines == pytest.approx(np.array(expected), abs=0.002)


def test_splits_many_curves_into_panels_by_snr(beampath):
    rows = [f"{method},{snr},1,50" for method in "abc" for snr in (0, 5, 10)]
    Path("scores.csv").write_text("\n".join(["method,snr_db,paths,hit_percent", *rows]))
    titles = [text for text in draw_plot(beampath, "evaluation", "scores.csv").texts if "Accuracy" in text]
    assert titles == [f"Accuracy, SNR {snr} dB, 1 path" for snr in (0, 5, 10)]


def test_inverted_element_does_not_shift_plotted_null(beampath, rng):
    responses = np.exp(1j * np.pi * np.outer(np.arange(10), np.sin(np.radians([10, -40]))))
    snapshots = responses @ (draw_noise(rng, 2, 500) * [[3], [30]]) + draw_noise(rng, 10, 500)
    snapshots[3] *= -1
    azimuth, gain = draw_plot(
        beampath, "beam", beampath.save_array(snapshots), "--array", "ula:10", "--look", 10
    ).get_longest_curve(BLUE)
    assert azimuth[gain.argmax()] == pytest.approx(10, abs=1) and gain[abs(azimuth + 40) < 0.5].min() < -40


def test_plots_every_figure_of_paths_paper(beampath):
    beampath(
        "evaluate",
        "paths",
        "--preset",
        "mimo4x4",
        "--figures",
        "--methods",
        "ml",
        "--trials",
        8,
        "-o",
        "f.csv",
    )
    titles = {text.split(",")[0] for text in draw_plot(beampath, "evaluation", "f.csv").texts}
    assert {
        "Accuracy",
        "Error in angle",
        "Error in distance",
        "Energy captured",
        "Run time",
        "Memory",
    } <= titles
