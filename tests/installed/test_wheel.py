"""The installed wheel, outside the checkout."""

import sys
from pathlib import Path

from .conftest import run_command

USAGE_SCRIPT = """
import beampath

scenes = beampath.simulate_beam(preset="ula10-test", frames=20)
beams = beampath.beam(scenes.snapshots, preset="ula10", look=10, method="cascade")
print(beampath.__file__, beampath.__version__, scenes.sinr_gain_db(beams.weights).mean())
"""


def test_wheel_contains_weights_and_command(venv):
    file, version, gain_db = run_command(venv / "bin" / "python", "-c", USAGE_SCRIPT).split()
    assert Path(file).is_relative_to(venv)
    assert float(gain_db) > 3
    assert run_command(venv / "bin" / "beampath", "--version").startswith(f"beampath {version} ")
    assert [wheel.name.split("-")[:4] for wheel in venv.parent.glob("*.whl")] == [
        ["beampath", version, "cp311", "abi3"]
    ]


def test_wheel_has_type_annotations(venv):
    Path("use.py").write_text(USAGE_SCRIPT + "reveal_type(beams)\n")
    mypy_output = run_command(
        sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin" / "python", "use.py"
    )
    assert "beampath.results.Beams" in mypy_output
