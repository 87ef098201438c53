"""The result columns of a model, with each tree written once however many of them there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from rulecraft import ir
from rulecraft.emit.sql.cases import INDENT, flat_case, listed_lookup, lookup, one_line_case
from rulecraft.emit.sql.conditions import grouped
from rulecraft.emit.sql.ensembles import terms_per_stage
from rulecraft.emit.sql.links import Link, is_one_expression
from rulecraft.emit.sql.packing import BITS, pack
from rulecraft.emit.sql.stages import STAGE_MARGIN
from rulecraft.emit.sql.trees import rule_comment
from rulecraft.emit.sql.writer import Writer
from rulecraft.ir.scorecards import reasons_of
from rulecraft.ir.walk import rules_in

_FINAL_MARGIN = 1
# Of the room for nesting, for a layer and for the trees inside it. The link takes the rest.
_LAYER_SHARE = 0.35


@dataclass(frozen=True)
class Wanted:
    proba: bool = False
    rule: bool = False
    reasons: int = 0
    scores: bool = False


class _Computed(NamedTuple):
    sql: str


# What one rule puts in one result column.
_Cell = ir.Label | ir.Value | _Computed | None
_Row = tuple[_Cell, ...]


def results(writer: Writer, wanted: Wanted) -> list[str]:
    """The prediction, the declared outputs, and whatever else is wanted, in the result's order."""
    model = writer.facts.model
    if wanted == Wanted() and not model.outputs:
        return [prediction(writer)]
    if isinstance(model.body, ir.Block):
        return _ByRule(writer, model.body, wanted).columns()
    predicted = Link(writer, model, _FINAL_MARGIN).staged(wanted.proba)
    return [
        writer.kept_apart(predicted.value, model.target.classes),
        *(writer.null(output.type) for output in model.outputs),
        *predicted.probabilities,
        *_scorecard_reasons(writer, model.body, wanted.reasons),
        *(predicted.scores if wanted.scores else ()),
    ]


def prediction(writer: Writer, margin: int = _FINAL_MARGIN, most_terms: int | None = None) -> str:
    """The prediction alone. Up to `most_terms` trees, or a stage's worth, are added in place."""
    facts, model = writer.facts, writer.facts.model

    def of_ensemble(used: ir.Model, margin: int, share: float) -> str:
        body, link = cast("ir.Ensemble", used.body), Link(writer, used, margin)
        wants_columns = writer.dialect.column_per_tree and id(body) in facts.large
        limit = most_terms or (1 if wants_columns else terms_per_stage(writer, body))
        is_shared = facts.n_uses > len(facts.used) or id(body) in writer.scores
        if is_one_expression(body, writer.dialect, limit) and not is_shared:
            return link.expression(share)
        return link.staged(proba=False).value

    def value_of(line: ir.Line) -> str:
        if isinstance(line.then, ir.Use):
            return of_ensemble(line.then.model, margin + 1, _LAYER_SHARE)
        return _spelled(writer, _decided(writer, line))

    if isinstance(model.body, ir.Ensemble):
        sql = of_ensemble(model, margin, share=0.8)
    else:
        sql = writer.case(model.body, value_of, margin, _LAYER_SHARE if facts.n_uses else 1)
    return writer.kept_apart(sql, model.target.classes)


def _spelled(writer: Writer, cell: _Cell) -> str:
    return cell.sql if isinstance(cell, _Computed) else writer.literal(cell)


def _cell(writer: Writer, value: ir.Expression | ir.Label | None) -> _Cell:
    if isinstance(value, ir.Name):
        return _Computed(writer.result(value.name))
    return value.value if isinstance(value, ir.Constant) else cast("ir.Label | None", value)


def _decided(writer: Writer, rule: ir.Line) -> _Cell:
    if isinstance(rule.then, ir.Calculation):
        return _cell(writer, rule.then.value)
    return cast("ir.Outcome", rule.then).value


class _ByRule:
    """A stage finds the number of the rule that decides, and each result column looks it up."""

    def __init__(self, writer: Writer, block: ir.Block, wanted: Wanted) -> None:
        self._writer = writer
        self._block = block
        self._wanted = wanted
        self._model = model = writer.facts.model
        self._classes = model.target.classes
        self._used = {key: self._of_ensemble(used) for key, used in writer.facts.used.items()}
        self._n_shares = len(self._classes) if wanted.proba else 0
        # A rule has one reason, so the other columns of reasons are added at the end.
        n_texts = wanted.rule + min(wanted.reasons, 1)
        self._types: list[ir.InputType] = ["text" if self._classes else "number"]
        self._types += [output.type for output in model.outputs]
        self._types += ["number" for _ in range(self._n_shares)]
        self._types += ["text" for _ in range(n_texts)]
        self._rules = list(rules_in(block))
        self._rows = {id(rule): self._row(rule) for rule in self._rules}

    def columns(self) -> list[str]:
        is_large = id(self._block) in self._writer.facts.large
        # A search reads the number many times, and each would be a copy of the whole tree.
        found = self._searched() if is_large and not self._writer.is_copied else self._listed()
        return found + [self._writer.null("text")] * max(self._wanted.reasons - 1, 0)

    def _listed(self) -> list[str]:
        """A line for each rule, in the order of the rules."""
        writer = self._writer
        numbers = {id(rule): str(number) for number, rule in enumerate(self._rules, 1)}
        tree = writer.case(self._block, lambda line: numbers[id(line)], STAGE_MARGIN)
        index = writer.stages.define(writer.aliases.word("rule_number"), tree, "decided")
        comments = [rule_comment(rule) for rule in self._rules]
        first_text = 1 + len(self._model.outputs) + self._n_shares

        def listed(at: int, cells: Sequence[_Cell]) -> str:
            is_name = self._wanted.rule and at == first_text
            values = [_spelled(writer, cell) for cell in cells]
            lines = list(zip(values, [""] * len(cells) if is_name else comments, strict=True))
            in_groups = at < first_text and not writer.is_copied
            return listed_lookup(writer.dialect, index, lines, _FINAL_MARGIN, in_groups)

        return self._each_column([self._rows[id(rule)] for rule in self._rules], listed)

    def _searched(self) -> list[str]:
        """Rules that give the same row share a number, and a look-up takes a few steps."""
        writer = self._writer
        rows = list(dict.fromkeys(self._rows.values()))
        places: dict[object, int] = {label: place for place, label in enumerate(self._classes)}
        rows.sort(key=lambda row: places.get(row[0], -1))  # Finding the label takes a test or two.
        first_share = 1 + len(self._model.outputs)
        keys, shares = self._keys([row[first_share : first_share + self._n_shares] for row in rows])
        numbers = {row: str(key) for row, key in zip(rows, keys, strict=True)}
        tree = writer.case(self._block, lambda line: numbers[self._rows[id(line)]], STAGE_MARGIN)
        index = writer.define("leaf", tree, "decided")

        def searched(at: int, cells: Sequence[_Cell]) -> str:
            if 0 <= at - first_share < len(shares):
                return shares[at - first_share].format(index)
            kind = next(type(cell) for cell in cells if cell is not None)
            values = {key: _spelled(writer, cell) for key, cell in zip(keys, cells, strict=True)}
            return lookup(writer.dialect, index, values, kind, _FINAL_MARGIN)

        return self._each_column(rows, searched)

    def _each_column(
        self, rows: list[_Row], write: Callable[[int, Sequence[_Cell]], str]
    ) -> list[str]:
        writer, found = self._writer, []
        for at, cells in enumerate(zip(*rows, strict=True)):
            if all(cell is None for cell in cells):
                found.append(writer.null(self._types[at]))
            else:
                found.append(writer.kept_apart(write(at, cells), cells if at else self._classes))
        return found

    def _keys(self, shares: list[_Row]) -> tuple[list[int], list[str]]:
        """An ascending key for each row, and if the keys hold the probabilities, their patterns."""
        numbers, packing = range(1, len(shares) + 1), None
        spare = BITS - len(shares).bit_length()
        if self._n_shares and all(type(share) is float for row in shares for share in row):
            packing = pack(self._writer.dialect, cast("list[tuple[float, ...]]", shares), spare)
        if packing is None:
            return list(numbers), []
        keys = [number << spare | code for number, code in zip(numbers, packing.codes, strict=True)]
        return keys, packing.shares

    def _row(self, rule: ir.Line) -> _Row:
        writer, wanted, then = self._writer, self._wanted, rule.then
        if then == ir.NO_DECISION:
            return (None,) * len(self._types)
        shares: Sequence[_Cell]
        if isinstance(then, ir.Use):
            value, *shares = self._used[id(then.model)]
        elif isinstance(then, ir.Calculation):
            value, shares = _decided(writer, rule), [_cell(writer, p) for p in then.probabilities]
        else:
            outcome = cast("ir.Outcome", then)
            value, shares = outcome.value, outcome.probabilities(self._classes)
        given = dict(rule.outputs)
        return (
            value,
            *(_cell(writer, given.get(output.name)) for output in self._model.outputs),
            *(shares if wanted.proba else ()),
            *([rule.name] if wanted.rule else ()),
            *([rule.because] if wanted.reasons else ()),
        )

    def _of_ensemble(self, used: ir.Model) -> list[_Cell]:
        """A used ensemble's prediction, then its probabilities in the order of our classes."""
        predicted = Link(self._writer, used, _FINAL_MARGIN + 1).staged(self._wanted.proba)
        shares = map(_Computed, predicted.probabilities)
        by_label: dict[ir.Label, _Cell] = dict(zip(used.target.classes, shares, strict=False))
        return [_Computed(predicted.value), *(by_label.get(label, 0.0) for label in self._classes)]


def _scorecard_reasons(writer: Writer, scorecard: ir.Ensemble, count: int) -> list[str]:
    """The reasons get codes of one width, dearest first, and a stage strings those that hold."""
    reasons = reasons_of(scorecard) if count else []
    width, texts = len(str(len(reasons))), [reason.text for reason in reasons]
    codes = [f"'{number:0{width}}'" for number in range(1, len(reasons) + 1)]
    found = []
    if reasons:
        tests = (writer.conditions.as_written(reason.condition).sql for reason in reasons)
        lines = [one_line_case([arm], "''") for arm in zip(tests, codes, strict=True)]
        separator, call = writer.dialect.operators.concatenation
        newline = "\n" + INDENT * (STAGE_MARGIN + 1)
        strung = f"{call}({newline}{grouped(separator.rstrip() + newline, lines, call)})"
        held = writer.stages.define(writer.aliases.word("reason_codes"), strung, "reasons")
        arms = list(zip(codes, map(writer.literal, texts), strict=True))
        for rank in range(min(count, len(reasons))):
            code = f"SUBSTRING({held}, {rank * width + 1}, {width})"
            found.append(writer.kept_apart(flat_case(arms, "", _FINAL_MARGIN, code), texts))
    return found + [writer.null("text")] * (count - len(found))
