"""Runs the console blocks of docs/auditing.md, and compares what they print."""

import re
import shlex
import subprocess

from tests.support import EXAMPLES, ROOT, run_cli


def commands():
    page = (ROOT / "docs" / "auditing.md").read_text(encoding="utf-8")
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            first, *rest = entry.splitlines()
            command, _, status = first.partition("  # exit status ")
            typed = [line[2:] for line in rest if line.startswith(">")]
            yield "\n".join([command, *typed]), int(status or 0), rest[len(typed) :]


def test_the_walkthrough_runs_as_printed(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    for command, status, shown in commands():
        if command.startswith("rulecraft "):
            run = run_cli(*shlex.split(command)[1:])
            found, printed = run.exit_code, run.stdout
        else:
            run = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
            found, printed = run.returncode, run.stdout
        pattern = "".join(r"(.*\n)*" if line == "…" else re.escape(line) + "\n" for line in shown)
        assert found == status, (command, run.stderr)
        assert re.fullmatch(pattern, printed), f"{command}\n{printed}"
    for written in ("changed.csv", "final.sql", "tree.svg", "audit.html"):
        assert (tmp_path / written).stat().st_size
