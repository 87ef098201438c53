"""Hypothesis strategies: random models with awkward names and text, and rows that probe them."""

import math
from datetime import date, timedelta

from hypothesis import strategies as st

from rulecraft import ir
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import blocks_of, uses_in, walk

# No two are equal ignoring case, which several engines cannot tell apart in a column name.
NAMES = [
    "x", "a b", "a_b", "年齢", "ｘ1", "x1", "if", "class", "select", "row", "l", 'say "hi"', "it's",
    "back\\slash", "tick`", "two\nlines", "🍣", "score", "1st", "a.b", "%s", "${x}", "*/ --",
]  # fmt: skip
TEXTS = [
    "a", "A", "a ", "", "01", "1", "は", "ハ", "ば", "ａ", "á", "🍣", "🍺", "it's", 'say "hi"',
    "back\\slash", "\\", "two\nlines", "cr\r", "%s", "100%", "${x}", "?", ":a", "NULL", "nan",
    "'; --", "*/", '"""', "</script><b>", "{{ x }}", "\u2028",
]  # fmt: skip
NUMBERS = [0.0, 1.0, -1.0, 0.1, 2.45, 3.0, 405.488664, 0.30000000000000004, 1e-305, 2.0**53, 1e300]
DATES = [date(1969, 12, 31), date(1970, 1, 1), date(2012, 1, 1), date(2024, 2, 29)]

numbers = st.sampled_from(NUMBERS) | st.floats(allow_nan=False, allow_infinity=False)
LITERALS = {
    "number": numbers,
    "text": st.sampled_from(TEXTS),
    "boolean": st.booleans(),
    "date": st.sampled_from(DATES),
}
label_sets = st.one_of(
    st.lists(st.sampled_from(TEXTS), min_size=2, max_size=3, unique_by=lambda t: t.casefold()),
    st.just(["01", "1"]),
    st.lists(st.integers(-3, 3), min_size=2, max_size=3, unique=True),
    st.just([False, True]),
).map(tuple)
leaf_numbers = st.sampled_from([0.0, 0.1, 0.2, -0.3, 1.0]) | st.floats(-5, 5)


@st.composite
def input_lists(draw, names=NAMES):
    chosen = draw(st.lists(st.sampled_from(names), min_size=1, max_size=4, unique=True))
    inputs = []
    for name in chosen:
        kind = draw(st.sampled_from(["number", "number", "text", "boolean", "date"]))
        levels = draw(st.lists(LITERALS["text"], max_size=4, unique=True)) if kind == "text" else ()
        inputs.append(ir.Input(name, kind, tuple(levels)))
    return inputs


@st.composite
def atoms(draw, inputs, literals=LITERALS):
    column = draw(st.sampled_from(inputs))
    literal, ordered = literals[column.type], column.type in ("number", "date")
    form = draw(st.sampled_from(["compare"] * 3 + ["in", "missing"] + ["between"] * ordered))
    if form == "compare":
        op = draw(st.sampled_from(["<=", "<", ">", ">="] * ordered + ["=", "!="]))
        return ir.Compare(column.name, op, draw(literal))
    if form == "in":
        values = draw(st.lists(literal, min_size=1, max_size=3))
        return ir.In(column.name, tuple(values), draw(st.booleans()))
    if form == "between":
        low, high = sorted([draw(literal), draw(literal)])
        ops = st.sampled_from(["<", "<="])
        return ir.Between(column.name, low, draw(ops), draw(ops), high)
    return ir.IsMissing(column.name, draw(st.booleans()))


@st.composite
def conditions(draw, inputs, literals=LITERALS, depth=2):
    form = draw(st.sampled_from(["atom", "atom", "and", "or", "not"])) if depth else "atom"
    if form == "atom":
        return draw(atoms(inputs, literals))
    part = conditions(inputs, literals, depth - 1)
    if form == "not":
        inner = draw(part)
        return inner if isinstance(inner, ir.Not) else ir.Not(inner)
    parts = tuple(draw(st.lists(part, min_size=2, max_size=3)))
    return ir.And(parts) if form == "and" else ir.Or(parts)


@st.composite
def outcomes(draw, classes):
    if not classes:
        return ir.Outcome(draw(numbers), rows=draw(st.sampled_from([None, 3.0])))
    per_class = st.tuples(*[st.sampled_from([0.0, 1.0, 2.0, 7.0])] * len(classes))
    stated = draw(st.sampled_from([None, None, (0.3, 0.7, 0.0)[: len(classes)]]))
    return ir.Outcome(draw(st.sampled_from(classes)), draw(st.none() | per_class), stated)


@st.composite
def blocks(draw, condition, leaf, total=True, depth=2):
    then = leaf | leaf | blocks(condition, leaf, depth=depth - 1) if depth else leaf
    tests = draw(st.lists(condition, min_size=0 if total else 1, max_size=3))
    return ir.Block(tuple(ir.Line(test, draw(then)) for test in [*tests, *[None] * total]))


def tree_conditions(inputs, literals=LITERALS):
    """Conditions on a single input."""
    return st.sampled_from(inputs).flatmap(lambda column: conditions([column], literals, depth=1))


@st.composite
def ensemble_bodies(draw, inputs, classes):
    if not classes:
        n_scores, links = 1, ["identity", "logistic", "exp", "square"]
    elif len(classes) == 2 and draw(st.booleans()):
        n_scores, links = 1, ["logistic"]
    else:
        n_scores, links = len(classes), ["identity", "softmax", "logistic"]
    link, by_cutoff = draw(st.sampled_from(links)), bool(classes) and n_scores == 1
    scoring = ir.Scoring(
        tuple(draw(leaf_numbers) for _ in range(n_scores)),
        draw(st.sampled_from(["sum", "mean"])),
        link,
        draw(st.sampled_from([1.0, 0.5])) if link == "logistic" else 1.0,
        draw(st.sampled_from([0.0, 0.1])) if by_cutoff else 0.0,
        by_cutoff and draw(st.booleans()),
    )
    members = []
    for _ in range(draw(st.integers(1, 4))):
        width = draw(st.sampled_from([1, n_scores]))
        leaf = st.builds(ir.Score, st.tuples(*[leaf_numbers] * width), st.sampled_from([None, 2.0]))
        block = draw(blocks(tree_conditions(inputs) | conditions(inputs), leaf, depth=1))
        members.append(ir.Member(block, draw(st.integers(0, n_scores - width))))
    return ir.Ensemble(scoring, tuple(members))


@st.composite
def models(draw, kinds=("tree", "policy", "ensemble", "layer"), names=NAMES):
    inputs = draw(input_lists(names))
    classes = draw(label_sets | label_sets | st.just(()))
    paths = (f"used{number}.rules" for number in range(100))

    def model(kind, classes):
        leaf = outcomes(classes)
        if kind == "layer":
            inner = draw(st.permutations(classes))[: draw(st.integers(2, 3))]
            used = model(draw(st.sampled_from(["tree", "policy", "ensemble"])), tuple(inner))
            leaf = leaf | st.just(ir.Use(next(paths), used))
        if kind == "ensemble":
            body = draw(ensemble_bodies(inputs, classes))
        elif kind == "tree":
            body = draw(blocks(tree_conditions(inputs), leaf))
        else:
            body = draw(blocks(conditions(inputs), leaf, total=draw(st.booleans()), depth=1))
        return build_model(ir.Target("y", classes), inputs, body)

    return model(draw(st.sampled_from(kinds)), classes)


def probes(model):
    """Per input: missing, unseen, and the values on and one step beside each literal."""
    extremes = {
        "number": [0.0, math.inf, -math.inf],
        "text": ["never seen", "a"],
        "boolean": [False, True],
        "date": [date(2000, 1, 1)],
    }
    found = {column.name: [None, *extremes[column.type]] for column in model.inputs}
    for use in uses_in(model):
        for name, values in probes(use.model).items():
            found[name] += values
    for block in blocks_of(model):
        for _, line in walk(block):
            for atom in atoms_in(line.condition) if line.condition else ():
                for literal in _literals(atom):
                    found[atom.input] += _neighbours(literal)
    return {name: list(dict.fromkeys(values)) for name, values in found.items()}


def _literals(atom):
    match atom:
        case ir.Compare(_, _, value):
            return [value]
        case ir.Between(_, low, _, _, high):
            return [low, high]
        case ir.In(_, values, _):
            return values
    return []


def _neighbours(literal):
    if isinstance(literal, float):
        return [literal, math.nextafter(literal, -math.inf), math.nextafter(literal, math.inf)]
    if isinstance(literal, date):
        return [literal, literal - timedelta(1), literal + timedelta(1)]
    return [literal, literal.swapcase(), literal + " "] if isinstance(literal, str) else []


@st.composite
def models_with_rows(draw, n_rows=60, **model_options):
    """A model, and rows for it as dicts of plain values."""
    model = draw(models(**model_options))
    random, values = draw(st.randoms(use_true_random=True)), probes(model)
    rows = [{name: random.choice(pool) for name, pool in values.items()} for _ in range(n_rows)]
    return model, rows
