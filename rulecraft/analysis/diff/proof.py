"""Finds the pairs of an old and a new rule that share rows."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

from rulecraft.analysis.box_index import BoxIndex
from rulecraft.analysis.places import EVERYWHERE, Place, Source, places_of
from rulecraft.analysis.search import Budget, Unsettled
from rulecraft.analysis.solver import Solver
from rulecraft.ir import Calculation, Ensemble, Member, Score, Use
from rulecraft.ir.logic import Formula, Test, all_of, any_of
from rulecraft.ir.walk import walk

RulePair = tuple[str | None, str | None]  # By name. A gap has none, nor has a bare ensemble.


class Pairing:
    def __init__(self, old: list[Place], new: list[Place]) -> None:
        self.old, self.new = _with_one_gap(old), _with_one_gap(new)
        paths: dict[tuple[int, Formula], int] = {}
        self._old_paths, self._new_paths = _paths(self.old, paths), _paths(self.new, paths)

    def candidates(self) -> Iterator[tuple[int, int]]:
        """Every pair that shares a row and a few more, by their numbers in `old` and `new`."""
        # A rule with the very same conditions takes all of this one's rows that get to it.
        # So versions of one policy need a search only around the lines that were edited.
        passed = 0  # A bit for each new rule whose twin came earlier among the old.
        for at, before in enumerate(self.old):
            twins = self._by_path.get(self._old_paths[at], [])
            end = twins[0] + 1 if twins else None
            yield from (
                (at, other) for other in self._index.meeting(before.region.box, end, passed)
            )
            if twins and not passed >> twins[0] & 1:
                for other in twins:
                    passed |= 1 << other

    def twins(self) -> Iterator[tuple[int, int]]:
        """The pairs in which each is the only rule of its version with these conditions."""
        repeats = Counter(self._old_paths)
        for at, path in enumerate(self._old_paths):
            if repeats[path] == 1 and len(others := self._by_path.get(path, [])) == 1:
                yield at, others[0]

    @cached_property
    def _by_path(self) -> dict[int, list[int]]:
        numbers: dict[int, list[int]] = defaultdict(list)
        for other, path in enumerate(self._new_paths):
            numbers[path].append(other)
        return numbers

    @cached_property
    def _index(self) -> BoxIndex:
        return BoxIndex([rule.region.box for rule in self.new])


def _with_one_gap(rules: list[Place]) -> list[Place]:
    """Used files may have gaps of their own. Having no names, they count as one."""
    gaps = [rule for rule in rules if rule.is_gap]
    if len(gaps) < 2:
        return rules
    boxes = (map(Test, gap.region.box, gap.region.box.values()) for gap in gaps)
    either = any_of(
        all_of([*box, *gap.region.formulas()]) for box, gap in zip(boxes, gaps, strict=True)
    )
    last = gaps[-1]
    whole = Place(last.line, last.source, either, None, EVERYWHERE, EVERYWHERE.where(either), True)
    return [whole, *(rule for rule in rules if not rule.is_gap)]


def _paths(rules: list[Place], paths: dict[tuple[int, Formula], int]) -> list[int]:
    """A number for each rule's own and enclosing conditions, which equal ones share."""
    known: dict[Place | None, int] = {None: 0}
    for rule in rules:
        chain: list[Place] = []
        place: Place | None = rule
        while place is not None and place not in known:
            chain.append(place)
            place = place.parent
        number = known[place]
        for step in reversed(chain):
            if step.formula is not None:
                number = paths.setdefault((number, step.formula), len(paths) + 1)
            known[step] = number
    return [known[rule] for rule in rules]


def decision_keys(
    pairing: Pairing, solver: Solver, budget: Budget
) -> tuple[list[Hashable], list[Hashable]]:
    """For old and new rules, keys that are equal where the decisions are sure to be."""
    ensembles: list[Source] = []

    def keys(rules: list[Place]) -> Iterator[Hashable]:
        numbers: dict[int, int] = {}
        for rule in rules:
            then = rule.line.then
            if isinstance(then, Calculation):
                yield id(rule)
            elif not isinstance(then, Use):
                yield type(rule.value).__name__, rule.value  # The type tells `true` from 1.
            else:
                if id(then.model) not in numbers:
                    source = rule.source.used_by(rule.line, then)
                    same = (
                        at for at, e in enumerate(ensembles) if _agree(e, source, solver, budget)
                    )
                    numbers[id(then.model)] = next(same, len(ensembles))
                    ensembles.append(source)
                yield "ensemble", numbers[id(then.model)]

    return list(keys(pairing.old)), list(keys(pairing.new))


def _agree(first: Source, second: Source, solver: Solver, budget: Budget) -> bool:
    """Whether two ensembles score alike because they do so tree by tree."""
    one, other = first.model.body, second.model.body
    if not (isinstance(one, Ensemble) and isinstance(other, Ensemble)):
        return False
    labels = [[(type(c), c) for c in each.model.target.classes] for each in (first, second)]
    if (labels[0], one.scoring, len(one.members)) != (labels[1], other.scoring, len(other.members)):
        return False
    same_names = first.names == second.names
    return all(
        (same_names and fingerprint(a) == fingerprint(b))
        or (
            a.output == b.output
            and _score_alike(_leaves(a, first), _leaves(b, second), solver, budget)
        )
        for a, b in zip(one.members, other.members, strict=True)
    )


def fingerprint(member: Member) -> Hashable:
    """All that bears on a tree's scores."""
    lines = walk(member.block)
    return member.output, *[(depth, line.condition, _values(line.then)) for depth, line in lines]


def _values(then: object) -> tuple[float, ...] | None:
    return then.values if isinstance(then, Score) else None


def _leaves(member: Member, source: Source) -> list[Place]:
    return [place for place in places_of(member.block, source) if place.is_rule]


def _score_alike(old: list[Place], new: list[Place], solver: Solver, budget: Budget) -> bool:
    for at, other in Pairing(old, new).candidates():
        if _values(old[at].line.then) != _values(new[other].line.then):
            shared = old[at].region.shared_with(new[other].region)
            try:
                if shared is not None and solver.witness(shared, budget) is not None:
                    return False
            except Unsettled:
                return False
    return True
