import re
import sqlite3
import subprocess
import sys

import pytest

import rulecraft as rc
from rulecraft.cli import COMMANDS
from rulecraft.emit.targets import LANGUAGES, TARGETS
from rulecraft.support.version import VERSION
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
        ([POLICY, "--to", "rules", "--recount"], "needs DATA"),
        ([POLICY, "--to", "sql", "--package", "p"], "only to code"),
        ([POLICY, "--to", "go", "--name", "Loans"], "only to c, csharp, java"),
        ([POLICY, "--to", "java", "--name", "Row"], "cannot be the name"),
        ([POLICY, "--to", "java", "--package", "com.new"], "cannot be the package"),
        ([POLICY, "--to", "c", "--name", "x;y"], "cannot be the name"),
        ([POLICY, "--template", "absent.j2"], "Cannot read absent.j2"),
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
        ["compile", POLICY, "--to", "java"],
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


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_extension_chooses_the_language(language, tmp_path):
    path = tmp_path / f"Model{TARGETS[language].suffixes[0]}"
    assert run_cli("compile", POLICY, "-o", path).exit_code == 0
    rules = rc.load(POLICY)
    assert path.read_text(encoding="utf-8") == rules.to_code(language)
    opening = "".join(path.read_text(encoding="utf-8").splitlines()[:6])
    assert rules.hash in opening
    assert f"rulecraft {VERSION}" in opening


def test_a_java_class_is_named_after_its_file(tmp_path):
    path = tmp_path / "Loans.java"
    assert run_cli("compile", POLICY, "-o", path, "--package", "com.example").exit_code == 0
    assert "package com.example;" in path.read_text()
    assert "public final class Loans {" in path.read_text()
    assert "Other.java" in run_cli("compile", POLICY, "-o", path, "--name", "Other").stderr


def test_c_comes_with_its_header_but_spares_the_users_own(tmp_path):
    source, header = tmp_path / "loans.c", tmp_path / "loans.h"
    for name in "first", "second":
        assert run_cli("compile", POLICY, "-o", source, "--name", name).exit_code == 0
        assert header.read_text() == rc.load(POLICY).to_code("c", name=name, header=True)
    header.write_text("int mine;")
    assert run_cli("compile", POLICY, "-o", source).exit_code == 2
    assert header.read_text() == "int mine;"
    assert "second_row" in source.read_text(encoding="utf-8")


def test_reasons_reach_the_code():
    source = run_cli("compile", POLICY, "--to", "python", "--reasons", "2").stdout
    assert '"reason_2": None' in source


def test_recounting_from_a_database(tmp_path):
    model, database = tmp_path / "m.rules", sqlite3.connect(tmp_path / "rows.db")
    model.write_text('rulecraft 1\npredict y: "a", "b"\ninput x: number\nif x > 1 then "a"\n')
    database.executescript(
        "CREATE TABLE t (x, y); INSERT INTO t VALUES (2, 'a'), (3, 'b'), (0, 'b')"
    )
    database.close()
    place = ["--url", f"sqlite:///{tmp_path / 'rows.db'}", "--table", "t"]
    result = run_cli("compile", model, "--to", "rules", "--recount", *place)
    assert '{"a": 1, "b": 1}' in result.stdout, result.stderr
