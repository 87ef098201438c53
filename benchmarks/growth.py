"""How time and memory grow with ten times the rules or trees."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rulecraft as rc
from benchmarks import data
from benchmarks.fitting import lightgbm_model
from benchmarks.harness import OURS, Case


def _cases(options, size, jobs):
    for name, job in jobs.items():
        if options.wants(f"{name}, {size}"):
            yield Case(f"{name}, {size}", {OURS: lambda threads, job=job: job}, serial={OURS})


def _jobs(first, second):
    ir, other = first.ir, second.ir
    text = rc.Rules(ir).to_text()
    # A new Rules each time, so that nothing comes from its caches.
    return {
        "to_text": lambda: rc.Rules(ir).to_text(),
        "parse": lambda: rc.parse(text),
        "to_python": lambda: rc.Rules(ir).to_python(),
        "to_sql": lambda: rc.Rules(ir).to_sql("t", proba=True),
        "check": lambda: rc.check(rc.Rules(ir)),
        "diff": lambda: rc.diff(rc.Rules(ir), rc.Rules(other)),
        "verify": lambda: rc.verify(rc.Rules(ir)),
        "report": lambda: rc.report(rc.Rules(ir)).html,
    }


def _model_jobs(models):
    return {"compile": partial(rc.compile, models[0]), **_jobs(*map(rc.compile, models))}


def _data_jobs(rules, other, X):
    return {
        "check": partial(rc.check, rules, X),
        "diff": partial(rc.diff, rules, other, X),
        "verify": partial(rc.verify, rules, data=X),
        "report": lambda: rc.report(rules, data=X).html,
    }


def _look_up_table(n_codes, seed):
    """ID3 gives each code a line of its own."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"code": [f"c{code}" for code in range(n_codes)] * 20})
    return rc.ID3Classifier().fit(X, random.integers(10, size=len(X)))


def _policy(n_rules):
    """Overlapping rules as people write them: two to four tests each, on 20 inputs.

    The second version lacks one of them.
    """
    random = np.random.default_rng(n_rules)
    lines = ['rulecraft 1\npredict y: "a", "b", "c"', *(f"input x{i}: number" for i in range(20))]
    for _ in range(n_rules):
        inputs = random.choice(20, random.integers(2, 5), replace=False)
        tests = [f"x{i} {random.choice(['<', '>='])} {random.integers(100)}" for i in inputs]
        lines.append(f'if {" and ".join(tests)} then "{random.choice(list("abc"))}"')
    edited = [line for at, line in enumerate(lines) if at != len(lines) - n_rules // 2]
    return rc.parse("\n".join(lines)), rc.parse("\n".join(edited))


def growth(options):
    """Growth with the size of the model and of the data"""
    table = data.synthetic("numeric", 100_000)
    halves = [(table.X[at::2], table.y[at::2]) for at in (0, 1)]
    for leaves in (200, 2_000):
        models = [rc.CARTClassifier(max_leaf_nodes=leaves).fit(*half) for half in halves]
        yield from _cases(options, f"a tree of {leaves:,} leaves", _model_jobs(models))
    for trees in (100, 1_000):
        models = [lightgbm_model(table, 2, trees).fit(*half) for half in halves]
        yield from _cases(options, f"{trees:,} LightGBM trees", _model_jobs(models))
    for n_codes in (2_000, 20_000):
        models = [_look_up_table(n_codes, seed) for seed in (0, 1)]
        yield from _cases(options, f"a table of {n_codes:,} codes", _model_jobs(models))
    for n_rules in (300, 3_000):
        jobs = _jobs(*_policy(n_rules))
        yield from _cases(options, f"a policy of {n_rules:,} overlapping rules", jobs)
    trees = [rc.compile(rc.CARTClassifier(max_leaf_nodes=20).fit(*half)) for half in halves]
    for rows in (10_000, 100_000):
        jobs = _data_jobs(*trees, table.X.assign(y=table.y)[:rows])
        yield from _cases(options, f"{rows:,} rows of data", jobs)
    forest = rc.RandomForestClassifier(68).fit(table.X, table.y)
    rules = rc.compile(forest)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "forest.json"
        rules.save(path)
        jobs = {"save .json": partial(rules.save, path), "load .json": partial(rc.load, path)}
        yield from _cases(options, f"{2 * rules.n_rules - 68:,} nodes", jobs)
