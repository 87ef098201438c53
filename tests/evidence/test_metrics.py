import numpy as np
import pytest
from rich.cells import cell_len
from sklearn import metrics

from rulecraft.errors import DataError
from rulecraft.evidence.metrics import measure, measure_batches


def objects(*values):
    return np.array(values, object)


def test_class_figures_equal_scikit_learns():
    truth, predicted = np.random.default_rng(0).integers(0, [[4], [3]], (2, 200))
    found = measure(truth, predicted, (0, 1, 2, 3))
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    scores = [(c.precision, c.recall, c.f1, c.support) for c in found.per_class]
    np.testing.assert_allclose(scores, np.transpose(expected))
    assert found.confusion == metrics.confusion_matrix(truth, predicted).tolist()
    assert found.accuracy == metrics.accuracy_score(truth, predicted)


def test_number_figures_equal_scikit_learns_in_any_batches():
    random = np.random.default_rng(0)
    truth = 1e9 + random.normal(size=300)
    predicted = truth + random.normal(size=300) / 2
    found = measure_batches(
        zip(np.split(truth, [1, 90]), np.split(predicted, [1, 90]), strict=True)
    )
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(truth, predicted))
    assert found.r2 == pytest.approx(metrics.r2_score(truth, predicted))


def test_no_decision_is_wrong_and_no_label_is_left_out():
    found = measure(objects("a", "a", "new", None), objects("a", None, "a", "a"), ("a", "b"))
    assert (found.rows, found.undecided, found.unlabelled, found.accuracy) == (3, 1, 1, 1 / 3)
    assert found.labels == ("a", "b", "new")
    assert (found.per_class[0].precision, found.per_class[0].recall) == (0.5, 0.5)
    numbers = measure(np.array([1, 2, np.nan]), objects(1.5, None, 3.0))
    assert (numbers.rows, numbers.undecided, numbers.unlabelled, numbers.mae) == (2, 1, 1, 0.5)
    with pytest.raises(DataError, match="No row has a true label"):
        measure(objects(None), objects("a"), ("a",))


def test_columns_align_with_japanese_labels():
    labels = objects("承認", "否決（再審査）", "ok\nok")
    for table in measure(labels, labels, tuple(labels)).to_text().split("\n\n"):
        assert len({cell_len(line) for line in table.splitlines()}) == 1
