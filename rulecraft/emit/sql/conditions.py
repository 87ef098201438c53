"""Conditions as SQL that is true exactly when they hold.

Where one fails for a missing value, SQL says "unknown", which WHEN takes as it takes "false". Only
`not` would tell the two apart, so it is never written as a plain NOT.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from rulecraft import ir
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.operands import MISSING_BIT, Operands
from rulecraft.emit.sql.survey import Survey, depth_of
from rulecraft.ir.expressions import depth_of as written_depth
from rulecraft.ir.logic import AllOf, Formula, Test, atoms_in, formula_of
from rulecraft.ir.phrasing import condition_for, cut_literal
from rulecraft.ir.values import ValueSet, after

# Engines parse a chain of ANDs into a tree as deep as the chain is long.
_LONGEST_CHAIN = 60
# Past this depth, conditions are arranged for the parser's stack and not for the reader.
_READABLE_DEPTH = 6
_LARGEST_QUICK_CUT = 1e300  # The double after a larger one may be infinity, which is no literal.
# Value sets turn `< 2012-01-01` into `<= 2011-12-31`, and a reviewer looks for the first.
_FROM_NEXT_DAY: dict[ir.Operator, ir.Operator] = {"<=": "<", ">": ">="}
_MIRRORED = {"<": ">", "<=": ">="}


class Clause(NamedTuple):
    sql: str
    joiner: str = ""  # Its outermost operator, if that is AND or OR.


def joined(joiner: str, parts: Sequence[Clause], sparing: bool = False) -> Clause:
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return Clause("1 = 1" if joiner == "AND" else "1 = 0")
    bare = ("", joiner, "AND") if sparing else ("", joiner)
    texts = [part.sql if part.joiner in bare else f"({part.sql})" for part in parts]
    return Clause(grouped(f" {joiner} ", texts), joiner)


def grouped(separator: str, texts: Sequence[str], call: str = "") -> str:
    """The operands of an associative operator, in groups if there are many."""
    while len(texts) > _LONGEST_CHAIN:
        starts = range(0, len(texts), _LONGEST_CHAIN)
        groups = [texts[start : start + _LONGEST_CHAIN] for start in starts]
        texts = [f"{call}({separator.join(g)})" if len(g) > 1 else g[0] for g in groups]
    return separator.join(texts)


def comparison(left: str, op: str, right: str) -> str:
    return f"{left} {'<>' if op == '!=' else op} {right}"


class Conditions:
    def __init__(self, dialect: Dialect, facts: Survey, operands: Operands) -> None:
        self._dialect = dialect
        self._facts = facts
        self._operands = operands
        self._written: dict[Formula, str] = {}
        # Lets such as `debt > 2 * income` that are written out where the rules test them.
        self.in_place: dict[str, Clause] = {}

    def as_written(self, condition: ir.Condition) -> Clause:
        """The condition's own tests, in their order and with their numbers."""
        if written_depth(condition) > _READABLE_DEPTH:
            return self._formula(formula_of(condition))
        if isinstance(condition, ir.Not):
            inner = self.as_written(condition.part).sql
            return Clause(self._dialect.operators.not_true.format(inner))
        if isinstance(condition, ir.And | ir.Or):
            joiner = "AND" if isinstance(condition, ir.And) else "OR"
            return joined(joiner, [self.as_written(part) for part in condition.parts])
        return self._atom(condition)

    def quickest(self, formula: Formula) -> str:
        """The same test in the form that the engine runs fastest."""
        text = self._written.get(formula)
        if text is None:
            text = self._written[formula] = self._formula(formula).sql
        return text

    def _atom(self, atom: ir.Atom) -> Clause:
        if atom.input in self.in_place and atom == ir.Compare(atom.input, "=", True):
            return self.in_place[atom.input]
        value, threshold = self._operands.value(atom.input), self._operands.threshold
        if isinstance(atom, ir.IsMissing):
            return Clause(f"{value} IS NOT NULL" if atom.negated else f"{value} IS NULL")
        if isinstance(atom, ir.Compare):
            return Clause(comparison(value, atom.op, threshold(atom.value)))
        if isinstance(atom, ir.Between):
            low = comparison(value, _MIRRORED[atom.low_op], threshold(atom.low))
            high = comparison(value, atom.high_op, threshold(atom.high))
            return Clause(f"{low} AND {high}", "AND")
        # An engine gives a list one type. For a mix, that could be a decimal that loses digits.
        is_uniform = all(
            self._dialect.is_plain(item) and item.is_integer()
            for item in atom.values
            if isinstance(item, float)
        )
        listed = ", ".join(map(threshold if is_uniform else self._operands.literal, atom.values))
        return Clause(f"{value} {'NOT IN' if atom.negated else 'IN'} ({listed})")

    def _formula(self, formula: Formula) -> Clause:
        if isinstance(formula, Test):
            column, values = self._facts.variables[formula.input], formula.values
            quick = self._facts.is_large and self._quick_test(column, values)
            return Clause(quick) if quick else self._test(column, values)
        is_deep = depth_of(formula) > _READABLE_DEPTH // 2
        parts = sorted(formula.parts, key=depth_of, reverse=True) if is_deep else formula.parts
        joiner = "AND" if isinstance(formula, AllOf) else "OR"
        return joined(joiner, [self._formula(part) for part in parts], sparing=is_deep)

    def _quick_test(self, column: ir.Input, values: ValueSet) -> str | None:
        """The forms that are quicker to run than to read."""
        if column.type == "text" and (coded := self._operands.bits(column)):
            sql, bits = coded
            mask = sum(bits[text] for text in values.texts)
            if values.missing != values.base:
                mask += MISSING_BIT
            return f"({sql} & {mask}) {'=' if values.base else '<>'} 0"
        is_one_sided = column.type == "number" and len(values.cuts) == 1 and not values.missing
        if is_one_sided and abs(values.cuts[0]) < _LARGEST_QUICK_CUT:
            return self._one_comparison(column, values.cuts[0], is_above=not values.base)
        return None

    def _one_comparison(self, column: ir.Input, cut: float, is_above: bool) -> str | None:
        """`x <= cut` or `x > cut`, on a number from which NaN has not been taken out."""
        ordered = self._operands.ordered(column, negated=is_above)
        if ordered is None:
            return None
        # Ensembles gain from one operator throughout. A tree keeps the shorter number.
        is_cut = not is_above if self._facts.ensembles else cut_literal(cut, "number")[1]
        limit, op = cut if is_cut else after(cut, "number"), "<" if is_cut == is_above else "<="
        return f"{ordered} {op} {self._dialect.number(0.0 - limit if is_above else limit)}"

    def _test(self, column: ir.Input, values: ValueSet) -> Clause:
        if not values:  # It never holds, but a table that lacks the column is still an error.
            return self.as_written(condition_for(column, values))
        atoms = atoms_in(condition_for(column, values))
        return joined("OR", [self._atom(self._with_written_days(atom)) for atom in atoms])

    def _with_written_days(self, atom: ir.Atom) -> ir.Atom:
        if not (isinstance(atom, ir.Compare) and isinstance(atom.value, date)):
            return atom
        if atom.op not in _FROM_NEXT_DAY or atom.value in self._facts.dates:
            return atom
        return ir.Compare(atom.input, _FROM_NEXT_DAY[atom.op], atom.value + timedelta(1))
