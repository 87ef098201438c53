"""An ensemble whose trees each test one input, restyled as one table of bands for each input.

The trees on an input add up to a step function of it. Steps are summed as exact fractions and
rounded once, so the only change in a score comes from the order in which doubles are added.
"""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from rulecraft.compiler.cutoffs import with_cutoff
from rulecraft.errors import UnsupportedError
from rulecraft.ir import Block, Ensemble, Input, Line, Member, Model, Score, Scoring
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.nodes import member_width
from rulecraft.ir.paths import narrowed, walk_paths
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.scorecards import PointRule, odds_scale, scorecard
from rulecraft.ir.spelling import spell_name, spell_number
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.values import EVERYTHING, MISSING, ValueSet, after, union
from rulecraft.ir.walk import rules_in, variables_of, walk

# The scale of a scorecard for labels.
_POINTS_TO_DOUBLE, _EVEN_ODDS = 20.0, 500.0
# For a number, the input that matters most spans at least this many points.
_LEAST_SPAN = 100
_ROUNDING_ERROR = 2.0**-53

Amounts = tuple[Fraction, ...]  # One for each score.


class Band(NamedTuple):
    values: ValueSet
    adds: tuple[float, ...]


class _Leaf(NamedTuple):
    values: ValueSet
    adds: Amounts


class _Tables(NamedTuple):
    """An ensemble as a plain sum: a start, and the bands of each input."""

    start: tuple[float, ...]
    bands: dict[Input, list[Band]]


def as_tables(model: Model) -> Model:
    """An ensemble with one tree for each input, whose lines are that input's bands."""
    ensemble = _ensemble_of(model)
    start, tables = _tabulated(model, ensemble)
    members = [_member(column, _joined(column, bands)) for column, bands in tables.items()]
    nothing = Member(Block((Line(None, Score((0.0,) * len(start))),)))
    scoring = replace(ensemble.scoring, start=start, combine="sum")
    body = Ensemble(scoring, tuple(members or [nothing]), ensemble.comments)
    note = (
        f"Restyled from {len(ensemble.members):,} trees as one table for each input. The same "
        f"numbers are added in another order, which moves a score by at most "
        f"{_order_error(ensemble):.1e}. Only a row that near a tie or the cut-off can change label."
    )
    return _noted(rebuilt(model, body=body), note)


def as_scorecard(model: Model) -> Model:
    """Whole points. Each input's best band adds none, so a rule's points are what it costs."""
    ensemble = _ensemble_of(model)
    if ensemble.is_scorecard:
        return model
    start, tables = _tabulated(model, ensemble)
    scoring, per_score = _point_scale(model, ensemble, tables.values())
    points = [scoring.offset + per_score * (s - ensemble.scoring.offset) for s in start]
    rules, moved = [], abs(per_score) * _order_error(ensemble)
    for column, bands in tables.items():
        scaled = [tuple(per_score * amount for amount in band.adds) for band in bands]
        best = max(scaled)
        points = [own + other for own, other in zip(points, best, strict=True)]
        lost = [[own - top for own, top in zip(adds, best, strict=True)] for adds in scaled]
        moved += max(abs(amount - round(amount)) for amounts in lost for amount in amounts)
        whole = [Band(band.values, _whole(n)) for band, n in zip(bands, lost, strict=True)]
        costly = [band for band in _joined(column, whole) if any(band.adds)]
        rules += [PointRule("", condition_for(column, values), adds) for values, adds in costly]
    moved += max(abs(amount - round(amount)) for amount in points)
    rules = rules or [PointRule("", None, (0.0,) * len(start))]
    body = scorecard(rules, replace(scoring, start=_whole(points)), ensemble.comments)
    result = _noted(rebuilt(model, body=body), _rounding_note(model, ensemble, scoring, moved))
    cutoff = model.target.cutoff
    return result if cutoff is None else with_cutoff(result, cutoff.label, cutoff.probability)


def _ensemble_of(model: Model) -> Ensemble:
    if not isinstance(model.body, Ensemble):
        raise UnsupportedError(
            "Only an ensemble can be restyled as tables or as a scorecard. In these rules, the "
            "first that holds decides."
        )
    return model.body


def _tabulated(model: Model, ensemble: Ensemble) -> _Tables:
    divisors = ensemble.divisors()
    start = tuple(Fraction(s) / n for s, n in zip(ensemble.scoring.start, divisors, strict=True))
    trees: dict[str, list[list[_Leaf]]] = defaultdict(list)
    for number, member in enumerate(ensemble.members, 1):
        name = _tested_input(member, number)
        leaves = list(_leaves(member, name, divisors))
        if name is None:
            start = _sum([start, leaves[0].adds])
        else:
            trees[name].append(leaves)
    columns = [column for name, column in variables_of(model).items() if name in trees]
    return _Tables(_rounded(start), {c: _bands(c, trees[c.name]) for c in columns})


def _tested_input(member: Member, number: int) -> str | None:
    conditions = (line.condition for _, line in walk(member.block) if line.condition is not None)
    names = list(dict.fromkeys(atom.input for each in conditions for atom in atoms_in(each)))
    if len(names) > 1:
        raise UnsupportedError(
            f"Tree {number:,} tests both {spell_name(names[0])} and {spell_name(names[1])}, so it "
            "fits in no one input's table. Fit the model with a maximum depth of 1."
        )
    return names[0] if names else None


def _leaves(member: Member, name: str | None, divisors: Sequence[int]) -> Iterator[_Leaf]:
    """In order: the first whose values hold a value is the one that it reaches."""
    for _, line, formula, possible in walk_paths(member.block):
        if isinstance(line.then, Score):
            adds = [Fraction()] * len(divisors)
            for output, value in enumerate(line.then.values, member.output):
                adds[output] = Fraction(value) / divisors[output]
            yield _Leaf(narrowed(possible, formula).get(name or "", EVERYTHING), tuple(adds))


def _bands(column: Input, trees: Sequence[Sequence[_Leaf]]) -> list[Band]:
    """Every set of values that the trees can tell apart. Missing is the last."""
    # The sum for the lowest or an unlisted value, and how it changes at each cut or listed text.
    base = _sum(next(leaf.adds for leaf in tree if leaf.values.base) for tree in trees)
    missing = _sum(next(leaf.adds for leaf in tree if leaf.values.missing) for tree in trees)
    bands = _text_bands(base, trees) if column.type == "text" else _steps(column, base, trees)
    return [*bands, Band(MISSING, _rounded(missing))]


def _text_bands(base: Amounts, trees: Sequence[Sequence[_Leaf]]) -> Iterator[Band]:
    sums: dict[str, Amounts] = defaultdict(lambda: base)
    for tree in trees:
        usual = next(leaf.adds for leaf in tree if leaf.values.base)
        for text in {text for leaf in tree for text in leaf.values.texts}:
            own = next(leaf.adds for leaf in tree if text in leaf.values)
            sums[text] = _sum([sums[text], own, _negated(usual)])
    yield from (Band(ValueSet.of([text]), _rounded(sums[text])) for text in sorted(sums))
    yield Band(ValueSet(True, texts=frozenset(sums)), _rounded(base))


def _steps(column: Input, base: Amounts, trees: Sequence[Sequence[_Leaf]]) -> Iterator[Band]:
    steps: dict[float, list[Amounts]] = defaultdict(list)
    for tree in trees:
        for cut in {cut for leaf in tree for cut in leaf.values.cuts}:
            below, above = (
                next(leaf.adds for leaf in tree if leaf.values.holds_position(position))
                for position in (cut, after(cut, column.type))
            )
            steps[cut] += [above, _negated(below)]
    lower: tuple[float, ...] = ()
    for cut in sorted(steps):
        yield Band(ValueSet(not lower, (*lower, cut)), _rounded(base))
        base, lower = _sum([base, *steps[cut]]), (cut,)
    yield Band(ValueSet(not lower, lower), _rounded(base))


def _joined(column: Input, bands: Sequence[Band]) -> list[Band]:
    """Bands that add the same become one: any texts, but of ranges only neighbours."""
    *present, missing = bands
    if column.type == "text":
        present.sort(key=lambda band: band.adds)
    runs = groupby(present, lambda band: band.adds)
    joined = [Band(union([band.values for band in run]), adds) for adds, run in runs]
    if column.type == "text":  # Unlisted texts are best left to `otherwise`.
        joined.sort(key=lambda band: band.values.base)
    for at, band in reversed(list(enumerate(joined))):
        if band.adds == missing.adds:
            joined[at] = Band(band.values.with_missing(True), band.adds)
            return joined
    return [missing, *joined]


def _member(column: Input, bands: Sequence[Band]) -> Member:
    lines = [Line(condition_for(column, band.values), Score(band.adds)) for band in bands[:-1]]
    return Member(Block((*lines, Line(None, Score(bands[-1].adds)))))


def _point_scale(
    model: Model, ensemble: Ensemble, tables: Iterable[Sequence[Band]]
) -> tuple[Scoring, float]:
    """A scorecard's scoring, all but its start, and the points in one unit of the raw score."""
    old = ensemble.scoring
    link = "softmax" if len(old.start) > 1 else "logistic" if model.target.classes else "identity"
    if old.link != link:
        raise UnsupportedError(
            f"Points cannot state this ensemble's {old.link} link. Restyle it as tables."
        )
    if link == "identity":
        spans = [max(b.adds[0] for b in bands) - min(b.adds[0] for b in bands) for bands in tables]
        widest = old.scale * (max(spans, default=0.0) or abs(old.start[0]) or 1.0)
        worth = float(f"1e{math.floor(math.log10(widest / _LEAST_SPAN))}")
        return Scoring((), link="identity", scale=worth), old.scale / worth
    scale = odds_scale(_POINTS_TO_DOUBLE)
    if link == "softmax":
        return Scoring((), link="softmax", scale=scale), old.scale / scale
    favoured = _safe_class(model, ensemble)
    is_turned = favoured != old.favoured
    per_score = (-old.scale if is_turned else old.scale) / scale
    edge = _EVEN_ODDS + per_score * (old.cutoff - old.offset)
    least = math.ceil(edge) if old.cutoff_inclusive != is_turned else math.floor(edge) + 1
    scoring = Scoring((), "sum", "logistic", scale, float(least), True, _EVEN_ODDS, favoured)
    return scoring, per_score


def _safe_class(model: Model, ensemble: Ensemble) -> int:
    """The class that high points should mean, so that reasons explain the other one: the class
    that has no cut-off, or else the one that an average row gets."""
    if model.target.cutoff is not None:
        return 1 - model.target.classes.index(model.target.cutoff.label)
    scoring = ensemble.scoring
    average = scoring.start[0]
    for member in ensemble.members:
        leaves = [leaf.then for leaf in rules_in(member.block) if isinstance(leaf.then, Score)]
        average += fmean([leaf.values[0] for leaf in leaves], [leaf.rows or 1 for leaf in leaves])
    is_usual = average / ensemble.divisors()[0] >= scoring.offset
    return scoring.favoured if is_usual else 1 - scoring.favoured


def _order_error(ensemble: Ensemble) -> float:
    """Each addition, in the old order or the new, rounds a sum no larger than all terms' sizes."""
    sizes = [abs(start) for start in ensemble.scoring.start]
    for member in ensemble.members:
        leaves = [leaf.then for leaf in rules_in(member.block) if isinstance(leaf.then, Score)]
        for at in range(member_width(member)):
            sizes[member.output + at] += max(abs(leaf.values[at]) for leaf in leaves)
    largest = max(size / n for size, n in zip(sizes, ensemble.divisors(), strict=True))
    # The last factor covers the rounding of the printed bound, and errors of errors.
    return (2 * len(ensemble.members) + 3) * _ROUNDING_ERROR * largest * 1.1


def _rounding_note(model: Model, ensemble: Ensemble, scoring: Scoring, moved: float) -> str:
    moved = math.ceil(moved * 10) / 10
    if not model.target.classes:
        effect = f"the prediction by at most {moved * scoring.scale:.6g}."
    else:
        # A probability is steepest at one half. With a score per class, two scores may move apart.
        slope = scoring.scale / (2 if scoring.link == "softmax" else 4)
        effect = (
            f"a probability by at most {math.ceil(moved * slope * 1000) / 1000:g}. "
            "A row that near a tie or the cut-off can change label."
        )
    return (
        f"Restyled from {len(ensemble.members):,} trees as a scorecard. Rounding to whole points "
        f"moves a score by at most {spell_number(moved)} points, and so {effect}"
    )


def _noted(model: Model, note: str) -> Model:
    lines = (*model.comments.above, *(f" {line}" for line in textwrap.wrap(note, 96)))
    return replace(model, comments=replace(model.comments, above=lines))


def _sum(several: Iterable[Amounts]) -> Amounts:
    return tuple(sum(column, Fraction()) for column in zip(*several, strict=True))


def _negated(amounts: Amounts) -> Amounts:
    return tuple(-amount for amount in amounts)


def _rounded(amounts: Amounts) -> tuple[float, ...]:
    try:
        return tuple(map(float, amounts))
    except OverflowError:
        raise UnsupportedError("These trees add up to more than a double can hold.") from None


def _whole(points: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(round(amount)) for amount in points)
