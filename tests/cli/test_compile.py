import re
import sqlite3
import subprocess
import sys

import pytest

import rulecraft as rc
from rulecraft.cli import COMMANDS
from tests.support import EXAMPLES, run_cli

POLICY = EXAMPLES / "credit_policy.rules"


def test_each_form_goes_to_standard_output_or_a_file(tmp_path):
    for form, suffix in [("python", "py"), ("sql", "sql"), ("rules", "rules"), ("json", "json")]:
        path = tmp_path / f"out.{suffix}"
        assert run_cli("compile", POLICY, "-o", path).exit_code == 0
        assert run_cli("compile", POLICY, "--to", form).stdout == path.read_text()
    assert rc.load(tmp_path / "out.json") == rc.load(tmp_path / "out.rules") == rc.load(POLICY)


def test_sql_options_reach_the_statement():
    options = ["--dialect", "sqlite", "--table", "main.t", "--keep", "id", "--rule", "--view", "v"]
    sql = run_cli("compile", POLICY, "--to", "sql", *options, "--rule-column", "why").stdout
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (id, income, years, job, defaulted, opened)")
    database.execute("INSERT INTO t VALUES (7, 150, 9, 'clerk', 0, NULL)")
    database.execute(sql)
    assert database.execute("SELECT id, prediction, why FROM v").fetchall() == [
        (7, "approve", "R5")
    ]


def test_editing_in_place(tmp_path):
    model, data = tmp_path / "m.rules", EXAMPLES / "penguins.csv"
    run_cli("learn", data, "--target", "species", "-o", model)
    learned = rc.load(model)
    assert run_cli("compile", model, "--recount", data, "-o", model).exit_code == 0
    assert rc.load(model) == learned
    assert run_cli("compile", model, "--style", "flat", "-o", model).exit_code == 0
    assert "otherwise" not in model.read_text()
    assert run_cli("compile", model, "--labels-only", "-o", model).exit_code == 0
    assert rc.load(model).n_rules <= learned.n_rules


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([POLICY], "--to"),
        ([POLICY, "--to", "python", "--proba"], "only to --to sql"),
        ([POLICY, "--to", "sql", "--expression", "--rule"], "no --rule"),
        ([POLICY, "--to", "sql", "--keep", "Prediction"], "--prediction-column"),
        ([POLICY, "--to", "sql", "-o", POLICY], "overwrite"),
        ([POLICY, "--to", "rules", "--target", "y"], "needs --recount"),
        (["absent.rules", "--to", "sql"], "Cannot read absent.rules"),
        ([EXAMPLES / "wine.py", "--to", "sql"], "not a rule file"),
    ],
)
def test_bad_input(arguments, says):
    result = run_cli("compile", *arguments)
    assert result.exit_code == 2
    assert says in result.stderr


def test_code_never_replaces_a_used_model(tmp_path):
    used, layer = tmp_path / "model.rules", tmp_path / "layer.rules"
    used.write_text(text := "rulecraft 1\npredict y: number\notherwise 1\n")
    layer.write_text('rulecraft 1\npredict y: number\notherwise use "model.rules"\n')
    result = run_cli("compile", layer, "--to", "python", "-o", used)
    assert (result.exit_code, used.read_text()) == (2, text)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_only_options_as_options(command):
    rows = run_cli(command, "--help").stdout.split("Options:\n")[1].splitlines()
    assert rows[0].startswith("  -")
    assert not [row for row in rows if re.match(r"  \w", row)]


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rulecraft", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["learn", "--help"],
        ["compile", POLICY, "--to", "sql"],
        ["compile", POLICY, "--to", "python"],
        ["check", POLICY],
    ],
)
def test_light_commands_import_nothing_heavy(arguments):
    loaded = modules_loaded_by(*arguments)
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "sklearn", "pyarrow"}


def test_learn_needs_no_scikit_learn():
    loaded = modules_loaded_by("learn", EXAMPLES / "penguins.csv", "--target", "species")
    assert "numba" in loaded
    assert not loaded & {"sklearn", "lightgbm", "xgboost"}
