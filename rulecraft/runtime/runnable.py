"""A model with its evaluator and its generated forms. Each is loaded when it is first used."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.support.files import PathLike

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from rulecraft.runtime.evaluator import Evaluator


class RunnableModel(CompiledModel):
    """What analysis, verification and presentation take. `Rules` adds the users' shortcuts."""

    @cached_property
    def evaluator(self) -> Evaluator:
        from rulecraft.runtime.evaluator import Evaluator

        return Evaluator.from_model(self.executable)

    def predict(self, X: Any, *, n_jobs: int | None = -1) -> NDArray[Any]:
        """A label or number for each row, or None where no line takes it."""
        return self.evaluator.run(X, n_jobs).values()

    def predict_proba(self, X: Any, *, n_jobs: int | None = -1) -> NDArray[Any]:
        """One column for each of `classes`. A row with no decision is NaN."""
        return self.evaluator.run(X, n_jobs).probabilities()

    def predict_rule(self, X: Any, *, n_jobs: int | None = -1) -> NDArray[Any]:
        """The name of the rule that decides each row."""
        return self.evaluator.run(X, n_jobs).rules()

    def predict_scores(self, X: Any, *, n_jobs: int | None = -1) -> NDArray[Any]:
        """An ensemble's raw scores, before the link."""
        return self.evaluator.run(X, n_jobs).scores()

    def predict_frame(
        self,
        X: Any,
        *,
        proba: bool = False,
        rule: bool = False,
        reasons: int = 0,
        n_jobs: int | None = -1,
    ) -> pd.DataFrame:
        """The prediction and each output, then on request probabilities, the rule and reasons."""
        from rulecraft.runtime.result_frames import predict_frame

        return predict_frame(self.ir, self.evaluator, X, proba, rule, reasons, n_jobs)

    def to_python(self) -> str:
        """The source of a module that needs only the standard library."""
        return self.to_code("python")

    def to_code(self, language: str, **options: Any) -> str:
        """One source file with no dependency. `options` are those of `emit.code.emit_code`."""
        from rulecraft.emit.code import emit_code

        return emit_code(self, language, **options)

    def render(self, template: PathLike, language: str | None = None, **options: Any) -> str:
        """Fill a Jinja template of your own, in a sandbox."""
        from rulecraft.emit.code import render_template

        return render_template(self, template, language, **options)

    def to_sql(
        self,
        table: str | Sequence[str] | None = None,
        dialect: str = "duckdb",
        *,
        keep: str | Sequence[str] = (),
        proba: bool = False,
        rule: bool = False,
        **options: Any,
    ) -> str:
        """One SELECT that scores a table. `options` are those of `rulecraft.emit.sql.emit_sql`."""
        from rulecraft.emit.sql import emit_sql

        return emit_sql(self, table, dialect, keep=keep, proba=proba, rule=rule, **options)

    def to_sql_expression(self, dialect: str = "duckdb", **options: Any) -> str:
        """The bare expression for the prediction. Refused where the rules need staging."""
        from rulecraft.emit.sql import emit_sql_expression

        return emit_sql_expression(self, dialect, **options)
