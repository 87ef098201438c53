"""One table of loans, in memory and in each engine."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import rulecraft as rc
from rulecraft import ir
from rulecraft.verification.engines.base import Scratch

COLUMNS = {
    "id": "number", "income": "number", "debt": "number", "job": "text", "owner": "boolean",
    "opened": "date", "status": "text", "loss": "number", "w": "number", "地域": "text",
}  # fmt: skip


def loans(n_rows, seed=0):
    random = np.random.default_rng(seed)
    income, debt = random.lognormal(5, 0.5, n_rows).round(1), random.integers(0, 200, n_rows)
    job = random.choice(["clerk", "Clerk", "教師", "part-time"], n_rows)
    risk = 2 * debt / income + (job == "part-time") - 4.5
    frame = pd.DataFrame(
        {
            "id": np.arange(n_rows, dtype=float),
            "income": np.where(random.random(n_rows) < 0.05, np.nan, income),
            "debt": debt.astype(float),
            "job": pd.Series(job, dtype=object).where(random.random(n_rows) > 0.05, None),
            "owner": random.random(n_rows) < 0.4,
            "opened": [
                date(2020, 1, 1) + timedelta(int(n)) for n in random.integers(0, 999, n_rows)
            ],
            "status": np.where(random.logistic(size=n_rows) < risk, "bad", "good"),
            "loss": (1e6 + 10 * risk + random.normal(size=n_rows)).round(2),
            "w": random.integers(1, 4, n_rows) / 2,
            "地域": random.choice(["東", "a", "A"], n_rows),
        }
    )
    return frame


@pytest.fixture(scope="session")
def frame():
    return loans(1500)


@pytest.fixture
def table(engine, frame):
    """The frame as a temporary table, on the engine's own connection."""
    inputs = [ir.Input(name, kind) for name, kind in COLUMNS.items()]
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    scratch = Scratch("loans", inputs, rows)
    if engine.dialect == "trino":  # It has no temporary tables, so a query holds the rows.
        [select] = engine._selects(scratch, room=500_000)
        yield rc.Table(engine.connection, query=select)
        return
    with engine._loaded(scratch):
        yield rc.Table(engine.connection, "loans")
