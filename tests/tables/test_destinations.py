"""Where a result goes when the shell, the disk or the path is not as expected."""

import subprocess
import sys

import pytest

from tests.support import run_cli

RULES = 'rulecraft 1\npredict y: "a", "b"\ninput x: number\nif x > 0 then "a"\notherwise "b"\n'


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "m.rules").write_text(RULES)
    (tmp_path / "t.csv").write_text("x\n" + "1\n" * 2000)

    def run(script):
        script = f'rulecraft() {{ "{sys.executable}" -m rulecraft "$@"; }}; {script}'
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("redirection", ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/3 3>>"])
def test_a_log_that_is_appended_to_keeps_its_content(shell, tmp_path, redirection):
    shell(f"echo earlier > log; rulecraft compile m.rules --to sql -o {redirection} log")
    log = (tmp_path / "log").read_text()
    assert log.startswith("earlier\n") and "SELECT" in log


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("rulecraft compile m.rules --to sql >&-", "standard output is closed"),
        ("rulecraft score m.rules t.csv >&-", "standard output is closed"),
        ("ln -s /dev/full o.xlsx; rulecraft score m.rules t.csv -o o.xlsx", "No space left"),
        ("ulimit -f 8; rulecraft score m.rules t.csv -o o.xlsx", "File too large"),
    ],
)
def test_a_write_that_fails_is_one_clear_error(shell, script, cause):
    result = shell(script)
    message = result.stderr.splitlines()[-1]
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert message.startswith("Error: Cannot write") and cause in message


@pytest.mark.parametrize(
    "address",
    ["postgresql://me:s3cret@db/loans", "mysql://db/x?password=s3cret", "password=s3cret"],
)
def test_a_database_address_in_place_of_a_file_shows_no_password(shell, tmp_path, address):
    model, table = tmp_path / "m.rules", tmp_path / "t.csv"
    for arguments in (
        ("score", model, address),
        ("score", address, table),
        ("score", model, table, "-o", f"{address}/o.csv"),
        ("learn", address, "--target", "y"),
        ("learn", table, "--target", "x", "-o", f"{address}/m.rules"),
    ):
        result = run_cli(*arguments)
        assert result.exit_code == 2
        assert "s3cret" not in result.stderr
