"""The `.json` form: all that rule text holds, with used models embedded, and quick to read.

The records below are the file format, version 1. They are apart from the IR so that it can
change without changing stored files. Blocks are flat lists of lines, each with its depth.
"""

from __future__ import annotations

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from rulecraft import ir
from rulecraft.errors import LimitError, ModelError
from rulecraft.ir.json_conditions import read_condition, write_condition
from rulecraft.ir.nodes import joined_comments
from rulecraft.ir.validation import InvalidModel, build_model
from rulecraft.ir.walk import OPENS, assemble, walk
from rulecraft.support import limits
from rulecraft.support.garbage import collector_paused

VERSION = 1
_LINE_BREAK = re.compile("[\r\n]")


class _Record(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class _Commented(_Record, kw_only=True):
    above: tuple[str, ...] = ()
    beside: str | None = None


class _Target(_Commented):
    name: str
    classes: tuple[str | int | bool, ...] = ()


class _Input(_Commented):
    name: str
    type: Literal["number", "text", "boolean", "date"]
    levels: tuple[str, ...] = ()


class _Line(_Commented, rename={"condition": "if"}):
    """A line with none of `label`, `number`, `scores` and `use` opens a block."""

    depth: int = 0
    name: str = ""
    condition: Any = None
    label: str | int | bool | None = None
    number: float | None = None
    scores: tuple[float, ...] | None = None
    use: tuple[str, int] | None = None  # The path as written, and an index into `models`.
    counts: tuple[float, ...] | None = None
    probabilities: tuple[float, ...] | None = None
    rows: float | None = None
    because: str | None = None


class _Member(_Commented):
    lines: list[_Line]
    output: int = 0


class _Ensemble(_Commented):
    start: tuple[float, ...]
    combine: Literal["sum", "mean"]
    link: Literal["identity", "logistic", "softmax", "exp", "square"]
    scale: float
    cutoff: float
    cutoff_inclusive: bool
    members: list[_Member]
    offset: float = 0.0
    favoured: int = 1


class _Model(_Commented):
    target: _Target
    inputs: list[_Input]
    lines: list[_Line] | None = None
    ensemble: _Ensemble | None = None
    closing: tuple[str, ...] = ()


class _File(_Record):
    """The last model is the main one. A model uses only earlier ones, so there is no cycle."""

    format: Literal["rulecraft"]
    version: int
    models: list[_Model]


class _Header(Struct):
    format: Any = None
    version: Any = None


@collector_paused()
def dump_json(model: ir.Model, annotated: bool = True) -> bytes:
    """Unless `annotated`, comments and the paths of used files are left out."""
    writer = _Writer(annotated)
    writer.add(model)
    return msgspec.json.encode(_File("rulecraft", VERSION, writer.models)) + b"\n"


class _Writer:
    def __init__(self, annotated: bool) -> None:
        self.annotated = annotated
        self.models: list[_Model] = []
        self.indices: dict[int, int] = {}

    def add(self, model: ir.Model) -> int:
        if id(model) not in self.indices:
            target, body = model.target, model.body
            record = _Model(
                _Target(target.name, target.classes, **self._comments(target.comments)),
                [
                    _Input(each.name, each.type, each.levels, **self._comments(each.comments))
                    for each in model.declared
                ],
                self._lines(body) if isinstance(body, ir.Block) else None,
                self._ensemble(body) if isinstance(body, ir.Ensemble) else None,
                model.closing_comments if self.annotated else (),
                **self._comments(model.comments),
            )
            self.indices[id(model)] = len(self.models)
            self.models.append(record)
        return self.indices[id(model)]

    def _comments(self, comments: ir.Comments) -> dict[str, Any]:
        return {"above": comments.above, "beside": comments.beside} if self.annotated else {}

    def _ensemble(self, ensemble: ir.Ensemble) -> _Ensemble:
        members = [
            _Member(self._lines(member.block), member.output, **self._comments(member.comments))
            for member in ensemble.members
        ]
        scoring = msgspec.structs.asdict(ensemble.scoring)
        return _Ensemble(members=members, **scoring, **self._comments(ensemble.comments))

    def _lines(self, block: ir.Block) -> list[_Line]:
        records = []
        for depth, line in walk(block):
            record, then = _Line(depth, line.name, because=line.because), line.then
            if line.condition is not None:
                record.condition = write_condition(line.condition)
            if self.annotated:
                record.above, record.beside = line.comments.above, line.comments.beside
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
            records.append(record)
        return records


@collector_paused()
def load_json(content: bytes, file: str) -> ir.Model:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        _check_header(msgspec.json.decode(content, type=_Header), file)
        records = msgspec.json.decode(content, type=_File).models
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ModelError(f"{file} is cut off, damaged or not a rulecraft model: {error}.") from None
    except RecursionError:
        raise LimitError(f"{file} nests deeper than any rulecraft model does.") from None
    models: list[ir.Model] = []
    try:
        if not 0 < len(records) <= limits.USES + 1:
            raise InvalidModel(f"It must hold from 1 to {limits.USES + 1:,} models.")
        for record in records:
            models.append(_model(record, models))
    except InvalidModel as fault:
        place = f", entry {fault.line} of a list of lines" if fault.line else ""
        raise ModelError(f"{file}{place}: {fault}") from None
    return models[-1]


def _check_header(header: _Header, file: str) -> None:
    if header.format != "rulecraft":
        raise ModelError(
            f"{file} is not a rulecraft model. For another library's model, use `rulecraft import`."
        )
    if header.version != VERSION:
        raise ModelError(
            f"{file} has format version {header.version!r:.40}, and this rulecraft reads version "
            f"{VERSION}. A newer version needs a newer rulecraft."
        )


def _model(record: _Model, earlier: list[ir.Model]) -> ir.Model:
    body: ir.Block | ir.Ensemble
    if record.lines is not None and record.ensemble is None:
        body = _block(record.lines, earlier)
    elif record.lines is None and (stored := record.ensemble) is not None:
        scoring = ir.Scoring(*(getattr(stored, field) for field in ir.Scoring.__struct_fields__))
        members = [ir.Member(_block(m.lines, []), m.output, _comments(m)) for m in stored.members]
        body = ir.Ensemble(scoring, tuple(members), joined_comments([_comments(stored)]))
    else:
        raise InvalidModel("A model holds either lines or an ensemble.")
    return build_model(
        ir.Target(record.target.name, record.target.classes, _comments(record.target)),
        [ir.Input(each.name, each.type, each.levels, _comments(each)) for each in record.inputs],
        body,
        _comments(record),
        _comments(_Commented(above=record.closing)).above,
    )


def _comments(record: _Commented) -> ir.Comments:
    if not record.above and record.beside is None:
        return ir.NO_COMMENTS
    if any(map(_LINE_BREAK.search, (*record.above, record.beside or ""))):
        raise InvalidModel("A comment cannot hold a line break.")
    return ir.Comments(record.above, record.beside)


def _block(records: list[_Line], earlier: list[ir.Model]) -> ir.Block:
    lines = []
    lowest = deepest = 0
    for entry, record in enumerate(records, 1):
        try:
            if not lowest <= record.depth <= min(deepest, limits.BLOCK_DEPTH):
                raise InvalidModel(f"The depth {record.depth} does not follow from the line above.")
            condition = None if record.condition is None else read_condition(record.condition)
            then = _then(record, earlier)
        except InvalidModel as fault:
            fault.line = entry
            raise
        deepest = record.depth + (then is OPENS)
        lowest = deepest if then is OPENS else 0
        line = ir.Line(condition, then, record.name, record.because, _comments(record))
        lines.append((record.depth, line))
    if lowest or not records:
        raise InvalidModel("A block is empty.", line=len(records))
    return assemble(lines)


def _then(record: _Line, earlier: list[ir.Model]) -> ir.Outcome | ir.Score | ir.Use | ir.Block:
    if (record.label, record.number, record.scores, record.use).count(None) < 3:
        raise InvalidModel("A line has more than one outcome.")
    if record.scores is not None:
        return ir.Score(record.scores, record.rows)
    if record.use is not None:
        path, index = record.use
        if not 0 <= index < len(earlier):
            raise InvalidModel(f"`use` points at model {index}, which is not an earlier one.")
        return ir.Use(path, earlier[index])
    value = record.number if record.label is None else record.label
    if value is None:
        return OPENS
    return ir.Outcome(value, record.counts, record.probabilities, record.rows)
