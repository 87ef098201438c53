"""Models that are hard to write as code, each with rows, and a judge for any language's answers."""

import random
from datetime import date, timedelta

import pytest
from hypothesis import Phase, given, settings

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.code.language import Limits
from rulecraft.emit.code.lowering import lower
from rulecraft.emit.columns import label_text
from rulecraft.errors import UnsupportedError
from rulecraft.ir.scorecards import has_reasons
from rulecraft.ir.validation import build_model
from rulecraft.runtime.reference import decide
from rulecraft.verification.toolchains import require_toolchain, run_models
from tests.strategies import NAMES, TEXTS, probes
from tests.support import unavailable

HARD_NAMES = [
    *NAMES, "float", "math", "None", "_number", "__debug__", "date", "Any", "ne", "CLASSES", "O",
    "score_0", "scores", "share", "label", "added", "predict", "match", "ﬁ", "fi", "ｉｆ", "_", "²",
    "a\u200db", "\u0301", "a  b", "a_b_2", '"""', "end\\", "# noqa", "\u202e",
    "__proto__", "constructor", "errno", "NAN", "linux", "Row", "Double", "java", "v", "result",
    "Math", "reasons", "columns", "??/", "\\u000a", "+build x", "Equals", "term_1", "Cells", "é",
    "shares", "Array", "at", "status",
]  # fmt: skip
HARD_TEXTS = [
    *TEXTS, "noqa", "x # noqa: E501", "type: int", "type: ignore", "mypy: ignore-errors", "\x00",
    "# mypy: no-such-flag", "ruff: noqa", "\u200b", "\x1b", "\u202e", "end\\", 'end"', "\\N{x}",
    "??/", "???=", "\\u0022", "\\u", "/*", "/*/", "@ts-ignore", "+build ignore", "a|b~n", "~n",
    "__proto__", "\ufeff", "\x7f1", "\x85", "\U000e0001", "\uff5e", "`${x}`", "<!--", "{0}",
]  # fmt: skip


def policy(inputs, lines, classes=()):
    return build_model(ir.Target("y", classes), inputs, ir.Block(tuple(lines)))


def ensemble(inputs, blocks, classes=(), start=(0.5,), link="identity"):
    body = ir.Ensemble(ir.Scoring(start, link=link), tuple(map(ir.Member, blocks)))
    return build_model(ir.Target("y", classes), inputs, body)


X = [ir.Input("x", "number")]


def staircase(depth, leaf):
    """Blocks nested `depth` deep, with a different leaf for each whole number."""
    then = leaf(float(depth))
    for step in reversed(range(depth)):
        lines = ir.Line(ir.Compare("x", ">", float(step)), then), ir.Line(None, leaf(float(step)))
        then = ir.Block(lines)
    return then


def deep_models():
    deep = ensemble(X, [staircase(1000, lambda value: ir.Score((value,)))] * 2)
    spans = [ir.Between("x", float(at), "<", "<=", at + 0.5) for at in range(1500)]
    return [
        policy(X, staircase(1000, ir.Outcome).lines),
        deep,
        policy(X, [ir.Line(ir.Compare("x", ">", 5.0), ir.Use("deep.rules", deep))]),
        policy(X, [ir.Line(ir.Or(tuple(spans)), ir.Outcome(1.0))]),
    ]


DEEP_ROWS = [{"x": x} for x in (None, -1.0, 0.0, 0.5, 7.5, 7.7, 500.2, 998.5, 999.0, 2e3)]


def awkward_model(texts=HARD_TEXTS):
    """Every hard name is an input, and every hard text a label, value, name, reason and note."""
    inputs = [ir.Input(name, "text") for name in HARD_NAMES]
    lines = [
        ir.Line(
            ir.And(
                (
                    ir.Compare(HARD_NAMES[at % len(HARD_NAMES)], "=", text),
                    ir.IsMissing(HARD_NAMES[-at % len(HARD_NAMES) - 1]),
                )
            ),
            ir.Outcome(text),
            name=text,
            because=text,
        )
        for at, text in enumerate(texts)
    ]
    lines.append(ir.Line(ir.In("x", tuple(texts), negated=True), ir.Outcome("01")))
    notes = ir.Comments(tuple(text for text in texts if len(text.splitlines()) == 1))
    target = ir.Target('"""\nraise SystemExit\\', tuple(texts))
    return build_model(target, inputs, ir.Block(tuple(lines)), notes)


def awkward_rows(texts=HARD_TEXTS):
    blank = dict.fromkeys(HARD_NAMES)
    rows = [blank | {HARD_NAMES[at % len(HARD_NAMES)]: text} for at, text in enumerate(texts)]
    return [blank, blank | {"x": "other"}, *rows]


def drawn(strategy, count):
    """Hypothesis's examples as a list, so that one compilation can take them all."""
    found = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(strategy)
    def collect(example):
        found.append(example)

    collect()
    return found


def probing_rows(model, count):
    chance, values = random.Random(0), probes(model)
    return [{name: chance.choice(pool) for name, pool in values.items()} for _ in range(count)]


MIXED = [
    *(ir.Input(f"x{at}", "number") for at in range(4)),
    ir.Input("job", "text"),
    ir.Input("member", "boolean"),
    ir.Input("day", "date"),
]


def random_test(chance, inputs):
    column = chance.choice(inputs)
    if column.type == "text":
        test = ir.In(column.name, tuple(chance.sample(TEXTS, 3)), chance.random() < 0.5)
    elif column.type == "boolean":
        test = ir.Compare(column.name, "=", chance.random() < 0.5)
    else:
        value = round(chance.gauss(0, 1), 2)
        if column.type == "date":
            value = date(2024, 1, 1) + timedelta(int(value * 20))
        test = ir.Compare(column.name, chance.choice(["<", "<=", ">", ">="] * 20 + ["="]), value)
    kind = chance.random()
    if kind < 0.003:
        return ir.And((test, random_test(chance, inputs)))
    return ir.Or((test, ir.IsMissing(column.name))) if kind < 0.3 else test


def random_tree(chance, inputs, n_leaves, leaf):
    if n_leaves == 1:
        return ir.Block((ir.Line(None, leaf()),))
    first = chance.randint(max(1, n_leaves // 4), max(1, n_leaves * 3 // 4))
    sides = [random_tree(chance, inputs, size, leaf) for size in (first, n_leaves - first)]
    held = sides[0] if first > 1 else sides[0].lines[0].then
    return ir.Block((ir.Line(random_test(chance, inputs), held), *sides[1].lines))


def random_ensemble(sizes, n_scores=1, width=1, inputs=MIXED, **scoring):
    """A tree for each of `sizes`, which is its number of leaves."""
    chance = random.Random(len(sizes))

    def leaf():
        return ir.Score(tuple(chance.gauss(0, 0.1) for _ in range(width)))

    members = [
        ir.Member(random_tree(chance, inputs, size, leaf), at % (n_scores - width + 1))
        for at, size in enumerate(sizes)
    ]
    scoring.setdefault("link", "softmax" if n_scores > 1 else "logistic")
    body = ir.Ensemble(ir.Scoring((0.25,) * n_scores, **scoring), tuple(members))
    return build_model(ir.Target("y", tuple("abcde"[: max(n_scores, 2)])), inputs, body)


def expected_result(model, row):
    decision, classes = decide(model, row), model.target.classes
    result = {"prediction": decision.value, **decision.outputs}
    shares = decision.probabilities or [None] * len(classes)
    result |= {f"p_{label_text(c)}": share for c, share in zip(classes, shares, strict=True)}
    is_ensemble = isinstance(model.body, ir.Ensemble)
    if not is_ensemble:
        result["rule"] = decision.rule
    if has_reasons(model):
        reasons = [*decision.reasons, None, None, None][: 3 if is_ensemble else 1]
        result |= {f"reason_{number}": text for number, text in enumerate(reasons, 1)}
    return result | ({"scores": decision.scores} if is_ensemble else {})


def need_toolchain(language):
    try:
        require_toolchain(language)
    except UnsupportedError as error:
        unavailable(str(error))


def assert_agrees(language, cases, folder):
    """Runs the cases in one program, which must compile without a warning."""
    need_toolchain(language)
    run = run_models([(rc.Rules(model), rows) for model, rows in cases], language, folder)
    assert run.warnings == ""
    for number, ((model, rows), results) in enumerate(zip(cases, run.results, strict=True)):
        uses_exp = lower(rc.Rules(model), Limits()).operations & {"exp", "logistic", "softmax"}
        for row, found in zip(rows, results, strict=True):
            expected = expected_result(model, row)
            assert list(map(type, found.values())) == list(map(type, expected.values()))
            if found != expected:
                # Only `exp` may be rounded differently.
                assert uses_exp, (number, row, found, expected)
                close = {
                    key: pytest.approx(value, rel=1e-12, abs=1e-15)
                    if type(value) is float
                    else value
                    for key, value in expected.items()
                }
                assert found == close, (number, row)
