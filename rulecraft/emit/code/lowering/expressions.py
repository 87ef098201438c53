"""Conditions and expressions as operations, with every test for a missing value written out."""

from collections.abc import Iterable
from datetime import date

from rulecraft import ir
from rulecraft.emit.code.language import Limits
from rulecraft.emit.code.lowering.functions import Code, Functions, code_of
from rulecraft.emit.code.program import Constant, Expression, Operation, Step, Type, Variable
from rulecraft.ir import nodes
from rulecraft.ir.logic import Test, atoms_in, formula_of, values_of
from rulecraft.ir.phrasing import condition_of
from rulecraft.ir.values import type_of

_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


def as_number(value: ir.Value) -> float:
    """A date as YYYYMMDD, and a boolean as 0 or 1."""
    if isinstance(value, date):
        return float(value.year * 10_000 + value.month * 100 + value.day)
    return float(value)


def family(kind: Type) -> Type:
    """Dates are held as numbers, so they share their operations."""
    return "number" if kind == "date" else kind


class Expressions:
    """Knows the variables so far, and collects the steps of the setup, which computes them."""

    def __init__(self, functions: Functions, limits: Limits) -> None:
        self.variables: dict[str, Variable] = {}
        self.values: list[Variable] = []
        self.setup: list[Code] = []
        self._functions = functions
        self._operation = functions.operation
        self._limits = limits
        self._reserved: set[str] = set()
        # The trees of an ensemble repeat their tests, and these are slow to lower.
        self._compounds: dict[tuple[ir.Condition, bool, bool], Expression] = {}

    def reserve(self, names: Iterable[str]) -> None:
        self._reserved.update(names)

    def new_variable(self, stem: str, kind: Type, length: int = 0) -> Variable:
        """A value that has no name in the rules."""
        while (name := self._functions.new_name(stem)) in self._reserved:
            pass
        return Variable(name, kind, length=length)

    def define(self, variable: Variable, step: Step) -> Variable:
        self.variables[variable.name] = variable
        self.values.append(variable)
        self.setup.append(code_of(step))
        return variable

    def named(self, expression: Expression) -> Variable:
        """The expression in a variable, so that it can be used twice and computed once."""
        if isinstance(expression, Variable):
            return expression
        variable = self.new_variable("term", expression.type)
        return self.define(variable, Step("define", expression, variable))

    def column(self, name: str) -> ir.Input:
        """The variable as the IR's value sets want it."""
        kind = self.variables[name].type
        return ir.Input(name, kind if kind in ("number", "text", "date") else "boolean")

    def value(self, expression: nodes.Expression) -> Expression:
        """Like `lowered`, but a test gives a boolean, which can be mixed with missing ones."""
        return self._storable(self.lowered(expression))

    def _storable(self, value: Expression) -> Expression:
        return self._operation("as_boolean", "boolean", value) if value.type == "truth" else value

    def lowered(self, expression: nodes.Expression) -> Expression:
        match expression:
            case nodes.Constant(value):
                return Constant(value, type_of(value))
            case nodes.Name(name):
                return self.variables[name]
            case nodes.Arithmetic(op, left, right):
                operands = [self.value(left), self.value(right)]
                if operands[0].type == "date":
                    operands = [self._operation("days", "number", each) for each in operands]
                return self._operation(_ARITHMETIC[op], "number", *operands)
            case nodes.Call(function, arguments):
                return self._call(function, [self.value(argument) for argument in arguments])
            case nodes.Relation(left, op, right):
                return self._relation(self.value(left), op, self.value(right))
            case nodes.TextTest(text, op, part):
                name = op.replace(" ", "_")
                return self._operation(name, "truth", self.value(text), self.value(part))
        assert isinstance(expression, ir.Condition)  # The executable form holds no other kind.
        return self.test(expression)

    def _call(self, function: str, arguments: list[Expression]) -> Expression:
        kind = arguments[0].type
        if function not in ("min", "max", "coalesce"):
            return self._operation(function, kind, *arguments)
        name = f"coalesce_{family(kind)}" if function == "coalesce" else function
        while len(arguments) > 1:  # In pairs, so that a long list does not nest deeply.
            pairs = [arguments[at : at + 2] for at in range(0, len(arguments), 2)]
            arguments = [self._operation(name, kind, *two) if two[1:] else two[0] for two in pairs]
        return arguments[0]

    def _relation(self, left: Expression, op: ir.Operator, right: Expression) -> Expression:
        if isinstance(left, Constant):  # Compilers warn of a test between two literals.
            left = self.named(left)
        kind = family(left.type)
        if isinstance(left, Variable) and left == right:  # And of a variable against itself.
            present = self._is_missing(left, negated=True)
            if op in ("=", "<=", ">="):
                return present
            return self._joined("and", [present, self._is_missing(left, negated=False)])
        if kind == "number" and op != "!=":
            return self._operation("equals_number" if op == "=" else op, "truth", left, right)
        sides = [self.named(left), self.named(right)]
        both_present = [self._is_missing(side, negated=True) for side in sides]
        name = f"{'equals' if op == '=' else 'differs'}_{kind}"
        return self._joined("and", [*both_present, self._operation(name, "truth", *sides)])

    def test(self, condition: ir.Condition, negated: bool = False, tidy: bool = True) -> Expression:
        if type(condition) is ir.Compare and condition.op[0] in "<>":  # Nearly every learned test.
            variable = self.variables[condition.input]
            bound = Constant(condition.value, variable.type)
            return self._negated(self._functions.comparison(condition.op, variable, bound), negated)
        if isinstance(condition, ir.Not):
            return self.test(condition.part, not negated, tidy)
        if isinstance(condition, ir.And | ir.Or):
            key = condition, negated, tidy
            if key not in self._compounds:
                self._compounds[key] = self._compound(condition, negated, tidy)
            return self._compounds[key]
        subject: Expression = self.variables[condition.input]
        if subject.type == "truth":
            values = values_of(condition)
            if (True in values) != (False in values):
                return self._negated(subject, (True in values) == negated)
            subject = self._storable(subject)
        if isinstance(condition, ir.IsMissing):
            return self._is_missing(subject, negated != condition.negated)
        if isinstance(condition, ir.Between):
            low = Constant(condition.low, subject.type)
            high = Constant(condition.high, subject.type)
            name = f"{condition.low_op} x {condition.high_op}"
            return self._negated(self._operation(name, "truth", low, subject, high), negated)
        if isinstance(condition, ir.In):
            return self._membership(subject, condition.values, condition.negated, negated)
        return self._membership(subject, (condition.value,), condition.op == "!=", negated)

    def _compound(self, condition: ir.And | ir.Or, negated: bool, tidy: bool) -> Expression:
        atoms = list(atoms_in(condition))
        names = {atom.input for atom in atoms}
        # Linters object to `x = 1 and x = 2` and its kin, which the normal form merges.
        listing = [atom.input for atom in atoms if not _is_bound(atom)]
        if tidy and (len(names) == 1 or len(set(listing)) < len(listing)):
            formula = formula_of(condition)
            if isinstance(formula, Test) and formula.values.missing:
                # The side that lacks the missing values can be said without mentioning them.
                formula, negated = Test(formula.input, ~formula.values), not negated
            plain = condition_of(formula, {name: self.column(name) for name in names})
            return self.test(plain, negated, tidy=False)
        name = "and" if isinstance(condition, ir.And) != negated else "or"
        return self._joined(name, [self.test(part, negated, tidy) for part in condition.parts])

    def _membership(
        self, subject: Expression, values: Iterable[ir.Value], excludes: bool, negated: bool
    ) -> Expression:
        """With `excludes`, the test is that the value is present and not listed."""
        if excludes and subject.type == "text" and self._limits.sets_hold_missing:
            table = self._functions.table("set", "text_set", [*sorted(set(map(str, values))), None])
            return self._operation("in_text" if negated else "not_in_text", "truth", subject, table)
        listed = self.among(subject, values, negated != excludes)
        if not excludes:
            return listed
        missing = self._is_missing(subject, not negated)
        return self._joined("or" if negated else "and", [listed, missing])

    def among(self, subject: Expression, values: Iterable[ir.Value], negated: bool) -> Expression:
        """A missing value is not among any."""
        distinct, kind = list(dict.fromkeys(values)), family(subject.type)
        if len(distinct) <= self._limits.longest_run or kind == "boolean":
            name = f"{'differs' if negated else 'equals'}_{kind}"
            constants = [Constant(value, subject.type) for value in distinct]
            tests = [self._operation(name, "truth", subject, each) for each in constants]
            return self._joined("and" if negated else "or", tests)
        if kind == "text":
            table = self._functions.table("set", "text_set", sorted(map(str, distinct)))
        else:
            table = self._functions.table("set", "number_set", sorted(map(as_number, distinct)))
        return self._operation(f"{'not_in' if negated else 'in'}_{kind}", "truth", subject, table)

    def _is_missing(self, subject: Expression, negated: bool) -> Expression:
        name = f"{'present' if negated else 'missing'}_{family(subject.type)}"
        return self._operation(name, "truth", subject)

    def _negated(self, test: Expression, negated: bool) -> Expression:
        return self._operation("not", "truth", test) if negated else test

    def _joined(self, name: str, parts: list[Expression]) -> Expression:
        flat: list[Expression] = []
        for part in parts:
            flat += part.operands if isinstance(part, Operation) and part.name == name else [part]
        return self._functions.joined(name, flat)


def _is_bound(atom: nodes.Atom) -> bool:
    return isinstance(atom, ir.Between) or (isinstance(atom, ir.Compare) and atom.op[0] in "<>")
