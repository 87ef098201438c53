"""Nest flat rules again, wherever one input sorts them into groups that share no value."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from rulecraft.ir import NO_DECISION, And, Block, Ensemble, Input, Line, Model
from rulecraft.ir.logic import AllOf, Formula, Test, formula_of
from rulecraft.ir.paths import Possible, narrowed
from rulecraft.ir.phrasing import condition_for, condition_of, within
from rulecraft.ir.values import EVERYTHING, ValueSet, left_in_turn, union
from rulecraft.ir.walk import OPENS, assemble, map_blocks, rules_in, variables_of

# A policy of up to this many lines is as fast as it is, and keeps its author's shape.
_SHORT_POLICY = 16
# How many exceptions at the head of a group are passed in search of a tree behind them.
_MOST_EXCEPTIONS = 16
# More ranges of one input than this are halved, for a binary search.
_LONGEST_SCAN = 8


class _Rule(NamedTuple):
    line: Line
    formula: Formula
    bounds: Possible


class _Group(NamedTuple):
    """Rules still to be placed, as the lines of a block at `depth`."""

    depth: int
    rules: list[_Rule]
    possible: Possible
    exceptions: int = 0


class _Branch(NamedTuple):
    values: ValueSet
    rules: list[_Rule]


def nest_rules(model: Model) -> Model:
    """For reading: nests only rules that form a whole tree, so each still stands once."""
    return _nested(model, partly=False)


def nest_for_speed(model: Model) -> Model:
    """For running: also nests a long list with gaps or exceptions."""
    return _nested(model, partly=True)


def _nested(model: Model, partly: bool) -> Model:
    inputs = variables_of(model)
    in_ensemble = isinstance(model.body, Ensemble)

    def nested(block: Block) -> Block:
        if not _looks_flat(block):
            return block
        last = block.lines[-1]
        fallback = last if last.condition is None else Line(None, NO_DECISION)
        rules = []
        for line in block.lines:
            if line.condition is not None:
                formula = formula_of(line.condition)
                rules.append(_Rule(line, formula, narrowed({}, formula)))
        result = assemble(_Nester(inputs, fallback).lines(rules))
        placed = list(rules_in(result))
        fallbacks = sum(line is fallback for line in placed)
        is_whole = fallbacks == (last is fallback) and len(placed) == len(block.lines)
        if is_whole and (last is not fallback or in_ensemble):
            return result
        return result if partly and len(rules) > _SHORT_POLICY else block

    return map_blocks(model, nested)


def _looks_flat(block: Block) -> bool:
    lines = block.lines
    if any(isinstance(line.then, Block) for line in lines):
        return False
    return lines[-1].condition is not None or any(isinstance(x.condition, And) for x in lines)


class _Nester:
    def __init__(self, inputs: Mapping[str, Input], fallback: Line) -> None:
        self.inputs = inputs
        self.fallback = fallback

    def lines(self, rules: list[_Rule]) -> Iterator[tuple[int, Line]]:
        work: list[_Group | tuple[int, Line]] = [_Group(0, rules, {})]
        while work:
            item = work.pop()
            if isinstance(item, _Group):
                work += reversed(list(self._expanded(item)))
            else:
                yield item

    def _expanded(self, group: _Group) -> Iterator[_Group | tuple[int, Line]]:
        depth, rules, possible, exceptions = group
        if len(rules) > 1 and exceptions <= _MOST_EXCEPTIONS:
            for name in rules[-1].bounds:
                branches = _branches(rules, name)
                if len(branches) > 1:
                    yield from self._split(group, name, branches)
                    return
            if self._remainder(rules[0], possible) is not None:
                yield depth, rules[0].line
                yield _Group(depth, rules[1:], possible, exceptions + 1)
                return
        for rule in rules:
            remainder = self._remainder(rule, possible)
            if remainder is None:
                yield depth, replace(rule.line, condition=None)
                return
            yield depth, replace(rule.line, condition=condition_of(remainder, self.inputs))
        yield depth, self.fallback

    def _split(
        self, group: _Group, name: str, branches: list[_Branch]
    ) -> Iterator[_Group | tuple[int, Line]]:
        column, start = self.inputs[name], group.possible.get(name, EVERYTHING)
        if len(branches) > _LONGEST_SCAN and column.type != "text":
            branches = _halves(branches)
        lefts = left_in_turn([branch.values for branch in branches], start)
        for (values, rules), left in zip(branches, lefts, strict=True):
            possible = {**group.possible, name: values & left}
            if left <= values:
                yield _Group(group.depth, rules, possible)
                return
            condition = condition_for(column, within(values, left))
            if len(rules) == 1 and self._remainder(rules[0], possible) is None:
                yield group.depth, replace(rules[0].line, condition=condition)
            else:
                yield group.depth, Line(condition, OPENS)
                yield _Group(group.depth + 1, rules, possible)
        yield group.depth, self.fallback

    @staticmethod
    def _remainder(rule: _Rule, possible: Possible) -> Formula | None:
        """The part of a rule's condition that the path has not made sure of."""
        parts = rule.formula.parts if isinstance(rule.formula, AllOf) else (rule.formula,)
        open_parts = tuple(
            part
            for part in parts
            if not (isinstance(part, Test) and possible.get(part.input, EVERYTHING) <= part.values)
        )
        return AllOf(open_parts) if open_parts else None


def _branches(rules: list[_Rule], name: str) -> list[_Branch]:
    """The rules, in order, in as many groups as have no value of the input in common."""
    if not all(rule.bounds.get(name) for rule in rules):
        return []
    groups: list[tuple[ValueSet, list[ValueSet]]] = []
    distinct = list(dict.fromkeys(rule.bounds[name] for rule in rules))
    for values, left in zip(distinct, left_in_turn(distinct), strict=True):
        joined, members = values, [values]
        if not values <= left:
            apart = []
            for other in groups:
                if other[0] & values:
                    other[1].extend(members)
                    joined, members = joined | other[0], other[1]
                else:
                    apart.append(other)
            groups = apart
        groups.append((joined, members))
    group_of = {values: at for at, (_, members) in enumerate(groups) for values in members}
    branches: dict[int, list[_Rule]] = {}
    for rule in rules:
        branches.setdefault(group_of[rule.bounds[name]], []).append(rule)
    return [_Branch(groups[at][0], own) for at, own in branches.items()]


def _halves(branches: list[_Branch]) -> list[_Branch]:
    ordered = sorted(branches, key=lambda branch: (not branch.values.base, branch.values.cuts))
    return [
        _Branch(union([values for values, _ in half]), [rule for _, own in half for rule in own])
        for half in (ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :])
    ]
