from collections import Counter

import pytest
from hypothesis import given

import rulecraft as rc
from rulecraft import ir
from rulecraft.ir.walk import blocks_of, rules_in
from rulecraft.runtime.reference import decide, deciding_line
from tests import strategies
from tests.analysis.small import policy


@given(strategies.models_with_rows(n_rows=30))
def test_evidence_changes_and_nothing_else(case):
    model, rows = case
    classes = model.target.classes
    labels = [classes[at % len(classes)] for at in range(len(rows))] if classes else None
    recounted = rc.Rules(model).recount(rows, labels).ir
    assert [decide(recounted, row) for row in rows] == [decide(model, row) for row in rows]
    for block in blocks_of(recounted):
        reached = Counter(id(deciding_line(block, row)) for row in rows)
        for rule in rules_in(block):
            if not isinstance(rule.then, ir.Use):
                is_score = isinstance(rule.then, ir.Score)
                assert (rule.then.rows if is_score else rule.then.support) == reached[id(rule)]


def test_comments_names_and_probabilities_survive_the_text():
    rules = policy("# Agreed", 'Big: if x > 1 then "yes"', 'if x > 0 then "no"', 'otherwise "no"')
    text = rules.recount({"x": [2, 2, 0], "y": ["yes", "no", "no"]}).to_text()
    assert '# Agreed\nBig: if x > 1 then "yes" {"no": 1, "yes": 1} probabilities {"yes": 1}' in text
    assert rc.diff(rules, rc.parse(text)).same_probabilities


def test_labels_that_cannot_be_counted(caplog):
    rules = policy('if x > 1 then "yes"', 'otherwise "no"')
    with pytest.raises(rc.DataError, match="no column 'y'"):
        rules.recount({"x": [1]})
    with pytest.raises(rc.DataError, match="No row has one of the model's labels"):
        rules.recount({"x": [1]}, ["NO"])
    rules.recount({"x": [1, 2], "truth": ["no", "maybe"]}, "truth")
    assert '"maybe": 1' in caplog.text
