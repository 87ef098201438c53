"""Tables to fit on, and the comparison of rules with the model that they came from."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.analysis.boundary import boundary_rows
from rulecraft.frames.encoding import row_values
from rulecraft.importers.columns import Schema
from rulecraft.importers.models import read_model
from rulecraft.importers.source import ask_source
from tests.real_tables import real_table

NUMBERS = ["income", "age in years", "balance"]
TEXTS = ["job", "地域"]

seeds = st.integers(0, 10_000)
tasks = st.sampled_from(["number", "binary", "multiclass"])


def table(seed=0, task="binary", *, n=150, gaps=True, texts=None, dtype=np.float64):
    """Numbers of several scales, with zeros and ties; `texts` is the dtype of the text columns."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": random.lognormal(10, 1, n).round(2),
            "age in years": random.integers(18, 30, n),
            "balance": random.normal(0, 0.1, n) * (random.random(n) < 0.7),
        }
    ).astype(dtype)
    signal = (
        np.log(X["income"]) + X["age in years"] / 4 + X["balance"] * 10 + random.normal(0, 1, n)
    )
    if texts:
        jobs = random.choice(5, n, p=[0.35, 0.3, 0.27, 0.05, 0.03])
        places = random.integers(0, 3, n)
        X["job"] = np.array(["clerk", "part time", "it's", "cook", "Clerk"])[jobs]
        X["地域"] = np.array(["east", "north", "west"])[places]
        signal += np.array([2, -2, 0, 3, -3])[jobs] + np.array([0, 2, -1])[places]
    for at, name in enumerate(X.columns[::2] if gaps else ()):
        missing = random.random(n) < 0.15
        X[name] = X[name].mask(missing)
        signal += missing * (2 if at % 2 else -2)
    X = X.astype(dict.fromkeys(TEXTS, texts)) if texts else X
    if task == "number":
        return X, (signal - signal.min() + 1).to_numpy(np.float64)
    return X, pd.qcut(signal, 2 if task == "binary" else 3, labels=False).to_numpy()


def fitted(model, X, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X, y, **options)


def assert_same_on_data(rules, model, X, tolerance=1e-12):
    """Straight against `predict`, with none of rulecraft's code between the data and the model."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if rules.classes:
            expected = model.predict_proba(X)
            np.testing.assert_allclose(rules.predict_proba(X), expected, 0, tolerance)
            clear = np.diff(np.sort(expected)[:, -2:])[:, 0] >= (tolerance > 1e-12) * tolerance
            assert rules.predict(X)[clear].tolist() == model.predict(X).ravel()[clear].tolist()
        else:
            np.testing.assert_allclose(rules.predict(X), model.predict(X), tolerance, tolerance)


def assert_same_on_edges(rules, model, X, data=None, limit=600):
    """On the data and on the rows that sit at the edge of each test."""
    rows = row_values(X, rules.inputs) + boundary_rows(rules.ir, limit).rows
    said = ask_source(model, rules.inputs, rows, data)
    assert not said.refused[: len(X)].any()
    taken = np.flatnonzero(~said.refused)
    assert len(taken) > len(X)
    rows, values = [rows[at] for at in taken], np.array([said.values[at] for at in taken])
    if not rules.classes:
        np.testing.assert_allclose(rules.predict(rows), values, 0, said.tolerance)
        return said
    shares = rules.predict_proba(rows)
    if said.probabilities is not None:
        np.testing.assert_allclose(shares, said.probabilities[taken], 0, said.tolerance)
    clear = np.diff(np.sort(shares)[:, -2:])[:, 0] >= said.rounds_scores * 2 * said.tolerance
    assert rules.predict(rows)[clear].tolist() == values[clear].tolist()
    return said


def assert_imports(model, X, tolerance=1e-12):
    """The model compiles, without data, to rules that decide as it does."""
    rules = rc.compile(model)
    assert_same_on_data(rules, model, X, tolerance)
    assert_same_on_edges(rules, model, X)
    return rules


def unverified(model, X):
    """Rules with the names and types of the data, without the cost of verifying them."""
    return rc.Rules(read_model(model, Schema.of(X)).to_model())


def assert_verifies(rules, model, X, tolerance=1e-12):
    """Against the library on every row and at each threshold, and in Python, SQLite and DuckDB."""
    assert_same_on_data(rules, model, X, tolerance)
    assert_every_form_agrees(rules, model, X)


def assert_every_form_agrees(rules, model, X):
    sample = X[:: len(X) // 100 + 1]
    result = rc.verify(rules, source=model, data=sample, max_rows=400)
    assert result.ok, str(result)
    compared = {target.target for target in result.targets if target.rows > len(sample)}
    assert {"source model", "Python", "sqlite", "duckdb"} <= compared, str(result)


def credit(task="binary", n=600):
    """Real loans, with gaps in text and in numbers. There are two classes, five or none."""
    X, y = real_table("credit")
    X = X.assign(Status=y).iloc[:: len(X) // n].reset_index(drop=True)
    X = X[X["Marital"].notna()]
    y = X.pop({"binary": "Status", "multiclass": "Marital", "number": "Price"}[task])
    return X, y.to_numpy(np.float64 if task == "number" else str)


def text_columns(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))
