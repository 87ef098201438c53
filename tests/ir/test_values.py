import math

from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft import ir
from rulecraft.ir.logic import formula_of
from rulecraft.ir.phrasing import condition_for, within
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.validation import build_model
from rulecraft.ir.values import ValueSet
from rulecraft.runtime.reference import holds
from tests import strategies


@st.composite
def two_conditions(draw):
    column = ir.Input("x", draw(st.sampled_from(["number", "text", "boolean", "date"])))
    a, b = (draw(strategies.conditions([column])) for _ in range(2))
    block = ir.Block((ir.Line(a, ir.Outcome(0.0)), ir.Line(b, ir.Outcome(0.0))))
    return column, a, b, strategies.probes(build_model(ir.Target("y"), [column], block))["x"]


@settings(max_examples=400)
@given(two_conditions())
def test_sets_follow_their_conditions(case):
    column, a, b, values = case
    first, second = formula_of(a).values, formula_of(b).values
    phrased, simpler = condition_for(column, first), within(first, second)
    for value in values:
        in_a, in_b = holds(a, {"x": value}), holds(b, {"x": value})
        assert (value in first) == in_a == holds(phrased, {"x": value})
        assert (value in first & second) == (in_a and in_b)
        assert (value in first | second) == (in_a or in_b)
        assert (value in first - second) == (in_a and not in_b)
        assert not in_b or (value in simpler) == in_a
    assert bool(first) == any(value in first for value in values)
    assert formula_of(phrased).values == first
    assert (first & second) | (first - second) == first


def test_a_threshold_is_spelled_from_its_shorter_side():
    column = ir.Input("x", "number")

    def spelled(cut):
        return spell_condition(condition_for(column, ValueSet(True, (cut,))))

    assert spelled(2.45) == "x <= 2.45"
    assert spelled(math.nextafter(3, 0)) == "x < 3"
    assert spelled(-5e-324) == "x < 0"
    assert spelled(-math.inf) == "x < -1.7976931348623157e+308"
