"""Whole statements: their source, their shape, and the engine's limits on their size."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.columns import OutputNames, output_columns
from rulecraft.emit.sql.cases import flat_case
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects import dialect_named
from rulecraft.emit.sql.ensembles import batches
from rulecraft.emit.sql.names import quote, quote_path
from rulecraft.emit.sql.operands import Placement
from rulecraft.emit.sql.outputs import (
    Wanted,
    fits_expression,
    prediction_expression,
    staged_outputs,
)
from rulecraft.emit.sql.settings import with_settings
from rulecraft.emit.sql.survey import Survey, survey
from rulecraft.emit.sql.writer import Writer
from rulecraft.emit.templating import render
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.ir import Ensemble, Model

_DEFAULT_NAMES = OutputNames()
_NAME_OR_LITERAL = re.compile(r"\[[^\]]*\]|'[^']*'|\w*\d[\w.]*")


class _Select(NamedTuple):
    name: str
    columns: list[tuple[str, str | None]]  # Each expression, and its alias if it needs one.


def emit_sql(
    rules: CompiledModel | Model,
    table: str | Sequence[str] | None = None,
    dialect: str = "duckdb",
    *,
    keep: str | Sequence[str] = (),
    proba: bool = False,
    rule: bool = False,
    scores: bool = False,
    query: str | None = None,
    view: str | Sequence[str] | None = None,
    prediction_column: str = _DEFAULT_NAMES.prediction_column,
    rule_column: str = _DEFAULT_NAMES.rule_column,
    proba_prefix: str = _DEFAULT_NAMES.proba_prefix,
    proba_columns: Sequence[str] = (),
) -> str:
    """One SELECT that scores `table` or the rows of `query`, for a model in executable form.

    A table or view is "schema.table", or a sequence of parts. With `view`, the statement creates
    that view. `scores` appends the raw scores of an ensemble. There is no closing semicolon, so
    the text can also stand as a subquery.
    """
    engine = dialect_named(dialect)
    model = rules if isinstance(rules, Model) else rules.executable
    keep = [keep] if isinstance(keep, str) else list(keep)
    options = OutputNames(prediction_column, rule_column, proba_prefix, proba_columns)
    names = output_columns(
        model, options, keep, proba, rule, identity=lambda name: engine.identity(name).casefold()
    )
    names += _score_names(model, names) if scores else []
    source, facts, wanted = (
        _source(engine, table, query),
        survey(model),
        Wanted(proba, rule, scores),
    )
    writer = Writer(engine, facts, _placement(engine, facts), taken=names)
    max_terms = 1 if engine.column_per_tree and facts.is_large else engine.stage_terms
    if wanted == Wanted() and fits_expression(facts, engine, max_terms):
        outputs = [prediction_expression(writer, model)]
    else:
        outputs = staged_outputs(writer, model, wanted)
    selects = _selects(writer, source, keep, outputs, names)
    sql = render(
        "sql/select.sql.j2",
        dialect=engine,
        view=None if view is None else quote_path(engine, view),
        source=source,
        is_query=query is not None,
        unhides=any(engine.identity(n) in engine.hidden_columns for n in facts.inputs),
        alias=writer.source,
        guard=writer.operands.guard(),
        definitions=writer.operands.definitions,
        selects=selects,
    )
    return _finished(engine, sql, engine.max_bytes if view is None else engine.max_view_bytes)


def emit_sql_expression(
    rules: CompiledModel | Model, dialect: str = "duckdb", *, alias: str | None = None
) -> str:
    """The bare expression for the prediction. With `alias`, its columns are those of that table."""
    model = rules if isinstance(rules, Model) else rules.executable
    engine, facts = dialect_named(dialect), survey(model)
    if not fits_expression(facts, engine, engine.max_terms):
        raise UnsupportedError(
            f"These rules need stages in {engine.title}, which a bare expression cannot have: "
            "it would repeat their trees or add up too many. Ask for the whole SELECT."
        )
    for name in () if alias else facts.inputs:
        if engine.identity(name) in engine.bare_functions:
            raise UnsupportedError(
                f"If the table lacks the column {name!r}, {engine.title} calls a function of that "
                "name without a word. Give the table's alias."
            )
    writer = Writer(engine, facts, "inline", table=alias or "")
    sql = prediction_expression(writer, model, margin=0)
    if guard := writer.operands.guard():
        sql = flat_case([(guard, sql)], "NULL", margin=0)
    _check_constants(engine, sql)
    return _finished(engine, sql, engine.max_bytes)


def _score_names(model: Model, taken: list[str]) -> list[str]:
    if not isinstance(model.body, Ensemble):
        raise UnsupportedError("These rules are not an ensemble, so there are no raw scores.")
    count = len(model.body.scoring.start)
    names = ["score"] if count == 1 else [f"score_{index}" for index in range(count)]
    folded = {name.casefold() for name in taken}
    while not folded.isdisjoint(names):
        names = [f"raw_{name}" for name in names]
    return names


def _source(dialect: Dialect, table: str | Sequence[str] | None, query: str | None) -> str:
    if query is None and table is not None:
        return quote_path(dialect, table)
    if table is not None or query is None or not query.strip("; \t\r\n"):
        raise ParameterError("Give either a table (--table) or a query (--query) to score.")
    return query.strip().rstrip("; \t\r\n")


def _placement(dialect: Dialect, facts: Survey) -> Placement:
    bodies = [model.body for model in facts.ensembles.values() if isinstance(model.body, Ensemble)]
    pays = facts.tests_per_row > dialect.tests_per_read * len(facts.inputs)
    if (pays and facts.is_large) or any(len(batches(body, dialect)) > 1 for body in bodies):
        return "stage"
    return "with" if dialect.scalar_with else "inline"


def _selects(
    writer: Writer, source: str, keep: list[str], outputs: list[str], names: list[str]
) -> list[_Select]:
    """The stages in order, then the final SELECT."""
    dialect, stages = writer.dialect, writer.stages
    kept = [writer.operands.column(name) for name in keep]
    if len(stages):
        kept = [stages.define(0, name, sql).name for name, sql in zip(keep, kept, strict=True)]
    stem, folded = "stage_", source.casefold()
    while stem in folded:  # A stage would hide a table of the same name.
        stem += "_"
    selects = [
        _Select(f"{stem}{number}", [*((n, None) for n in passed), *((c.sql, c.name) for c in new)])
        for number, (passed, new) in enumerate(stages, 1)
    ]
    aliases = [quote(dialect, name) for name in names]
    selects.append(_Select("", list(zip([*kept, *outputs], aliases, strict=True))))
    widest = max(len(select.columns) for select in selects)
    if widest > dialect.max_columns:
        raise UnsupportedError(
            f"The statement needs {widest:,} columns, and {dialect.title} takes "
            f"{dialect.max_columns:,}."
        )
    for select in selects:
        for sql, _ in select.columns:
            _check_constants(dialect, sql)
    return selects


def _check_constants(dialect: Dialect, sql: str) -> None:
    limit = dialect.max_constants
    if limit is not None and (count := len(_NAME_OR_LITERAL.findall(sql))) > limit:
        raise UnsupportedError(
            f"An expression has about {count:,} names and constants, and {dialect.title} takes "
            f"{limit:,}."
        )


def _finished(dialect: Dialect, sql: str, limit: int | None) -> str:
    size, limit = len(sql.encode()), limit or dialect.max_bytes
    if limit is not None and size > limit:
        raise UnsupportedError(
            f"The statement has {size:,} bytes, and {dialect.title} takes {limit:,}. "
            "Use fewer or smaller trees, or score outside the database."
        )
    return with_settings(dialect, sql, size)
