"""Models on domains small enough to try every kind of row."""

from datetime import date
from itertools import product

from hypothesis import strategies as st

from rulecraft import ir
from rulecraft.ir.validation import build_model
from rulecraft.rules import Rules
from tests import strategies

INPUTS = [
    ir.Input("x", "number"),
    ir.Input("job", "text", ("a", "b")),
    ir.Input("flag", "boolean"),
    ir.Input("day", "date"),
]
LITERALS = {
    "number": st.sampled_from([1.0, 2.0]),
    "text": st.sampled_from(["a", "b"]),
    "boolean": st.booleans(),
    "date": st.just(date(2020, 1, 2)),
}
# One value from each run that the literals can tell apart.
VALUES = {
    "x": [None, 0.0, 1.0, 1.5, 2.0, 3.0],
    "job": [None, "a", "b", "other"],
    "flag": [None, False, True],
    "day": [None, date(2020, 1, 1), date(2020, 1, 2), date(2020, 1, 3)],
}
ROWS = [dict(zip(VALUES, values, strict=True)) for values in product(*VALUES.values())]
CLASSES = ("no", "yes")

conditions = strategies.conditions(INPUTS, LITERALS)


@st.composite
def rule_sets(draw, classes=CLASSES, layered=True):
    leaf = strategies.outcomes(classes) if classes else st.builds(ir.Outcome, LITERALS["number"])
    if layered and draw(st.booleans()):
        used = draw(rule_sets(classes[::-1], layered=False))
        leaf = leaf | st.just(ir.Use("used.rules", used.ir))
    tests = draw(st.sampled_from([conditions, strategies.tree_conditions(INPUTS, LITERALS)]))
    body = draw(strategies.blocks(tests, leaf, total=draw(st.booleans()), depth=1))
    return Rules(build_model(ir.Target("y", classes), INPUTS, body))


def inside(region, row):
    return all(row[name] in values for name, values in region.items())
