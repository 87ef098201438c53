"""Names, literals, comments and conditions as generated Python spells them."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date

from rulecraft.ir import And, Between, Compare, Condition, In, Input, Label, Not, Or, Value
from rulecraft.ir.logic import Test, atoms_in, formula_of
from rulecraft.ir.phrasing import condition_for

LINE_WIDTH = 88
# Names that start with an underscore are the module's own too.
_RESERVED = {
    *keyword.kwlist,
    *(name for name, it in vars(builtins).items() if getattr(it, "__module__", "") == "builtins"),
    *("row", "math", "scores", "share", "shares", "label", "added", "CLASSES"),
    *("l", "I", "O"),  # Linters reject these as hard to read.
}
# Comments that linters, formatters and type checkers would obey.
_DIRECTIVE = re.compile(r"(?i)(^|#)(\s*)(?=noqa|(?:type|mypy|ruff|flake8|fmt|isort|yapf)\s*:)")
# mypy recurses once for each operand of `and` and `or`.
_LONGEST_CHAIN = 32


def escaped(text: str) -> str:
    """The text as it stands between double quotes, with every invisible character spelled out."""
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    if text.isprintable():
        return text
    return "".join([char if char.isprintable() else repr(char)[1:-1] for char in text])


def literal(value: Value | Label | None) -> str:
    if isinstance(value, str):
        return f'"{escaped(value)}"'
    if isinstance(value, date):
        return f"{value.year}_{value.month:02}_{value.day:02}"
    return repr(value)


def tuple_of(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def remark(text: str) -> str:
    """Text that is safe in a comment or a docstring: one line, and no directive."""
    return _DIRECTIVE.sub(r"\1\2~", escaped(text))


def filled(items: Iterable[str], indent: int) -> str:
    """Items with commas after them, on as few lines as fit. The first line is not indented."""
    lines = [""]
    for item in items:
        if lines[-1] and indent + len(lines[-1]) + len(item) >= LINE_WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"\n{' ' * indent}".join(line[:-1] for line in lines)


def bracketed(items: Sequence[str], indent: int, used: int, suffix: str = "") -> str:
    """What goes between two brackets, where the rest of the line has `used` characters."""
    items = [item + suffix for item in items]
    flat = ", ".join(items)
    if used + len(flat) <= LINE_WIDTH:
        return flat
    return f"\n{' ' * (indent + 4)}{filled(items, indent + 4)}\n{' ' * indent}"


def variable_names(names: Sequence[str], taken: Iterable[str]) -> dict[str, str]:
    """A distinct identifier for each name. Names that are usable as they are keep themselves."""
    reserved = _RESERVED.union(taken)
    wanted = {name: _identifier(name) for name in names}
    chosen = {name: name for name in names if wanted[name] == name and name not in reserved}
    used = reserved.union(chosen)
    last_number: dict[str, int] = {}
    for name, stem in wanted.items():
        if name not in chosen:
            candidate = f"{stem}_" if stem in reserved else stem
            while candidate in used:
                last_number[stem] = last_number.get(stem, 1) + 1
                candidate = f"{stem}_{last_number[stem]}"
            chosen[name] = candidate
            used.add(candidate)
    return {name: chosen[name] for name in names}


def _identifier(name: str) -> str:
    # Python compares identifiers in this normal form, so `ｘ` and `x` are one variable.
    normal = unicodedata.normalize("NFKC", name)
    kept = [char if f"x{char}".isidentifier() and char.isprintable() else " " for char in normal]
    stem = "_".join("".join(kept).split()).lstrip("_")
    return stem if stem.isidentifier() else f"input_{stem}".rstrip("_")


class Conditions:
    """Spells conditions on variables that hold what the template's readers give.

    A missing number or date is NaN, which fails every comparison but `!=`. So `not x > 3` takes
    missing values along at no cost. A missing text or boolean is None.
    """

    def __init__(self, inputs: Sequence[Input], variables: dict[str, str]) -> None:
        self._inputs = {column.name: column for column in inputs}
        self._variables = variables
        # Sets too long for a line, by their members, and the constants that hold them.
        self.sets: dict[tuple[str, ...], str] = {}

    def spell(self, condition: Condition) -> str:
        return self._spell(condition, False, tidy=True)[0]

    def _spell(self, condition: Condition, negated: bool, tidy: bool) -> tuple[str, str]:
        """The text, and the `and` or `or` that joins its parts, if it has any."""
        if isinstance(condition, Compare) and condition.op[0] in "<>":
            name, value = self._variables[condition.input], literal(condition.value)
            return f"{'not ' * negated}{name} {condition.op} {value}", ""
        if isinstance(condition, Not):
            return self._spell(condition.part, not negated, tidy)
        if isinstance(condition, And | Or):
            return self._compound(condition, negated, tidy)
        name = self._variables[condition.input]
        if isinstance(condition, Between):
            low, high = literal(condition.low), literal(condition.high)
            return (
                f"{'not ' * negated}{low} {condition.low_op} {name} {condition.high_op} {high}",
                "",
            )
        if isinstance(condition, Compare):
            condition = In(condition.input, (condition.value,), condition.op == "!=")
        uses_nan = self._inputs[condition.input].type in ("number", "date")
        if not isinstance(condition, In):
            return _is_missing(name, uses_nan, negated != condition.negated), ""
        listed = condition.values
        if not condition.negated:
            return self._among(name, listed, negated), ""
        if not uses_nan:
            return self._among(name, (*listed, None), not negated), ""
        word = "or" if negated else "and"
        missing = _is_missing(name, uses_nan, not negated)
        return f"{self._among(name, listed, not negated)} {word} {missing}", word

    def _compound(self, condition: And | Or, negated: bool, tidy: bool) -> tuple[str, str]:
        if tidy and len({atom.input for atom in atoms_in(condition)}) == 1:
            test = formula_of(condition)
            if isinstance(test, Test):
                # Whichever side lacks the missing values can be said without mentioning them.
                values = ~test.values if test.values.missing else test.values
                plain = condition_for(self._inputs[test.input], values)
                return self._spell(plain, negated != test.values.missing, tidy=False)
        word = "and" if isinstance(condition, And) != negated else "or"
        spelled = [self._spell(part, negated, tidy) for part in condition.parts]
        parts = [text if joint in ("", word) else f"({text})" for text, joint in spelled]
        while len(parts) > _LONGEST_CHAIN:
            starts = range(0, len(parts), _LONGEST_CHAIN)
            parts = ["(" + f" {word} ".join(parts[at : at + _LONGEST_CHAIN]) + ")" for at in starts]
        return f" {word} ".join(parts), word

    def _among(self, name: str, values: Iterable[Value | None], negated: bool) -> str:
        members = tuple(map(literal, dict.fromkeys(values)))
        if len(members) == 1:
            if members[0] in ("True", "False", "None"):
                return f"{name} is {'not ' * negated}{members[0]}"
            return f"{name} {'!=' if negated else '=='} {members[0]}"
        listed = "{" + ", ".join(members) + "}"
        if len(listed) > LINE_WIDTH:
            listed = self.sets.setdefault(members, f"_SET_{len(self.sets) + 1}")
        return f"{name} {'not ' * negated}in {listed}"


def _is_missing(name: str, uses_nan: bool, negated: bool) -> str:
    return (
        f"{'not ' * negated}math.isnan({name})" if uses_nan else f"{name} is {'not ' * negated}None"
    )
