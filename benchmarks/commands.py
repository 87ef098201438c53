"""The command line, timed as a user waits for it: from process start to exit."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from benchmarks import data
from benchmarks.harness import OURS, Case, Timed

PENGUINS = Path(__file__).resolve().parents[1] / "examples" / "penguins.csv"
RULECRAFT = (sys.executable, "-m", "rulecraft")
# A small go-between, because a child's peak memory starts from that of its parent.
_MEASURING = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
_PANDAS_JOB = """
import pickle, sys, pandas
rows = pandas.read_csv(sys.argv[2])
model = pickle.load(open(sys.argv[1], "rb"))
result = pandas.DataFrame({"id": rows.pop("id"), "prediction": model.predict(rows)})
result.to_csv(sys.argv[3], index=False)
"""


def _timed(*command, value=None, **environment):
    arguments = [sys.executable, "-c", _MEASURING, *map(str, command)]
    printed = subprocess.check_output(arguments, env=os.environ | environment)
    return Timed(*map(float, printed.split()), value)


def _case(name, run):
    return Case(name, {OURS: lambda threads: run}, serial={OURS})


def startup(options):
    """Start-up"""
    learn = (*RULECRAFT, "learn", PENGUINS, "--target", "species")

    def first_run():
        with tempfile.TemporaryDirectory() as empty:
            return _timed(*learn, NUMBA_CACHE_DIR=empty)

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "penguins.rules"
        _timed(*learn, "-o", model)
        yield _case("`--help`", lambda: _timed(*RULECRAFT, "--help"))
        for form in ("python", "sql"):
            command = (*RULECRAFT, "compile", model, "--to", form)
            yield _case(f"`compile --to {form}`", lambda command=command: _timed(*command))
        yield _case("`learn` on penguins", lambda: _timed(*learn))
        yield _case("the same, first run", first_run)


def _csv_case(folder, rows):
    table = data.synthetic("numeric", 100_000)
    X = table.X.iloc[:, :10].round(3)
    model = DecisionTreeClassifier(max_depth=10, random_state=0).fit(X, table.y)
    rules, pickled, source = folder / "m.rules", folder / "m.pickle", folder / "rows.csv"
    rc.compile(model).save(rules)
    pickled.write_bytes(pickle.dumps(model))
    cells = pa.Table.from_pandas(X).take(np.arange(rows) % len(X))
    pyarrow.csv.write_csv(cells.add_column(0, "id", pa.array(np.arange(rows))), source)
    out = folder / "out.csv"
    ours = (*RULECRAFT, "score", rules, source, "--keep", "id", "-o", out)
    theirs = (sys.executable, "-c", _PANDAS_JOB, pickled, source, out)
    return Case(
        f"{rows:,} rows",
        {
            OURS: lambda threads: lambda: _timed(*ours, value=out),
            "pandas and scikit-learn": lambda threads: lambda: _timed(*theirs, value=out),
        },
        answers=lambda path: pyarrow.csv.read_csv(path)["prediction"],
    )


def csv(options):
    """`score`, CSV to CSV: an id and 10 numbers, a tree of depth 10"""
    for rows in (min(options.rows), 10 * max(options.rows)):
        with tempfile.TemporaryDirectory() as folder:
            yield _csv_case(Path(folder), rows)
