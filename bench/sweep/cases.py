"""Benchmark cases of the paths and beam jobs. Options are space-separated NAME=VALUE pairs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    common: str  # options of both the simulator and the job
    scene: str
    job: str = ""
    frames: int = 1000
    missing_tones: tuple[int, ...] = ()
    grid_points: float = 0


UNEVEN_TONES = "uneven.csv"  # 117 tones, written by jobs.draw_frames
PAPER_LINK = "preset=mimo4x4"
WIDE = "freq=2e9:3e9:512 tx=ula:4 rx=ula:4"
WIFI = "freq=5.17e9:5.2496875e9:256"
WIFI_GUARDS = (*range(6), 127, 128, 129, *range(251, 256))
PANELS = "freq=59e9:61e9:256 tx=ura:8x8 rx=ura:8x8"
OTHER_LINK = "freq=3.4e9:3.8e9:100 tx=ula:3 rx=ula:6 distance=0:30"

# Names are "tx x rx x tones, path count". The job detects the path count unless it is "given".
PATHS = [
    Case("4 x 4 x 512, 1 given", PAPER_LINK, "paths=1 snr=5", "paths=1"),
    Case("4 x 4 x 512, 4 given", PAPER_LINK, "paths=4 snr=5", "paths=4"),
    Case("4 x 4 x 512, 4", PAPER_LINK, "paths=4 snr=5"),
    Case("4 x 4 x 512, 40 within 10 m", PAPER_LINK, "paths=40 snr=20", frames=200),
    Case("4 x 4 x 512, 100 at any delay", WIDE, "paths=100 snr=25", frames=100),
    Case("1 x 2 x 1, 1 given", "freq=2.4e9 rx=ula:2", "paths=1 snr=20", "paths=1"),
    Case("1 x 3 x 30, 2", "freq=5.31e9:5.33e9:30 rx=ula:3", "paths=2 snr=20"),
    Case("1 x 8 x 64, 3", "freq=5.2e9:5.22e9:64 rx=ula:8", "paths=3 snr=15"),
    Case("2 x 2 x 1,201, 12", "freq=3e9:9e9:1201 tx=ula:2 rx=ula:2", "paths=12 snr=15", frames=300),
    Case("1 x 1 x 4,096, 100", "freq=2e9:10e9:4096", "paths=100 snr=25", frames=100),
    Case(
        "4 x 4 x 256 with guard tones, 6", f"{WIFI} tx=ula:4 rx=ula:4", "paths=6 snr=15", "", 500, WIFI_GUARDS
    ),
    Case("3 x 6 x 117 uneven, 5", f"freq={UNEVEN_TONES} tx=ula:3 rx=ula:6 distance=0:60", "paths=5 snr=15"),
    Case("1 x ring of 16 x 200, 8", "freq=3.4e9:3.6e9:200 rx=uca:16:1.2", "paths=8 snr=15", frames=300),
    Case("1 x 16 by 16 x 1, 10", "freq=28e9 rx=ura:16x16", "paths=10 snr=20", frames=200),
    Case("1 x 256 x 128, 20", "freq=27.9e9:28.1e9:128 rx=ula:256", "paths=20 snr=5", frames=50),
    Case("1 x 16 by 16 x 4,096, 30", "freq=27e9:29e9:4096 rx=ura:16x16", "paths=30 snr=0", frames=5),
    Case("8 x 32 x 1,024, 8", "freq=2e9:3e9:1024 tx=ula:8 rx=ula:32", "paths=8 snr=0", frames=20),
    Case("8 by 8 at both ends x 256, 50", f"{PANELS} distance=5:25", "paths=50 snr=20", frames=3),
    Case(
        "8 times of 8 x 16 x 64, 4",
        "freq=27.8e9:28.2e9:64 tx=ura:2x4 rx=ura:4x4 interval=1e-3",
        "paths=4 snr=5 times=8",
        frames=100,
    ),
    Case("`nn`, 4 x 4 x 512, 1 given", PAPER_LINK, "paths=1 snr=5", "paths=1 method=nn"),
    Case("`nn`, 4 x 4 x 512, 4", PAPER_LINK, "paths=4 snr=5", "method=nn"),
    Case("`oneshot`, 4 x 4 x 512, 4 given", PAPER_LINK, "paths=4 snr=5", "paths=4 method=oneshot"),
    Case(
        "`grid`, 4 x 4 x 512, 1 given",
        PAPER_LINK,
        "paths=1 snr=5",
        "paths=1 method=grid",
        300,
        (),
        181**2 * 201,
    ),
    Case("`grid`, 3 x 6 x 100, 3", OTHER_LINK, "paths=3 snr=10", "method=grid", 100, (), 181**2 * 301),
    Case("`music`, 4 x 4 x 512, 4 given", PAPER_LINK, "paths=4 snr=5", "paths=4 method=music", 100),
    Case("`music`, 3 x 6 x 100, 3 given", OTHER_LINK, "paths=3 snr=10", "paths=3 method=music", 100),
    Case("`esprit`, 4 x 4 x 512, 4 given", PAPER_LINK, "paths=4 snr=5", "paths=4 method=esprit", 100),
    Case("`esprit`, 3 x 6 x 100, 3 given", OTHER_LINK, "paths=3 snr=10", "paths=3 method=esprit", 100),
    Case("1 x 1 x 64, 12", "freq=2e9:3e9:64", "paths=12 snr=25"),
    Case("4 x 4 x 64, 40", "freq=2e9:3e9:64 tx=ula:4 rx=ula:4", "paths=40 snr=25", frames=100),
]

PAPER_SCENE, PAPER_BEAM = "preset=ula10-test", "preset=ula10 look=10"
ERRORS = "gain-error=0.05 phase-error=5"
PLANE_SCENE = "look=20 look-elevation=-10 interferers=5 sector-elevation=-60:60"
PLANE_BEAM, PLANE_MASK = "look=20,-10", "look=20,-10 taper=taylor:25 sidelobe=-22"

# Names are "elements x snapshots". The paper's scene includes its sidelobe mask.
BEAM = [
    Case("10 x 150, the paper's scene", "", PAPER_SCENE, PAPER_BEAM),
    Case("the same with array errors", "", f"{PAPER_SCENE} {ERRORS}", PAPER_BEAM),
    Case("the same with 6 bits", "", PAPER_SCENE, f"{PAPER_BEAM} bits=6"),
    Case("10 x 150, random scenes, mask", "", "preset=ula10 look=0", "preset=ula10"),
    Case("2 x 32", "array=ula:2", "look=0 interferers-at=55 snapshots=32"),
    Case(
        "ring of 5 x 8,192, array errors",
        "array=uca:5:0.4",
        f"look=0 interferers=2 snapshots=8192 {ERRORS}",
        "",
        200,
    ),
    Case("7 x 1", "array=ula:7", "look=0 interferers=1 snapshots=1"),
    Case("12 x 60, 4 bits", "array=ula:12", "look=0 snapshots=60", "bits=4"),
    Case("24 x 200, array errors", "array=ula:24", f"look=0 interferers=4 snapshots=200 {ERRORS}"),
    Case("32 x 150, mask", "array=ula:32", "look=0 interferers=5", "taper=taylor:25 sidelobe=-22"),
    Case("8 by 8 x 40", "array=ura:8x8", f"{PLANE_SCENE} snapshots=40", PLANE_BEAM),
    Case(
        "8 by 8 x 40, array errors", "array=ura:8x8", f"{PLANE_SCENE} snapshots=40 {ERRORS}", PLANE_BEAM, 300
    ),
    Case(
        "8 by 8 x 40, position errors",
        "array=ura:8x8",
        f"{PLANE_SCENE} snapshots=40 position-error=0.02",
        PLANE_BEAM,
        300,
    ),
    Case("8 by 8 x 40, mask", "array=ura:8x8", f"{PLANE_SCENE} snapshots=40", PLANE_MASK, 300),
    Case("8 by 8 x 40, 4 bits", "array=ura:8x8", f"{PLANE_SCENE} snapshots=40", f"{PLANE_BEAM} bits=4", 300),
    Case("256 x 500", "array=ula:256", "look=0 interferers=8 snapshots=500", "", 30),
    Case("16 by 16 x 100", "array=ura:16x16", f"{PLANE_SCENE} snapshots=100", PLANE_BEAM, 100),
    Case(
        "16 by 16 x 100, array errors, mask, 6 bits",
        "array=ura:16x16",
        f"{PLANE_SCENE} snapshots=100 {ERRORS}",
        f"{PLANE_MASK} bits=6",
        20,
    ),
    Case("`direct`, the paper's scene", "", PAPER_SCENE, f"{PAPER_BEAM} method=direct"),
    Case("`direct`, 48 x 300", "array=ula:48", "look=0 interferers=4 snapshots=300", "method=direct", 200),
    Case("`mvdr`, 48 x 300", "array=ula:48", "look=0 interferers=4 snapshots=300", "method=mvdr", 200),
    Case("`cascade`, the paper's scene", "", PAPER_SCENE, f"{PAPER_BEAM} method=cascade"),
    Case("`resnet`, the paper's scene", "", PAPER_SCENE, f"{PAPER_BEAM} method=resnet"),
    Case("`dirr`, the paper's scene", "", PAPER_SCENE, f"{PAPER_BEAM} method=dirr", 50),
    Case("`dirr`, 16 x 100", "array=ula:16", "look=0 snapshots=100", "method=dirr", 50),
]
