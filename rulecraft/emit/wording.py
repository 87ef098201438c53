"""The small phrases and tables that audit results share."""

import re
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len

from rulecraft.ir import Condition, Inline, Input, IsMissing, Label, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import condition_for, conjunction
from rulecraft.ir.spelling import spell_condition, spell_name, spell_value
from rulecraft.ir.values import EVERYTHING
from rulecraft.support.counting import spell_count

# Characters that break or reorder a line, or that XML cannot hold.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def listed(items: Sequence[str], more: bool = False) -> str:
    items = [*items, "others"] if more else items
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def plain_text(value: Value | Label | None) -> str:
    """A name or value for a picture or a page: in quotes only if it could not be seen without."""
    if not isinstance(value, str):
        return spell_decision(value)
    if value and value == value.strip() and not _UNSEEN.search(value):
        return value
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", spell_value(value))


def spell_cell(name: str, value: Value | None) -> str:
    if value is None:
        return spell_condition(IsMissing(name))
    if isinstance(name, Inline) and isinstance(value, bool):
        return f"{name} is {spell_value(value)}"
    return f"{spell_name(name)} = {spell_value(value)}"


def spell_row(row: Mapping[str, Value | None], names: Iterable[str] | None = None) -> str:
    return ", ".join(spell_cell(name, row[name]) for name in (row if names is None else names))


def spell_example(
    row: Mapping[str, Value | None] | None,
    names: Iterable[str],
    derived: Mapping[str, Value | None],
) -> str:
    """The inputs that matter, and in parentheses the values that the rules derive from them."""
    text = spell_row(row, names) if row else ""
    return f"{text} ({spell_row(derived)})" if text and derived else text


def spell_decision(value: Value | Label | None) -> str:
    return "no decision" if value is None else spell_value(value)


def spell_shares(shares: Mapping[Label, float]) -> str:
    return ", ".join(f"{spell_value(label)} {p:.1%}" for label, p in shares.items() if p)


def spell_counts(counts: Mapping[Label, float]) -> str:
    pairs = (f"{spell_value(label)}: {spell_count(n)}" for label, n in counts.items() if n)
    return "{" + ", ".join(pairs) + "}"


def spell_line(line: int, file: str | None) -> str:
    return f"line {line}" if file is None else f"{file}, line {line}"


def box_condition(box: Possible, inputs: Mapping[str, Input]) -> Condition | None:
    """What a box demands, or None if it holds every row."""
    parts = [condition_for(inputs[name], box[name]) for name in box if box[name] != EVERYTHING]
    return conjunction(parts) if parts else None


def text_table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Indented lines whose columns line up, wide characters too. `align` has a < or > for each."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return [("  " + "  ".join(map(padded, row, widths, align))).rstrip() for row in rows]
