"""The `.json` form: all that rule text holds, with used models embedded, and quick to read."""

import re
from typing import Any

import msgspec

from rulecraft import ir
from rulecraft.errors import LimitError, ModelError
from rulecraft.ir import json_records as stored
from rulecraft.ir.json_expressions import (
    ExpressionReader,
    ExpressionWriter,
    read_value,
    write_value,
)
from rulecraft.ir.nodes import joined_comments
from rulecraft.ir.validation import InvalidModel, build_model
from rulecraft.ir.versions import VERSIONS, version_of
from rulecraft.ir.walk import OPENS, assemble, walk
from rulecraft.support import limits
from rulecraft.support.garbage import collector_paused

_LINE_BREAK = re.compile("[\r\n]")

Pairs = tuple[tuple[str, Any], ...]


@collector_paused()
def dump_json(model: ir.Model, annotated: bool = True) -> bytes:
    """Unless `annotated`, comments, tests and the paths of used files are left out."""
    writer = _Writer(annotated)
    writer.add(model)
    return msgspec.json.encode(stored.File("rulecraft", writer.version, writer.models)) + b"\n"


class _Writer:
    def __init__(self, annotated: bool) -> None:
        self.annotated = annotated
        self.version = 1
        self.models: list[stored.Model] = []
        self.indices: dict[int, int] = {}
        self.expressions = ExpressionWriter(self.add, keeps_paths=annotated)

    def add(self, model: ir.Model) -> int:
        if id(model) not in self.indices:
            # First, so that the depths of models and of expressions do not multiply on the stack.
            for value in model.derived.model_values:
                self.add(value.model)
            record = self._model(model)
            self.indices[id(model)] = len(self.models)
            self.models.append(record)
            self.version = max(self.version, version_of(model, with_cases=self.annotated))
        return self.indices[id(model)]

    def _model(self, model: ir.Model) -> stored.Model:
        body, write = model.body, self.expressions.expression
        return stored.Model(
            self._target(model.target),
            list(map(self._input, model.declared)),
            self._lines(body) if isinstance(body, ir.Block) else None,
            self._ensemble(body) if isinstance(body, ir.Ensemble) else None,
            model.closing_comments if self.annotated else (),
            tuple(stored.Let(x.name, write(x.expression), **self._notes(x)) for x in model.lets),
            tuple(stored.Output(x.name, x.type, **self._notes(x)) for x in model.outputs),
            tuple(map(self._case, model.cases)) if self.annotated else (),
            **self._notes(model),
        )

    def _notes(self, node: Any) -> dict[str, Any]:
        comments = node.comments
        return {"above": comments.above, "beside": comments.beside} if self.annotated else {}

    def _target(self, target: ir.Target) -> stored.Target:
        record = stored.Target(target.name, target.classes, **self._notes(target))
        if cutoff := target.cutoff:
            probability = float(cutoff.probability)
            record.cutoff = stored.Cutoff(cutoff.label, probability, **self._notes(cutoff))
        return record

    def _input(self, column: ir.Input) -> stored.Input:
        reading = tuple(map(write_value, column.missing)), _written_pairs(column.spellings)
        return stored.Input(
            column.name, column.type, column.levels, column.ordered, *reading, **self._notes(column)
        )

    def _case(self, case: ir.Case) -> stored.Case:
        given, outputs = _written_pairs(case.given), _written_pairs(case.outputs)
        return stored.Case(case.name, given, case.decision, outputs, case.rule, **self._notes(case))

    def _ensemble(self, ensemble: ir.Ensemble) -> stored.Ensemble:
        members = [
            stored.Member(self._lines(member.block), member.output, **self._notes(member))
            for member in ensemble.members
        ]
        scoring = msgspec.structs.asdict(ensemble.scoring)
        scoring["offset"] = scoring["offset"] or None  # Left out, as format 1 has none.
        return stored.Ensemble(
            members=members,
            scorecard=ensemble.is_scorecard,
            **scoring,
            **self._notes(ensemble),
        )

    def _lines(self, block: ir.Block) -> list[stored.Line]:
        records = []
        write = self.expressions.expression
        for depth, line in walk(block):
            record, then = stored.Line(depth, line.name, because=line.because), line.then
            if line.condition is not None:
                record.condition = self.expressions.condition(line.condition)
            if self.annotated:
                record.above, record.beside = line.comments.above, line.comments.beside
            if line.outputs:
                record.outputs = tuple((name, write(value)) for name, value in line.outputs)
            if isinstance(then, ir.Score):
                record.scores, record.rows = then.values, then.rows
            elif isinstance(then, ir.Use):
                record.use = (then.path if self.annotated else "", self.add(then.model))
            elif isinstance(then, ir.Outcome):
                record.counts, record.probabilities = then.counts, then.stated
                if isinstance(then.value, float):
                    record.number, record.rows = then.value, then.rows
                else:
                    record.label = then.value
            elif isinstance(then, ir.Calculation):
                record.probability_formulas = tuple(map(write, then.probabilities))
                if isinstance(then.value, str | int):
                    record.label = then.value
                else:
                    record.formula = write(then.value)
            records.append(record)
        return records


def _written_pairs(pairs: Pairs) -> Pairs:
    return tuple((name, write_value(value)) for name, value in pairs)


@collector_paused()
def load_json(content: bytes, file: str) -> ir.Model:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        _check_header(msgspec.json.decode(content, type=stored.Header), file)
        records = msgspec.json.decode(content, type=stored.File).models
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(f"{file} is cut off, damaged or not a rulecraft model: {error}.") from None
    except RecursionError:
        raise LimitError(f"{file} nests deeper than any rulecraft model does.") from None
    models: list[ir.Model] = []
    try:
        if not 0 < len(records) <= limits.MODELS + 1:
            raise InvalidModel(f"It must hold from 1 to {limits.MODELS + 1:,} models.")
        for record in records:
            models.append(_model(record, ExpressionReader(models)))
    except InvalidModel as fault:
        place = f", entry {fault.line} of a list of lines" if fault.line else ""
        raise ModelError(f"{file}{place}: {fault}") from None
    return models[-1]


def _check_header(header: stored.Header, file: str) -> None:
    if header.format != "rulecraft":
        raise ModelError(
            f"{file} is not a rulecraft model. For another library's model, use `rulecraft import`."
        )
    if header.version not in VERSIONS:
        raise ModelError(
            f"{file} has format version {header.version!r:.40}, and this rulecraft reads up to "
            f"version {VERSIONS[-1]}. A newer version needs a newer rulecraft."
        )


def _model(record: stored.Model, reader: ExpressionReader) -> ir.Model:
    body: ir.Block | ir.Ensemble
    if record.lines is not None and record.ensemble is None:
        body = _block(record.lines, reader)
    elif record.lines is None and record.ensemble is not None:
        body = _ensemble(record.ensemble, reader)
    else:
        raise InvalidModel("A model holds either lines or an ensemble.")
    target, cutoff = record.target, None
    if target.cutoff is not None:
        cutoff = ir.Cutoff(target.cutoff.label, target.cutoff.probability, _comments(target.cutoff))
    return build_model(
        ir.Target(target.name, target.classes, _comments(target), cutoff),
        list(map(_input, record.inputs)),
        body,
        _comments(record),
        _comments(stored.Commented(above=record.closing)).above,
        lets=[
            ir.Let(let.name, reader.expression(let.value), _comments(let)) for let in record.lets
        ],
        outputs=[ir.Output(each.name, each.type, _comments(each)) for each in record.outputs],
        cases=list(map(_case, record.tests)),
    )


def _input(record: stored.Input) -> ir.Input:
    reading = tuple(map(read_value, record.missing)), _read_pairs(record.spellings)
    comments = _comments(record)
    return ir.Input(record.name, record.type, record.levels, comments, record.ordered, *reading)


def _case(record: stored.Case) -> ir.Case:
    given, outputs = _read_pairs(record.given), _read_pairs(record.outputs)
    return ir.Case(record.name, given, record.gives, outputs, record.rule, _comments(record))


def _read_pairs(pairs: Pairs) -> Pairs:
    return tuple((name, None if value is None else read_value(value)) for name, value in pairs)


def _ensemble(record: stored.Ensemble, reader: ExpressionReader) -> ir.Ensemble:
    fields = {field: getattr(record, field) for field in ir.Scoring.__struct_fields__}
    fields["offset"] = record.offset or 0.0
    scoring = ir.Scoring(**fields)
    members = [ir.Member(_block(m.lines, reader), m.output, _comments(m)) for m in record.members]
    comments = joined_comments([_comments(record)])
    return ir.Ensemble(scoring, tuple(members), comments, record.scorecard)


def _comments(record: stored.Commented) -> ir.Comments:
    if not record.above and record.beside is None:
        return ir.NO_COMMENTS
    if any(map(_LINE_BREAK.search, (*record.above, record.beside or ""))):
        raise InvalidModel("A comment cannot hold a line break.")
    return ir.Comments(record.above, record.beside)


def _block(records: list[stored.Line], reader: ExpressionReader) -> ir.Block:
    lines = []
    lowest = deepest = 0
    for entry, record in enumerate(records, 1):
        try:
            if not lowest <= record.depth <= min(deepest, limits.BLOCK_DEPTH):
                raise InvalidModel(f"The depth {record.depth} does not follow from the line above.")
            condition = None if record.condition is None else reader.condition(record.condition)
            then = _then(record, reader)
            outputs = tuple([(name, reader.expression(value)) for name, value in record.outputs])
        except InvalidModel as fault:
            fault.line = entry
            raise
        deepest = record.depth + (then is OPENS)
        lowest = deepest if then is OPENS else 0
        line = ir.Line(condition, then, record.name, record.because, _comments(record), 0, outputs)
        lines.append((record.depth, line))
    if lowest or not records:
        raise InvalidModel("A block is empty.", line=len(records))
    return assemble(lines)


def _then(
    record: stored.Line, reader: ExpressionReader
) -> ir.Outcome | ir.Calculation | ir.Score | ir.Use | ir.Block:
    if (record.label, record.number, record.scores, record.use, record.formula).count(None) < 4:
        raise InvalidModel("A line has more than one outcome.")
    if record.scores is not None:
        return ir.Score(record.scores, record.rows)
    if record.use is not None:
        return ir.Use(record.use[0], reader.model_at(record.use[1]))
    if record.formula is not None:
        return ir.Calculation(reader.expression(record.formula))
    if record.label is not None and record.probability_formulas:
        probabilities = tuple(map(reader.expression, record.probability_formulas))
        return ir.Calculation(record.label, probabilities)
    value = record.number if record.label is None else record.label
    if value is None:
        return OPENS
    return ir.Outcome(value, record.counts, record.probabilities, record.rows)
