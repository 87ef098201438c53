"""Random rules with awkward names and text, on every engine."""

import math
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.emit.sql import DIALECTS
from tests.engines import SPARK_IS_SLOW
from tests.policies import policies_with_rows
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


def _check(engine, examples, drawing):
    @settings(max_examples=examples)
    @given(drawing, st.booleans())
    def check(drawn, everything):
        model, rows = drawn
        assert_agrees(engine, model, _with_nan(model, rows), everything)

    check()


def _format_1(engine):
    return models_with_rows(n_rows=30, names=_names(engine))


def _format_2(engine):
    # PostgreSQL stops at an overflow or underflow, and MySQL at an overflow.
    extremes = engine.dialect not in ("postgres", "mysql")
    return policies_with_rows(n_rows=30, extremes=extremes, names=_names(engine))


BOTH_FORMATS = pytest.mark.parametrize("drawing", [_format_1, _format_2], ids=["1", "2"])


@BOTH_FORMATS
def test_small_models(engine, drawing):
    _check(engine, {"spark": 5, "clickhouse": 20}.get(engine.dialect, 60), drawing(engine))


@BOTH_FORMATS
@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
@pytest.mark.parametrize("tests_per_read", [0, math.inf], ids=["read once", "read in each test"])
def test_small_models_in_the_shapes_of_large_ones(engine, tests_per_read, drawing):
    cramped = replace(
        DIALECTS[engine.dialect], max_nesting=2, stage_terms=2, tests_per_read=tests_per_read
    )
    if tests_per_read:  # Also cut trees up and merge stages, as only the largest models need.
        cramped = replace(cramped, max_tests=2, max_stages=4)
    with (
        patch.dict(DIALECTS, {engine.dialect: cramped}),
        patch("rulecraft.emit.sql.survey.SMALL_MODEL", 0),
        patch("rulecraft.emit.sql.operands._TESTS_TO_EARN_BITS", 3),
        patch("rulecraft.emit.sql.splits._SHORTEST_SEARCHED_RUN", 2),
        patch("rulecraft.emit.sql.ensembles._LONGEST_UNFOLDED_SUM", 1),
    ):
        _check(engine, 15 if engine.dialect in ("spark", "clickhouse") else 35, drawing(engine))


@pytest.mark.slow
@BOTH_FORMATS
def test_many_small_models(engine, drawing):
    _check(engine, 80 if engine.dialect == "spark" else 400, drawing(engine))
