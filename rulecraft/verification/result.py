"""What `verify` found, as data and as text."""

from dataclasses import asdict, dataclass
from typing import Any

from rulecraft.emit.wording import spell_row, text_table
from rulecraft.ir import Value
from rulecraft.ir.spelling import spell_name


@dataclass(frozen=True)
class Mismatch:
    """A row on which a target differs from the evaluator."""

    origin: str  # "data row 3" or "built row 17", counting from 1.
    row: dict[str, Value | None]
    what: str  # "prediction", "rule", "scores", "probabilities", "output limit" or "reason 1"
    expected: Any
    found: Any
    test: str | None  # The test where the paths diverge, if one test explains the answer.


@dataclass(frozen=True)
class TargetResult:
    target: str
    rows: int  # Those that were compared.
    mismatches: int = 0
    skipped: int = 0  # Those that the target cannot take, such as infinity on MySQL.
    rules_covered: int = 0
    examples: tuple[Mismatch, ...] = ()
    error: str | None = None  # Why the target did not run.
    note: str | None = None

    @property
    def ok(self) -> bool:
        return self.mismatches == 0 and self.error is None


@dataclass(frozen=True)
class TableColumn:
    """A column of the user's table, beside the input that it feeds."""

    name: str
    input_type: str
    column_type: str | None  # As the engine names it. None if the table lacks the column.
    fault: str | None


@dataclass(frozen=True)
class Verification:
    targets: tuple[TargetResult, ...]
    data_rows: int
    built_rows: int
    rules: int
    rules_covered: int
    tests: int
    tests_probed: int
    sampled: bool
    # Spellings in a data file that rulecraft read as known ones, and that SQL and Python will not.
    spellings: tuple[str, ...] = ()
    columns: tuple[TableColumn, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        has_fault = self.spellings or any(column.fault for column in self.columns)
        return all(target.ok for target in self.targets) and not has_fault

    @property
    def mismatches(self) -> int:
        return sum(target.mismatches for target in self.targets)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "mismatches": self.mismatches, **asdict(self)}

    def __str__(self) -> str:
        lines = [*self._coverage(), "", *self._table()]
        for target in self.targets:
            lines += _details(target)
        if self.columns:
            rows = [
                [spell_name(c.name), c.input_type, c.column_type or "", c.fault or ""]
                for c in self.columns
            ]
            lines += ["", *text_table([["Column", "Input", "Type", ""], *rows], "<<<<")]
        if self.notes:
            lines += ["", *self.notes]
        if self.spellings:
            lines += ["", "Generated Python and SQL compare exactly, so they would miss these:"]
            lines += [f"  {spelling}" for spelling in self.spellings]
        return "\n".join([*lines, "", "OK: every target agrees." if self.ok else "FAILED."])

    __repr__ = __str__

    def _coverage(self) -> list[str]:
        lines = [
            f"Rows: {self.built_rows:,} built from the rules, {self.data_rows:,} from data.",
            f"They reach {self.rules_covered:,} of {self.rules:,} rules, and probe the edges of "
            f"{self.tests_probed:,} of {self.tests:,} tests.",
        ]
        if self.sampled:
            lines.append(
                "The model is large, so this is a sample. max_rows (--max-rows) widens it."
            )
        return lines

    def _table(self) -> list[str]:
        rows = [["Target", "Rows", "Mismatches", "Rules covered"]]
        for each in self.targets:
            mismatches = f"{each.mismatches:,}" if each.rows else "not run"
            rows.append([each.target, f"{each.rows:,}", mismatches, f"{each.rules_covered:,}"])
        return text_table(rows, "<>>>")


def _details(target: TargetResult) -> list[str]:
    lines = [f"{target.target}: {text}" for text in (target.error, target.note) if text]
    for each in target.examples:
        lines += [
            f"{target.target}, {each.origin}: {each.what} {each.found!r}, not {each.expected!r}",
            f"  row: {spell_row(each.row)}",
            f"  the paths diverge at: {each.test}" if each.test else "  no single test explains it",
        ]
    return ["", *lines] if lines else []
