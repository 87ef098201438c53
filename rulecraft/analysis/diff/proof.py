"""Finds the pairs of an old and a new rule that share rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

from rulecraft.analysis.box_index import BoxIndex
from rulecraft.analysis.places import EVERYWHERE, Place, Source, places_of
from rulecraft.analysis.regions import Budget
from rulecraft.ir import Ensemble, Member, Model, Score, Use
from rulecraft.ir.logic import Formula, Test, all_of, any_of
from rulecraft.ir.paths import Possible
from rulecraft.ir.walk import walk

RulePair = tuple[str | None, str | None]  # By name. A gap has none, nor has a bare ensemble.
Meeting = tuple[Place, Place, Possible]  # The last is a box of rows that both rules take.


class Pairing:
    def __init__(self, old: list[Place], new: list[Place]) -> None:
        self.old, self.new = _with_one_gap(old), _with_one_gap(new)
        paths: dict[tuple[int, Formula], int] = {}
        self._old_paths, self._new_paths = _paths(self.old, paths), _paths(self.new, paths)

    def meetings(self, wanted: Callable[[int, int], bool], budget: Budget) -> Iterator[Meeting]:
        """Every `wanted` pair, by its numbers in `old` and `new`, that shares a row."""
        twins: dict[int, list[int]] = defaultdict(list)
        for other, path in enumerate(self._new_paths):
            twins[path].append(other)
        # A rule with the very same conditions takes all of this one's rows that get to it.
        # So versions of one policy need a search only around the lines that were edited.
        passed = 0  # The new rules whose twins came earlier among the old.
        for at, before in enumerate(self.old):
            own = twins.get(self._old_paths[at], ())
            for other in self._index.meeting(
                before.region.box, own[0] + 1 if own else None, passed
            ):
                if wanted(at, other):
                    shared = before.region.shared_with(self.new[other].region)
                    if shared is not None and (witness := shared.witness(budget)) is not None:
                        yield before, self.new[other], witness
            for other in own if own and not passed >> own[0] & 1 else ():
                passed |= 1 << other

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


def decision_keys(pairing: Pairing, budget: Budget) -> tuple[list[Hashable], list[Hashable]]:
    """For old and new rules, keys that are equal where the decisions are sure to be."""
    ensembles: list[Model] = []
    numbers: dict[int, int] = {}

    def key(rule: Place) -> Hashable:
        use = rule.line.then
        if not isinstance(use, Use):
            return type(rule.value).__name__, rule.value  # The type tells `true` from 1.
        if id(use.model) not in numbers:
            same = (at for at, known in enumerate(ensembles) if _agree(known, use.model, budget))
            numbers[id(use.model)] = next(same, len(ensembles))
            ensembles.append(use.model)
        return numbers[id(use.model)]

    return [key(rule) for rule in pairing.old], [key(rule) for rule in pairing.new]


def _agree(first: Model, second: Model, budget: Budget) -> bool:
    """Whether two ensembles score alike because they do so tree by tree."""
    one, other = first.body, second.body
    if not (isinstance(one, Ensemble) and isinstance(other, Ensemble)):
        return False
    labels = [[(type(c), c) for c in model.target.classes] for model in (first, second)]
    if (labels[0], one.scoring, len(one.members)) != (labels[1], other.scoring, len(other.members)):
        return False
    return all(
        fingerprint(a) == fingerprint(b) or _score_alike(a, b, Source(first), budget)
        for a, b in zip(one.members, other.members, strict=True)
    )


def fingerprint(member: Member) -> Hashable:
    """All that bears on a tree's scores."""
    lines = walk(member.block)
    return member.output, *[(depth, line.condition, _values(line.then)) for depth, line in lines]


def _values(then: object) -> tuple[float, ...] | None:
    return then.values if isinstance(then, Score) else None


def _score_alike(first: Member, second: Member, source: Source, budget: Budget) -> bool:
    old, new = ([p for p in places_of(m.block, source) if p.is_rule] for m in (first, second))

    def differ(at: int, other: int) -> bool:
        return _values(old[at].line.then) != _values(new[other].line.then)

    return first.output == second.output and not any(Pairing(old, new).meetings(differ, budget))
