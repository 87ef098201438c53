"""Random rules with awkward names and text, on every engine."""

import math
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.emit.sql import DIALECTS
from tests.engines import SPARK_IS_SLOW
from tests.sql.checks import assert_agrees
from tests.strategies import NAMES, models_with_rows


def _names(engine):
    return [name for name in NAMES if DIALECTS[engine.dialect].name_fault(name) is None]


def _with_nan(model, rows):
    numbers = {column.name for column in model.inputs if column.type == "number"}
    return rows + [
        {
            name: math.nan if name in numbers and value is None else value
            for name, value in row.items()
        }
        for row in rows
    ]


def _check(engine, examples):
    @settings(max_examples=examples)
    @given(models_with_rows(n_rows=30, names=_names(engine)), st.booleans())
    def check(drawn, everything):
        model, rows = drawn
        assert_agrees(engine, model, _with_nan(model, rows), everything)

    check()


def test_small_models(engine):
    _check(engine, {"spark": 10, "clickhouse": 40}.get(engine.dialect, 100))


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
@pytest.mark.parametrize("tests_per_read", [0, math.inf], ids=["staged", "inline"])
def test_small_models_in_the_shapes_of_large_ones(engine, tests_per_read):
    cramped = replace(
        DIALECTS[engine.dialect], max_nesting=2, stage_terms=2, tests_per_read=tests_per_read
    )
    with (
        patch.dict(DIALECTS, {engine.dialect: cramped}),
        patch("rulecraft.emit.sql.survey.SMALL_MODEL", 0),
        patch("rulecraft.emit.sql.operands._TESTS_TO_EARN_BITS", 3),
        patch("rulecraft.emit.sql.splits._SHORTEST_SEARCHED_RUN", 2),
        patch("rulecraft.emit.sql.ensembles._LONGEST_UNFOLDED_SUM", 1),
    ):
        _check(engine, 40 if engine.dialect in ("spark", "clickhouse") else 80)


@pytest.mark.slow
def test_many_small_models(engine):
    _check(engine, 80 if engine.dialect == "spark" else 400)
