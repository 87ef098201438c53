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
from rulecraft.ir import (
    Block,
    Calculation,
    Condition,
    Constant,
    Ensemble,
    Expression,
    Label,
    Line,
    Outcome,
    Score,
    Use,
)
from rulecraft.ir.phrasing import conjunction
from rulecraft.ir.scorecards import point_lines
from rulecraft.ir.spelling import spell_condition, spell_expression
from rulecraft.ir.validation import orders_of
from rulecraft.ir.walk import blocks_of
from rulecraft.presentation.describing import is_list, scoring_sentences, value_rows
from rulecraft.presentation.palette import class_colours
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import spell_count

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_ROWS = 100
_OWN_COLUMNS = ("rule", "tree", "condition", "prediction", "because", "support", "line", "file")


class RuleRow(NamedTuple):
    """A rule with its condition. Of rules, the first that holds decides; of points, all add up."""

    rule: str | None
    condition: str | None  # None for a rule that takes all remaining rows.
    then: Outcome | Calculation | Score | Use
    source: Source
    line: int | None
    because: str | None
    outputs: tuple[tuple[str, Expression], ...] = ()
    tree: int | None = None  # Counting from 1, for a leaf of an ensemble.
    output: int = 0

    @property
    def is_points(self) -> bool:
        return isinstance(self.then, Score) and self.tree is None

    @property
    def label(self) -> Label | None:
        value = self.then.value if isinstance(self.then, Outcome | Calculation) else None
        return value if isinstance(value, str | int) else None

    @property
    def probabilities(self) -> dict[Label, float]:
        """Empty if they are computed for each row."""
        classes = self.source.model.target.classes
        shares = self.then.probabilities(classes) if isinstance(self.then, Outcome) else ()
        return dict(zip(classes, shares, strict=False))

    @property
    def formulas(self) -> dict[Label, str]:
        """Probabilities that are computed for each row."""
        computed = self.then.probabilities if isinstance(self.then, Calculation) else ()
        classes = self.source.model.target.classes
        return dict(zip(classes, map(spell_expression, computed), strict=False))

    @property
    def has_odds(self) -> bool:
        """Whether the probabilities say more than the label does."""
        return isinstance(self.then, Outcome) and bool(self.then.counts or self.then.stated)

    @property
    def support(self) -> float | None:
        if isinstance(self.then, Score):
            return self.then.rows
        return self.then.support if isinstance(self.then, Outcome) else None

    @property
    def scores(self) -> dict[str, float]:
        """What a leaf or a rule of a scorecard adds to each score, by the name of its column."""
        model, word = self.source.model, "points" if self.is_points else "score"
        if not (isinstance(self.then, Score) and isinstance(model.body, Ensemble)):
            return {}
        if len(model.body.scoring.start) == 1:
            return {word: self.then.values[0]}
        labels = model.target.classes[self.output :]
        return {f"{word}_{c}": v for c, v in zip(labels, self.then.values, strict=False)}

    @property
    def outcome(self) -> str:
        then = self.then
        if isinstance(then, Use):
            return f"use {plain_text(then.path)}"
        if isinstance(then, Score):
            return ", ".join(f"{n:+,.0f}" if self.is_points else f"{n:+.4g}" for n in then.values)
        if isinstance(then.value, float):
            return f"{then.value:,.7g}"
        if then.value is None or isinstance(then.value, str | int):
            return plain_text(then.value)
        return spell_expression(then.value)

    @property
    def settings(self) -> list[str]:
        return [f"{plain_text(name)} = {spell_expression(value)}" for name, value in self.outputs]


def rule_rows(
    rules: RunnableModel, *, leaves: bool = True, lists_as_written: bool = False
) -> Iterator[RuleRow]:
    """Every rule in order, with its whole path, as in the flat style.

    A used ensemble gives its `leaves`, or else the line that uses it. With `lists_as_written`,
    rules in a file with no nested block keep their own conditions.
    """
    source = Source(numbered(rules.ir))
    body = source.model.body
    if isinstance(body, Ensemble):
        return _member_rows(source, None, ()) if leaves or body.is_scorecard else iter(())
    return _rows(source, (), Line(None, body), leaves, lists_as_written)


def _rows(
    source: Source, outer: tuple[Condition, ...], caller: Line, leaves: bool, as_written: bool
) -> Iterator[RuleRow]:
    model = source.model
    for rule in blocks_of(model if as_written and is_list(model) else flatten_rules(model))[
        0
    ].lines:
        path, then, name = _path(outer, rule), rule.then, source.prefix + rule.name
        reason = caller.because if rule.because is None else rule.because
        outputs = tuple((dict(rule.outputs) | dict(caller.outputs)).items())
        if isinstance(then, Use) and isinstance(then.model.body, Block):
            inherited = replace(rule, because=reason, outputs=outputs)
            yield from _rows(source.used_by(rule, then), path, inherited, leaves, as_written)
        elif isinstance(then, Use) and leaves:
            yield from _member_rows(source.used_by(rule, then), name, path)
        elif not isinstance(then, Block):
            yield RuleRow(name, _spelled(path, source), then, source, rule.number, reason, outputs)


def _member_rows(
    source: Source, name: str | None, outer: tuple[Condition, ...]
) -> Iterator[RuleRow]:
    model, ensemble = source.model, source.model.body
    assert isinstance(ensemble, Ensemble)
    if ensemble.is_scorecard:
        for rule in point_lines(ensemble):
            assert isinstance(rule.then, Score)
            own, condition = source.prefix + rule.name, _spelled(_path(outer, rule), source)
            yield RuleRow(own, condition, rule.then, source, rule.number or None, rule.because)
        return
    for number, member in enumerate(ensemble.members, 1):
        # Flattened as a tree of its own, so that its last leaf also shows its path.
        for leaf in blocks_of(flatten_rules(replace(model, body=member.block)))[0].lines:
            assert isinstance(leaf.then, Score)
            condition, line = _spelled(_path(outer, leaf), source), leaf.number or None
            yield RuleRow(name, condition, leaf.then, source, line, None, (), number, member.output)


def _path(outer: tuple[Condition, ...], rule: Line) -> tuple[Condition, ...]:
    return outer if rule.condition is None else (*outer, rule.condition)


def _spelled(path: tuple[Condition, ...], source: Source) -> str | None:
    return spell_condition(conjunction(path), orders_of(source.model)) if path else None


def to_frame(rules: RunnableModel) -> "pd.DataFrame":
    import pandas as pd

    classes = rules.classes
    taken = {*_OWN_COLUMNS, *(f"p_{label}" for label in classes)}
    titles = {o.name: f"output_{o.name}" if o.name in taken else o.name for o in rules.ir.outputs}

    def record(row: RuleRow) -> dict[str, Any]:
        cells: dict[str, Any] = {} if row.rule is None else {"rule": row.rule}
        cells |= {} if row.tree is None else {"tree": row.tree}
        cells["condition"] = row.condition or ("always" if row.is_points else "otherwise")
        if isinstance(row.then, Outcome | Calculation):
            is_formula = isinstance(row.then, Calculation) and not classes
            cells["prediction"] = row.outcome if is_formula else row.then.value
            set_here = {name: _cell(value) for name, value in row.outputs}
            cells |= {title: set_here.get(name) for name, title in titles.items()}
            shares = row.formulas or row.probabilities
            cells |= {f"p_{label}": shares.get(label, 0.0) for label in classes}
        cells |= row.scores
        cells |= {"because": row.because} if row.tree is None else {}
        cells |= {"support": row.support, "line": row.line}
        return cells if row.source.file is None else cells | {"file": row.source.file}

    frame = pd.DataFrame([record(row) for row in rule_rows(rules)])
    whole = {name: "Int64" for name in ("tree", "line") if name in frame}
    return frame.astype({"support": float, **whole})


def _cell(expression: Expression) -> object:
    return expression.value if isinstance(expression, Constant) else spell_expression(expression)


def notebook_html(rules: RunnableModel) -> str:
    rows = list(islice(rule_rows(rules, lists_as_written=True), _NOTEBOOK_ROWS + 1))
    return render(
        "notebook.html.j2",
        title=repr(rules).strip("<>"),
        sentences=scoring_sentences(rules.ir),
        values=value_rows(rules.ir),
        rows=rows[:_NOTEBOOK_ROWS],
        has_more=len(rows) > _NOTEBOOK_ROWS,
        colours=class_colours(rules.classes),
        count=spell_count,
    )
