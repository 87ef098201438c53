"""Shows where two sets of rules decide differently, or proves that they never do."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rulecraft.analysis.diff.declarations import declaration_notes
from rulecraft.analysis.diff.describe import describe
from rulecraft.analysis.diff.proof import RulePair
from rulecraft.analysis.diff.result import Change, DiffResult, Rename, Side, Swap, Transition
from rulecraft.analysis.diff.searches import Search, Searches
from rulecraft.analysis.diff.versions import Version, disputed_cells, joint_inputs
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.regions import Budget, OutOfBudget
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.analysis.solver.graph import Graph
from rulecraft.errors import ModelError, ParameterError
from rulecraft.ir import Label, Value
from rulecraft.runtime.arguments import budget_steps, require_count, require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.garbage import collector_paused

if TYPE_CHECKING:
    from rulecraft.analysis.diff.counting import RowComparison

__all__ = ["Change", "DiffResult", "Rename", "Side", "Swap", "Transition", "diff", "joint_inputs"]

REGIONS_LISTED = 100

_Row = dict[str, Value | None]


@collector_paused()
def diff(
    old: RunnableModel,
    new: RunnableModel,
    data: Any = None,
    y: Any = None,
    *,
    positive: Label | None = None,
    limit: int = REGIONS_LISTED,
    budget: int | None = None,
) -> DiffResult:
    """Compare two versions, and all that they use, over every possible row.

    It lists at most `limit` regions: with `data`, those with the most rows first. What `budget`
    steps do not settle is undecided, and so is a comparison with an ensemble that finds nothing.

    `y` is what happened to each row of the data, or the name of that column; by default the column
    named as a target of two labels, if there is one. With it, `.swaps` has the rate of the outcome
    `positive` (by default the rarest) for each pair of an old and a new decision.
    """
    require_rules("diff", old, new)
    require_count("limit", limit)
    if bool(old.classes) != bool(new.classes):
        raise ModelError(
            "One version predicts labels and the other a number, so they cannot agree."
        )
    if (y is not None or positive is not None) and (data is None or not old.classes):
        raise ParameterError("y and positive go with data, for rules that give labels.")
    comparison = _Comparison(old, new, limit, budget_steps(budget, old, new))
    if data is None:
        return comparison.result(None)
    from rulecraft.analysis.diff import counting  # A proof needs no NumPy or numba.

    seen = counting.compare_data(old, new, data, y)
    return counting.with_counts(comparison.result(seen), seen, positive)


class _Comparison:
    def __init__(self, old: RunnableModel, new: RunnableModel, limit: int, steps: int) -> None:
        self.old, self.new, self.limit, self.steps = old, new, limit, steps
        graph = Graph(joint_inputs(old.ir, new.ir).values())
        self.versions = (
            Version(graph, numbered(old.ir), "old"),
            Version(graph, numbered(new.ir), "new"),
        )
        self.solver, self.budget = Solver(graph), Budget(steps)
        self.searches = Searches(*self.versions, self.solver, limit, self.budget)
        pairing = self.searches.pairing
        self.by_name = [{rule.name: rule for rule in side} for side in (pairing.old, pairing.new)]
        self.notes = declaration_notes(*self.versions)

    def result(self, seen: RowComparison | None) -> DiffResult:
        sure, unsure = self.searches.decisions()
        examples = {pair: self.solver.example(found) for pair, found in sure.by_names().items()}
        # The graph knows typed values only, so a text in a column of another type needs rows.
        disputed = self._disputed_texts()
        proven = sure.proves_none and unsure.proves_none and not disputed
        n_built = 0
        if disputed or not unsure.proves_none:
            n_built = self._add_built_examples(examples, unsure, disputed)
        counts = Counter[RulePair]() if seen is None else seen.by_rules
        pairs = list(dict.fromkeys([*(pair for pair, _ in counts.most_common()), *examples]))
        witnesses = sure.by_names()
        result = DiffResult(
            False if pairs else (proven or None),
            None,
            [self._change(p, witnesses.get(p), examples.get(p), seen) for p in pairs[: self.limit]],
            [],
            unsure.proves_none and not (sure.more or sure.stopped or disputed),
            self.notes,
            n_built,
            renamed=self.searches.renamed(),
        )
        result = self._with_lesser_changes(result, seen)
        self._note_limits(sure.more or len(pairs) > self.limit, n_built)
        return result

    def _with_lesser_changes(self, result: DiffResult, seen: RowComparison | None) -> DiffResult:
        """Adds the regions that keep their decision, but not all that goes with it."""
        fields: dict[str, Any] = {}
        for kind, changes, search in (
            ("probabilities", "probability_changes", self.searches.probabilities()),
            ("outputs", "output_changes", self.searches.outputs()),
            ("reasons", "reason_changes", self.searches.reasons()),
        ):
            counts = None if seen is None else seen.kept_decision(kind)
            fields[changes] = [
                describe(
                    kind,
                    old,
                    new,
                    self.versions,
                    self.solver,
                    found,
                    None,
                    is_exact,
                    None if counts is None else counts[old.name, new.name],
                )
                for old, new, found, is_exact in search.found
            ]
            same = False if search.found or counts else search.proves_none or None
            if kind == "probabilities" and same is not False and not result.equivalent:
                same = result.equivalent  # Another decision has other probabilities too.
            fields[f"same_{kind}"] = same
        return replace(result, **fields)

    def _disputed_texts(self) -> list[tuple[str, Value]]:
        later = {column.name: column for column in self.new.inputs}
        return [
            (column.name, cell)
            for column in self.old.inputs
            if column.type != "text" and later.get(column.name, column).type == column.type
            for cell in disputed_cells(column, later.get(column.name, column))
            if isinstance(cell, str)
        ]

    def _add_built_examples(
        self, examples: dict[RulePair, _Row], unsure: Search, disputed: list[tuple[str, Value]]
    ) -> int:
        from rulecraft.analysis.diff.counting import compare_rows
        from rulecraft.analysis.diff.rows import built_rows

        inside = [(each.witness.box, self.solver.example(each.witness)) for each in unsure.found]
        rows = built_rows(self.old, self.new, self.solver.plain_row, inside, disputed)
        for pair, first in compare_rows(self.old, self.new, rows).firsts.items():
            examples.setdefault(pair, rows[first])
        return len(rows)

    def _change(
        self, pair: RulePair, witness: Witness | None, row: _Row | None, seen: RowComparison | None
    ) -> Change:
        """Examples are always made up, so that a result can be passed on without the data."""
        old, new = self.by_name[0][pair[0]], self.by_name[1][pair[1]]
        if row is None:
            with suppress(OutOfBudget):
                witness = self.searches.witness_of_change(old, new)
        is_exact = witness is not None and self.searches.is_exact(old, new)
        rows = None if seen is None else seen.by_rules[pair]
        change = describe(
            "decision", old, new, self.versions, self.solver, witness, row, is_exact, rows
        )
        if change.example is None and seen is not None:
            was, now = (first := seen.change_in(pair)).was, first.now
            return replace(
                change, old=replace(change.old, value=was), new=replace(change.new, value=now)
            )
        return change

    def _note_limits(self, has_more: bool, n_built: int) -> None:
        if has_more:
            self.notes.append(
                f"Only {self.limit:,} regions are listed. limit (--limit) lists more."
            )
        if self.searches.is_out_of_budget:
            self.notes.append(
                f"The proof stopped at the budget of {self.steps:,} steps, and the rest is "
                "undecided. Raise it with budget (--budget)."
            )
        if self.searches.is_unsettled:
            self.notes.append("For some rules, the arithmetic gave neither a proof nor a row.")
        if n_built:
            self.notes.append(
                "Where no search can tell, as under an ensemble, the versions were compared on "
                f"{n_built:,} rows built at the edges of their tests, and on any data. "
                "That is no proof."
            )
