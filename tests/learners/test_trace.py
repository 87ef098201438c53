import pandas as pd
import pytest

import rulecraft as rc
from tests.real_tables import real_table
from tests.support import EXAMPLES


@pytest.fixture
def animals():
    table = pd.read_csv(EXAMPLES / "animals.csv")
    return table[["食性", "発生形態", "体温"]], table["分類"]


def test_the_text_lines_up_in_japanese(animals):
    assert str(rc.ID3Classifier(max_depth=1, trace=True).fit(*animals).trace_).splitlines() == [
        "[1] root: 5 rows, entropy 1.522, split on 発生形態",
        "     column    after  gain   best split",
        "     食性      1.351  0.171  a branch for each 食性",
        "  *  発生形態  0.551  0.971  a branch for each 発生形態",
        "     体温      0.800  0.722  a branch for each 体温",
        '  [2] 発生形態 = "卵生": 3 rows, entropy 0.918, leaf',
        '  [3] 発生形態 = "胎生": 2 rows, entropy 0.000, leaf',
    ]


def test_the_frame_has_a_row_per_candidate_and_links_to_parents(animals):
    frame = rc.ID3Classifier(trace=True).fit(*animals).trace_.to_frame()
    assert frame.loc[frame["chosen"], "column"].tolist() == ["発生形態", "体温"]
    assert frame.groupby("node")["parent"].first().tolist() == [0, 1, 2, 2, 1]
    assert "p_value" not in frame


def test_c45_says_what_pruning_and_its_filters_did():
    text = rc.C45Classifier(trace=True).fit(*real_table("jobs")).trace_.to_text()
    for remark in ("(pruned)", "before raising", "gain below the average"):
        assert remark in text


@pytest.mark.parametrize("learner", [rc.ID3Classifier, rc.C45Classifier, rc.CHAIDClassifier])
def test_tracing_is_off_by_default_and_changes_no_rule(learner):
    X, y = real_table("penguins")
    plain, traced = learner().fit(X, y), learner(trace=True).fit(X, y)
    assert plain.trace_ is None
    assert rc.compile(plain).to_text() == rc.compile(traced).to_text()
    assert sum(node.rows for node in traced.trace_ if not node.chosen) == pytest.approx(len(y))
