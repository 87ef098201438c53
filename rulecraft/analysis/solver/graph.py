"""The variables that a proof is about, each an input or one operation on earlier variables.

Equal operations on equal operands are one variable. So a let, the same expression written in
place, and the same let in another version of the rules are all known to have one value.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from rulecraft.analysis.solver.cases import CaseLine, Cases
from rulecraft.analysis.solver.intervals import Point, set_of, whole_numbers
from rulecraft.analysis.solver.operations import (
    COMMUTATIVE,
    Binary,
    Fixed,
    Operation,
    Order,
    Total,
    Unary,
    Unequal,
    signs,
)
from rulecraft.analysis.solver.texts import Pattern
from rulecraft.ir import Inline, Input, Name, Operator, Value
from rulecraft.ir.logic import Formula, Test, all_of, any_of
from rulecraft.ir.reading import read_value
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.values import (
    DOMAINS,
    EVERYTHING,
    MISSING,
    PRESENT,
    ValueSet,
    position_of,
    type_of,
)

Row = Mapping[str, Value | None]

_SIGNS = {"<": (-1,), "<=": (-1, 0), "=": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}


class Graph:
    def __init__(self, inputs: Iterable[Input]) -> None:
        self.inputs: dict[str, Input] = {}
        self.operations: dict[str, Operation] = {}  # In dependency order.
        # What a condition may test. A derived variable is described under the user's name for it.
        self.variables: dict[str, Input] = {}
        self.ranges: dict[str, ValueSet] = {}  # No row gives a variable any other value.
        self.unread: dict[str, ValueSet] = {}  # The values of an input that its reading replaces.
        self.whole: set[str] = set()
        self.position: dict[str, int] = {}
        self.tested: dict[str, set[ValueSet]] = defaultdict(set)
        # The order of two variables, which a problem includes whenever it has both of them.
        self.links: list[str] = []
        # The plain evaluator's way to work out a variable, which confirms what a search finds.
        self.evaluators: dict[str, Callable[[Row], Value | None]] = {}
        self._by_operation: dict[Operation, str] = {}
        self._texts: set[str] = set()
        self._namesakes: dict[str, dict[str, tuple[str, Input]]] = defaultdict(dict)
        self._inputs_under: dict[str, frozenset[str]] = {}
        for column in inputs:
            self.add_input(column)

    def add_input(self, column: Input) -> str:
        """The variable is the input's value as read, so it is never one of the markers."""
        name = column.name
        self.inputs[name] = self.variables[name] = column
        self._place(name, frozenset([name]))
        self.ranges[name] = EVERYTHING
        if column.type == "text":
            self._texts.add(name)
        elif column.type in ("date", "boolean"):
            self.whole.add(name)
            self.ranges[name] = set_of([DOMAINS[column.type]], missing=True)
        if replaced := replaced_cells(column):
            self.unread[name] = ValueSet.of(replaced)
            self.ranges[name] = self.tightened(name, self.ranges[name] - self.unread[name])
        return name

    def add(self, operation: Operation) -> str:
        known = self._by_operation.get(operation)
        if known is not None:
            return known
        name = self._by_operation[operation] = self.unused_name(f"#{len(self.operations)}")
        self.operations[name] = operation
        under = [self._inputs_under[operand] for operand in operation.operands]
        self._place(name, frozenset().union(*under))
        if self._gives_text(operation):
            self._texts.add(name)
        elif self._gives_whole_numbers(operation):
            self.whole.add(name)
        self.ranges[name] = self.tightened(name, operation.forward(self.ranges))
        for test in operation.tests() if isinstance(operation, Cases) else ():
            self.tested[test.input].add(test.values)
        return name

    def unused_name(self, name: str) -> str:
        while name in self.position:
            name += "'"
        return name

    def _place(self, name: str, inputs: frozenset[str]) -> None:
        self.position[name] = len(self.position)
        self._inputs_under[name] = inputs

    def _gives_text(self, operation: Operation) -> bool:
        if isinstance(operation, Cases):
            return any(result in self._texts for _, result in operation.lines)
        return isinstance(operation, Fixed) and operation.kind == "text"

    def _gives_whole_numbers(self, operation: Operation) -> bool:
        operands: Iterable[str] = operation.operands
        match operation:
            case Fixed(point=point):
                return isinstance(point, float) and point.is_integer()
            case Order() | Unequal() | Pattern() | Unary(function="floor" | "ceil"):
                return True
            case Binary(op="/") | Unary(function="exp"):
                return False
            case Total(start=start) if not start.is_integer():
                return False
            case Cases(lines=lines):
                results = (result for _, result in lines if result is not None)
                operands = (result for result in results if self.ranges[result] != MISSING)
        return self.whole.issuperset(operands)

    def tightened(self, name: str, values: ValueSet) -> ValueSet:
        return whole_numbers(values) if name in self.whole else values

    def is_text(self, name: str) -> bool:
        return name in self._texts

    def inputs_under(self, name: str) -> frozenset[str]:
        return self._inputs_under[name]

    def cone(self, names: Iterable[str], enter: Callable[[str], Iterable[str]]) -> list[str]:
        """These variables and all that `enter` leads to from them, in dependency order."""
        found = set(names)
        pending = list(found)
        while pending:
            name = pending.pop()
            if name in self.operations:
                fresh = set(enter(name)) - found
                found |= fresh
                pending += fresh
        return sorted(found, key=self.position.__getitem__)

    def under(self, names: Iterable[str]) -> list[str]:
        """These variables and all that they depend on, in dependency order."""
        return self.cone(names, lambda name: self.operations[name].operands)

    def constant(self, value: Value | None) -> str:
        return self.add(Fixed((), point_of(value), None if value is None else type_of(value)))

    def binary(self, op: str, left: str, right: str) -> str:
        if op in COMMUTATIVE and self.position[left] > self.position[right]:
            left, right = right, left
        return self.add(Binary((left, right), op))

    def cases(self, lines: Iterable[CaseLine]) -> str:
        cases = Cases.of(lines)
        results = {result for _, result in cases.lines if result is not None}
        return results.pop() if len(results) == 1 else self.add(cases)

    def truth(self, formula: Formula) -> str:
        """The boolean variable that says whether a formula holds."""
        return self.cases([(0, formula, self.constant(True)), (0, None, self.constant(False))])

    def comparison(self, left: str, op: Operator, right: str) -> Test:
        is_text = self.is_text(left) or self.is_text(right)
        wanted = _SIGNS[op]
        if self.position[left] > self.position[right]:
            left, right = right, left
            wanted = wanted if is_text else tuple(-sign for sign in wanted)
        order = Unequal((left, right)) if is_text else Order((left, right))
        return Test(self.add(order), signs(*wanted))

    def difference(self, left: str, right: str) -> Formula:
        """Holds where two variables differ. A missing value equals only another missing value."""
        if left == right:
            return any_of([])
        one_is_missing = [
            all_of([Test(absent, MISSING), Test(present, PRESENT)])
            for absent, present in ((left, right), (right, left))
        ]
        return any_of([self.comparison(left, "!=", right), *one_is_missing])

    def describe(self, name: str, column: Input, qualifier: str) -> None:
        """Gives a variable the user's name for it. Where one name stands for several variables,
        as a let that two versions define differently, each shows as `qualifier(name)`."""
        if name in self.variables:
            return
        self.variables[name] = column
        namesakes = self._namesakes[column.name]
        namesakes[name] = qualifier, column
        if len(namesakes) > 1 or column.name in self.inputs:
            for variable, (prefix, own) in namesakes.items():
                if prefix:
                    shown = Inline(f"{prefix}({spell_name(own.name)})")
                    shown.expression = Name(own.name)
                    self.variables[variable] = replace(own, name=shown)


def point_of(value: Value | None) -> Point:
    return value if value is None or isinstance(value, str) else position_of(value)


def replaced_cells(column: Input) -> list[Value]:
    """The cells of the input's own type that it reads as something else."""
    cells = [*column.missing, *(text for text, _ in column.spellings)]
    own = (cell for cell in cells if type_of(cell) == column.type)
    return [cell for cell in own if read_value(column, cell) != cell]
