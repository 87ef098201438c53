"""Checks on blocks, ensembles, scorecards and the tests in a file."""

import math
from dataclasses import dataclass

from rulecraft.errors import did_you_mean
from rulecraft.ir.nodes import (
    Block,
    Calculation,
    Case,
    Constant,
    Ensemble,
    Input,
    Line,
    Outcome,
    Output,
    Score,
    Scoring,
    Use,
    Value,
    member_width,
)
from rulecraft.ir.reading import read_value
from rulecraft.ir.scorecards import points_to_double
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.validation.declarations import VALUE_WORDS, Classes, check_value, class_index
from rulecraft.ir.validation.faults import Faults, InvalidModel, UnknownName, check_text
from rulecraft.ir.validation.scope import Scope
from rulecraft.ir.walk import walk
from rulecraft.support import limits

_LARGEST_COUNT = 1e18
# Wide enough for thirds typed as 0.33.
_PROBABILITY_SLACK = 0.02


@dataclass
class BodyChecker:
    classes: Classes
    inputs: dict[str, Input]
    outputs: dict[str, Output]
    scope: Scope
    faults: Faults

    def check_ensemble(self, ensemble: Ensemble) -> None:
        with self.faults.at(0):
            _check_scoring(ensemble.scoring, len(self.classes), ensemble.is_scorecard)
            if not ensemble.members:
                raise InvalidModel("An ensemble needs at least one tree.")
            if self.outputs:
                raise InvalidModel(
                    "No single rule decides in an ensemble or a scorecard, so none can set an "
                    "output. Set it in a policy that takes this file's score or probability.",
                    next(iter(self.outputs)),
                )
        n_scores = len(ensemble.scoring.start)
        for member in ensemble.members:
            with self.faults.at(member.block.lines[0].number if member.block.lines else 0):
                if not all(block.lines for block in _first_blocks(member.block)):
                    raise InvalidModel("A block is empty.")
                width = member_width(member)
                self.check_block(member.block, width)
                if width not in (1, n_scores) or not 0 <= member.output <= n_scores - width:
                    message = f"The ensemble has {n_scores} score(s), and these values do not fit."
                    raise InvalidModel(message)
                if ensemble.is_scorecard:
                    _check_point_rule(member.block, n_scores)

    def check_block(self, block: Block, width: int | None) -> None:
        """`width` is the number of values in each leaf of an ensemble member, or else None."""
        self._check_otherwise(block, required=width is not None)
        for depth, line in walk(block):
            try:
                if line.condition is not None:
                    self.scope.check_condition(line.condition)
            except InvalidModel as fault:
                self.faults.add(fault, line.number)
            try:
                self._check_then(line, depth, width)
            except InvalidModel as fault:
                self.faults.add(fault, line.number)

    def _check_then(self, line: Line, depth: int, width: int | None) -> None:
        then = line.then
        if isinstance(then, Block):
            _check_opener(line, depth)
            self._check_otherwise(then, required=True)
        elif width is not None:
            _check_score(then, width)
        elif isinstance(then, Outcome):
            _check_outcome(then, self.classes)
        elif isinstance(then, Calculation):
            self._check_calculation(then)
        elif isinstance(then, Use):
            self._check_used_outputs(then)
        else:
            raise InvalidModel("A list of scores can stand only in an ensemble.")
        if line.because is not None:
            check_text(line.because)
        if line.outputs:
            _check_distinct([name for name, _ in line.outputs])
            for name, expression in line.outputs:
                self.scope.require(expression, self._output(name).type, spell_name(name))

    def _check_otherwise(self, block: Block, required: bool) -> None:
        lines = block.lines
        if not lines:
            self.faults.add(InvalidModel("A block is empty."))
            return
        for index in range(len(lines) - 1):
            if lines[index].condition is None:
                message = "No row can reach this line, because `otherwise` above takes them all."
                self.faults.add(InvalidModel(message), lines[index + 1].number)
                return
        if required and lines[-1].condition is not None:
            message = "This is the last line of a nested block, which must end in `otherwise`."
            self.faults.add(InvalidModel(message), lines[-1].number)

    def _check_calculation(self, then: Calculation) -> None:
        if self.classes:
            class_index(then.value, self.classes)
        elif isinstance(then.value, str | int):
            raise InvalidModel("These rules predict a number, so they have no labels.")
        else:
            self.scope.require(then.value, "number", "The outcome")
        if len(then.probabilities) != len(self.classes):
            raise InvalidModel("Counts and probabilities need one value per label.")
        for probability in then.probabilities:
            self.scope.require(probability, "number", "A probability")
        if all(isinstance(each, Constant) for each in then.probabilities or [then.value]):
            raise InvalidModel("This outcome computes nothing, so it is an ordinary one.")

    def _check_used_outputs(self, use: Use) -> None:
        for theirs in use.model.outputs:
            ours = self.outputs.get(theirs.name, theirs)
            if ours.type != theirs.type:
                raise InvalidModel(
                    f"{spell_value(use.path)} declares the output {spell_name(ours.name)} as "
                    f"{theirs.type}, but here it is {ours.type}.",
                    use.path,
                )

    def _output(self, name: str) -> Output:
        if name not in self.outputs:
            hint = did_you_mean(name, self.outputs) or " Declare it with `output`."
            raise UnknownName(f"There is no output named {spell_name(name)}.{hint}", name)
        return self.outputs[name]

    def check_case(self, case: Case) -> None:
        check_text(case.name)
        check_text(case.rule or "")
        _check_distinct([name for name, _ in case.given])
        _check_distinct([name for name, _ in case.outputs])
        for name, cell in case.given:
            if name not in self.inputs:
                hint = did_you_mean(name, self.inputs)
                raise UnknownName(f"There is no input named {spell_name(name)}.{hint}", name)
            _check_stated(read_value(self.inputs[name], cell), self.inputs[name])
        for name, value in case.outputs:
            _check_stated(value, self._output(name))
        if case.decision is not None:
            _check_outcome(Outcome(case.decision), self.classes)


def _first_blocks(block: Block) -> list[Block]:
    """The blocks on the way to the first leaf."""
    blocks = [block]
    while blocks[-1].lines and isinstance(inner := blocks[-1].lines[0].then, Block):
        blocks.append(inner)
    return blocks


def _check_distinct(names: list[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InvalidModel(f"{spell_name(name)} is given twice.", name, name)
        seen.add(name)


def _check_stated(value: Value | None, column: Input | Output) -> None:
    if value is not None and check_value(value) != column.type:
        name, word = spell_name(column.name), VALUE_WORDS[column.type]
        raise InvalidModel(f"{name} takes {word}, not {spell_value(value)}.", column.name, value)


def _check_scoring(scoring: Scoring, n_classes: int, is_scorecard: bool) -> None:
    n_scores = len(scoring.start)
    if not all(map(math.isfinite, (*scoring.start, scoring.scale, scoring.cutoff, scoring.offset))):
        raise InvalidModel("An ensemble's start, scale, offset and cutoff must be finite.")
    # The first link of each list is that of a scorecard.
    if n_scores == 1 and n_classes == 0:
        links = ["identity", "logistic", "exp", "square"]
    elif n_scores == 1 and n_classes == 2:
        links = ["logistic"]
    elif n_scores == n_classes > 1:
        links = ["softmax", "identity", "logistic"]
    else:
        raise InvalidModel(
            "`start` needs one value for a number, and for two or more labels one value each "
            f"(or a single one for two labels). It has {n_scores}.",
            "start",
        )
    if scoring.link not in (links[:1] if is_scorecard else links):
        raise InvalidModel(f"This ensemble's link must be {' or '.join(links)}.", scoring.link)
    if scoring.scale <= 0:
        raise InvalidModel("The scale must be positive.", "scale")
    if n_classes and scoring.link == "identity" and (scoring.scale, scoring.offset) != (1, 0):
        raise InvalidModel("Scores that are probabilities take no scale or offset.", "link")
    has_two_sides = (n_scores, n_classes) == (1, 2)
    if (scoring.cutoff or scoring.cutoff_inclusive) and not has_two_sides:
        raise InvalidModel("A cutoff needs two labels and one score.", "decide")
    if scoring.favoured not in ((0, 1) if has_two_sides else (1,)):
        raise InvalidModel("Only one score for two labels can favour one of them.", "decide")
    if scoring.combine not in (("sum",) if is_scorecard else ("sum", "mean")):
        raise InvalidModel("A scorecard is a sum, and an ensemble is a sum or a mean.")
    if is_scorecard:
        _check_points(scoring.start, "start")
        if n_classes and points_to_double(scoring.scale) is None:
            raise InvalidModel("A scorecard's scale comes from the points that double the odds.")
        if scoring.offset and not has_two_sides:
            raise InvalidModel("Only a scorecard for two labels states where the odds are even.")


def _check_point_rule(block: Block, n_scores: int) -> None:
    match [line.then for line in block.lines]:
        case [Score(points)] if len(points) == n_scores:
            _check_points(points)
        case [Score(points), Score(nothing)] if nothing == (0,) * n_scores:
            _check_points(points)
        case _:
            raise InvalidModel("A scorecard's rule is one line, which adds points to every score.")


def _check_points(points: tuple[float, ...], *mentions: str) -> None:
    for number in points:
        if not float(number).is_integer():
            raise InvalidModel("Points are whole numbers.", *mentions, number)


def _check_opener(line: Line, depth: int) -> None:
    if depth >= limits.BLOCK_DEPTH:
        raise InvalidModel(f"Blocks nest deeper than the limit of {limits.BLOCK_DEPTH:,}.")
    if line.name or line.because is not None or line.outputs:
        raise InvalidModel("A line that opens a block takes no name. Name the rules inside it.")


def _check_score(then: object, width: int) -> None:
    if not isinstance(then, Score) or len(then.values) != width:
        raise InvalidModel(f"Each leaf of this tree must give {width} number(s).")
    if not all(map(math.isfinite, then.values)):
        raise InvalidModel("Leaf values must be finite.")
    if then.rows is not None:
        _check_counts((then.rows,))


def _check_outcome(outcome: Outcome, classes: Classes) -> None:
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
