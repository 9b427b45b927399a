"""Runs the `sh` and `python` blocks of each documentation page in order, in an empty directory."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "examples/README.md")),
    *sorted(ROOT.glob("docs/*.md")),
]
PAGES_THAT_NEED_TRANSFORM = {"preprocessing.md"}


def find_code_blocks(page):
    """Returns the language and the code of each runnable block."""
    pattern = r"^```(sh|python)\n(.*?)^```"
    return re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL)


def build_program(code_blocks):
    """Joins the blocks into one program, so that a Python block can use names from earlier ones."""
    statements = []
    for language, code in code_blocks:
        if language == "python":
            statements.append(code)
        else:
            command = ["bash", "-ec", code]
            statements.append(f"__import__('subprocess').run({command!r}, check=True)\n")
    return "".join(statements)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page,
            id=page.name,
            marks=[pytest.mark.transform] if page.name in PAGES_THAT_NEED_TRANSFORM else [],
        )
        for page in PAGES
        if find_code_blocks(page)
    ],
)
@pytest.mark.slow
def test_code_blocks_run(page, tmp_path):
    code_blocks = find_code_blocks(page)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text(build_program(code_blocks))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]


def list_anchors(page):
    """Returns the fragments that GitHub gives the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
