"""Every learner on real tables, on every engine."""

from functools import cache

import pytest

import rulecraft as rc
from rulecraft.analysis.boundary import boundary_rows
from rulecraft.frames.encoding import row_values
from tests.engines import ENGINES
from tests.real_tables import CLASS_TABLES, TABLES, real_table
from tests.sql.checks import assert_agrees
from tests.test_agreement import CLASSIFIERS, REGRESSORS

QUICK_TABLES = ["titanic", "cpu"]


def _learners(table):
    return CLASSIFIERS if table in CLASS_TABLES else REGRESSORS


@cache
def _learned(table, learner):
    X, y = real_table(table)
    model = rc.compile(_learners(table)[learner]().fit(X, y)).ir
    rows = row_values(X.iloc[:: len(X) // 200 + 1], model.inputs)
    return model, [*rows, *boundary_rows(model, 400).rows]


def _cases():
    for engine in ENGINES:
        for table in TABLES:
            is_slow = engine == "spark" or table not in QUICK_TABLES
            for learner in _learners(table):
                yield pytest.param(engine, table, learner, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize(
    ("engine_spec", "table", "learner"), list(_cases()), indirect=["engine_spec"]
)
def test_no_mismatch(engine, table, learner):
    assert_agrees(engine, *_learned(table, learner))
