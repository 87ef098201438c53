"""The raw scores of an ensemble: its trees, added up in their order."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from rulecraft.emit.sql.cases import INDENT, lookup
from rulecraft.emit.sql.dialect import Dialect, Pair
from rulecraft.emit.sql.packing import pack
from rulecraft.emit.sql.stages import STAGE_MARGIN, Column
from rulecraft.emit.sql.writer import Writer
from rulecraft.emit.templating import render
from rulecraft.errors import UnsupportedError
from rulecraft.ir import Ensemble, Line, Member, Score
from rulecraft.ir.nodes import member_width
from rulecraft.ir.spelling import spell_number
from rulecraft.ir.walk import rules_in

_LONGEST_UNFOLDED_SUM = 24


def leaf_values(line: Line) -> tuple[float, ...]:
    assert isinstance(line.then, Score)  # Validation has seen to it.
    return line.then.values


def batches(ensemble: Ensemble, dialect: Dialect) -> list[list[Member]]:
    """The members that each stage adds. Every score takes its own members in their order."""
    has_vectors = _has_vectors(ensemble)
    seen: Counter[int] = Counter()
    ranks = []
    for member in ensemble.members:
        sequence = 0 if has_vectors else member.output
        ranks.append(seen[sequence])
        seen[sequence] += 1
    longest = max(seen.values())
    size = max(dialect.stage_terms, -(-longest // dialect.max_stages))
    if size > dialect.max_terms:
        raise UnsupportedError(
            f"{longest:,} trees add to one score, and a statement in {dialect.title} can add "
            f"{dialect.max_terms * dialect.max_stages:,} in their order."
        )
    found: list[list[Member]] = [[] for _ in range(-(-longest // size))]
    for member, rank in zip(ensemble.members, ranks, strict=True):
        found[rank // size].append(member)
    return found


def _has_vectors(ensemble: Ensemble) -> bool:
    return any(member_width(member) > 1 for member in ensemble.members)


def score_expression(writer: Writer, ensemble: Ensemble, margin: int, share: float) -> str:
    """The one score of an ensemble, with no stages."""
    terms = [_tree(writer, member, margin + 1, share) for member in ensemble.members]
    total = _sum(writer, writer.number(ensemble.scoring.start[0]), terms, margin + 1)
    divisor = ensemble.divisors()[0]
    return f"({total})" if divisor == 1 else f"(({total}) / {writer.number(float(divisor))})"


def staged_sums(writer: Writer, ensemble: Ensemble) -> tuple[list[str], int]:
    """The sum for each score, before any division, and the first stage that can read them."""
    if writer.dialect.pair and all(member_width(member) == 2 for member in ensemble.members):
        return _paired_sums(writer, ensemble, writer.dialect.pair)
    has_vectors = _has_vectors(ensemble)
    has_columns = has_vectors or (writer.dialect.column_per_tree and writer.facts.is_large)
    sums: list[Column] = []
    starts = [writer.number(start) for start in ensemble.scoring.start]
    for stage, members in enumerate(batches(ensemble, writer.dialect), writer.first_stage):
        terms: list[list[str]] = [[] for _ in starts]
        for member in members:
            if has_vectors:
                for output, term in enumerate(_looked_up(writer, member, stage), member.output):
                    terms[output].append(term)
            elif has_columns:
                tree = _tree(writer, member, STAGE_MARGIN, 1.0)
                column = writer.stages.define(stage, "tree", tree, last_read=stage + 1)
                terms[member.output].append(column.name)
            else:
                terms[member.output].append(_tree(writer, member, STAGE_MARGIN + 1, 1.0))
        writer.operands.keep_until(stage)
        adding = stage + has_columns
        for earlier in sums:
            earlier.last_read = adding
        sums = [
            writer.stages.define(adding, "sum", _sum(writer, start, added, STAGE_MARGIN + 1))
            for start, added in zip(starts, terms, strict=True)
        ]
        starts = [column.name for column in sums]
    return starts, sums[0].stage + 1


def _paired_sums(writer: Writer, ensemble: Ensemble, pair: Pair) -> tuple[list[str], int]:
    def literal(values: tuple[float, ...]) -> str:
        return pair.literal.format(*map(spell_number, values))

    total, stage = literal(ensemble.scoring.start), 0
    for stage, members in enumerate(batches(ensemble, writer.dialect), writer.first_stage):
        terms = [
            writer.case(member.block, lambda line: literal(leaf_values(line)), STAGE_MARGIN + 1)
            for member in members
        ]
        writer.operands.keep_until(stage)
        added = _sum(writer, total, terms, STAGE_MARGIN + 1)
        total = writer.stages.define(stage, "sums", added).name
    return [half.format(total) for half in pair.halves], stage + 1


def _tree(writer: Writer, member: Member, margin: int, share: float) -> str:
    number = writer.number
    return writer.case(member.block, lambda line: number(leaf_values(line)[0]), margin, share)


def _looked_up(writer: Writer, member: Member, stage: int) -> list[str]:
    """What a member adds to each score. Its tree is run once, for the number of the leaf."""
    leaves = sorted({leaf_values(line) for line in rules_in(member.block)})
    packing = pack(writer.dialect, leaves) if writer.facts.is_large else None
    numbers = dict(zip(leaves, packing.codes if packing else count(1), strict=False))
    tree = writer.case(member.block, lambda line: str(numbers[leaf_values(line)]), STAGE_MARGIN)
    leaf = writer.stages.define(stage, "leaf", tree, last_read=stage + 1).name
    if packing:
        return [share.format(leaf) for share in packing.shares]
    tables = (dict(enumerate(map(writer.number, added), 1)) for added in zip(*leaves, strict=True))
    return [lookup(writer.dialect, leaf, table, float, STAGE_MARGIN + 1) for table in tables]


def _sum(writer: Writer, start: str, terms: Sequence[str], margin: int) -> str:
    # Never in balanced groups, which would change the last digits.
    fold, newline = writer.dialect.fold, "\n" + INDENT * margin
    if fold and len(terms) > _LONGEST_UNFOLDED_SUM:
        return fold.format(items=newline + f",{newline}".join(terms), start=start)
    return render("sql/sum.sql.j2", start=start, terms=terms, newline=newline)
