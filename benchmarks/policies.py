"""A hand-written policy with ratios, beside a rules engine and the same written in NumPy."""

import json
import operator
import time
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

import rulecraft as rc
from benchmarks.harness import OURS, Case, Timed

LABELS = ["approve", "review", "decline"]
COLUMNS = [f"x{number}" for number in range(10)]
RATIOS = {f"r{number}": (f"x{number}", f"x{number + 5}") for number in range(5)}
_COMPARE = {">": operator.gt, "<=": operator.le}
# zen-engine takes one row a call, so its time for the table is scaled up from this many.
_ZEN_ROWS = 20_000


def _table(n_rows):
    return pd.DataFrame(np.random.default_rng(0).lognormal(size=(n_rows, 10)), columns=COLUMNS)


def _rules(n_rules=50):
    """Each has two or three tests that together take a few rows in a hundred."""
    random, sample = np.random.default_rng(1), _with_ratios(_table(5_000))
    rules = []
    for _ in range(n_rules - 1):
        names = random.choice([*RATIOS, *RATIOS, *COLUMNS], random.integers(2, 4), replace=False)
        tests = []
        for name in dict.fromkeys(names.tolist()):
            op, share = random.choice([">", "<="]).item(), 0.025 ** (1 / len(names))
            cut = np.quantile(sample[name], 1 - share if op == ">" else share)
            tests.append((name, op, round(float(cut), 3)))
        rules.append((tests, LABELS[random.integers(1, 3)]))
    return rules


def _with_ratios(frame):
    columns = {name: frame[name].to_numpy() for name in COLUMNS}
    return columns | {name: columns[a] / columns[b] for name, (a, b) in RATIOS.items()}


def _as_rulecraft(rules):
    lines = ["rulecraft 2", f"predict decision: {json.dumps(LABELS)[1:-1]}"]
    lines += [f"input {name}: number" for name in COLUMNS]
    lines += [f"let {name} = {a} / {b}" for name, (a, b) in RATIOS.items()]
    for tests, label in rules:
        condition = " and ".join(f"{name} {op} {cut}" for name, op, cut in tests)
        lines.append(f'if {condition} then "{label}"')
    return rc.parse("\n".join([*lines, 'otherwise "approve"']))


def _select(rules, frame, as_text):
    values = _with_ratios(frame)
    holds = [
        reduce(operator.and_, [_COMPARE[op](values[name], cut) for name, op, cut in tests])
        for tests, _ in rules
    ]
    if as_text:
        return np.select(holds, [label for _, label in rules], "approve")
    codes = np.select(holds, [np.int8(LABELS.index(label)) for _, label in rules], np.int8(0))
    return np.array(LABELS, object).take(codes)


def _as_zen(rules):
    import zen

    names = [*RATIOS, *COLUMNS]
    ratios = [{"id": n, "key": n, "value": f"{a} / {b}"} for n, (a, b) in RATIOS.items()]
    rows = [
        dict.fromkeys(names, "") | {name: f"{op} {cut}" for name, op, cut in tests}
        | {"_id": str(number), "decision": json.dumps(label)}
        for number, (tests, label) in enumerate([*rules, ([], "approve")])
    ]  # fmt: skip
    table = {
        "hitPolicy": "first",
        "inputs": [{"id": name, "name": name, "field": name} for name in names],
        "outputs": [{"id": "decision", "name": "decision", "field": "decision"}],
        "rules": rows,
    }
    contents = {
        "inputNode": {},
        "expressionNode": {"expressions": ratios, "passThrough": True},
        "decisionTableNode": table,
        "outputNode": {},
    }
    nodes = [{"id": k, "name": k, "type": k, "content": v} for k, v in contents.items()]
    edges = [{"id": a["id"], "sourceId": a["id"], "targetId": b["id"]} for a, b in pairwise(nodes)]
    return zen.ZenEngine().create_decision(json.dumps({"nodes": nodes, "edges": edges}))


def _zen_run(rules, frame):
    decision, rows = _as_zen(rules), frame.head(_ZEN_ROWS).to_dict("records")

    def run():
        start = time.perf_counter()
        labels = [decision.evaluate(row)["result"]["decision"] for row in rows]
        return Timed((time.perf_counter() - start) * len(frame) / len(rows), value=labels)

    return run


def policy(options):
    """A policy of 50 rules with five ratios"""
    rules = _rules()
    ours = _as_rulecraft(rules)
    for n_rows in options.rows:
        frame = _table(n_rows)
        yield Case(
            f"{n_rows:,} rows",
            {
                OURS: lambda threads, X=frame: lambda: ours.predict(X, n_jobs=threads),
                "numpy.select": lambda _, X=frame: lambda: _select(rules, X, as_text=True),
                "the same, on byte codes": lambda _, X=frame: lambda: _select(rules, X, False),
                "zen-engine": lambda _, X=frame: _zen_run(rules, X),
            },
            answers=lambda labels: [LABELS.index(label) for label in labels[:_ZEN_ROWS]],
            serial={"numpy.select", "the same, on byte codes", "zen-engine"},
        )
