"""Shows that every form of the rules gives the same answers, on rows made to catch faults."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from rulecraft.analysis.boundary import Boundary, Row, boundary_rows
from rulecraft.emit.targets import TARGETS
from rulecraft.errors import DataError, ParameterError, RulecraftError, did_you_mean
from rulecraft.frames.encoding import row_values
from rulecraft.importers.imported import Imported
from rulecraft.importers.source import source_rules
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.arguments import require_count, require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support import progress
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import read_table
from rulecraft.verification import targets
from rulecraft.verification.answers import Answers
from rulecraft.verification.comparison import Comparison
from rulecraft.verification.engines import LOCAL_ENGINES, Engine, open_engine
from rulecraft.verification.inexact import inexact_note
from rulecraft.verification.loaders import judge_loaders
from rulecraft.verification.result import Mismatch, TableColumn, TargetResult, Verification
from rulecraft.verification.sql_targets import run_on_integers, run_sql, whole_rows
from rulecraft.verification.toolchains import require_toolchain
from rulecraft.verification.user_tables import judge_table

__all__ = ["Mismatch", "TableColumn", "TargetResult", "Verification", "verify"]

DEFAULT_ENGINES = ("sqlite", "duckdb")
SAMPLED_ROWS = 10_000


def verify(
    rules: RunnableModel,
    source: Any = None,
    data: Any = None,
    engines: Any = DEFAULT_ENGINES,
    *,
    max_rows: int | None = None,
    languages: str | Sequence[str] = (),
    table: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    reading: ReadOptions | None = None,
) -> Verification:
    """Run built rows, and those of `data`, through every target and compare the answers.

    source: the fitted model that the rules came from. Rows are built from its splits too.
    data: a frame, or the path of a table. A file is also scored as DuckDB, SQLite and pandas
        load it.
    engines: names, SQLAlchemy URLs, open connections or SparkSessions.
    max_rows: caps the built rows, and those sampled from `table`.
    languages: the generated code to compile and run, besides Python.
    table: a table on each URL or connection among `engines`. Nothing is then written there: its
        columns are checked, and a sample of it is scored both ways.
    columns: for `table`, the column of each input that has another name there.
    """
    require_rules("verify", rules)
    require_count("max_rows", max_rows)
    specs = engines if isinstance(engines, list | tuple) else [engines]
    remote = [table is not None and not (isinstance(s, str) and s in LOCAL_ENGINES) for s in specs]
    _require_table_options(rules, table, columns or {}, any(remote))
    languages = [languages] if isinstance(languages, str) else list(dict.fromkeys(languages))
    for language in languages:
        require_toolchain(language)
    with ExitStack() as stack:
        # Opened first, so that a wrong name or URL fails before any long work.
        opened = [stack.enter_context(open_engine(spec)) for spec in specs]
        run = _Run(rules, source, data, reading or ReadOptions(), max_rows)
        for engine in (each for each, is_remote in zip(opened, remote, strict=True) if is_remote):
            assert table is not None
            run.add_table(engine, table, columns or {}, max_rows or SAMPLED_ROWS)
        local = [each for each, is_remote in zip(opened, remote, strict=True) if not is_remote]
        unused = set(DEFAULT_ENGINES) - {engine.dialect for engine in opened} if opened else set()
        return run.result(local, languages, unused)


def _require_table_options(
    rules: RunnableModel, table: object, columns: Mapping[str, str], has_database: bool
) -> None:
    if table is not None and not has_database:
        raise ParameterError("table (--table) needs a database: give its URL (--url).")
    if columns and table is None:
        raise ParameterError("columns (--column) needs a table (--table).")
    names = [column.name for column in rules.inputs]
    for name in columns.keys() - names:
        raise ParameterError(f"The rules have no input {name!r}.{did_you_mean(name, names)}")


class _Run:
    def __init__(
        self,
        rules: RunnableModel,
        source: Any,
        data: Any,
        reading: ReadOptions,
        max_rows: int | None,
    ) -> None:
        self.rules, self.source, self.reading = rules, source, reading
        self.path = self.file = None
        if isinstance(data, str | os.PathLike):
            evaluator = rules.evaluator
            needed = evaluator.needed if source is None else None
            self.path, self.file = data, read_table(data, reading, evaluator.inputs, needed=needed)
            data = self.file.data
        self.data = data
        self.notes = [note] if (note := inexact_note(rules.executable)) else []
        self.built = boundary_rows(rules.executable, max_rows)
        self.given = [] if data is None else self._given_rows()
        made = [*self.built.rows, *self._source_rows(self.built, max_rows), *self.built.marked_rows]
        self.comparison = Comparison(rules, self.given + made, len(self.given))
        self.table_results: list[TargetResult] = []
        self.columns: list[TableColumn] = []

    def _given_rows(self) -> list[Row]:
        inputs = self.rules.inputs
        if self.source is not None:  # It may look at inputs that the rules do not.
            # But a column that a Pipeline drops has no known type, and may not read as declared.
            with suppress(DataError):
                return row_values(self.data, inputs)
        return row_values(self.data, inputs, [c.name for c in tested_inputs(self.rules.ir)])

    def _source_rows(self, own: Boundary, max_rows: int | None) -> list[Row]:
        """Rules that have lost a split have no row at it, so the source's splits get theirs."""
        if self.source is None or isinstance(self.source, Imported):  # The rules were just made.
            return []
        try:
            rows = boundary_rows(source_rules(self.source, self.rules.ir, self.data), max_rows).rows
        except RulecraftError as error:
            self.notes.append(f"No row was built from the source's own splits. {error}")
            return []
        if rows == own.rows:
            return []
        return [own.rows[0] | row for row in rows]

    def add_table(self, engine: Engine, table: Any, renamed: Mapping[str, str], size: int) -> None:
        result, columns = judge_table(self.rules, engine, table, renamed, size)
        self.table_results.append(result)
        self.columns += columns

    def result(self, engines: list[Engine], languages: list[str], unused: set[str]) -> Verification:
        comparison, built = self.comparison, self.built
        results = [comparison.baseline()]
        runs = list(self._runs(engines, languages))
        with progress.task("Verifying", len(runs)) as advance:
            for name, judging, run in runs:
                arguments = self.rules, judging.rows, judging.shape
                results.append(judging.judge(name, partial(run, *arguments)))
                advance(1)
        if self.path is not None and self.file is not None and self.given:
            results += judge_loaders(comparison, self.path, self.reading, self.file, unused)
        return Verification(
            (*results, *self.table_results),
            len(self.given),
            len(comparison.rows) - len(self.given),
            comparison.n_rules,
            results[0].rules_covered,
            built.tests,
            built.tests_probed,
            built.sampled,
            () if self.file is None else tuple(map(str, self.file.folds)),
            tuple(self.columns),
            tuple(self.notes),
        )

    def _runs(
        self, engines: list[Engine], languages: list[str]
    ) -> Iterator[tuple[str, Comparison, Callable[..., Answers]]]:
        main = self.comparison
        if self.source is not None:
            options = {"source": self.source, "data": self.data, "expected": main.expected}
            yield "source model", main, partial(targets.run_source, **options)
        yield "rules as written", main, targets.run_reference
        yield "re-parsed text", main, targets.run_text
        yield "Python", main, targets.run_python
        for language in (each for each in languages if each != "python"):
            yield TARGETS[language].title, main, partial(targets.run_language, language=language)
        whole = whole_rows(self.rules, self.built.rows) if engines else []
        on_integers = Comparison(self.rules, whole, 0) if whole else None
        for engine in engines:
            yield engine.name, main, partial(run_sql, engine=engine)
            if on_integers is not None:
                name = f"{engine.name}, integer columns"
                yield name, on_integers, partial(run_on_integers, engine=engine)
