"""The raw scores of an ensemble: its trees, added up in their order."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from rulecraft.emit.sql.cases import INDENT, flat_case, lookup, one_line_case
from rulecraft.emit.sql.dialect import Pair
from rulecraft.emit.sql.literals import is_exact_integer
from rulecraft.emit.sql.packing import pack
from rulecraft.emit.sql.stages import STAGE_MARGIN
from rulecraft.emit.sql.trees import rule_comment
from rulecraft.emit.sql.writer import Writer
from rulecraft.emit.templating import render
from rulecraft.errors import UnsupportedError
from rulecraft.ir import Ensemble, Line, Member, Score
from rulecraft.ir.nodes import member_width
from rulecraft.ir.spelling import spell_number
from rulecraft.ir.walk import rules_in

_LONGEST_UNFOLDED_SUM = 24
_LONGEST_LIST_OF_POINTS = 300  # A scorecard is never folded, and no engine's parser minds this.
# Sums of leaves above this are 0, or large enough to divide and square without underflow.
TINY = 1e-130

# The SQL of one term of a sum, and a comment on it.
_Term = tuple[str, str]


def leaf_values(line: Line) -> tuple[float, ...]:
    assert isinstance(line.then, Score)  # Validation has seen to it.
    return line.then.values


class Extent:
    """How large and how small an ensemble's scores can be. It is measured only if asked."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    @cached_property
    def _sizes(self) -> list[list[float]]:
        scoring = self._ensemble.scoring
        sizes = [
            [abs(value) for line in rules_in(member.block) for value in leaf_values(line)]
            for member in self._ensemble.members
        ]
        return [*sizes, list(map(abs, scoring.start)), [abs(scoring.offset)]]

    @cached_property
    def highest(self) -> float:
        """Of the link's argument."""
        return sum(map(max, self._sizes)) * abs(self._ensemble.scoring.scale)

    @cached_property
    def has_tiny(self) -> bool:
        return any(0 < size < TINY for sizes in self._sizes for size in sizes)


def unless_underflow(
    writer: Writer, extent: Extent, operand: str, result: str, bound: float
) -> str:
    """`result`, which rounds to 0 for an operand up to `bound`. PostgreSQL would raise."""
    if not (writer.dialect.underflow_raises and extent.has_tiny):
        return result
    return one_line_case(
        [(f"ABS({operand}) <= {writer.number(bound)}", writer.number(0.0))], result
    )


def raw_scores(writer: Writer, ensemble: Ensemble) -> list[str]:
    """Each score of the ensemble. Its trees are written once, however often this is called."""
    if id(ensemble) not in writer.scores:
        extent, scores = Extent(ensemble), []
        for total, divisor in zip(_sums(writer, ensemble), ensemble.divisors(), strict=True):
            quotient = f"({total} / {writer.number(float(divisor))})"
            bound = divisor // 2 * math.ulp(0.0)
            is_mean = divisor != 1
            scores.append(
                unless_underflow(writer, extent, total, quotient, bound) if is_mean else total
            )
        writer.scores[id(ensemble)] = scores
    return writer.scores[id(ensemble)]


def score_expression(writer: Writer, ensemble: Ensemble, margin: int, share: float) -> str:
    """The one score of an ensemble, with no column of its own."""
    terms = [_term(writer, ensemble, member, margin + 1, share) for member in ensemble.members]
    total = _sum(writer, ensemble, writer.number(ensemble.scoring.start[0]), terms, margin)
    divisor = ensemble.divisors()[0]
    return total if divisor == 1 else f"({total} / {writer.number(float(divisor))})"


def batches(writer: Writer, ensemble: Ensemble) -> list[list[Member]]:
    """The members that each stage adds. Every score takes its own members in their order."""
    dialect, has_vectors = writer.dialect, _has_vectors(ensemble)
    seen: Counter[int] = Counter()
    ranks = []
    for member in ensemble.members:
        sequence = 0 if has_vectors else member.output
        ranks.append(seen[sequence])
        seen[sequence] += 1
    longest = max(seen.values())
    size = max(terms_per_stage(writer, ensemble), -(-longest // dialect.max_stages))
    if size > dialect.max_terms:
        raise UnsupportedError(
            f"{longest:,} trees add to one score, and a statement in {dialect.title} can add "
            f"{dialect.max_terms * dialect.max_stages:,} in their order."
        )
    found: list[list[Member]] = [[] for _ in range(-(-longest // size))]
    for member, rank in zip(ensemble.members, ranks, strict=True):
        found[rank // size].append(member)
    return found


def terms_per_stage(writer: Writer, ensemble: Ensemble) -> int:
    dialect = writer.dialect
    size = _LONGEST_LIST_OF_POINTS if ensemble.is_scorecard else dialect.stage_terms
    if dialect.max_tests is None:
        return size
    largest = max(writer.size_of(member.block) for member in ensemble.members)
    return min(max(dialect.max_tests // (largest + 1), 1), size)


def _has_vectors(ensemble: Ensemble) -> bool:
    return any(member_width(member) > 1 for member in ensemble.members)


def _sums(writer: Writer, ensemble: Ensemble) -> list[str]:
    """The sum for each score, before any division."""
    dialect, members = writer.dialect, ensemble.members
    is_paired = all(member_width(member) == 2 for member in members) and not ensemble.is_scorecard
    if dialect.pair and is_paired:
        return _paired_sums(writer, ensemble, dialect.pair)
    sums = [writer.number(start) for start in ensemble.scoring.start]
    earlier = ""  # A column of the last batch, which keeps this batch's trees out of its stage.
    for number, batch in enumerate(batches(writer, ensemble)):
        terms: list[list[_Term]] = [[] for _ in sums]
        for member in batch:
            added, column = _terms(writer, ensemble, member, earlier)
            for output, term in enumerate(added, member.output):
                terms[output].append(term)
        earlier = column
        starts = [dialect.unmerged.format(total) if number else total for total in sums]
        stem = "points" if ensemble.is_scorecard else "sum"
        sums = [
            writer.define(stem, _sum(writer, ensemble, start, added, STAGE_MARGIN), "scores")
            for start, added in zip(starts, terms, strict=True)
        ]
    return sums


def _terms(
    writer: Writer, ensemble: Ensemble, member: Member, after: str
) -> tuple[list[_Term], str]:
    """What a member adds to each of its scores, and the column that it needed, if any."""
    if ensemble.is_scorecard:
        return [_points(writer, member, at) for at in range(member_width(member))], ""
    if member_width(member) > 1:
        return _looked_up(writer, member, after)
    if writer.dialect.column_per_tree and id(ensemble) in writer.facts.large:
        tree, _ = _term(writer, ensemble, member, STAGE_MARGIN, 1.0)
        column = writer.define("tree", tree, "trees", after)
        return [(column, "")], column
    return [_term(writer, ensemble, member, STAGE_MARGIN + 1, 1.0)], ""


def _paired_sums(writer: Writer, ensemble: Ensemble, pair: Pair) -> list[str]:
    def literal(values: tuple[float, ...]) -> str:
        return pair.literal.format(*map(spell_number, values))

    def tree(member: Member) -> str:
        return writer.case(member.block, lambda line: literal(leaf_values(line)), STAGE_MARGIN + 1)

    total = literal(ensemble.scoring.start)
    for batch in batches(writer, ensemble):
        terms = [(tree(member), "") for member in batch]
        total = writer.define("sums", _sum(writer, ensemble, total, terms, STAGE_MARGIN), "scores")
    return [half.format(total) for half in pair.halves]


def _term(writer: Writer, ensemble: Ensemble, member: Member, margin: int, share: float) -> _Term:
    if ensemble.is_scorecard:
        return _points(writer, member, 0)
    number = writer.number
    return writer.case(member.block, lambda line: number(leaf_values(line)[0]), margin, share), ""


def _points(writer: Writer, member: Member, output: int) -> _Term:
    """A scorecard's rule on one line. Whole points are exact in the double that they join."""
    rule = member.block.lines[0]
    points = leaf_values(rule)[output]
    sql = spell_number(points) if is_exact_integer(points) else writer.number(points)
    if rule.condition is not None:
        sql = one_line_case([(writer.conditions.as_written(rule.condition).sql, sql)], "0")
    return sql, rule_comment(rule)


def _looked_up(writer: Writer, member: Member, after: str) -> tuple[list[_Term], str]:
    """The member's tree is run once, for the number of the leaf, and each score looks that up."""
    leaves = sorted({leaf_values(line) for line in rules_in(member.block)})
    is_packed = id(member.block) in writer.facts.large and not writer.is_copied
    packing = pack(writer.dialect, leaves) if is_packed else None
    numbers = dict(zip(leaves, packing.codes if packing else count(1), strict=False))
    tree = writer.case(member.block, lambda line: str(numbers[leaf_values(line)]), STAGE_MARGIN)
    leaf = writer.define("leaf", tree, "trees", after)
    if packing:
        return [(share.format(leaf), "") for share in packing.shares], leaf
    tables = (dict(enumerate(map(writer.number, added), 1)) for added in zip(*leaves, strict=True))
    margin = STAGE_MARGIN + 1
    if writer.is_copied:  # A search would copy the tree into each of its tests.
        arms = ([(str(key), value) for key, value in table.items()] for table in tables)
        return [(flat_case(each, "", margin, subject=leaf), "") for each in arms], leaf
    return [(lookup(writer.dialect, leaf, table, float, margin), "") for table in tables], leaf


def _sum(
    writer: Writer, ensemble: Ensemble, start: str, terms: Sequence[_Term], margin: int
) -> str:
    # Never in balanced groups, which would change the last digits.
    fold, outer = writer.dialect.fold, INDENT * margin
    if fold and len(terms) > _LONGEST_UNFOLDED_SUM and not ensemble.is_scorecard:
        items = render("sql/items.sql.j2", lines=terms, inner=outer + INDENT, outer=outer)
        return fold.format(items=items, start=start)
    return render("sql/sum.sql.j2", start=start, terms=terms, inner=outer + INDENT, outer=outer)
