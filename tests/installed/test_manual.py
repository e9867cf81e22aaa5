"""Runs every fenced block under a line `<!-- run -->` in the README and the manual.

The blocks of one page run in order in one directory. Its Python blocks run as one script, after the others.
"""

import os
import re
from pathlib import Path

import pytest

from .conftest import ROOT, run_command

RUN_MARKER = "<!-- run -->"
PAGES = [
    page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if RUN_MARKER in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples_run(page, venv, request):
    text = page.read_text()
    blocks = re.findall(rf"^{RUN_MARKER}\n```(\w+)\n(.*?)^```$", text, re.M | re.S)
    assert len(blocks) == len(re.findall(rf"^\s*{RUN_MARKER}", text, re.M)), (
        "a run marker is not directly above a block"
    )
    Path("examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks:
        if language in ("sh", "bash"):
            run_command("bash", "-e", "-o", "pipefail", "-c", code, env=environment)
        elif language == "c":
            Path("snippet.c").write_text(code)
            run_command(request.getfixturevalue("compile_c")(Path("snippet.c"), "beampath_io"))
        elif language == "matlab":
            Path("snippet.m").write_text(code)
            request.getfixturevalue("octave")("snippet.m")
        else:
            assert language == "python"
    if script := "\n".join(code for language, code in blocks if language == "python"):
        Path("snippet.py").write_text(script)
        run_command(venv / "bin" / "python", "snippet.py", env=environment)
