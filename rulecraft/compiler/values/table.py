"""The lets of an executable model, as they are gathered."""

from collections import Counter

from rulecraft import ir
from rulecraft.ir.expressions import depth_of
from rulecraft.ir.nodes import Derived
from rulecraft.ir.values import type_of

# Every target takes expressions of this depth, with room for the guards that it adds.
_DEEPEST = 12
_LONGEST_NAME = 48


class LetTable:
    """Gives each value a free name. An expression that is there already is not added again."""

    def __init__(self, top: ir.Model) -> None:
        self.derived = Derived({}, {})
        self._inputs = {column.name: column for column in top.inputs}
        self._taken = {*self._inputs, *(let.name for let in top.lets)}
        self._copies: Counter[str] = Counter()
        self._names: dict[tuple[ir.InputType, ir.Expression], str] = {}

    def add(self, variable: ir.Input, value: ir.Expression, is_users: bool = False) -> str:
        """The value's name: with `is_users` that of the variable, and else one made from it."""
        if isinstance(value, ir.Name) and (not is_users or value.name == variable.name):
            return value.name
        # Blocks are too large and too deep to be hashed. Their makers keep track of them.
        key = None if isinstance(value, ir.Choice | ir.RawScore) else (variable.type, value)
        if key in self._names and not is_users:
            return self._names[key]
        name = variable.name if is_users else self._free(variable.name)
        self.derived.variables[name] = ir.Input(name, variable.type, variable.levels)
        self.derived.definitions[name] = value
        if key is not None:
            self._names.setdefault(key, name)
        return name

    def named(self, value: ir.Expression, name: str) -> ir.Name:
        return ir.Name(self.add(ir.Input(name, self.type_of(value)), value))

    def simple(self, value: ir.Expression, name: str) -> ir.Constant | ir.Name:
        return value if isinstance(value, ir.Constant) else self.named(value, name)

    def shallow(self, value: ir.Expression, name: str) -> ir.Expression:
        """The value as an operand, which needs a name of its own once it has grown deep."""
        return value if depth_of(value) < _DEEPEST else self.named(value, f"part of {name}")

    def resolved(self, name: str) -> str:
        """The name that a chain of lets such as `let a = b` leads to."""
        while isinstance(value := self.derived.definitions.get(name), ir.Name):
            name = value.name
        return name

    def type_of(self, value: ir.Expression) -> ir.InputType:
        match value:
            case ir.Constant(literal):
                return type_of(literal)
            case ir.Name(name):
                return (self._inputs.get(name) or self.derived.variables[name]).type
            case ir.Call(_, arguments):
                return self.type_of(arguments[0])
            case ir.Choice(kind, _):
                return kind
            case ir.Arithmetic() | ir.RawScore():
                return "number"
        return "boolean"

    def _free(self, wanted: str) -> str:
        name = stem = f"{wanted[:_LONGEST_NAME]}"
        while name in self._taken:
            self._copies[stem] += 1
            name = f"{stem} ({self._copies[stem] + 1})"
        self._taken.add(name)
        return name
