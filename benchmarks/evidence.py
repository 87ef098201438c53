"""`evaluate` and `monitor` as commands, beside the same job in pandas and scikit-learn."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from benchmarks.commands import RULECRAFT, _timed
from benchmarks.harness import OURS, Case

PEER = "pandas and scikit-learn"
_COLUMNS = [f"x{at}" for at in range(8)]
_CHUNK = 500_000
_READING = """
import json, sys, joblib, numpy as np, pandas as pd
model = joblib.load(sys.argv[1])
def read(path):
    table = (pd.read_csv if path.endswith(".csv") else pd.read_parquet)(path)
    y = table.pop("y").to_numpy()
    return table, y, model.predict_proba(table)[:, 1]
"""
# AUC and KS share one curve, as someone who knows the library would have it.
_EVALUATING = """
from sklearn import calibration, metrics
_, y, p = read(sys.argv[2])
false, true, _ = metrics.roc_curve(y, p)
metrics.confusion_matrix(y, p > 0.5)
calibration.calibration_curve(y, p, n_bins=10, strategy="quantile")
precision = metrics.average_precision_score(y, p)
print(json.dumps({"auc": metrics.auc(false, true), "ks": (true - false).max(),
    "average_precision": precision, "log_loss": metrics.log_loss(y, p),
    "brier": metrics.brier_score_loss(y, p)}))
"""
_MONITORING = """
(new, new_y, new_p), (old, old_y, old_p) = read(sys.argv[2]), read(sys.argv[3])
new["score"], old["score"] = new_p, old_p
for name in old:
    edges = [-np.inf, *np.unique(old[name].quantile(np.arange(1, 10) / 10)), np.inf]
    before, now = (np.histogram(t[name].dropna(), edges)[0] / t[name].count() for t in (old, new))
    missing = [t[name].isna().mean() for t in (old, new)]
    print(((now - before) * np.log(now / before)).sum(), missing)
print(old_y.mean(), new_y.mean())
"""


def _rows(n_rows, seed):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(len(_COLUMNS), n_rows)).round(3)
    risk = np.linspace(0.8, 0.2, len(X)) @ X + 0.5 * X[0] * X[1] - 2.5
    y = draw.random(n_rows) < 1 / (1 + np.exp(-risk))
    return pa.table([*X, y.astype(np.int64)], [*_COLUMNS, "y"])


def _write(path, n_rows):
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, _rows(1, 0).schema) as file:
        for start in range(0, n_rows, _CHUNK):
            file.write_table(_rows(min(_CHUNK, n_rows - start), seed=start + 1))


def _case(name, ours, theirs):
    contenders = {
        OURS: lambda threads: lambda: _timed(*ours),
        PEER: lambda threads: lambda: _timed(*theirs),
    }
    return Case(name, contenders)


def _require_agreement(ours, theirs):
    found, expected = (json.loads(subprocess.check_output(each)) for each in (ours, theirs))
    for name, figure in expected.items():
        if abs(found[name] - figure) > 1e-9:
            raise AssertionError(f"{name} is {found[name]}, and scikit-learn's is {figure}.")


def evidence(options):
    """`evaluate` and `monitor`: 8 numbers and an outcome, from process start to exit"""
    n_rows, training = 10 * max(options.rows), _rows(50_000, 0).to_pandas()
    y = training.pop("y")
    models = [
        ("a tree of 32 leaves", ".csv", DecisionTreeClassifier(max_leaf_nodes=32)),
        ("a tree of 32 leaves", ".parquet", DecisionTreeClassifier(max_leaf_nodes=32)),
        ("30 boosted trees", ".parquet", HistGradientBoostingClassifier(max_iter=30)),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rules, pickled = folder / "m.rules", folder / "m.joblib"
        for title, suffix, model in models:
            label, table = f"{n_rows:,} rows of {suffix}, {title}", folder / f"rows{suffix}"
            if not any(options.wants(f"`{job}`, {label}") for job in ("evaluate", "monitor")):
                continue
            if not table.exists():
                _write(table, n_rows)
                _write(table.with_stem("few"), 20_000)
            small = table.with_stem("few")
            rc.compile(model.fit(training, y), target="y").save(rules)
            joblib.dump(model, pickled)
            ours = (*RULECRAFT, "evaluate", rules, "--json")
            theirs = (sys.executable, "-c", _READING + _EVALUATING, pickled)
            _require_agreement((*ours, small), (*theirs, small))
            watching = (sys.executable, "-c", _READING + _MONITORING, pickled, table, table)
            cases = [
                _case(f"`evaluate`, {label}", (*ours, table), (*theirs, table)),
                _case(
                    f"`monitor`, {label}",
                    (*RULECRAFT, "monitor", rules, table, "--baseline", table),
                    watching,
                ),
            ]
            yield from (case for case in cases if options.wants(case.name))
