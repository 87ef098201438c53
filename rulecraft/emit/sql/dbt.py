"""A dbt model and its schema file."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.columns import OutputNames, label_text
from rulecraft.emit.sql.dialects import dialect_named
from rulecraft.emit.sql.names import Table, from_item, path_parts
from rulecraft.emit.sql.outputs import Wanted
from rulecraft.emit.sql.statement import finished, scoring_select
from rulecraft.emit.sql.survey import survey_of
from rulecraft.emit.templating import render
from rulecraft.errors import ParameterError
from rulecraft.ir import Model
from rulecraft.support.version import VERSION

_OPENS_JINJA = re.compile(r"\{(?=[{%#])")
# dbt's `accepted_values` test puts labels into SQL as they are.
_PLAIN_LABEL = re.compile(r"[^'\\{}\x00-\x1f]*")


class DbtModel(NamedTuple):
    sql: str
    schema: str


def emit_dbt(
    rules: CompiledModel,
    name: str,
    table: Table | None = None,
    dialect: str = "duckdb",
    *,
    keep: str | Sequence[str] = (),
    proba: bool = False,
    rule: bool = False,
    reasons: int = 0,
    columns: Mapping[str, str] | None = None,
    query: str | None = None,
    naming: OutputNames = OutputNames(),  # noqa: B008  It is immutable.
) -> DbtModel:
    """The model `name`. `table` is another model or a seed, or "source.table".

    A `query` is copied as it is, so it may call `ref` itself.
    """
    engine, facts = dialect_named(dialect), survey_of(rules)
    if table is not None and path_parts(table) == [name]:
        raise ParameterError(f"The dbt model {name} cannot read itself. Give it another name.")
    source = from_item(engine, table, query) if table is None or query else _reference(table)
    wanted = Wanted(proba, rule, reasons)
    sql, names = scoring_select(engine, facts, source, keep, wanted, naming, columns, is_view=True)
    # The rules' own text must reach the engine as it is, whatever it looks like to dbt's Jinja.
    parts = finished(rules, facts, engine, sql).split(f"FROM {source} AS", 1)
    text = f"FROM {source} AS".join(map(_outside_jinja, parts))
    described = zip(names, _descriptions(rules.ir, wanted), strict=True)
    labels = rules.classes
    is_plain = all(isinstance(label, str) and _PLAIN_LABEL.fullmatch(label) for label in labels)
    schema = render(
        "sql/dbt_schema.yml.j2",
        name=_yaml(name),
        hash=rules.hash,
        version=VERSION,
        columns=[(_yaml(column), _yaml(description)) for column, description in described],
        labels=[_yaml(str(label)) for label in labels] if is_plain else [],
    )
    return DbtModel(text, schema)


def is_generated_schema(content: bytes) -> bool:
    return content.startswith(b"# Rules sha256:")


def _reference(table: Table) -> str:
    parts = path_parts(table)
    if len(parts) > 2:
        raise ParameterError("For dbt, the table (--table) is a model's name, or source.table.")
    call = "ref" if len(parts) == 1 else "source"
    return f"{{{{ {call}({', '.join(map(repr, parts))}) }}}}"


def _outside_jinja(text: str) -> str:
    return _OPENS_JINJA.sub("{{ '{' }}", text)


def _yaml(text: str) -> str:
    """A quoted scalar. dbt renders this file's strings with Jinja as well."""
    return json.dumps(_outside_jinja(text), ensure_ascii=not text.isprintable())


def _descriptions(model: Model, wanted: Wanted) -> list[str]:
    found = [f"The rules' {model.target.name}. It is NULL where no rule decides."]
    found += [f"The {output.name} that the deciding rule sets." for output in model.outputs]
    if wanted.proba:
        found += [f"The probability of {label_text(label)}." for label in model.target.classes]
    if wanted.rule:
        found.append("The name of the rule that decided.")
    return found + [
        f"Reason {number}, weightiest first." for number in range(1, wanted.reasons + 1)
    ]
