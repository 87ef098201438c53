"""Models that are large in one way or another, and models learned from real tables."""

from functools import cache

import pytest

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.targets import LANGUAGES
from rulecraft.frames.encoding import row_values
from rulecraft.ir.validation import build_model
from tests.emit import corpus
from tests.emit.corpus import X, assert_agrees, policy, probing_rows, random_ensemble
from tests.real_tables import real_table

each_language = pytest.mark.parametrize("language", LANGUAGES)


def wide_model(n_inputs):
    inputs = [ir.Input(f"x{at}", "number", missing=(-1.0, "NA")) for at in range(n_inputs)]
    lines = [
        ir.Line(ir.Compare(c.name, ">", 0.0), ir.Outcome(float(at))) for at, c in enumerate(inputs)
    ]
    return policy(inputs, lines)


def long_chain(n_lets):
    lets = "".join(f"let v{at + 1} = v{at} * 1.01 + v{at}\n" for at in range(n_lets))
    return rc.parse(
        f"rulecraft 2\npredict y: number\ninput v0: number\n{lets}otherwise v{n_lets}\n"
    ).ir


def many_texts():
    codes = [f"郵便{at}" for at in range(30_000)]
    lines = [
        ir.Line(ir.In("zip", tuple(codes[::2])), ir.Outcome(0), because="é" * 2_000),
        *(ir.Line(ir.Compare("zip", "=", codes[at]), ir.Outcome(at)) for at in range(1, 600, 2)),
    ]
    model = policy([ir.Input("zip", "text")], lines, tuple(range(600)))
    return model, [{"zip": code} for code in (None, "", *codes[::997], codes[599])]


def large_tree():
    chance = corpus.random.Random(0)
    block = corpus.random_tree(chance, corpus.MIXED, 20_000, lambda: ir.Outcome(chance.random()))
    return build_model(ir.Target("y"), corpus.MIXED, block)


@cache
def cases(kind):
    if kind == "deep":
        return [(model, corpus.DEEP_ROWS) for model in corpus.deep_models()]
    if kind == "wide":
        blank = {f"x{at}": -1.0 for at in range(2_500)}
        rows = [blank, blank | {"x7": 1.0}, blank | {"x3": "NA", "x2499": 1.0}]
        return [(wide_model(2_500), rows), (long_chain(90), [{"v0": 0.1}]), many_texts()]
    model = {
        "boosted": lambda: random_ensemble([31] * 2_000),
        "forest": lambda: random_ensemble([2_000] * 50, 3, 3, link="identity", combine="mean"),
        "tree": large_tree,
    }[kind]()
    return [(model, probing_rows(model, 30))]


@pytest.mark.slow
@each_language
@pytest.mark.parametrize("kind", ["deep", "wide", "boosted", "forest", "tree"])
def test_no_size_breaks_a_compiler(kind, language, tmp_path):
    assert_agrees(language, cases(kind), tmp_path)


@cache
def learned_cases():
    from lightgbm import LGBMClassifier

    found = []
    for name in "credit", "penguins", "homes":
        table, target = real_table(name)
        data = table.assign(**{target.name: target})
        learned = [
            rc.learn(data, target.name, algorithm=each) for each in ("cart", "list", "scorecard")
        ]
        if name != "homes":
            typed = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
            learned.append(
                rc.compile(LGBMClassifier(n_estimators=40, verbose=-1).fit(typed, target))
            )
        found += [(rules.ir, row_values(table[::7], rules.inputs)) for rules in learned]
    return found


@pytest.mark.slow
@each_language
def test_real_tables(language, tmp_path):
    assert_agrees(language, learned_cases(), tmp_path)


def test_a_short_list_keeps_its_order():
    tests = [ir.Between("x", float(at), "<", "<=", at + 1.0) for at in reversed(range(200))]
    source = rc.Rules(policy(X, [ir.Line(test, ir.Outcome(1.0)) for test in tests])).to_code("java")
    places = [source.index(f"// R{number}: 1") for number in range(1, 201)]
    assert places == sorted(places)


def test_what_a_language_cannot_hold_is_refused():
    def rules(label):
        return rc.Rules(policy([], [ir.Line(None, ir.Outcome(label))], (label,)))

    with pytest.raises(rc.UnsupportedError, match="NUL"):
        rules("a\0b").to_code("c")
    with pytest.raises(rc.UnsupportedError, match="9007199254740993"):
        rules(2**53 + 1).to_code("javascript")
    with pytest.raises(rc.LimitError, match="5,001 inputs"):
        rc.Rules(wide_model(5_001)).to_code("java")
