"""Breaks lists of spelled items into lines."""

from collections.abc import Iterable, Sequence

LINE_WIDTH = 88


def filled(items: Iterable[str], margin: str) -> str:
    """Items with commas after them, on as few lines as fit. The first line has no margin."""
    room = LINE_WIDTH - len(margin.expandtabs(4))
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) >= room:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"\n{margin}".join(line[:-1] for line in lines)


def bracketed(items: Sequence[str], margin: str, indent: str, used: int) -> str:
    """What goes between two brackets, where the rest of the line has `used` characters."""
    if used + sum(len(item) + 2 for item in items) <= LINE_WIDTH + 2 or not items:
        return ", ".join(items)
    return f"\n{margin}{indent}{filled(items, margin + indent)}\n{margin}"


def packed(values: Iterable[float | str | None]) -> list[str]:
    """A table as pieces of one text, which a program splits again when it is loaded.

    Each value ends in `|`. In a text, `~p` stands for `|` and `~t` for `~`; `~n` is a missing one.
    """
    whole = "".join([f"{_packed(value)}|" for value in values])
    return [whole[at : at + LINE_WIDTH] for at in range(0, len(whole), LINE_WIDTH)] or [""]


def _packed(value: float | str | None) -> str:
    if value is None:
        return "~n"
    if isinstance(value, str):
        return value.replace("~", "~t").replace("|", "~p")
    return repr(value).removesuffix(".0").replace("inf", "Infinity").replace("nan", "NaN")
