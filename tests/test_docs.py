"""Runs the examples of each page in order, as a reader would, and follows its links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rulecraft as rc
from tests.support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Installing, testing and timing are not examples. Spark and the audit have tests of their own.
NOT_RUN = re.compile(r"pip install|pytest|benchmarks|spark_scoring")


def blocks(page):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(kind, code) for kind, code in found if not NOT_RUN.search(code)]


def is_runnable(page):
    kinds = {kind for kind, _ in blocks(page)}
    return page.name not in ("auditing.md", "walkthrough.md") and kinds & {
        "sh",
        "console",
        "python",
        "rules",
    }


@pytest.mark.parametrize("page", list(filter(is_runnable, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(*command):
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)

    script = ""
    for kind, code in blocks(page):
        if kind == "rules":
            assert rc.parse(code).to_text() == code
        elif kind == "console":
            commands = "\n".join(re.findall(r"^\$ (.*)", code, re.M))
            printed = run("sh", "-c", commands).stdout
            assert all(line in printed for line in code.splitlines() if not line.startswith("$"))
        elif kind in ("sh", "python"):
            script += code if kind == "python" else ""
            result = run("sh", "-ec", code) if kind == "sh" else run(sys.executable, "-c", script)
            assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
