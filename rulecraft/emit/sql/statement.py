"""A SELECT, a view, a function or a bare expression, within the engine's limits."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.columns import OutputNames, output_columns
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects import dialect_named
from rulecraft.emit.sql.functions import create_function
from rulecraft.emit.sql.header import header
from rulecraft.emit.sql.lets import write_lets
from rulecraft.emit.sql.links import is_one_expression
from rulecraft.emit.sql.names import Aliases, Table, check_distinct, from_item, quote, quote_path
from rulecraft.emit.sql.outputs import Wanted, prediction
from rulecraft.emit.sql.selects import Request, select_keeping, select_keeping_all, without_stages
from rulecraft.emit.sql.survey import Survey, survey_of
from rulecraft.emit.sql.writer import Writer
from rulecraft.errors import ParameterError, UnsupportedError, did_you_mean
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.scorecards import require_reasons

_DEFAULT_NAMES = OutputNames()
_NAME_OR_LITERAL = re.compile(r"--.*|(\[[^\]]*\]|'[^']*'|\w*\d[\w.]*)")


def emit_sql(
    rules: CompiledModel,
    table: Table | None = None,
    dialect: str = "duckdb",
    *,
    keep: str | Sequence[str] = (),
    proba: bool = False,
    rule: bool = False,
    reasons: int = 0,
    scores: bool = False,
    columns: Mapping[str, str] | None = None,
    query: str | None = None,
    view: Table | None = None,
    replace: bool | None = None,
    function: Table | None = None,
    prediction_column: str = _DEFAULT_NAMES.prediction_column,
    rule_column: str = _DEFAULT_NAMES.rule_column,
    proba_prefix: str = _DEFAULT_NAMES.proba_prefix,
    proba_columns: Sequence[str] = (),
) -> str:
    """One SELECT that scores `table` or the rows of `query`. It has no closing semicolon.

    A table, view or function is "schema.name", or a sequence of parts. `columns` maps inputs to
    the columns that hold them, `keep="*"` keeps every column, and `scores` appends the raw scores
    of an ensemble. With `view`, the statement creates that view, in place of an older one if
    `replace`, which is the default everywhere but on SQLite. With `function`, it creates a function
    from the inputs to the prediction, and takes no other option.
    """
    engine, facts = dialect_named(dialect), survey_of(rules)
    wanted = Wanted(proba, rule, reasons, scores)
    if replace is not None and view is None:
        raise ParameterError("replace (--replace) applies only to a view (--view).")
    if function is not None:
        if table or query or view or keep or columns or wanted != Wanted():
            raise ParameterError(
                "A function (--function) takes the inputs and gives the prediction, so it has no "
                "table, view, kept columns or further results."
            )
        return finished(rules, facts, engine, create_function(engine, facts, function))
    source = from_item(engine, table, query)
    naming = OutputNames(prediction_column, rule_column, proba_prefix, proba_columns)
    sql, _ = scoring_select(engine, facts, source, keep, wanted, naming, columns, view is not None)
    if view is None:
        return finished(rules, facts, engine, sql)
    name = quote_path(engine, view)
    if engine.identity(name) == engine.identity(source):
        raise ParameterError("The view (--view) needs another name than the table that it reads.")
    replaces = engine.replaces_by_default if replace is None else replace
    opening = engine.replace_view if replaces else "CREATE VIEW {} AS"
    statement = f"{opening.format(name)}\n{sql}"
    return finished(rules, facts, engine, statement, engine.max_view_bytes)


def scoring_select(
    dialect: Dialect,
    facts: Survey,
    source: str,
    keep: str | Sequence[str],
    wanted: Wanted,
    naming: OutputNames,
    columns: Mapping[str, str] | None,
    is_view: bool,
) -> tuple[str, list[str]]:
    """The SELECT, and the names of the columns that follow the kept ones."""
    keep = [keep] if isinstance(keep, str) else list(keep)
    keeps_all = "*" in keep
    if keeps_all and len(keep) > 1:
        raise ParameterError("keep (--keep) is either * or the names of columns, not both.")
    names = _result_names(dialect, facts.model, [] if keeps_all else keep, wanted, naming)
    mapped = _mapped(dialect, facts, columns)
    is_filtered = is_view or not facts.is_large
    request = Request(dialect, facts, source, mapped, wanted, names, is_filtered)
    return select_keeping_all(request) if keeps_all else select_keeping(request, keep), names


def emit_sql_expression(
    rules: CompiledModel,
    dialect: str = "duckdb",
    *,
    alias: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> str:
    """The bare expression for the prediction. With `alias`, its columns are those of that table."""
    engine, facts = dialect_named(dialect), survey_of(rules)
    models = [facts.model, *facts.used.values()]
    bodies = [model.body for model in models if isinstance(model.body, Ensemble)]
    fit = all(is_one_expression(body, engine, engine.max_terms) for body in bodies)
    if not fit or facts.n_uses > len(facts.used):
        raise UnsupportedError(
            f"These rules need stages in {engine.title}, which a bare expression cannot have: "
            "it would repeat their trees or add up too many. Ask for the whole SELECT."
        )
    mapped = _mapped(engine, facts, columns)
    for name in () if alias else mapped.values():
        if engine.identity(name) in engine.bare_functions:
            raise UnsupportedError(
                f"If the table lacks the column {name!r}, {engine.title} calls a function of that "
                "name without a word. Give the table's alias."
            )
    prefix = f"{quote(engine, alias, is_column=False)}." if alias else ""
    sources = {name: (column, prefix + quote(engine, column)) for name, column in mapped.items()}
    writer = Writer(engine, facts, Aliases(engine, (), ()), sources, is_copied=True)
    write_lets(writer)
    value = prediction(writer, margin=0, most_terms=engine.max_terms)
    [sql] = without_stages(writer, [value], "Ask for the whole SELECT.")
    return finished(rules, facts, engine, sql)


def _mapped(dialect: Dialect, facts: Survey, columns: Mapping[str, str] | None) -> dict[str, str]:
    """The column of each input that the rules need."""
    columns, known = columns or {}, [column.name for column in facts.model.inputs]
    if not isinstance(columns, Mapping) or not all(isinstance(x, str) for x in columns.values()):
        raise ParameterError("columns maps the names of inputs to the names of columns.")
    for name in columns:
        if name not in known:
            raise ParameterError(
                f"columns (--column) maps {name!r}, which is no input of these rules."
                f"{did_you_mean(str(name), known)}"
            )
    mapped = {name: columns.get(name, name) for name in facts.inputs}
    check_distinct(dialect, mapped.values())
    # Of a file's columns `n` and `N`, a loader renames the second. Its name then finds the first.
    first = {dialect.identity(name): name for name in reversed(known)}
    for name in mapped.keys() - columns.keys():
        check_distinct(dialect, [first[dialect.identity(name)], name])
    return mapped


def _result_names(
    dialect: Dialect, model: Model, keep: list[str], wanted: Wanted, naming: OutputNames
) -> list[str]:
    if wanted.proba and dialect.not_in_columns and not naming.proba_columns:
        allowed = str.maketrans(dict.fromkeys(dialect.not_in_columns, "_"))
        usual = naming.probabilities(model.target.classes)
        naming = dataclasses.replace(
            naming, proba_columns=[name.translate(allowed) for name in usual]
        )
    names = output_columns(
        model,
        naming,
        keep,
        wanted.proba,
        wanted.rule,
        wanted.reasons,
        identity=lambda name: dialect.identity(name).casefold(),
    )
    if wanted.reasons:
        require_reasons(model)
    return names[len(keep) :] + (_score_names(model, names) if wanted.scores else [])


def _score_names(model: Model, taken: list[str]) -> list[str]:
    if not isinstance(model.body, Ensemble):
        raise UnsupportedError("These rules are not an ensemble, so there are no raw scores.")
    count = len(model.body.scoring.start)
    names = ["score"] if count == 1 else [f"score_{index}" for index in range(count)]
    folded = {name.casefold() for name in taken}
    while not folded.isdisjoint(names):
        names = [f"raw_{name}" for name in names]
    return names


def finished(
    rules: CompiledModel, facts: Survey, dialect: Dialect, sql: str, limit: int | None = None
) -> str:
    """The statement under its header, if the engine takes one of its size."""
    most = dialect.max_constants
    if most is not None and (count := sum(map(bool, _NAME_OR_LITERAL.findall(sql)))) > most:
        raise UnsupportedError(
            f"The statement has about {count:,} names and constants, and {dialect.title} takes "
            f"{most:,}."
        )
    size, limit = len(sql.encode()), limit or dialect.max_bytes
    if limit is not None and size > limit:
        raise UnsupportedError(
            f"The statement has {size:,} bytes, and {dialect.title} takes {limit:,}. "
            "Use fewer or smaller trees, or score outside the database."
        )
    return header(rules, facts.model, dialect, sql) + sql
