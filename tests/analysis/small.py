"""Models for the audit tests, most on domains small enough to try every kind of row."""

from datetime import date
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft import ir
from rulecraft.ir.validation import build_model
from rulecraft.rules import Rules
from rulecraft.runtime.reference import decide
from tests import strategies
from tests.support import EXAMPLES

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
MARKUP = "</script><b>"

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


def decisions(rules):
    return [decide(rules.ir, row) for row in ROWS]


def policy(*lines, labels='"no", "yes"', base_dir=None):
    """Rules on the small inputs. The first of `lines` is line 7."""
    head = ["rulecraft 1", f"predict y: {labels}", "input x: number", "input z: number"]
    head += ['input job: text in ("a", "b")', "input flag: boolean"]
    return rc.parse("\n".join([*head, *lines]), base_dir)


@cache
def learned(estimator="CARTClassifier", target="species", **parameters):
    """Rules learned from the penguins, and the table."""
    table = pd.read_csv(EXAMPLES / "penguins.csv").dropna(subset=target)
    model = getattr(rc, estimator)(**parameters).fit(table.drop(columns=target), table[target])
    return rc.compile(model), table


def pigeonholes(holes=9):
    """A policy with no gap, for which every proof by cases is long."""
    pigeons = [f"p{number}" for number in range(holes + 1)]
    listed = ", ".join(map(str, range(holes)))
    lines = ["rulecraft 1", 'predict y: "no", "yes"', *(f"input {p}: number" for p in pigeons)]
    lines += [f'if not ({pigeon} in ({listed})) then "no"' for pigeon in pigeons]
    for (first, second), hole in product(combinations(pigeons, 2), range(holes)):
        lines.append(f'if {first} = {hole} and {second} = {hole} then "no"')
    return "\n".join(lines)


@cache
def japanese():
    """A tree of about 50 leaves on a made-up Japanese table, and the table."""
    draw, n = np.random.default_rng(0), 2000
    table = pd.DataFrame(
        {
            "年齢": draw.integers(18, 80, n),
            "年収（万円）": draw.normal(500, 150, n).round(),
            "都道府県": draw.choice(["東京都", "大阪府", "北海道", "神奈川県", MARKUP], n),
            "延滞あり": draw.random(n) < 0.2,
        }
    )
    score = table["年齢"] / 30 + table["年収（万円）"] / 200 - table["延滞あり"]
    score += table["都道府県"].isin(["東京都", MARKUP]) + draw.normal(0, 0.5, n)
    y = pd.Series(np.select([score > 5, score > 4], ["承認", "要審査"], "否決"), name="判定")
    return rc.compile(rc.CARTClassifier(max_leaf_nodes=50).fit(table, y)), table.assign(判定=y)
