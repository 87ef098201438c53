"""Hypothesis strategies for format 2: policies and scorecards that compute, and rows for them."""

import math
from datetime import date

from hypothesis import strategies as st

from rulecraft import ir
from rulecraft.ir.expressions import as_condition, comparison, negative, opposite
from rulecraft.ir.scorecards import PointRule, odds_scale, scorecard
from rulecraft.ir.spelling import inline
from rulecraft.ir.validation import build_model
from tests import strategies as plain

TYPES = ["number", "number", "number", "text", "boolean", "date"]
# Products and quotients of a few of these neither overflow nor underflow, which may stop an engine.
NUMBERS = [0.0, 1.0, -1.0, 2.0, 3.0, 7.0, 0.1, 0.5, -2.45, 0.30000000000000004, 405.488664, 2.0**53]
TEXTS = ["a", "A", "a ", "", "ab", "は", "ハは", "🍣", "it's", "%", "_", "a%", "\\", "[a]", "*/"]
LITERALS = plain.LITERALS | {"number": st.sampled_from(NUMBERS), "text": st.sampled_from(TEXTS)}
LET_NAMES = ["dti", "let", "min", "負債 比率", "test", 'a "b"', "points"]
OUTPUT_NAMES = ["limit", "output", "上限 額"]


class _Drawer:
    """Draws well-typed expressions over the variables so far.

    A value that passes through `exp` is only ever tested against a constant, so targets agree.
    """

    def __init__(self, draw, variables, asked=()):
        self.draw = draw
        self.variables = list(variables)
        self.asked = list(asked)  # Pairs of another model's value and its type.

    def pick(self, *options):
        return self.draw(st.sampled_from(options))

    def leaf(self, kind):
        names = [ir.Name(each.name) for each in self.variables if each.type == kind]
        values = [value for value, own in self.asked if own == kind]
        chosen = self.pick(*names, *names, *values, None)
        return ir.Constant(self.draw(LITERALS[kind])) if chosen is None else chosen

    def value(self, kind, depth=2):
        forms = {
            "number": ["+", "-", "*", "/", "/", "one", "several", "days", "interpolate"],
            "date": ["several"],
            "text": [],
            "boolean": ["condition", "condition"],
        }
        form = self.pick("leaf", "leaf", "coalesce", *forms[kind]) if depth else "leaf"
        if form == "leaf":
            return self.leaf(kind)
        if form == "condition":
            return self.condition(depth - 1)
        if form == "days":
            return ir.Arithmetic("-", self.value("date", depth - 1), self.value("date", depth - 1))
        first = self.value(kind, depth - 1)
        if form == "one":
            function = self.pick("negate", "abs", "floor", "ceil")
            return negative(first) if function == "negate" else ir.Call(function, (first,))
        if form == "interpolate":
            xs = sorted(self.draw(st.sets(LITERALS["number"], min_size=1, max_size=10)))
            return ir.Interpolation(first, tuple((x, self.draw(LITERALS["number"])) for x in xs))
        if form in "+-*/":
            return ir.Arithmetic(form, first, self.value(kind, depth - 1))
        others = [self.value(kind, depth - 1) for _ in range(self.pick(1, 1, 2))]
        return ir.Call(self.pick("min", "max") if form == "several" else form, (first, *others))

    def condition(self, depth=2):
        form = self.pick("plain", "inline", "relation", "text", *["not", "and", "or"][: 3 * depth])
        if form == "not":
            return opposite(self.condition(depth - 1))
        if form in ("and", "or"):
            parts = self.condition(depth - 1), self.condition(depth - 1)
            return ir.And(parts) if form == "and" else ir.Or(parts)
        if form == "text":
            op = self.pick("starts with", "ends with", "contains")
            return as_condition(ir.TextTest(self.value("text", 1), op, self.value("text", 0)))
        kind = self.pick(*TYPES)
        ops = ["=", "!=", *(["<", "<=", ">", ">="] if kind in ("number", "date") else [])]
        subject = self.value(kind, depth)
        if form == "relation" or isinstance(subject, ir.Constant):
            return comparison(subject, self.pick(*ops), self.value(kind, min(depth, 1)))
        if form == "plain":
            column = self.pick(*self.variables)
            return self.draw(plain.atoms([column], LITERALS))
        atom = self.draw(plain.atoms([ir.Input(inline(subject), kind)], LITERALS))
        if isinstance(atom, ir.Compare):
            return comparison(subject, atom.op, ir.Constant(atom.value))
        return atom


@st.composite
def _inputs(draw, names, readings):
    inputs = []
    for name in draw(st.lists(st.sampled_from(names), min_size=2, max_size=5, unique=True)):
        kind = draw(st.sampled_from(TYPES))
        column = ir.Input(name, kind)
        if readings and kind == "text" and draw(st.booleans()):
            spellings = ((" a", "a"), ("Ａ", "A"))
            column = ir.Input(name, kind, ("a", "A", "ab"), missing=("NA",), spellings=spellings)
        elif readings and kind == "number" and draw(st.integers(0, 3)) == 0:
            column = ir.Input(name, kind, missing=(-999.0,))
        inputs.append(column)
    return inputs


def _lets(drawer):
    lets = []
    for name in drawer.draw(st.lists(st.sampled_from(LET_NAMES), max_size=3, unique=True)):
        kind = drawer.pick(*TYPES)
        lets.append(ir.Let(name, drawer.value(kind)))
        drawer.variables.append(ir.Input(name, kind))
    return lets


def _scorecard(draw, inputs, classes):
    drawer = _Drawer(draw, inputs)
    lets = _lets(drawer)
    n_scores = 1 if len(classes) < 3 else len(classes)
    points = st.tuples(*[st.sampled_from([-18.0, -5.0, 0.0, 5.0, 20.0])] * n_scores)
    rules = [
        PointRule("", drawer.condition(1), draw(points), drawer.pick(None, *plain.TEXTS[6:20:3]))
        for _ in range(draw(st.integers(1, 4)))
    ]
    if not classes:
        scoring = ir.Scoring((100.0,), scale=0.1)
    elif n_scores == 1:
        sides = drawer.pick(True, False), 490.0, drawer.pick(0, 1)
        scoring = ir.Scoring((500.0,), "sum", "logistic", odds_scale(20), 495.0, *sides)
    else:
        scoring = ir.Scoring(draw(points), "sum", "softmax", odds_scale(15))
    return build_model(ir.Target("y", classes), inputs, scorecard(rules, scoring), lets=lets)


def _other_model(draw, inputs, classes, outputs=()):
    kind = draw(st.sampled_from(["ensemble", "scorecard", "policy"]))
    if kind == "scorecard":
        return _scorecard(draw, inputs, classes)
    if kind == "policy":
        return _policy(draw, inputs, classes, outputs, asks=False)
    return build_model(
        ir.Target("y", classes), inputs, draw(plain.ensemble_bodies(inputs, classes))
    )


def _asked(draw, inputs, files):
    """The exact values of another model, and tests on those that pass through `exp`."""
    model = _other_model(draw, inputs, draw(plain.label_sets | st.just(())))
    classes, is_ensemble = model.target.classes, isinstance(model.body, ir.Ensemble)
    embedded = not files or draw(st.booleans())
    label = draw(st.sampled_from(classes or [None]))

    def value(kind, label):
        return ir.ModelValue(kind, label, "other" if embedded else "other.rules", model, embedded)

    kinds = {str: "text", bool: "boolean", int: "number"}
    exact = [(value("prediction", None), kinds[type(classes[0])])] if classes else []
    if is_ensemble:
        n_scores = len(model.body.scoring.start)
        exact.append((value("score", label if n_scores > 1 else None), "number"))
    linked = value("probability", label) if classes else value("prediction", None)
    threshold = 0.4321 if is_ensemble and model.body.scoring.link == "softmax" else 0.5
    op = draw(st.sampled_from(["<", "<=", ">", ">="]))
    return exact, [comparison(linked, op, ir.Constant(threshold))]


def _policy(draw, inputs, classes, outputs, asks, files=False):
    asked, tests = _asked(draw, inputs, files) if asks and draw(st.booleans()) else ([], [])
    drawer = _Drawer(draw, inputs, asked)
    lets = _lets(drawer)
    used = (
        _other_model(draw, inputs, classes, outputs[:1]) if files and draw(st.booleans()) else None
    )

    def rule(condition):
        form = drawer.pick("plain", "plain", "computed", "use")
        then = draw(plain.outcomes(classes)) if classes else ir.Outcome(draw(LITERALS["number"]))
        computed = drawer.value("number", 1)
        if form == "computed" and not isinstance(computed, ir.Constant):
            shares = [computed, ir.Arithmetic("-", ir.Constant(1.0), computed), ir.Constant(0.0)]
            then = ir.Calculation(
                then.value if classes else computed, tuple(shares[: len(classes)])
            )
        elif form == "use" and used:
            then = ir.Use("used.rules", used)
        settings = [(x.name, drawer.value(x.type, 1)) for x in outputs if draw(st.booleans())]
        because = drawer.pick(None, *plain.TEXTS[6:30:4])
        return ir.Line(condition, then, because=because, outputs=tuple(settings))

    def line(condition):
        if condition is None or drawer.pick(True, True, True, False):
            return rule(condition)
        return ir.Line(condition, ir.Block((rule(drawer.condition(1)), rule(None))))

    conditions = [*tests, *(drawer.condition() for _ in range(draw(st.integers(1, 3))))]
    lines = [*map(line, draw(st.permutations(conditions))), *[line(None)] * drawer.pick(1, 1, 0)]
    body = ir.Block(tuple(lines))
    return build_model(ir.Target("y", classes), inputs, body, lets=lets, outputs=outputs)


@st.composite
def policies(
    draw, kinds=("policy", "policy", "scorecard"), names=plain.NAMES, files=True, readings=True
):
    """A format 2 model. Without `files` it refers to no other file, so its text parses alone."""
    inputs = draw(_inputs(names, readings))
    classes = draw(plain.label_sets | plain.label_sets | st.just(()))
    if draw(st.sampled_from(kinds)) == "scorecard":
        return _scorecard(draw, inputs, classes)
    chosen = draw(st.lists(st.sampled_from(OUTPUT_NAMES), max_size=2, unique=True))
    outputs = [ir.Output(name, draw(st.sampled_from(TYPES))) for name in chosen]
    return _policy(draw, inputs, classes, outputs, asks=True, files=files)


def cells(column, extremes=False):
    """Values for an input. `extremes` adds those on which an engine may overflow and stop."""
    values = {
        "number": [*NUMBERS, 4.0, 5.0, -7.0, *([math.inf, -math.inf, 1e300, 1e-305] * extremes)],
        "text": [*TEXTS, "never seen", "aab", "🍣🍺"],
        "boolean": [False, True],
        "date": [*plain.DATES, date(2024, 3, 1)],
    }[column.type]
    read = [*column.missing, *(text for text, _ in column.spellings)]
    return [None] * (1 + len(values) // 8) + values + read


@st.composite
def policies_with_rows(draw, n_rows=60, extremes=False, **options):
    """A format 2 model, and rows for it as dicts of plain values."""
    model, random = draw(policies(**options)), draw(st.randoms(use_true_random=True))
    pools = {column.name: cells(column, extremes) for column in model.inputs}
    rows = [{name: random.choice(pool) for name, pool in pools.items()} for _ in range(n_rows)]
    return model, rows
