"""A scalar function from the inputs, in their declared order, to the prediction."""

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects import DIALECTS
from rulecraft.emit.sql.lets import write_lets
from rulecraft.emit.sql.names import Aliases, Table, check_distinct, quote, quote_path
from rulecraft.emit.sql.outputs import prediction
from rulecraft.emit.sql.selects import PRIVATE_PREFIX, planned, render_select
from rulecraft.emit.sql.survey import Survey
from rulecraft.emit.sql.writer import Writer
from rulecraft.emit.templating import render
from rulecraft.errors import UnsupportedError
from rulecraft.ir import Target
from rulecraft.ir.values import type_of

# DuckDB takes twice as long to bind a lambda for each one around it. A subquery has no such cost,
# but the rows of its caller may then come in another order.
_MOST_STRUCT_LAMBDAS = 7


def create_function(dialect: Dialect, facts: Survey, name: Table) -> str:
    if dialect.function_body is None:
        able = ", ".join(each.name for each in DIALECTS.values() if each.function_body)
        raise UnsupportedError(
            f"rulecraft writes no function for {dialect.title}, only for {able}. Use a view."
        )
    inputs = facts.model.inputs
    names = [column.name for column in inputs]
    check_distinct(dialect, names)
    # A parameter would hide a column of the same name.
    is_lambda = dialect.function_body != "select"
    aliases = Aliases(dialect, names, facts.variables, PRIVATE_PREFIX if is_lambda else "")
    parameters = {
        name: quote(dialect, name) if aliases.is_harmless(name) else aliases.new(name)
        for name in names
    }
    writer = Writer(dialect, facts, aliases, {name: (name, parameters[name]) for name in names})
    write_lets(writer)
    result = prediction(writer)
    has_structs = dialect.function_body == "struct lambdas"
    if has_structs and writer.stages.count([result]) > _MOST_STRUCT_LAMBDAS:
        is_lambda = has_structs = False
    stages, [value] = planned(writer, [result], qualified=has_structs)
    return render(
        f"sql/functions/{dialect.name}.sql.j2",
        name=quote_path(dialect, name),
        parameters=[(parameters[column.name], dialect.types[column.type]) for column in inputs],
        returns=_result_type(dialect, facts.model.target),
        stages=stages,
        value=value,
        select="" if is_lambda else render_select(dialect, stages, [(value, "")]),
    )


def _result_type(dialect: Dialect, target: Target) -> str:
    if not target.classes:
        return dialect.types["number"]
    label = target.classes[0]
    return dialect.types[type_of(label)] if isinstance(label, str | bool) else "BIGINT"
