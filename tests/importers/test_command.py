"""`rulecraft import`, and files that it must refuse."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from rulecraft.importers import limits
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import assert_same_on_data, fitted, table
from tests.support import EXAMPLES, run_cli


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    X, y = table(texts="category")
    X.assign(risk=y).to_csv(folder / "data.csv", index=False)
    light, xg = (
        fitted(test_lightgbm.make("binary"), X, y),
        fitted(test_xgboost.make("binary"), X, y),
    )
    light.booster_.save_model(folder / "light.txt")
    (folder / "dump.json").write_text(json.dumps(light.booster_.dump_model()))
    xg.save_model(folder / "xg.json")
    xg.save_model(folder / "xg.ubj")
    return folder, X, {"light.txt": light, "dump.json": light, "xg.json": xg, "xg.ubj": xg}


def refusal(path, *options):
    result = run_cli("import", path, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize("name", ["light.txt", "dump.json", "xg.json", "xg.ubj"])
def test_import_with_data(saved, name, tmp_path):
    folder, X, models = saved
    options = "--data", folder / "data.csv", "--target", "risk", "-o", tmp_path / "m.json"
    result = run_cli("import", folder / name, *options)
    assert result.exit_code == 0, result.stderr
    assert ("Not verified" if name == "dump.json" else "Verified against") in result.stderr
    rules = rc.load(tmp_path / "m.json")
    assert rules.ir.target.name == "risk"
    assert_same_on_data(rules, models[name], X, 1e-6)


def test_rounding_and_labels(saved):
    folder, X, models = saved
    options = "--round-to", folder / "data.csv", "--label", "good", "--label", "bad"
    result = run_cli("import", folder / "xg.json", *options)
    assert "Thresholds were rounded" in result.stdout and "were rounded" in result.stderr
    assert ((rc.parse(result.stdout).predict(X) == "bad") == models["xg.json"].predict(X)).all()
    assert not re.search(r"years` [<>=]+ \d+\.", result.stdout)


def test_files_are_read_without_the_libraries(saved):
    code = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None, sklearn=None)\n"
        "from rulecraft.cli import main\n"
        "for name in sys.argv[1:]: main(['import', name], standalone_mode=False)\n"
        "print({'pandas', 'numba'} & set(sys.modules))"
    )
    files = [saved[0] / name for name in saved[2]]
    output = subprocess.check_output([sys.executable, "-c", code, *files], encoding="utf-8")
    assert output.count("\nend\n") == 4 and output.endswith("set()\n")


def test_windows_line_ends_and_a_byte_order_mark(saved, tmp_path):
    original = saved[0] / "light.txt"
    (tmp_path / "m.txt").write_bytes(
        b"\xef\xbb\xbf" + original.read_bytes().replace(b"\n", b"\r\n")
    )
    assert run_cli("import", tmp_path / "m.txt").stdout == run_cli("import", original).stdout != ""


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_opened_only_on_trust(tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    assert "--trust-pickle" in refusal(tmp_path / "m.pkl")
    assert not (tmp_path / "ran").exists()
    assert "NoneType is not a model" in refusal(tmp_path / "m.pkl", "--trust-pickle")
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(list(range(99)))[:50])
    assert "cannot be loaded" in refusal(tmp_path / "m.pkl", "--trust-pickle")


@pytest.mark.parametrize("compress", [0, 3, "gzip"])
def test_a_pickled_pipeline_whose_text_looks_like_numbers(tmp_path, compress):
    X, y = table(gaps=False)
    X = X[["age in years"]].astype(int).astype(str)
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    joblib.dump(model, tmp_path / "m.joblib", compress)
    X.to_csv(tmp_path / "data.csv", index=False)
    result = run_cli(
        "import", tmp_path / "m.joblib", "--trust-pickle", "--data", tmp_path / "data.csv"
    )
    assert_same_on_data(rc.parse(result.stdout), model, X)


@pytest.mark.parametrize("marker", ["", "NA"])
def test_the_files_gaps_are_recorded_where_they_differ_from_unseen_text(tmp_path, marker):
    X, _ = table(texts=object)
    X.to_csv(tmp_path / "data.csv", index=False, na_rep=marker)
    encoder = OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(X[["地域"]], X["地域"].isna())
    joblib.dump(model, tmp_path / "m.joblib")
    options = "--trust-pickle", "--data", tmp_path / "data.csv"
    rules = rc.parse(run_cli("import", tmp_path / "m.joblib", *options).stdout)
    assert rules.predict(X.fillna({"地域": marker})).tolist() == X["地域"].isna().tolist()
    light = fitted(test_lightgbm.make("binary"), *table(texts="category"))
    light.booster_.save_model(tmp_path / "m.txt")
    assert "rulecraft 1\n" in run_cli("import", tmp_path / "m.txt", *options).stdout


def test_the_output_cannot_replace_the_model(saved):
    assert "would overwrite" in refusal(saved[0] / "xg.json", "-o", saved[0] / "xg.json")


def test_foreign_files(saved, tmp_path):
    assert "Cannot read" in refusal(tmp_path / "absent")
    assert "rules already" in refusal(EXAMPLES / "credit_policy.rules")
    for content, message in [
        (b"", "not a model that"),
        (b"a,b\n1,2\n", "not a model that"),
        (b'{"a": 1}', "not a model that"),
        (b"\xff\xfe\x00", "not UTF-8"),
        (b'{"a":' + b"[" * 100_000, "nests too deep"),
        (rc.load(EXAMPLES / "credit_policy.rules").to_json().encode(), "rules already"),
    ]:
        (tmp_path / "file").write_bytes(content)
        assert message in refusal(tmp_path / "file")


@pytest.mark.parametrize("name", ["light.txt", "dump.json", "xg.json"])
def test_a_file_cut_off_anywhere_is_refused(saved, name):
    text = (saved[0] / name).read_text().rstrip()
    line_ends = [found.end() for found in re.finditer("\n", text)]
    lengths = {*range(0, len(text), 97), *range(len(text) - 120, len(text)), *line_ends}
    # LightGBM's own command line ends a whole file here.
    for length in lengths - {text.find("\npandas_categorical")}:
        with pytest.raises(rc.RulecraftError):
            test_lightgbm.from_file(text[:length])


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"version=v4", "version=v5", "'v5' is not known"),
        (r"num_leaves=\d+", "num_leaves=999999999999", "limit is 20,000,000"),
        (r"num_leaves=\d+", "num_leaves=3", "Tree 0 has 7 values"),
        (r"left_child=\S+", "left_child=0", "bad child index"),
        (r"left_child=\S+", "left_child=99", "bad child index"),
        (r"left_child=\S+", "left_child=-99", "bad child index"),
        (r"left_child=\S+ \S+", "left_child=1 1", "two parents"),
        (r"split_feature=\S+", "split_feature=5", "split on no column"),
        (r"leaf_value=\S+", "leaf_value=nan", "not a finite number"),
        (r"cat_boundaries=0", "cat_boundaries=7", "category sets"),
        (r"per_iteration=1", "per_iteration=99999999", "limit is 10,000"),
        (r"(?s)Tree=1.*?Tree=2", "Tree=2", "tree_sizes"),
    ],
)
def test_damaged_lightgbm_text(saved, tmp_path, pattern, replacement, message):
    damaged = re.sub(pattern, replacement, (saved[0] / "light.txt").read_text(), count=1)
    (tmp_path / "m.txt").write_text(damaged)
    said = refusal(tmp_path / "m.txt")
    assert message in said and "m.txt" in said


def xgboost_file(left, right, **shape):
    n = len(left)
    tree = {
        "tree_param": {"num_nodes": str(n)},
        "left_children": left,
        "right_children": right,
        "split_indices": [0] * n,
        "split_conditions": list(map(float, range(n))),
        "default_left": [0] * n,
    }
    forest = {"gbtree_model_param": {"num_trees": "1"}, "trees": [tree], "tree_info": [0]}
    learner = {
        "learner_model_param": {"base_score": "0", "num_feature": "1"} | shape,
        "objective": {"name": "reg:squarederror"},
        "gradient_booster": {"name": "gbtree", "model": forest},
    }
    return json.dumps({"version": [2, 0, 0], "learner": learner})


def chain(depth):
    left = np.full(2 * depth + 1, -1)
    left[:-1:2] = np.arange(1, 2 * depth, 2)
    return left.tolist(), np.where(left < 0, -1, left + 1).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: xgboost_file([1, -1], [1, -1]), "two parents"),
        (lambda: xgboost_file([1, 0, -1], [2, 2, -1]), "bad child index"),
        (lambda: xgboost_file([-1, 2, 1, -1, -1], [-1, 3, 4, -1, -1]), "root does not lead to"),
        (lambda: xgboost_file([10**30, -1], [1, -1]), "too large"),
        (lambda: xgboost_file([1, -1, -1], [2]), "lengths"),
        (lambda: xgboost_file([-1], [-1], num_feature="2000000000"), "limit is 100,000"),
        (lambda: xgboost_file([-1], [-1], num_class="2000000000"), "limit is 10,000"),
        (lambda: xgboost_file([-1], [-1], base_score="[1,2]"), "base_score"),
        (lambda: xgboost_file([-1], [-1]).replace("[2, 0, 0]", "[4, 1, 0]"), "4.1.0 is not known"),
        (lambda: xgboost_file(*chain(limits.TREE_DEPTH + 1)), "deeper than the limit"),
    ],
)
def test_damaged_xgboost_json(tmp_path, content, message):
    (tmp_path / "m.json").write_text(content())
    assert message in refusal(tmp_path / "m.json")


def test_trees_at_the_depth_limit_and_with_children_first():
    deep = test_lightgbm.from_file(xgboost_file(*chain(limits.TREE_DEPTH)))
    assert deep.n_rules == limits.TREE_DEPTH + 1
    rules = test_lightgbm.from_file(xgboost_file([3, -1, -1, -1, 1], [4, -1, -1, -1, 2]))
    assert rules.predict([[-1.0], [3.0], [5.0]]).tolist() == [3, 1, 2]
