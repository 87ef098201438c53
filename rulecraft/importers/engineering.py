"""Engineered features: columns of the model that the rules compute from raw ones, with `let`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rulecraft.compiler import executable
from rulecraft.errors import DataError, ParameterError, RulecraftError, did_you_mean
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import row_values
from rulecraft.ir import (
    Between,
    Block,
    Compare,
    In,
    Input,
    InputType,
    Line,
    Model,
    Outcome,
    Target,
    Value,
)
from rulecraft.ir.expressions import parts_of, rewritten
from rulecraft.ir.linking import embedded_values
from rulecraft.ir.nodes import Atom, Expression, Inline, Let, ModelValue, Name, Output, TextTest
from rulecraft.ir.validation import build_model
from rulecraft.ir.values import type_of
from rulecraft.ir.walk import variables_of

if TYPE_CHECKING:
    from rulecraft.runtime.evaluator import Evaluator

# Ends the name of a let that stands in for the raw column that it is computed from.
REPLACING = " (engineered)"


@dataclass(frozen=True)
class Engineered:
    lets: tuple[Let, ...] = ()
    operands: tuple[Input, ...] = ()  # The raw columns that they read.

    @staticmethod
    def parse(written: Mapping[str, str], known: Mapping[str, Input] | None) -> "Engineered":
        """`known` has the columns of the caller's data, if there is any."""
        if not isinstance(written, Mapping) or not all(
            isinstance(text, str) for pair in written.items() for text in pair
        ):
            raise ParameterError('let maps names to expressions: {"dti": "debt / income"}.')
        lets: dict[str, Let] = {}
        operands: dict[str, Input] = {}
        for name, text in written.items():
            try:
                expression = _parsed(text, lets)
                for used, kind in _names_in(expression).items():
                    if used not in {let.name for let in lets.values()}:
                        operands.setdefault(used, _operand(used, kind, known))
                lets[name] = Let(name + REPLACING if name in operands else name, expression)
                _model(tuple(lets.values()), tuple(operands.values()))
            except RulecraftError as error:
                raise ParameterError(f"let {name} = {text}: {error}") from None
        return Engineered(tuple(lets.values()), tuple(operands.values()))

    @staticmethod
    def of_rules(rules: Model) -> "Engineered":
        """The lets of some rules, and of their embedded models, that need no other model."""
        lets: dict[str, Let] = {}
        available = {column.name for column in rules.inputs}
        for model in (rules, *(value.model for value in embedded_values(rules))):
            for let in model.lets:
                is_plain = not any(isinstance(p, ModelValue) for p in parts_of(let.expression))
                if is_plain and _names_in(let.expression).keys() <= available:
                    lets.setdefault(let.name, let)
                    available.add(let.name)
        return Engineered(tuple(lets.values()), rules.inputs).needed_for(lets.values())

    @cached_property
    def variables(self) -> tuple[Input, ...]:
        """The name and type of each let."""
        typed = variables_of(_model(self.lets, self.operands)) if self.lets else {}
        return tuple(Input(let.name, typed[let.name].type) for let in self.lets)

    def needed_for(self, wanted: Iterable[Input | Let]) -> "Engineered":
        """Only the lets of these names, and what they read."""
        needed = {each.name for each in wanted}
        read: set[str] = set()
        for let in reversed(self.lets):
            if let.name in needed or let.name in read:
                read.update(_names_in(let.expression))
        lets = tuple(let for let in self.lets if let.name in needed or let.name in read)
        return Engineered(lets, tuple(column for column in self.operands if column.name in read))

    def declared(self, columns: Iterable[Input]) -> tuple[Input, ...]:
        """The inputs of rules for a model that takes these columns."""
        computed = {let.name for let in self.lets}
        raw = {column.name: column for column in columns if column.name not in computed}
        return (*raw.values(), *(column for column in self.operands if column.name not in raw))

    def check_used(self, columns: Sequence[Input]) -> None:
        used = {let.name for let in self.needed_for(columns).lets}
        if unused := [let.name for let in self.lets if let.name not in used]:
            name = unused[0].removesuffix(REPLACING)
            hint = did_you_mean(name, [column.name for column in columns])
            raise ParameterError(f"let defines {name!r}, which the model does not take.{hint}")

    def values(self, data: Any) -> dict[str, Any]:
        """Each let's column, computed as the rules will compute it."""
        outputs = self._evaluator.run(data).outputs()
        return dict(zip((let.name for let in self.lets), outputs.values(), strict=True))

    def row_values(self, rows: Sequence[Mapping[str, Value | None]]) -> list[dict[str, Any]]:
        """Each let's value in each row. An operand that a row leaves out is missing."""
        if not self.lets or not rows:
            return [{} for _ in rows]
        raw = {column.name: [row.get(column.name) for row in rows] for column in self.operands}
        return row_values(self.values(raw or rows), self.variables)

    def added_to(self, data: Any) -> Any:
        """The data, with those engineered columns that it does not have already."""
        if not self.lets or data is None:
            return data
        present = open_container(data).positions
        if present is None:
            raise DataError("let needs data whose columns have names.")
        added = {name: column for name, column in self.values(data).items() if name not in present}
        if hasattr(data, "append_column"):
            import pyarrow as pa

            for name, column in added.items():
                data = data.append_column(name, pa.array(column, from_pandas=True))
            return data
        import pandas as pd

        frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
        return pd.concat([frame, pd.DataFrame(added, frame.index).infer_objects()], axis=1)

    @cached_property
    def _evaluator(self) -> "Evaluator":
        from rulecraft.runtime.evaluator import Evaluator  # It loads the kernels.

        # An output cannot have the name of a let or of an input.
        longest = max(len(each.name) for each in (*self.variables, *self.operands))
        outputs = [Output(f"{at:0{longest + 1}}", v.type) for at, v in enumerate(self.variables)]
        values = [(out.name, Name(let.name)) for out, let in zip(outputs, self.lets, strict=True)]
        body = Block((Line(None, Outcome(0.0), outputs=tuple(values)),))
        model = build_model(Target("y"), self.operands, body, lets=self.lets, outputs=outputs)
        return Evaluator.from_model(executable(model))


def _model(lets: Sequence[Let], operands: Sequence[Input]) -> Model:
    return build_model(Target("y"), operands, Block((Line(None, Outcome(0.0)),)), lets=lets)


def _parsed(text: str, earlier: Mapping[str, Let]) -> Expression:
    """As in `frame.assign`, a name stands for the last column that was given that name."""
    from rulecraft.parser import parse_expression  # Lark is slow to load.

    def renamed(part: Expression) -> Expression:
        if isinstance(part, Name) and part.name in earlier:
            return Name(earlier[part.name].name)
        if isinstance(part, Atom) and not isinstance(part.input, Inline) and part.input in earlier:
            return replace(part, input=earlier[part.input].name)
        return part

    return rewritten(parse_expression(text), renamed)


def _names_in(expression: Expression) -> dict[str, InputType]:
    """Each name that the expression reads, with the type that its first use suggests."""
    names: dict[str, InputType] = {}
    for part in parts_of(expression):
        if isinstance(part, TextTest):
            for side in (part.text, part.part):
                if isinstance(side, Name):
                    names.setdefault(side.name, "text")
        elif isinstance(part, Name):
            names.setdefault(part.name, "number")
        elif isinstance(part, Atom) and not isinstance(part.input, Inline):
            names.setdefault(part.input, _tested_type(part))
    return names


def _tested_type(test: Atom) -> InputType:
    match test:
        case Compare(value=value) | Between(low=value) | In(values=(value, *_)):
            return type_of(value)
    return "number"


def _operand(name: str, suggested: InputType, known: Mapping[str, Input] | None) -> Input:
    if known is None:
        return Input(name, suggested)
    if name not in known:
        raise DataError(f"The data has no column {name!r}.{did_you_mean(name, known)}")
    return Input(name, known[name].type)
