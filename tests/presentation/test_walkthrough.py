"""Runs the console blocks of the two walk-throughs, and compares what they print."""

import re
import shlex
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

import rulecraft as rc
from tests.support import EXAMPLES, ROOT, run_cli


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


def commands(name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            first, *rest = entry.splitlines()
            command, _, status = first.partition("  # exit status ")
            typed = [line[2:] for line in rest if line.startswith(">")]
            yield "\n".join([command, *typed]), int(status or 0), rest[len(typed) :]


def run_page(name, compared=lambda text: text):
    for command, status, shown in commands(name):
        if command.startswith("rulecraft "):
            run = run_cli(*shlex.split(command)[1:])
            found = run.exit_code
        else:
            command = re.sub("^python ", f"{shlex.quote(sys.executable)} ", command)
            run = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
            found = run.returncode
        parts = (r"(.*\n)*" if line == "…" else re.escape(compared(line)) + "\n" for line in shown)
        assert found == status, (command, run.stderr)
        assert re.fullmatch("".join(parts), compared(run.stdout)), f"{command}\n{run.stdout}"


def test_the_audit_runs_as_printed(tmp_path):
    run_page("auditing.md")
    for written in ("changed.csv", "final.sql", "tree.svg", "audit.html"):
        assert (tmp_path / written).stat().st_size


def without_figures(text):
    """A learned scorecard may differ by a point from one machine or NumPy to the next."""
    return re.sub(" +", " ", re.sub(r"\d[\d,.]*", "0", text))


def test_the_loans_go_from_a_raw_table_to_next_months_check(tmp_path):
    run_page("walkthrough.md", without_figures)
    assert '<ul id="verdict" class="good">' in (tmp_path / "report.html").read_text("utf-8")
    with duckdb.connect() as database:
        database.execute("CREATE TABLE applications AS FROM 'held_out.csv'")
        scored = database.execute((tmp_path / "policy.sql").read_text("utf-8")).df()
    expected = rc.load("policy.rules").predict_frame(pd.read_csv("held_out.csv"), reasons=1)
    for column, blank in (("prediction", ""), ("limit", -1), ("reason_1", "")):
        assert scored[column].fillna(blank).tolist() == expected[column].fillna(blank).tolist()
