"""The rules as a table: for pandas, for a notebook, and for the report."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import Source
from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.emit.templating import render
from rulecraft.emit.wording import plain_text
from rulecraft.ir import Block, Condition, Ensemble, Label, Line, Outcome, Score, Use
from rulecraft.ir.phrasing import conjunction
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.walk import blocks_of
from rulecraft.presentation.palette import class_colours
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import spell_count

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_ROWS = 100


class RuleRow(NamedTuple):
    """A rule with its whole path, as in the flat style. The first that holds decides."""

    rule: str | None
    condition: str | None  # None for a rule that takes all remaining rows.
    then: Outcome | Score | Use
    source: Source
    line: int | None
    because: str | None
    tree: int | None = None  # Counting from 1, for a leaf of an ensemble.
    output: int = 0

    @property
    def probabilities(self) -> dict[Label, float]:
        classes = self.source.model.target.classes
        shares = self.then.probabilities(classes) if isinstance(self.then, Outcome) else ()
        return dict(zip(classes, shares, strict=False))

    @property
    def support(self) -> float | None:
        if isinstance(self.then, Use):
            return None
        return self.then.support if isinstance(self.then, Outcome) else self.then.rows

    @property
    def scores(self) -> dict[str, float]:
        """What a leaf of an ensemble adds to each score, by the name of its column."""
        model = self.source.model
        if not (isinstance(self.then, Score) and isinstance(model.body, Ensemble)):
            return {}
        if len(model.body.scoring.start) == 1:
            return {"score": self.then.values[0]}
        labels = model.target.classes[self.output :]
        return {f"score_{c}": v for c, v in zip(labels, self.then.values, strict=False)}

    @property
    def outcome(self) -> str:
        if isinstance(self.then, Use):
            return f"use {plain_text(self.then.path)}"
        if isinstance(self.then, Score):
            return ", ".join(f"{value:+.4g}" for value in self.then.values)
        return plain_text(self.then.value)


def rule_rows(rules: RunnableModel, *, leaves: bool = True) -> Iterator[RuleRow]:
    """Every rule in order. A used ensemble gives its `leaves`, or else the line that uses it."""
    source = Source(numbered(rules.ir))
    if isinstance(source.model.body, Ensemble):
        return _leaf_rows(source, None, ()) if leaves else iter(())
    return _rows(source, (), None, leaves)


def _rows(
    source: Source, outer: tuple[Condition, ...], because: str | None, leaves: bool
) -> Iterator[RuleRow]:
    for rule in blocks_of(flatten_rules(source.model))[0].lines:
        path, then, name = _path(outer, rule), rule.then, source.prefix + rule.name
        reason = because if rule.because is None else rule.because
        if isinstance(then, Use) and isinstance(then.model.body, Block):
            yield from _rows(source.used_by(rule, then), path, reason, leaves)
        elif isinstance(then, Use) and leaves:
            yield from _leaf_rows(source.used_by(rule, then), name, path)
        elif not isinstance(then, Block):
            yield RuleRow(name, _spelled(path), then, source, rule.number, reason)


def _leaf_rows(source: Source, name: str | None, outer: tuple[Condition, ...]) -> Iterator[RuleRow]:
    model, ensemble = source.model, source.model.body
    assert isinstance(ensemble, Ensemble)
    for number, member in enumerate(ensemble.members, 1):
        # Flattened as a tree of its own, so that its last leaf also shows its path.
        for leaf in blocks_of(flatten_rules(replace(model, body=member.block)))[0].lines:
            assert isinstance(leaf.then, Score)
            condition, line = _spelled(_path(outer, leaf)), leaf.number or None
            yield RuleRow(name, condition, leaf.then, source, line, None, number, member.output)


def _path(outer: tuple[Condition, ...], rule: Line) -> tuple[Condition, ...]:
    return outer if rule.condition is None else (*outer, rule.condition)


def _spelled(path: tuple[Condition, ...]) -> str | None:
    return spell_condition(conjunction(path)) if path else None


def to_frame(rules: RunnableModel) -> "pd.DataFrame":
    import pandas as pd

    classes = rules.classes

    def record(row: RuleRow) -> dict[str, Any]:
        cells: dict[str, Any] = {} if row.rule is None else {"rule": row.rule}
        cells |= {} if row.tree is None else {"tree": row.tree}
        cells["condition"] = row.condition or "otherwise"
        if isinstance(row.then, Outcome):
            shares = row.probabilities
            cells["prediction"] = row.then.value
            cells |= {f"p_{label}": shares.get(label, 0.0) for label in classes}
            cells["because"] = row.because
        cells |= {**row.scores, "support": row.support, "line": row.line}
        return cells if row.source.file is None else cells | {"file": row.source.file}

    frame = pd.DataFrame([record(row) for row in rule_rows(rules)])
    whole = {name: "Int64" for name in ("tree", "line") if name in frame}
    return frame.astype({"support": float, **whole})


def notebook_html(rules: RunnableModel) -> str:
    rows = list(islice(rule_rows(rules), _NOTEBOOK_ROWS))
    return render(
        "notebook.html.j2",
        title=repr(rules).strip("<>"),
        rows=rows,
        more=rules.n_rules - len(rows),
        colours=class_colours(rules.classes),
        count=spell_count,
    )
