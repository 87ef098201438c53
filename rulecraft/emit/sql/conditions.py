"""Conditions as SQL that is true exactly when they hold.

Nothing is ever negated once written, so it does no harm that SQL says "unknown" for "false".
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from rulecraft.emit.sql.dialect import Dialect, NotANumber
from rulecraft.emit.sql.operands import MISSING_BIT, Operands
from rulecraft.emit.sql.survey import Survey, depth_of
from rulecraft.ir import Atom, Between, Compare, In, Input, IsMissing, Value
from rulecraft.ir.logic import AllOf, Formula, Test, atoms_in
from rulecraft.ir.phrasing import condition_for, cut_literal
from rulecraft.ir.values import ValueSet, after

# Engines parse a chain of ANDs into a tree as deep as the chain is long.
_LONGEST_CHAIN = 60
# Past this depth, conditions are arranged for the parser's stack and not for the reader.
_READABLE_DEPTH = 3
_LARGEST_EXACT_INTEGER = 2.0**53
# Value sets turn `< 2012-01-01` into `<= 2011-12-31`, and a reviewer looks for the first.
_FROM_NEXT_DAY = {"<=": "<", ">": ">="}
_LOOKS_NUMERIC = re.compile(r"\s*[-+]?[.]?\d")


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


class Conditions:
    def __init__(self, dialect: Dialect, facts: Survey, operands: Operands) -> None:
        self._dialect = dialect
        self._facts = facts
        self._operands = operands
        self._ordered = cache(lambda name, negated: operands.ordered(facts.inputs[name], negated))
        self._written: dict[Formula, str] = {}

    def sql(self, formula: Formula) -> str:
        text = self._written.get(formula)
        if text is None:
            text = self._written[formula] = self._formula(formula).sql
        return text

    def _formula(self, formula: Formula) -> Clause:
        if isinstance(formula, Test):
            column, values = self._facts.inputs[formula.input], formula.values
            quick = self._facts.is_large and self._quick_test(column, values)
            return Clause(quick) if quick else self._test(column, values)
        is_deep = depth_of(formula) > _READABLE_DEPTH
        parts = sorted(formula.parts, key=depth_of, reverse=True) if is_deep else formula.parts
        joiner = "AND" if isinstance(formula, AllOf) else "OR"
        return joined(joiner, [self._formula(part) for part in parts], sparing=is_deep)

    def _quick_test(self, column: Input, values: ValueSet) -> str | None:
        """The forms that are quicker to run than to read."""
        if column.type == "text" and (coded := self._operands.bits(column)):
            sql, bits = coded
            mask = sum(bits[text] for text in values.texts)
            mask += MISSING_BIT * (values.missing != values.base)
            return f"({sql} & {mask}) {'=' if values.base else '<>'} 0"
        is_one_sided = column.type == "number" and len(values.cuts) == 1 and not values.missing
        if is_one_sided and _is_moderate(values):
            return self._one_comparison(column, values.cuts[0], is_above=not values.base)
        return None

    def _one_comparison(self, column: Input, cut: float, is_above: bool) -> str | None:
        """`x <= cut` or `x > cut`, with no separate test for NaN."""
        following, nan = after(cut, "number"), self._dialect.nan
        if staged := self._ordered(column.name, is_above):
            # Ensembles gain from one operator throughout. A tree keeps the shorter number.
            is_cut = not is_above if self._facts.ensembles else cut_literal(cut, "number")[1]
            limit, op = cut if is_cut else following, "<" if is_cut == is_above else "<="
            return f"{staged} {op} {self._dialect.number(0.0 - limit if is_above else limit)}"
        if is_above and nan and nan.at_least and (inline := self._operands.inline(column)):
            low, minus_low = self._threshold(following), self._threshold(-following)
            return nan.at_least.format(x=inline, low=low, minus_low=minus_low)
        return None

    def _test(self, column: Input, values: ValueSet) -> Clause:
        operands, is_complete = self._operands, self._dialect.readings[column.type].complete
        present = values.with_missing(False)
        atoms = list(atoms_in(condition_for(column, present))) if present else []
        inline = (is_complete or _is_simple(column, values, atoms)) and operands.inline(column)
        sql, number = (
            (inline, self._threshold) if inline else (operands.exact(column), self._dialect.number)
        )
        nan = self._dialect.nan if inline and column.type == "number" else None
        nullable = operands.column(column.name) if inline and column.type == "text" else sql
        parts = [
            Clause(f"{nullable} IS NOT NULL")
            if isinstance(atom, IsMissing)
            else self._atom(atom, sql, number)
            for atom in atoms
        ]
        takes_nan = nan is not None and _takes_nan(nan, present, atoms)
        if values.missing:
            parts.append(Clause(f"{nullable} IS NULL"))
            if nan and not takes_nan:
                parts.append(Clause(nan.absent.format(sql)))
        elif nan and takes_nan:
            return joined("AND", [joined("OR", parts), Clause(nan.present.format(sql))])
        elif not parts:  # It never holds, but a table that lacks the column is still an error.
            return Clause(f"{nullable} IS NULL AND 1 = 0", "AND")
        return joined("OR", parts)

    def _threshold(self, number: float) -> str:
        return self._dialect.threshold.format(self._dialect.number(number))

    def _atom(
        self, atom: Compare | Between | In, sql: str, number: Callable[[float], str]
    ) -> Clause:
        dialect = self._dialect

        def literal(value: Value) -> str:
            if isinstance(value, str):
                return dialect.key(value)
            return dialect.date.format(value) if isinstance(value, date) else number(value)

        def compared(op: str, value: Value) -> str:
            if isinstance(value, date) and op in _FROM_NEXT_DAY and value not in self._facts.dates:
                op, value = _FROM_NEXT_DAY[op], value + timedelta(1)
            return f"{sql} {op} {literal(value)}"

        if isinstance(atom, Compare):
            if isinstance(atom.value, bool):
                return Clause((dialect.true_test if atom.value else dialect.false_test).format(sql))
            return Clause(compared(atom.op.replace("!=", "<>"), atom.value))
        if isinstance(atom, Between):
            low = compared(atom.low_op.replace("<", ">"), atom.low)
            return Clause(f"{low} AND {compared(atom.high_op, atom.high)}", "AND")
        listed = ", ".join(map(literal, atom.values))
        return Clause(f"{sql} {'NOT IN' if atom.negated else 'IN'} ({listed})")


def _is_simple(column: Input, values: ValueSet, atoms: list[Atom]) -> bool:
    """Whether a test comes out right on a column whose type has not been settled by a cast."""
    if column.type == "text":
        return not any(map(_LOOKS_NUMERIC.match, values.texts))
    if not values.cuts or any(isinstance(atom, In) for atom in atoms):
        return False
    if column.type == "boolean":
        return not values.missing
    return _is_moderate(values)


def _is_moderate(values: ValueSet) -> bool:
    """Whether an integer falls on the same side of each cut as the double nearest to it."""
    return max(-values.cuts[0], values.cuts[-1]) < _LARGEST_EXACT_INTEGER - 1


def _takes_nan(nan: NotANumber, present: ValueSet, atoms: list[Atom]) -> bool:
    """Whether the engine finds these atoms true of NaN."""
    if nan.order == "highest":
        return present.base != (len(present.cuts) % 2 == 1)
    return any(
        atom.op == "!=" if isinstance(atom, Compare) else getattr(atom, "negated", False)
        for atom in atoms
    )
