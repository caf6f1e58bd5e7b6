"""Runs every `python` and `sh` block of the README and the manual, and follows their links."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def examples(page):
    """A page's blocks of one language make one script. `make` and `pip` are what CI itself runs."""
    shell = [
        line for block in blocks(page, "sh") for line in block.splitlines() if not line.startswith(("make ", "pip "))
    ]
    scripts = [(["bash", "-euo", "pipefail"], shell), ([sys.executable], blocks(page, "python"))]
    return [(command, "\n".join(parts)) for command, parts in scripts if parts]


def needs_a_front_end(page):
    return any("treadle.integrations" in script or "--treadle" in script for _, script in examples(page))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.frontend] * needs_a_front_end(page))
        for page in PAGES
        if examples(page)
    ],
)
def test_the_examples_run(page, tmp_path):
    if needs_a_front_end(page) and not all(find_spec(name) for name in ("numba", "triton", "torch")):
        pytest.skip("needs the front ends: pip install '.[frontends]'")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, script in examples(page):
        (tmp_path / "example").write_text(script)
        result = subprocess.run([*command, "example"], cwd=tmp_path, env=environment, capture_output=True)
        assert result.returncode == 0, result.stderr.decode(errors="replace")[-3000:]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```$|^    .*?$|`[^`\n]*`", "", page.read_text())
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
