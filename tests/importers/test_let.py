"""Engineered features, stated once with `let`."""

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from tests.importers import test_catboost, test_lightgbm
from tests.importers.agreement import assert_every_form_agrees, credit, fitted, text_columns
from tests.support import run_cli

LET = {
    "ltv": "Amount / Price",
    "spare": "Income - Expenses",
    "burden": "Amount / Time / max(spare, 1)",
    "settled": 'Home = "owner" and Seniority > 2',
}


def engineered(raw):
    spare = raw["Income"] - raw["Expenses"]
    return raw.assign(
        ltv=raw["Amount"] / raw["Price"],
        spare=spare,
        burden=raw["Amount"] / raw["Time"] / spare.clip(lower=1),
        settled=(raw["Home"] == "owner") & (raw["Seniority"] > 2),
    ).drop(columns=["Amount", "Price", "Home"])


def categorical(X):
    return X.astype(dict.fromkeys(text_columns(X), "category"))


@pytest.fixture(scope="module")
def loans():
    raw, y = credit()
    X = categorical(engineered(raw))
    return raw, X, y, fitted(test_lightgbm.make("binary"), X, y)


def assert_same(rules, raw, model, X):
    np.testing.assert_allclose(rules.predict_proba(raw), model.predict_proba(X), 0, 1e-12)
    assert rules.predict(raw).tolist() == model.predict(X).tolist()


def test_the_rules_take_raw_columns_in_every_form(loans):
    raw, X, _, model = loans
    rules = rc.compile(model, raw, let=LET)
    assert {column.name for column in rules.inputs} == set(raw)
    assert "let ltv = Amount / Price\n" in rules.to_text()
    assert_same(rules, raw, model, X)
    assert_every_form_agrees(rules, model, raw)


def test_without_data_and_from_other_frames(loans):
    raw, X, _, model = loans
    assert_same(rc.compile(model, let=LET), raw, model, X)
    assert_same(rc.compile(model, pl.from_pandas(raw), let=LET), raw, model, X)


def test_rounding_goes_by_the_computed_values(loans):
    raw, X, _, model = loans
    rules = rc.compile(model, round_to=raw, let=LET)
    assert_same(rules, raw, model, X)
    assert len(rules.to_text()) < len(rc.compile(model, let=LET).to_text())


def test_a_formula_is_held_against_the_column_that_the_data_has(loans):
    raw, X, _, model = loans
    both = raw.assign(ltv=X["ltv"])
    assert_same(rc.compile(model, both, let=LET), raw, model, X)
    with pytest.raises(rc.UnsupportedError, match=r"row \d+ .* the let 'ltv' gives .* own column"):
        rc.compile(model, both, let=LET | {"ltv": "Price / Amount"})


def test_a_column_that_was_overwritten():
    raw, y = credit()
    raw = raw[["Income", "Age"]]
    X = raw.assign(Income=raw["Income"].fillna(0) / 12).assign(each=lambda f: f.Income / f.Age)
    model = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, y)
    rules = rc.compile(
        model, raw, let={"Income": "coalesce(Income, 0) / 12", "each": "Income / Age"}
    )
    assert_same(rules, raw, model, X)
    assert_every_form_agrees(rules, model, raw)


def test_a_model_that_was_fitted_on_an_array():
    raw, y = credit()
    raw = raw[["Amount", "Price"]]
    X = np.c_[raw, raw["Amount"] / raw["Price"]]
    model = DecisionTreeClassifier(max_depth=4).fit(X, y)
    assert_same(rc.compile(model, raw, let={"ltv": "Amount / Price"}), raw, model, X)


@pytest.mark.slow
def test_calibrated_catboost_on_engineered_numbers_and_text():
    raw, y = credit()
    raw = test_catboost.filled(raw).assign(Marital=raw["Marital"].mask(raw["Age"] < 25))
    X = engineered(raw).assign(status=raw["Marital"].fillna("young")).drop(columns="Marital")
    model = CalibratedClassifierCV(test_catboost.make("binary", iterations=12), cv=2)
    fitted(model, X, y, cat_features=text_columns(X))
    rules = rc.compile(model, raw, let=LET | {"status": 'coalesce(Marital, "young")'})
    assert_same(rules, raw, model, X)
    assert_every_form_agrees(rules, model, raw)


def test_the_command(loans, tmp_path):
    raw, X, y, model = loans
    model.booster_.save_model(tmp_path / "model.txt")
    raw.assign(Status=y).to_csv(tmp_path / "loans.csv", index=False)
    options = [part for pair in LET.items() for part in ("--let", " = ".join(pair))]
    options += ["--data", tmp_path / "loans.csv", "--target", "Status"]
    result = run_cli("import", tmp_path / "model.txt", *options, "--label=bad", "--label=good")
    assert "Verified against the model" in result.stderr
    assert_same(rc.parse(result.stdout), raw, model, X)
    assert "is not like" in run_cli("import", tmp_path / "model.txt", "--let", "ltv").stderr


@pytest.mark.parametrize(
    ("let", "message"),
    [
        ({"ltv": "Amount / price"}, "let ltv = .* no column 'price'. Did you mean 'Price'"),
        ({"ltv": "Amount /"}, "let ltv = Amount /: "),
        ({"ltv": "Amount / Home"}, "let ltv = .*Home"),
        (LET | {"LTV": "Amount"}, "'LTV', which the model does not take. Did you mean 'ltv'"),
        ({"ltv": "Amount / Price"}, "no column 'spare'|no column 'burden'"),
        ("ltv = 1", "let maps names to expressions"),
    ],
)
def test_faults_are_named(loans, let, message):
    with pytest.raises(rc.RulecraftError, match=message):
        rc.compile(loans[3], loans[0], let=let)
