import math
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.analysis.places import Region
from rulecraft.analysis.search import Budget, OutOfBudget
from rulecraft.analysis.solver import Solver
from rulecraft.analysis.solver.graph import Graph, point_of
from rulecraft.analysis.solver.intervals import only, set_of
from rulecraft.analysis.solver.operations import Binary, Order, Unary
from rulecraft.analysis.solver.scopes import Scope
from rulecraft.analysis.solver.texts import Demand, texts_meeting
from rulecraft.runtime.reference import with_values
from tests import policies

AWKWARD = [0.0, 1.0, 0.1, 3.0, 2.5, 5e-324, 1e-300, 2.0**53, 1e300, sys.float_info.max, math.inf]
numbers = st.sampled_from(AWKWARD + [-each for each in AWKWARD]) | st.floats(allow_nan=False)
OPERATIONS = [
    *(Binary(("x", "y"), op) for op in ("+", "-", "*", "/", "min", "max")),
    *(Unary(("x",), function) for function in ("negate", "abs", "floor", "ceil", "exp")),
    Order(("x", "y")),
]


def around(point):
    """Sets that hold the point."""
    run = st.builds(lambda other: set_of([sorted((point or 0.0, other))]), numbers)
    extra = st.just(only(point)) | st.just(only(None)) | run
    return extra.map(lambda values: values | only(point))


@settings(max_examples=400)
@given(numbers | st.none(), numbers | st.none(), st.data())
def test_no_operation_drops_a_real_value(x, y, data):
    points = {"x": x, "y": y}
    state = {name: data.draw(around(point)) for name, point in points.items()}
    for operation in OPERATIONS:
        result = operation.value(points)
        assert result in operation.forward(state)
        assert operation.forward({"x": only(x), "y": only(y)}) == only(result)
        for wanted in (only(result), operation.forward(state)):
            for test in operation.backward(wanted, state):
                assert points[test.input] in test.values, operation


texts = st.text("ab-", max_size=3)


@given(
    st.text("ab-", max_size=6),
    st.lists(st.tuples(st.sampled_from(["starts with", "ends with", "contains"]), texts)),
)
def test_demands_that_some_text_meets_are_met(text, tests):
    demands = [Demand(op, part, Demand(op, part, True).is_met_by(text)) for op, part in tests]
    built = next(texts_meeting(demands))
    assert all(demand.is_met_by(built) for demand in demands)


@settings(max_examples=40)
@given(policies.policies_with_rows(n_rows=3, extremes=True))
def test_the_values_of_a_real_row_are_never_called_impossible(case):
    model, rows = case
    graph = Graph(model.inputs)
    names, solver = Scope(graph, model).names_in(model), Solver(graph)
    for row in rows:
        values = with_values(model, row)
        box = {variable: only(point_of(values[name])) for name, variable in names.items()}
        try:
            witness = solver.witness(Region(box), Budget(200_000))
        except OutOfBudget:
            continue
        assert witness is not None
        found = with_values(model, solver.plain_row | solver.example(witness))
        assert all(found[name] == values[name] for name in names)
