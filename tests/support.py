"""What many tests need: the reference results, and a way to say that something is not installed.

A test that compares with no reference result takes its table from `tests.real_tables`.
"""

import json
import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip for users, and fail in CI, where everything must be there."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@cache
def _references():
    return json.loads((SHARED / "reference" / "reference.json").read_text())["datasets"]


def reference(name):
    """A table's description and the results of the reference implementations on it."""
    if not SHARED.is_dir():
        unavailable("The reference tables (../shared) are not present.")
    return _references()[name]


def reference_table(name):
    """The table that a reference result was measured on, as (X, y), with text kept as text."""
    about = reference(name)
    frame = pd.read_csv(
        SHARED / about["file"],
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(about["levels"], str),
    )
    return frame.drop(columns=about["target"]), frame[about["target"]]


def holdout(X, y):
    """The references' split: (X_train, y_train, X_test, y_test)."""
    test = X.index % 3 == 0
    return X[~test], y[~test], X[test], y[test]


def run_cli(*arguments, stdin=None):
    """Run a command in this process. The result has exit_code, stdout and stderr."""
    from rulecraft.cli import main

    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
