"""One SELECT: where it reads its columns, and how its stages are laid out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rulecraft.emit.sql.dialect import EXTRA_STAGES, Dialect
from rulecraft.emit.sql.lets import write_lets
from rulecraft.emit.sql.names import Aliases, quote
from rulecraft.emit.sql.outputs import Wanted, results
from rulecraft.emit.sql.stages import Stage, TooManyCopies
from rulecraft.emit.sql.survey import Survey
from rulecraft.emit.sql.writer import Writer
from rulecraft.emit.templating import render
from rulecraft.errors import UnsupportedError

# Starts the names of stages' columns where they stand among columns that we do not know of.
PRIVATE_PREFIX = "rc_"


@dataclass(frozen=True)
class Request:
    """What one SELECT is to give. `names` are those of the results, after the kept columns."""

    dialect: Dialect
    facts: Survey
    source: str  # What follows FROM.
    columns: Mapping[str, str]  # The column of each needed input.
    wanted: Wanted
    names: Sequence[str]
    # Whether a WHERE around the statement should reach the table, even at some cost to a full scan.
    is_filtered: bool


def select_keeping(request: Request, keep: Sequence[str]) -> str:
    """The kept columns, then the results."""
    layout = _Layout(request, taken=[*keep, *request.names])
    writer, dialect = layout.writer, request.dialect
    kept = []
    for name in keep:
        is_harmless = writer.aliases.is_harmless(name)
        alias = quote(dialect, name) if is_harmless else writer.aliases.new(name)
        kept.append(writer.stages.define(alias, layout.column(name), "inputs", is_cheap=True))
    stages, finals = layout.planned([*kept, *layout.results()])
    return layout.select(stages, layout.named(finals, [*keep, *request.names]))


def select_keeping_all(request: Request) -> str:
    """Every column of the source, then the results. The stages' own columns must stay out."""
    dialect = request.dialect
    if dialect.all_except or dialect.without_columns:
        return _select_excluding(request)
    is_copied = not (dialect.lateral or dialect.correlates_stages)
    layout = _Layout(request, is_copied=is_copied)
    values, everything = layout.results(), (f"{layout.alias}.*", "")
    if dialect.lateral:
        stages, finals = layout.planned(values)
        scored = layout.select(stages, layout.named(finals, request.names), has_source=False)
        alias = layout.writer.aliases.table("scored")
        join = f"{dialect.lateral} (\n{scored}) AS {alias}"
        return layout.select([], [everything, (f"{alias}.*", "")], join=join)
    if is_copied:
        finals = without_stages(layout.writer, values, "Name the columns to keep.")
    else:
        finals = [f"(\n{layout.scalar(value)}  )" for value in values]
    return layout.select([], [everything, *layout.named(finals, request.names)])


def _select_excluding(request: Request) -> str:
    """Each stage passes everything on, and the end drops what the stages added."""
    dialect, layout = request.dialect, _Layout(request, prefix=PRIVATE_PREFIX)
    stages, finals = layout.planned(layout.results())
    hidden = ", ".join(name for stage in stages for _, name in stage.defined)
    rest = dialect.all_except.format(hidden) if hidden and dialect.all_except else "*"
    stages = [replace(stage, passed=["*"]) for stage in stages]
    select = layout.select(stages, [(rest, ""), *layout.named(finals, request.names)])
    if hidden and dialect.without_columns:
        return dialect.without_columns.format(select=select, hidden=hidden)
    return select


def without_stages(writer: Writer, values: Sequence[str], advice: str) -> list[str]:
    """The values with every column copied into its users."""
    dialect = writer.dialect
    for ensemble in writer.facts.ensembles.values():
        if len(ensemble.members) > dialect.max_terms * len(ensemble.scoring.start):
            raise UnsupportedError(
                f"These rules need stages in {dialect.title}, which can add up "
                f"{dialect.max_terms:,} trees in one expression. {advice}"
            )
    try:
        return writer.stages.planned(values, str, most=0)[1]
    except TooManyCopies as refusal:
        raise UnsupportedError(f"These rules need stages. {refusal} {advice}") from None


def planned(
    writer: Writer, values: Sequence[str], source: str = "", qualified: bool = False
) -> tuple[list[Stage], list[str]]:
    dialect, folded = writer.dialect, source.casefold()

    def name_stage(role: str) -> str:
        # A struct stands where a column could, so it is named as one.
        free_name = writer.aliases.word if qualified else writer.aliases.table
        name = free_name(role)
        while name in folded:  # The stage would hide a table of that name.
            name = free_name(role)
        return name

    most = dialect.max_stages + EXTRA_STAGES
    try:
        return writer.stages.planned(values, name_stage, most, qualified)
    except TooManyCopies as refusal:
        raise UnsupportedError(
            f"These rules need more than the {most} stages that {dialect.title} takes. {refusal}"
        ) from None


def render_select(
    dialect: Dialect, stages: list[Stage], finals: list[tuple[str, str]], **context: object
) -> str:
    widest = max([len(finals), *(len(stage.passed) + len(stage.defined) for stage in stages)])
    if widest > dialect.max_columns:
        raise UnsupportedError(
            f"The statement needs {widest:,} columns, and {dialect.title} takes "
            f"{dialect.max_columns:,}."
        )
    defaults = {"source": "", "join": "", "once": ""}
    return render(
        "sql/select.sql.j2", dialect=dialect, stages=stages, finals=finals, **defaults | context
    )


class _Layout:
    def __init__(
        self,
        request: Request,
        taken: Sequence[str] | None = None,
        prefix: str = "",
        is_copied: bool = False,
    ) -> None:
        self._request = request
        self._dialect = dialect = request.dialect
        facts, columns = request.facts, request.columns
        reserved = [*facts.variables, *columns.values()]
        aliases = Aliases(dialect, request.names if taken is None else taken, reserved, prefix)
        self.alias = aliases.table("t")
        sources = {name: (column, self.column(column)) for name, column in columns.items()}
        self.writer = Writer(dialect, facts, aliases, sources, is_copied)

    def column(self, name: str) -> str:
        """A column of the source."""
        quoted = quote(self._dialect, name)
        return f"{self.alias}.{quoted}" if self._dialect.qualifies else quoted

    def results(self) -> list[str]:
        write_lets(self.writer)
        return results(self.writer, self._request.wanted)

    def planned(self, values: Sequence[str]) -> tuple[list[Stage], list[str]]:
        return planned(self.writer, values, self._request.source)

    def named(self, finals: Sequence[str], names: Sequence[str]) -> list[tuple[str, str]]:
        return list(zip(finals, (quote(self._dialect, name) for name in names), strict=True))

    def scalar(self, value: str) -> str:
        """A SELECT of one value, from the row of the query around it."""
        stages, [final] = self.planned([value])
        return self.select(stages, [(final, "")], has_source=False)

    def select(
        self,
        stages: list[Stage],
        finals: list[tuple[str, str]],
        has_source: bool = True,
        join: str = "",
    ) -> str:
        dialect, request = self._dialect, self._request
        if not has_source:
            return render_select(dialect, stages, finals)
        is_open = request.is_filtered and dialect.open_barrier
        hidden = dialect.hidden_columns.intersection(
            map(dialect.identity, request.columns.values())
        )
        return render_select(
            dialect,
            stages,
            finals,
            source=request.source,
            alias=self.alias,
            unhides=bool(hidden),
            join=join,
            once=self.writer.aliases.word("once") if is_open else "",
        )
