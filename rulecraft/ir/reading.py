"""What a cell stands for, by what its input states about how it is read."""

from typing import Any

from rulecraft.ir.nodes import Input

_BOOLEAN_WORDS = {
    "true": True, "false": False, "yes": True, "no": False,
    "t": True, "f": False, "y": True, "n": False,
}  # fmt: skip


def read_value(column: Input, cell: Any) -> Any:
    """The cell after the input's missing markers and spellings. Other cells pass as they are."""
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool) and column.type == "text":
        return boolean_levels(column).get(cell, cell)
    if cell in column.missing:
        return None
    if isinstance(cell, str):
        return next((value for text, value in column.spellings if text == cell), cell)
    return cell


def boolean_levels(column: Input) -> dict[bool, str]:
    """The level that a boolean cell stands for, where a text input holds yes and no.

    Loaders such as DuckDB's turn such a column into booleans. The result is empty unless every
    level is a word for true or false, with at most one of each. It may lack one of the two.
    """
    meanings = [_BOOLEAN_WORDS.get(level.strip().lower()) for level in column.levels]
    levels = {
        meaning: level
        for meaning, level in zip(meanings, column.levels, strict=True)
        if meaning is not None
    }
    return levels if len(levels) == len(column.levels) else {}
