"""The one door to a `Model`: every producer's parts are checked here, and rules get names."""

import math
from collections.abc import Iterable, Sequence
from datetime import date

from msgspec.structs import replace

from rulecraft.errors import ModelError, did_you_mean
from rulecraft.ir.nodes import (
    NO_COMMENTS,
    And,
    Between,
    Block,
    Comments,
    Compare,
    Condition,
    Ensemble,
    In,
    Input,
    Label,
    Line,
    Model,
    Not,
    Or,
    Outcome,
    Score,
    Scoring,
    Target,
    Use,
    Value,
    member_width,
)
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.values import type_of
from rulecraft.ir.walk import map_rules, rules_in, uses_in, walk
from rulecraft.support import limits

_LARGEST_COUNT = 1e18
# Wide enough for thirds typed as 0.33.
_PROBABILITY_SLACK = 0.02
_LITERALS = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}


class InvalidModel(ModelError):
    """A fault, with what the parser needs to point at it.

    `mentions` are names and literals in the order in which they stand from line `line` on; the
    last of them is the culprit.
    """

    def __init__(self, message: str, *mentions: Value | Label, line: int = 0) -> None:
        super().__init__(message)
        self.mentions = mentions
        self.line = line


def build_model(
    target: Target,
    declared: Sequence[Input],
    body: Block | Ensemble,
    comments: Comments = NO_COMMENTS,
    closing_comments: tuple[str, ...] = (),
) -> Model:
    check_target(target)
    inputs = _declared_inputs(declared)
    if isinstance(body, Ensemble):
        _check_ensemble(body, target, inputs)
    else:
        rules = list(rules_in(body))
        uses = [(rule.then, rule.number) for rule in rules if isinstance(rule.then, Use)]
        _check_reach(uses)
        for use, line in uses:
            _join_used(use, line, target, inputs)
        _check_block(body, target, inputs, width=None)
        body = _named(body, rules)
    return Model(target, tuple(declared), tuple(inputs.values()), body, comments, closing_comments)


def check_target(target: Target) -> None:
    _check_text(target.name)
    seen = set()
    for label in target.classes:
        if type(label) is not type(target.classes[0]):
            raise InvalidModel("Labels must be all text, all integers or all booleans.", label)
        if label in seen:
            raise InvalidModel(f"The label {spell_value(label)} is listed twice.", label, label)
        if isinstance(label, str):
            _check_text(label)
        elif not -(2**63) <= label < 2**63:
            raise InvalidModel("An integer label must fit in 64 bits.", label)
        seen.add(label)


def class_index(label: Label | float | date | None, classes: dict[Label, int]) -> int:
    """The place of a label among the classes. Unlike Python, it tells `true` from 1."""
    if not classes:
        raise InvalidModel("These rules predict a number, so they have no labels.")
    if isinstance(label, str | int) and type(label) is type(next(iter(classes))):
        index = classes.get(label)
        if index is not None:
            return index
    if label is None:
        raise InvalidModel("An outcome has no value.")
    known = [spell_value(known) for known in classes]
    listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
    raise InvalidModel(
        f"The label {spell_value(label)} is not declared. `predict` lists {listed}.", label
    )


def _check_text(text: str) -> None:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InvalidModel(f"{spell_value(text)} holds half a surrogate pair.", text) from None


def _declared_inputs(declared: Iterable[Input]) -> dict[str, Input]:
    inputs: dict[str, Input] = {}
    for column in declared:
        name = column.name
        if name in inputs:
            raise InvalidModel(f"The input {spell_name(name)} is declared twice.", name, name)
        if column.levels and column.type != "text":
            raise InvalidModel(f"{spell_name(name)} is not text, so it cannot list values.", name)
        if len(set(column.levels)) < len(column.levels):
            raise InvalidModel(f"The input {spell_name(name)} lists a value twice.", name)
        for text in (name, *column.levels):
            _check_text(text)
        inputs[name] = column
    return inputs


def _check_reach(uses: list[tuple[Use, int]]) -> None:
    measured: dict[int, tuple[int, int]] = {}

    def depth_and_count(model: Model) -> tuple[int, int]:
        if id(model) not in measured:
            inner = [depth_and_count(use.model) for use in uses_in(model)]
            depth = max((depth for depth, _ in inner), default=0)
            measured[id(model)] = depth + 1, sum(count for _, count in inner) + 1
        return measured[id(model)]

    total = 0
    for use, line in uses:
        depth, count = depth_and_count(use.model)
        total += count
        if depth > limits.USE_DEPTH or total > limits.USES:
            raise InvalidModel(
                f"`use` may go {limits.USE_DEPTH} files deep and be followed {limits.USES:,} "
                "times in all. This goes past that limit.",
                use.path,
                line=line,
            )


def _join_used(use: Use, line: int, target: Target, inputs: dict[str, Input]) -> None:
    def fault(problem: str) -> InvalidModel:
        return InvalidModel(f"{spell_value(use.path)} {problem}.", use.path, line=line)

    used = use.model.target.classes
    if bool(used) != bool(target.classes):
        raise fault(f"predicts {'a label' if used else 'a number'}, and these rules do not")
    allowed = {(type(label), label) for label in target.classes}
    for label in used:
        if (type(label), label) not in allowed:
            raise fault(f"can predict {spell_value(label)}, which `predict` does not list here")
    for column in use.model.inputs:
        known = inputs.setdefault(column.name, column)
        if known.type != column.type:
            name = spell_name(column.name)
            raise fault(f"declares {name} as {column.type}, but here it is {known.type}")
        if known is not column and column.levels:
            levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
            inputs[column.name] = replace(known, levels=levels)


def _check_ensemble(ensemble: Ensemble, target: Target, inputs: dict[str, Input]) -> None:
    _check_scoring(ensemble.scoring, len(target.classes))
    if not ensemble.members:
        raise InvalidModel("An ensemble needs at least one tree.")
    n_scores = len(ensemble.scoring.start)
    for member in ensemble.members:
        width = member_width(member)
        _check_block(member.block, target, inputs, width)
        if width not in (1, n_scores) or not 0 <= member.output <= n_scores - width:
            raise InvalidModel(
                f"The ensemble has {n_scores} score(s), and this tree's values do not fit them.",
                line=member.block.lines[0].number,
            )


def _check_scoring(scoring: Scoring, n_classes: int) -> None:
    n_scores = len(scoring.start)
    if not all(map(math.isfinite, (*scoring.start, scoring.scale, scoring.cutoff))):
        raise InvalidModel("An ensemble's start, scale and cutoff must be finite.")
    if n_scores == 1 and n_classes == 0:
        links = ["identity", "logistic", "exp", "square"]
    elif n_scores == 1 and n_classes == 2:
        links = ["logistic"]
    elif n_scores == n_classes > 1:
        links = ["identity", "logistic", "softmax"]
    else:
        raise InvalidModel(
            "`start` needs one value for a number, and for two or more labels one value each "
            f"(or a single one for two labels). It has {n_scores}.",
            "start",
        )
    if scoring.link not in links:
        raise InvalidModel(f"This ensemble's link must be {' or '.join(links)}.", scoring.link)
    if scoring.scale <= 0 or (scoring.scale != 1 and scoring.link != "logistic"):
        raise InvalidModel("Only the logistic link takes a scale, which is positive.", "scale")
    if (scoring.cutoff or scoring.cutoff_inclusive) and (n_scores, n_classes) != (1, 2):
        raise InvalidModel("A cutoff needs two labels and one score.", "decide")


def _check_block(block: Block, target: Target, inputs: dict[str, Input], width: int | None) -> None:
    """`width` is the number of values in each leaf of an ensemble member, or else None."""
    classes = {label: index for index, label in enumerate(target.classes)}
    _check_otherwise(block, required=width is not None)
    for depth, line in walk(block):
        try:
            if line.condition is not None:
                _check_condition(line.condition, inputs, 1)
            then = line.then
            if isinstance(then, Block):
                _check_opener(line, depth)
                _check_otherwise(then, required=True)
            elif width is not None:
                _check_score(then, width)
            elif isinstance(then, Outcome):
                _check_outcome(then, classes)
            elif isinstance(then, Score):
                raise InvalidModel("A list of scores can stand only in an ensemble.")
            if line.because is not None:
                _check_text(line.because)
        except InvalidModel as fault:
            fault.line = fault.line or line.number
            raise


def _check_opener(line: Line, depth: int) -> None:
    if depth >= limits.BLOCK_DEPTH:
        raise InvalidModel(f"Blocks nest deeper than the limit of {limits.BLOCK_DEPTH:,}.")
    if line.name or line.because is not None:
        raise InvalidModel("A line that opens a block takes no name. Name the rules inside it.")


def _check_otherwise(block: Block, required: bool) -> None:
    lines = block.lines
    for index in range(len(lines) - 1):
        if lines[index].condition is None:
            message = "No row can reach this line, because `otherwise` above takes them all."
            raise InvalidModel(message, line=lines[index + 1].number)
    if required and lines[-1].condition is not None:
        message = "This is the last line of a nested block, which must end in `otherwise`."
        raise InvalidModel(message, line=lines[-1].number)


def _check_condition(condition: Condition, inputs: dict[str, Input], depth: int) -> None:
    if isinstance(condition, And | Or | Not):
        if depth >= limits.CONDITION_DEPTH:
            raise InvalidModel(f"The condition nests deeper than {limits.CONDITION_DEPTH} levels.")
        for part in (condition.part,) if isinstance(condition, Not) else condition.parts:
            _check_condition(part, inputs, depth + 1)
        return
    name = condition.input
    column = inputs.get(name)
    if column is None:
        hint = did_you_mean(name, inputs)
        raise InvalidModel(f"There is no input named {spell_name(name)}.{hint}", name)
    ordered = False
    literals: tuple[Value, ...] = ()
    if isinstance(condition, Compare):
        literals, ordered = (condition.value,), condition.op[0] in "<>"
    elif isinstance(condition, Between):
        literals, ordered = (condition.low, condition.high), True
    elif isinstance(condition, In):
        literals = condition.values
    for literal in literals:
        _check_literal(literal, column)
    if ordered and column.type in ("text", "boolean"):
        raise InvalidModel(
            f"{spell_name(name)} is {column.type}, which has no order. Use =, != or in.", name
        )


def _check_literal(literal: Value, column: Input) -> None:
    if type_of(literal) != column.type:
        raise InvalidModel(
            f"{spell_name(column.name)} is declared as {column.type}, so it is compared with "
            f"{_LITERALS[column.type]}, not with {spell_value(literal)}.",
            column.name,
            literal,
        )
    if isinstance(literal, float):
        if not math.isfinite(literal):
            raise InvalidModel("Literals must be finite.")
    elif isinstance(literal, str):
        _check_text(literal)


def _check_score(then: Outcome | Score | Use, width: int) -> None:
    if not isinstance(then, Score) or len(then.values) != width:
        raise InvalidModel(f"Each leaf of this tree must give {width} number(s).")
    if not all(map(math.isfinite, then.values)):
        raise InvalidModel("Leaf values must be finite.")
    if then.rows is not None:
        _check_counts((then.rows,))


def _check_outcome(outcome: Outcome, classes: dict[Label, int]) -> None:
    if not classes:
        if not (isinstance(outcome.value, float) and math.isfinite(outcome.value)):
            raise InvalidModel("These rules predict a number, so the outcome must be a finite one.")
        if outcome.rows is not None:
            _check_counts((outcome.rows,))
    else:
        class_index(outcome.value, classes)
        if outcome.rows is not None:
            raise InvalidModel('A label\'s evidence is a count per label: {"a": 3}.', "rows")
    for shares in (outcome.counts, outcome.stated):
        if shares is not None:
            if len(shares) != len(classes) or not classes:
                raise InvalidModel("Counts and probabilities need one value per label.")
            _check_counts(shares)
    if outcome.stated is not None and abs(sum(outcome.stated) - 1) > _PROBABILITY_SLACK:
        total = sum(outcome.stated)
        raise InvalidModel(f"The probabilities add up to {total:g}, not 1.", "probabilities")


def _check_counts(counts: tuple[float, ...]) -> None:
    if not (min(counts) >= 0 and sum(counts) <= _LARGEST_COUNT):
        raise InvalidModel("Counts and probabilities cannot be negative or above 1e18.")


def _named(block: Block, rules: list[Line]) -> Block:
    taken: set[str] = set()
    for rule in rules:
        if rule.name in taken:
            message = f"The rule name {spell_name(rule.name)} is used twice."
            raise InvalidModel(message, rule.name, line=rule.number)
        if rule.name:
            _check_text(rule.name)
            taken.add(rule.name)
    if len(taken) == len(rules):
        return block
    positions = iter(range(1, len(rules) + 1))

    def with_name(rule: Line) -> Line:
        name = f"R{next(positions)}"
        while name in taken:
            name += "_"
        return rule if rule.name else replace(rule, name=name)

    return map_rules(block, with_name)
