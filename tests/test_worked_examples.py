"""The scripts in examples/ reach the figures of the tutorials that their tables come from."""

import math
import runpy

import pytest
from sklearn.metrics import f1_score

import rulecraft as rc
from tests.support import EXAMPLES


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def printed(figures):
    return pytest.approx(figures, abs=0.0005)


def gains(node):
    return {found.column: found.gain for found in node.candidates if found.gain is not None}


def test_animals(capsys):
    model = run("animals")["model"]
    root = model.trace_[0]
    assert [(node.branch, node.chosen) for node in model.trace_ if node.chosen] == [
        ("", "発生形態"),
        ('発生形態 = "卵生"', "体温"),
    ]
    assert rc.compile(model).n_rules == 3
    assert model.feature_importances_[0] == 0
    assert root.impurity == printed(1.522)
    after = [found.impurity_after for found in root.candidates]
    assert after == printed([1.351, 0.551, 0.800])
    assert [bits / math.log2(3) for bits in after] == printed([0.852, 0.348, 0.505])
    assert "entropy 1.522" in capsys.readouterr().out


def test_stars():
    found = run("stars")
    gini, entropy = found["by_gini"].trace_, found["by_entropy"].trace_
    columns = ["X1_A", "X2", "X3_あ"]
    assert gini[0].impurity == printed(0.620)
    assert [gains(gini[0])[column] for column in columns] == printed([0.030, 0.020, 0.380])
    assert [gains(entropy[0])[column] for column in columns] == printed([0.120, 0.039, 1.000])
    first, second = [node for node in gini if node.chosen][:2]
    assert first.chosen == "X3_あ"
    best = pytest.approx(max(gains(second).values()))
    assert gains(second)["X3_い"] == best
    assert gains(second)["X1_C"] == best
    assert gains(second)[second.chosen] == best


def test_fruit(capsys):
    found = run("fruit")
    X, y = found["X"], found["y"]
    assert "Held-out rows: 6 of 6 right" in capsys.readouterr().out
    assert sum(group.value_counts().max() for _, group in y.groupby([X["色"], X["サイズ"]])) == 25
    for learner in (rc.CARTClassifier, rc.ID3Classifier):
        assert (learner().fit(X, y).predict(X) == y).sum() == 25


def test_wine():
    found = run("wine")
    assert found["f1"]["forest"] > found["f1"]["tree"]
    tree, forest = (
        f1_score(
            found["y_test"],
            model.fit(found["X_train"], found["y_train"]).predict(found["X_test"]),
            average="macro",
        )
        for model in (rc.CARTClassifier(max_depth=4), rc.RandomForestClassifier())
    )
    # scikit-learn reaches 0.929 and 0.984. It breaks ties at random, and a row is worth 0.02.
    assert tree == pytest.approx(0.929, abs=0.04)
    assert forest == pytest.approx(0.984, abs=0.02)
    assert forest > tree
