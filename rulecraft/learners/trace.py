"""Why each split of a single tree won: what a learner records, and how it is shown."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

from rulecraft.ir import Input
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.spelling import spell_condition, spell_name, spell_text
from rulecraft.ir.values import ValueSet

if TYPE_CHECKING:
    import pandas as pd

_MOST_LEVELS_SHOWN = 8
_HEADINGS = {
    "impurity_after": "after",
    "gain": "gain",
    "gain_ratio": "gain ratio",
    "statistic": "statistic",
    "degrees_of_freedom": "df",
    "p_value": "p",
    "adjusted_p_value": "adjusted p",
}


@dataclass(frozen=True)
class Candidate:
    """One column's best split of a node. A learner fills in the measures that it uses."""

    column: str
    split: str
    gain: float | None = None
    impurity_after: float | None = None  # The weighted mean over the branches.
    gain_ratio: float | None = None
    statistic: float | None = None  # Chi-square, or F.
    degrees_of_freedom: int | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None
    note: str = ""  # Why it could not be chosen, if that is not plain from the figures.


@dataclass(frozen=True)
class NodeTrace:
    """A node of the tree. A trace lists nodes depth first, each before its children."""

    depth: int
    branch: str  # The condition that leads here from the parent; empty at the root.
    rows: float
    criterion: str  # What `impurity` measures: "gini", "entropy" (in bits), "squared_error" …
    impurity: float
    candidates: tuple[Candidate, ...] = ()
    chosen: str | None = None  # The column that was split on, or None at a leaf.
    note: str = ""


class Trace(tuple[NodeTrace, ...]):
    """The nodes of one tree. Printing it gives the text form."""

    def to_text(self) -> str:
        """A heading per node, and under it the candidates, with `*` beside the winner."""
        lines = []
        for number, node in enumerate(self, 1):
            # Past some depth, indenting further would only push the text off the screen.
            indent = "  " * min(node.depth, 20)
            lines.append(indent + _heading(number, node))
            lines += [f"{indent}  {line}" for line in _candidate_table(node)]
        return "\n".join(lines) + "\n"

    def to_frame(self) -> "pd.DataFrame":
        """One row per node and candidate. A node with no candidates has one row."""
        import pandas as pd

        records = []
        ancestors: list[int] = []
        for number, node in enumerate(self, 1):
            ancestors[node.depth :] = [number]
            parent = ancestors[-2] if len(ancestors) > 1 else 0
            head = (number, parent, node.depth, node.branch, node.rows, node.impurity)
            records += [
                (*head, found.column == node.chosen, *asdict(found).values())
                for found in node.candidates
            ] or [(*head, False, *[None] * len(fields(Candidate)))]
        names = ["node", "parent", "depth", "branch", "rows", "impurity", "chosen"]
        frame = pd.DataFrame(records, columns=names + [field.name for field in fields(Candidate)])
        return frame.drop(columns=[name for name in _HEADINGS if frame[name].isna().all()])

    def __str__(self) -> str:
        return self.to_text()


def range_text(column: Input, above: float | None, upto: float | None) -> str:
    """`above < column <= upto` in rule syntax, or for ordered text that band. None is no bound."""
    if column.type == "text":
        first = 0 if above is None else int(above) + 1
        return levels_text(
            column, range(first, len(column.levels) if upto is None else int(upto) + 1)
        )
    cuts = [cut for cut in (above, upto) if cut is not None]
    values = ValueSet.from_cuts(above is None, map(float, cuts), column.type)
    return spell_condition(condition_for(column, values))


def levels_text(column: Input, codes: Iterable[int]) -> str:
    """That a text input is among these levels. A long list is cut short."""
    codes = list(codes)
    shown = [spell_text(column.levels[code]) for code in codes[:_MOST_LEVELS_SHOWN]]
    if len(codes) == 1:
        return f"{spell_name(column.name)} = {shown[0]}"
    if len(codes) > len(shown):
        shown.append(f"… {len(codes) - len(shown):,} more")
    return f"{spell_name(column.name)} in ({', '.join(shown)})"


def _heading(number: int, node: NodeTrace) -> str:
    verdict = "leaf" if node.chosen is None else f"split on {spell_name(node.chosen)}"
    if node.note:
        verdict += f" ({node.note})"
    rows = "row" if node.rows == 1 else "rows"
    return (
        f"[{number}] {node.branch or 'root'}: {round(node.rows, 2):,.10g} "
        f"{rows}, {node.criterion.replace('_', ' ')} "
        f"{_figure(node.impurity)}, {verdict}"
    )


def _candidate_table(node: NodeTrace) -> list[str]:
    if not node.candidates:
        return []
    used = [key for key in _HEADINGS if any(getattr(c, key) is not None for c in node.candidates)]
    table = [[" ", "column", *[_HEADINGS[key] for key in used], "best split"]]
    for found in node.candidates:
        mark = "*" if found.column == node.chosen else " "
        figures = [_figure(getattr(found, key)) for key in used]
        remark = f"{found.split} ({found.note})".lstrip() if found.note else found.split
        table.append([mark, spell_name(found.column), *figures, remark])
    widths = [max(map(_width, cells)) for cells in zip(*table, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in table
    ]


def _figure(value: float | None) -> str:
    if value is None or isinstance(value, int):
        return "-" if value is None else str(value)
    return f"{value:.2e}" if 0 < abs(value) < 0.001 else f"{value + 0.0:.3f}"


def _width(text: str) -> int:
    """Columns on a terminal, where a kanji takes two."""
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)
