"""SELECTs that build on each other: the user's table, rules run on it, and GROUP BY on top."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulecraft import ir
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import Table as TableName
from rulecraft.emit.sql.names import from_item, quote
from rulecraft.errors import DataError, did_you_mean
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.engines import Engine
from rulecraft.warehouse.engine_traits import Traits, traits_of

_TEXT_TYPE = re.compile("char|text|string|enum|clob", re.IGNORECASE)
_OPENING_COMMENT = re.compile(r"(?:--.*\n)*")


class Results(NamedTuple):
    """The names under which a query holds what some rules said."""

    prediction: str
    outputs: list[str]
    probabilities: list[str]
    rule: str | None
    reasons: list[str]


@dataclass(frozen=True)
class Query:
    """Rows in an engine. `types` has the columns, each with the engine's name for its type, or for
    a column that was computed here with rulecraft's."""

    engine: Engine
    table: TableName | None
    select: str | None
    types: Mapping[str, str]
    settings: str = ""  # The opening comments of the statements within, which ask for settings.
    depth: int = 0

    @staticmethod
    def of(engine: Engine, table: TableName | None, select: str | None) -> "Query":
        return Query(engine, table, select, engine.column_types_of(table, select))

    @property
    def traits(self) -> Traits:
        return traits_of(self.engine.dialect)

    @property
    def source(self) -> str:
        """What follows FROM. `column` refers to it."""
        return f"{from_item(DIALECTS[self.engine.dialect], self.table, self.select)} AS s"

    def find(self, name: str) -> str | None:
        """The column that the engine takes this name for."""
        identity = DIALECTS[self.engine.dialect].identity
        return next((own for own in self.types if identity(own) == identity(name)), None)

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise DataError(f"The table has no column {name!r}.{did_you_mean(name, self.types)}")
        return found

    def column(self, name: str) -> str:
        return f"s.{quote(DIALECTS[self.engine.dialect], self.require(name))}"

    def exact(self, name: str) -> str:
        """The column, such that grouping tells all its values apart and each is fetched whole."""
        kind = self.types[self.require(name)]
        is_text = _TEXT_TYPE.search(kind) is not None
        pattern = self.traits.exact_text if is_text else self.engine.widened.get(kind, "{}")
        return pattern.format(self.column(name))

    def scored(
        self,
        rules: RunnableModel,
        keep: Iterable[str | None] = (),
        *,
        proba: bool = False,
        rule: bool = False,
        reasons: int = 0,
    ) -> tuple["Query", Results]:
        """The kept columns, and the results of the SQL that `to_sql` gives."""
        model, stem = rules.ir, f"rulecraft_{self.depth}_"
        for column in tested_inputs(model):
            self.require(column.name)
        kept = list(dict.fromkeys(self.require(name) for name in keep if name is not None))
        shares = [f"{stem}p{at}" for at in range(len(rules.classes) if proba else 0)]
        sql = rules.to_sql(
            self.table, self.engine.dialect, query=self.select, keep=kept,
            proba=proba, rule=rule, reasons=reasons,
            prediction_column=f"{stem}prediction", rule_column=f"{stem}rule", proba_columns=shares,
        )  # fmt: skip
        # Outputs and reasons have fixed names, which the next rules to run may need again.
        outputs = {output.name: f"{stem}o{at}" for at, output in enumerate(model.outputs)}
        why = {f"reason_{at + 1}": f"{stem}r{at}" for at in range(reasons)}
        results = Results(
            f"{stem}prediction", [*outputs.values()], shares, f"{stem}rule" if rule else None,
            [*why.values()],
        )  # fmt: skip
        is_text = bool(rules.classes) and isinstance(rules.classes[0], str)
        types = {name: self.types[name] for name in kept} | dict.fromkeys(shares, "number")
        types |= {output.name: output.type for output in model.outputs}
        types |= dict.fromkeys([*why, *filter(None, [results.rule])], "text")
        types[results.prediction] = "text" if is_text else "number"
        settings = self.settings + opening_comment(sql)
        scored = Query(self.engine, None, sql, types, settings, self.depth + 1)
        return scored._renamed(outputs | why), results

    def _renamed(self, names: Mapping[str, str]) -> "Query":
        if not names:
            return self
        dialect = DIALECTS[self.engine.dialect]
        listed = [f"{self.column(n)} AS {quote(dialect, names.get(n, n))}" for n in self.types]
        types = {names.get(name, name): kind for name, kind in self.types.items()}
        return replace(self, select=f"SELECT {', '.join(listed)} FROM {self.source}", types=types)

    def computed(
        self,
        inputs: Sequence[ir.Input],
        values: Sequence[tuple[ir.Expression, ir.InputType]],
        keep: Iterable[str | None] = (),
    ) -> tuple["Query", list[str]]:
        """The kept columns, and the names of these values, which are computed as rules would."""
        names = [f"rulecraft_{self.depth}_v{at}" for at in range(len(values))]
        outputs = [ir.Output(name, kind) for name, (_, kind) in zip(names, values, strict=True)]
        settings = tuple((name, value) for name, (value, _) in zip(names, values, strict=True))
        body = ir.Block((ir.Line(None, ir.Outcome(0.0), outputs=settings),))
        model = build_model(ir.Target("nothing"), inputs, body, outputs=outputs)
        query, results = self.scored(RunnableModel(model), keep)
        return query, results.outputs

    def read(
        self, inputs: Sequence[ir.Input], keep: Iterable[str | None] = ()
    ) -> tuple["Query", list[str]]:
        """The inputs as rules read them: typed, guarded, and with their markers as NULL."""
        return self.computed(inputs, [(ir.Name(each.name), each.type) for each in inputs], keep)

    def grouped(
        self, keys: Sequence[str], sums: Sequence[str], limit: int | None = None
    ) -> list[tuple[Any, ...]]:
        """A row for each group: its keys, then its sums. With no keys, one row."""
        listed = ", ".join(f"{each} AS c{at}" for at, each in enumerate([*keys, *sums]))
        sql = f"{self.settings}SELECT {listed} FROM {self.source}"
        if keys:
            sql += f" GROUP BY {', '.join(keys)}"
        rows = self.engine.fetch(sql if limit is None else f"{sql} LIMIT {limit:d}")
        return [tuple(map(plain, row)) for row in rows]


def opening_comment(sql: str) -> str:
    """It names the settings that generated SQL needs, and an engine looks for it at the top."""
    found = _OPENING_COMMENT.match(sql)
    return found[0] if found else ""


def plain(cell: Any) -> Any:
    """MySQL gives text that was compared exactly as bytes."""
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def tree_value(model: ir.Model, name: str) -> ir.Expression:
    """What a model of our own making predicts."""
    return ir.ModelValue("prediction", None, name, model, embedded=True)
