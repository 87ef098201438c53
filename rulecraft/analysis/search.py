"""The search behind `regions.find_region`: propagation and splitting over clauses.

The value sets of one problem cut each input into cells, so here a set is a mask of cells, and a
box is a list of masks. A clause holds in a box that lies inside one of its literals.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_

from rulecraft.ir.logic import AllOf, AnyOf, Formula, Test, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import EVERYTHING, NOTHING, ValueSet

_Literal = tuple[int, int]  # A variable, and the mask of its cells.
_Clause = list[_Literal]
_Box = list[int]

_MISSING, _FIRST_CELL = 1, 2
_OFF, _ON = 1, 2
# Turning a test into a mask takes about as long as this many visits to a clause.
_STEPS_PER_TEST = 8


class OutOfBudget(Exception):
    """The search stopped before it had an answer."""


class Unsettled(OutOfBudget):
    """The search gave up on some arithmetic, and more steps would not help."""


class Budget:
    """Steps that searches may still take. Steps, unlike seconds, are the same on any machine."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        if steps > self.steps:
            raise OutOfBudget
        self.steps -= steps


def search(formulas: Sequence[Formula], within: Possible, budget: Budget) -> Possible | None:
    """A box inside the non-empty `within` where the formulas hold, or None."""
    budget.spend(len(formulas))
    problem = _Problem(_joined_neighbours(formulas), within, budget)
    found = _solve(problem.clauses, problem.box.copy(), budget)
    if found is None:
        return None
    _widen(found, problem.box, problem.clauses)
    region = within.copy()
    for name, cells in problem.cells.items():
        if found[cells.variable] != problem.box[cells.variable]:
            region[name] = cells.values(found[cells.variable])
    return region


def _joined_neighbours(formulas: Sequence[Formula]) -> list[Formula]:
    """Join clauses that follow each other and differ in one input.

    In a flat tree, neighbouring leaves differ in one test. Their negations join into that of
    their parent, and so on upwards, which leaves the search little or nothing to do.
    """
    others, stack = [], list[Possible]()
    for formula in formulas:
        parts = (formula,) if isinstance(formula, Test | AllOf) else formula.parts
        clause = {part.input: part.values for part in parts if isinstance(part, Test)}
        if len(clause) < len(parts):
            others.append(formula)
            continue
        while stack and (name := _only_difference(stack[-1], clause)) is not None:
            common = stack.pop().get(name, NOTHING) & clause.pop(name, NOTHING)
            if common:
                clause[name] = common
        stack.append(clause)
    return [AnyOf(tuple(map(Test, clause, clause.values()))) for clause in stack] + others


def _only_difference(first: Possible, second: Possible) -> str | None:
    found = None
    for name in first | second:
        if first.get(name) != second.get(name):
            if found is not None:
                return None
            found = name
    return found


class _Cells:
    """The cells of one input: missing, then runs between cuts, or unlisted and listed texts."""

    def __init__(self, variable: int, sets: set[ValueSet]) -> None:
        self.variable = variable
        self.cuts = sorted({cut for values in sets for cut in values.cuts})
        self.texts = sorted({text for values in sets for text in values.texts})
        edges: list[float | str] = [*self.cuts, *self.texts]
        self.places = {edge: place for place, edge in enumerate(edges, 2)}
        self.present = (4 << len(self.places)) - _FIRST_CELL

    def mask(self, values: ValueSet) -> int:
        mask = self.present if values.base else 0
        for cut in values.cuts:
            mask ^= self.present >> self.places[cut] << self.places[cut]
        for text in values.texts:
            mask ^= 1 << self.places[text]
        return mask | values.missing

    def values(self, mask: int) -> ValueSet:
        base, missing = bool(mask & _FIRST_CELL), bool(mask & _MISSING)
        bits = f"{mask:0{len(self.places) + 2}b}"[::-1]
        cuts = tuple(cut for at, cut in enumerate(self.cuts, 2) if bits[at] != bits[at - 1])
        texts = frozenset(text for at, text in enumerate(self.texts, 2) if bits[at] != bits[1])
        return ValueSet(base, cuts, texts, missing)


class _Problem:
    """Formulas as clauses. An `and` inside an `or` gets a switch, which turns its parts on."""

    def __init__(self, formulas: list[Formula], within: Possible, budget: Budget) -> None:
        sets: dict[str, set[ValueSet]] = defaultdict(set)
        tests = [test for formula in formulas for test in tests_in(formula)]
        for test in tests:
            sets[test.input].add(test.values)
        self.cells = {
            name: _Cells(variable, {*sets[name], within.get(name, EVERYTHING)})
            for variable, name in enumerate(sets)
        }
        # Wide masks cost memory, so they are paid for before they are made.
        words = sum(len(self.cells[test.input].places) // 256 for test in tests)
        budget.spend(_STEPS_PER_TEST * (len(tests) + words))
        self.box = [cells.mask(within.get(name, EVERYTHING)) for name, cells in self.cells.items()]
        self.clauses: list[_Clause] = []
        for formula in formulas:
            self._require(formula, [])

    def _require(self, formula: Formula, unless: _Clause) -> None:
        if isinstance(formula, AllOf):
            for part in formula.parts:
                self._require(part, unless)
            return
        masks = dict(unless)
        for part in (formula,) if isinstance(formula, Test) else formula.parts:
            if isinstance(part, Test):
                cells = self.cells[part.input]
                masks[cells.variable] = masks.get(cells.variable, 0) | cells.mask(part.values)
            else:
                switch = len(self.box)
                self.box.append(_OFF | _ON)
                masks[switch] = _ON
                self._require(part, [(switch, _OFF)])
        self.clauses.append(list(masks.items()))


def _solve(clauses: list[_Clause], box: _Box, budget: Budget) -> _Box | None:
    branches = [(clauses, box)]
    while branches:
        clauses, box = branches.pop()
        still_open = _propagate(clauses, box, budget)
        if still_open is None:
            continue
        if not still_open:
            return box
        budget.spend(2 * len(still_open) + len(box))
        masks, weights = _by_variable(still_open)
        if not _take_free_choices(masks, box):
            variable, first = _split(masks, weights, box, len(still_open))
            other = box.copy()
            other[variable] &= ~first
            box[variable] &= first
            branches.append((still_open, other))
        branches.append((still_open, box))
    return None


def _propagate(clauses: list[_Clause], box: _Box, budget: Budget) -> list[_Clause] | None:
    """Narrow the box to what clauses force. Gives those still open, or None if one fails."""
    narrowing = True
    while narrowing:
        budget.spend(len(clauses))
        narrowing, still_open = False, []
        for clause in clauses:
            alive = []
            for literal in clause:
                cells = box[literal[0]]
                common = cells & literal[1]
                if common == cells:
                    break
                if common:
                    alive.append(literal)
            else:
                if len(alive) > 1:
                    still_open.append(alive)
                elif alive:
                    box[alive[0][0]] &= alive[0][1]
                    narrowing = True
                else:
                    return None
        clauses = still_open
    return clauses


def _by_variable(clauses: list[_Clause]) -> tuple[dict[int, list[int]], dict[int, float]]:
    """Each variable's literals, and a weight that says how urgent it is to split on it."""
    masks: dict[int, list[int]] = defaultdict(list)
    weights: dict[int, float] = defaultdict(float)
    for clause in clauses:
        weight = len(clause) ** -4  # Short clauses are the closest to forcing something.
        for variable, mask in clause:
            weights[variable] += weight
            masks[variable].append(mask)
    return masks, weights


def _take_free_choices(masks: dict[int, list[int]], box: _Box) -> bool:
    """Narrow each variable that has cells in all of its literals. Nothing is lost by that."""
    taken = False
    for variable, own in masks.items():
        if cells := reduce(and_, own, box[variable]):
            box[variable], taken = cells, True
    return taken


def _split(
    masks: dict[int, list[int]], weights: dict[int, float], box: _Box, n_clauses: int
) -> _Literal:
    """The variable to split on, and the cells to try first."""
    for variable, own in masks.items():
        if len(own) == n_clauses and (side := _separating_cells(own, box[variable])):
            return variable, side
    best = max(weights, key=weights.__getitem__)
    return best, _best_literal(masks[best], box[best])


def _separating_cells(masks: Iterable[int], cells: int) -> int:
    """Cells that split the clauses in two groups, each open on one side only. 0 if none do."""
    failing = sorted({cells & ~mask for mask in masks})
    group, grown = 0, failing[0]
    while grown != group:
        group = grown
        for other in failing:
            if other & grown:
                grown |= other
    return 0 if group == cells else group


def _best_literal(masks: list[int], cells: int) -> int:
    """Of a few literals, the one whose two sides both settle or shorten many clauses."""

    def gain(side: int) -> float:
        rest = cells & ~side
        inside = outside = 0.1
        for mask in masks:
            inside += (side & mask == side) + 2 * (not side & mask)
            outside += (rest & mask == rest) + 2 * (not rest & mask)
        return inside * outside

    distinct = sorted({cells & mask for mask in masks})
    return max(distinct[:: len(distinct) // 6 + 1], key=gain)


def _widen(box: _Box, limits: _Box, clauses: list[_Clause]) -> None:
    """Enlarge a solution: a variable is bounded only by the clauses that no other satisfies."""
    holding = []
    supported: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for number, clause in enumerate(clauses):
        literals = [(v, mask) for v, mask in clause if box[v] & mask == box[v]]
        holding.append(len(literals))
        for variable, mask in literals:
            supported[variable].append((number, mask))
    for variable in reversed(range(len(box))):
        cells = limits[variable]
        for number, mask in supported[variable]:
            if holding[number] == 1:
                cells &= mask
        box[variable] = cells
        for number, mask in supported[variable]:
            holding[number] -= cells & mask != cells
