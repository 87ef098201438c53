"""Model files as people really have them, and `compile` on a model file."""

import json
import re
import sqlite3
import struct

import lightgbm
import numpy as np
import pandas as pd
import pytest

import rulecraft as rc
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import assert_verifies, credit, fitted, table, text_columns
from tests.importers.test_lightgbm import from_file
from tests.support import EXAMPLES, run_cli


def loans(task="binary"):
    X, y = credit(task)
    X = X.astype(dict.fromkeys(text_columns(X), "category"))
    return X, y if task == "number" else np.unique(y, return_inverse=True)[1]


@pytest.mark.parametrize("task", ["binary", "multiclass", "number"])
def test_ubjson_gives_the_rules_of_json(task, tmp_path):
    X, y = loans(task)
    model = fitted(test_xgboost.make(task), X, y)
    for name in ("m.ubj", "m.json"):
        model.save_model(tmp_path / name)
    rules = rc.compile(tmp_path / "m.ubj", X)
    assert rules == rc.compile(tmp_path / "m.json")
    assert_verifies(rules, model, X, 1e-5)


@pytest.mark.parametrize(
    "content", [b"[$Z#L\0\0\0\1\0\0\0\0}", b"[#L\0\0\0\1\0\0\0\0}", b"[" * 9999]
)
def test_ubjson_that_claims_a_vast_list(content, tmp_path):
    (tmp_path / "m.ubj").write_bytes(b"{i\x07learner" + content)
    with pytest.raises(rc.ModelError, match="damaged"):
        rc.compile(tmp_path / "m.ubj")


def test_xgboost_files_that_cannot_be_read_say_how_to_save_again(tmp_path):
    booster = fitted(test_xgboost.make("binary"), *table()).get_booster()
    for form in ("text", "json"):
        booster.dump_model(tmp_path / "dump", dump_format=form)
        assert re.search("dump_model.*save_model", run_cli("import", tmp_path / "dump").stderr)
    names = b"".join(struct.pack("<Q", len(n)) + n for n in (b"binary:logistic", b"gbtree"))
    legacy = struct.pack("<fI", 0.5, 3).ljust(136, b"\0") + names + bytes(200)
    for content in (legacy, b"binf" + legacy):
        (tmp_path / "old").write_bytes(content)
        assert re.search("legacy binary.*save_model", run_cli("import", tmp_path / "old").stderr)


@pytest.mark.parametrize("kind", ["binary", "number"])
def test_xgboost_hinge(kind, tmp_path):
    X, y = loans()
    model = fitted(test_xgboost.make(kind, objective="binary:hinge", learning_rate=0.7), X, y)
    assert len(set(model.predict(X))) == 2
    assert_verifies(rc.compile(model, X), model, X)
    model.get_booster().save_model(tmp_path / "m.ubj")
    assert (rc.compile(tmp_path / "m.ubj", X).predict(X) == model.predict(X)).all()


def test_xgboost_expectiles_are_plain_sums():
    # The objective is newer than the XGBoost that Python 3.11 gets, so its name is put in.
    X, y = table(task="number")
    model = fitted(test_xgboost.make("number"), X, y)
    text = model.get_booster().save_raw("json").decode()
    rules = from_file(text.replace("reg:squarederror", "reg:expectileerror"))
    np.testing.assert_allclose(rules.predict(X), model.predict(X), 1e-5)


@pytest.mark.parametrize("rate", [0.1, 1.5])
def test_lightgbm_cross_entropy_lambda(rate):
    X, y = loans()
    model = test_lightgbm.make("number", objective="cross_entropy_lambda", learning_rate=rate)
    rules = rc.compile(fitted(model, X, y), X)
    np.testing.assert_allclose(rules.predict(X), model.predict(X), 1e-14)
    assert_verifies(rules, model, X)


@pytest.mark.parametrize("kind", ["binary", "number"])
def test_lightgbm_with_a_custom_objective_gives_the_sum_of_its_leaves(kind):
    def squared_error(y, scores):
        return scores - y, np.ones(len(y))

    X, y = loans()
    model = fitted(test_lightgbm.make(kind, objective=squared_error), X, y)
    rules = from_file(json.dumps(model.booster_.dump_model()))
    assert rules.predict(X).tolist() == model.booster_.predict(X).tolist()
    assert rc.compile(model, X).predict(X).tolist() == model.booster_.predict(X).tolist()


@pytest.mark.parametrize("last_line", ["", "\npandas_categorical:null\n"])
def test_lightgbm_version_2_without_its_end_line(last_line):
    X, y = table(task="multiclass")
    X = X.to_numpy()
    text = fitted(test_lightgbm.make("multiclass", n_estimators=2), X, y).booster_.model_to_string()
    trees, _, tail = text.replace("version=v4", "version=v2").partition("end of trees\n")
    importances = tail.partition("\nparameters:")[0].replace("feature_imp", "feature imp")
    old = trees + importances
    expected = lightgbm.Booster(model_str=old + last_line).predict(X)
    np.testing.assert_allclose(from_file(old + last_line).predict_proba(X), expected, 0, 1e-12)
    for length in [*range(0, len(trees), 41), *range(len(trees), len(old))]:
        with pytest.raises(rc.RulecraftError):
            from_file(old[:length])


@pytest.mark.parametrize("values", [[10, 20, 30, 40], [1, 2, 3, 4], [0, 1, 2, 3]])
@pytest.mark.parametrize("order", [["grade", "code"], ["code", "grade"]])
def test_lightgbm_integer_categories_beside_plain_codes(values, order, tmp_path):
    grade, code = np.random.default_rng(0).integers(0, 4, (2, 400))
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(grade, values), "code": code})[order]
    y = np.array([1.0, 5, 2, 7])[grade] + np.array([3.0, 0, 9, 1])[code]
    model = fitted(test_lightgbm.make("number"), X, y, categorical_feature=order)
    model.booster_.save_model(tmp_path / "m.txt")
    X.to_csv(tmp_path / "data.csv", index=False)
    result = run_cli("import", tmp_path / "m.txt", "--data", tmp_path / "data.csv")
    assert result.exit_code == 0, result.stderr
    rules = rc.parse(result.stdout)
    assert rules.predict(pd.read_csv(tmp_path / "data.csv")).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("name", ["m.ubj", "m.json"])
def test_compile_takes_a_model_file(name, tmp_path):
    X, y = loans()
    model = fitted(test_xgboost.make("binary"), X, y)
    model.save_model(tmp_path / name)
    options = "--to", "sql", "--dialect", "sqlite", "--table", "loans"
    result = run_cli("compile", tmp_path / name, *options)
    assert "Imported from an XGBoost model" in result.stderr
    connection = sqlite3.connect(":memory:")
    X.to_sql("loans", connection)
    assert [row[0] for row in connection.execute(result.stdout)] == model.predict(X).tolist()
    overwriting = run_cli("compile", tmp_path / name, "--to", "json", "-o", tmp_path / name)
    assert overwriting.exit_code == 2 and rc.compile(tmp_path / name).n_rules


def test_compile_still_names_the_fault_in_a_rule_file(tmp_path):
    text = (EXAMPLES / "credit_policy.rules").read_text()
    (tmp_path / "m.rules").write_text(text.replace(" then ", " than ", 1))
    assert ", line " in run_cli("compile", tmp_path / "m.rules", "--to", "python").stderr
