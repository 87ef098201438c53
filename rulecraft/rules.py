"""`Rules`, the object that users hold. Each method imports its machinery when it is first called,
so that compiling a rule file never pays for pandas or numba."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rulecraft import compiler
from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.compiler.passes.fold_outcomes import fold_labels
from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.counting import counted
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.files import PathLike
from rulecraft.ir import Ensemble, Input, Label, Model, Use
from rulecraft.ir.walk import blocks_of, rules_in
from rulecraft.storage import save_model
from rulecraft.storage.json_form import dump_json, load_json

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from rulecraft.audit.explain import Explanation
    from rulecraft.runtime.evaluator import Evaluator

Style = Literal["tree", "flat"]


class Rules:
    """An immutable set of rules. Get one from `compile`, `load` or `parse`."""

    def __init__(self, model: Model, base_dir: PathLike = ".") -> None:
        self._model = model
        self._base_dir = Path(base_dir).absolute()

    @property
    def ir(self) -> Model:
        """The rules as written, as immutable nodes (see `rulecraft.ir`)."""
        return self._model

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self._model.inputs

    @property
    def classes(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns. Empty for regression."""
        return list(self._model.target.classes)

    @cached_property
    def n_rules(self) -> int:
        """The number of lines that give an outcome, those of used models included."""
        return _count_rules(self._model)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of these rules and all that they use. Comments, layout and paths are left out."""
        return hashlib.sha256(dump_json(self._model, annotated=False)).hexdigest()

    @cached_property
    def executable(self) -> Model:
        """The form that every target runs (see `rulecraft.compiler.executable`)."""
        return compiler.executable(self._model)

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

    def explain(self, row: Mapping[str, Any] | Any) -> Explanation:
        """Why one row got its decision, and the smallest change that would alter it."""
        from rulecraft.audit.explain import explain

        return explain(self, row)

    def to_text(self, style: Style = "tree") -> str:
        """Rule text: nested blocks, or with "flat" one self-contained line per rule."""
        from rulecraft.emit.text import emit_text

        return emit_text(self.restyled(style).ir)

    def to_python(self) -> str:
        """The source of a module that needs only the standard library."""
        from rulecraft.emit.python import emit_python

        return emit_python(self.executable)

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

        return emit_sql(
            self.executable, table, dialect, keep=keep, proba=proba, rule=rule, **options
        )

    def to_sql_expression(self, dialect: str = "duckdb", **options: Any) -> str:
        """The bare expression for the prediction. Refused where the rules need staging."""
        from rulecraft.emit.sql import emit_sql_expression

        return emit_sql_expression(self.executable, dialect, **options)

    def to_json(self) -> str:
        """The `.json` form, which embeds used models."""
        return dump_json(self._model).decode()

    def to_frame(self) -> pd.DataFrame:
        """One row per rule."""
        from rulecraft.audit.listing import to_frame

        return to_frame(self)

    def plot(self, path: PathLike | None = None, **options: Any) -> Any:
        """Draw the tree, and save it if given an `.svg` or `.png` path."""
        from rulecraft.audit.plot import plot

        return plot(self, path, **options)

    def save(self, path: PathLike, style: Style | None = None) -> None:
        """Write rule text, or JSON if the path ends in `.json`. `use` paths stay valid."""
        save_model((self.restyled(style) if style else self).ir, path, self._base_dir)

    def restyled(self, style: Style) -> Rules:
        """The same rules, nested as a tree where they form one, or flat."""
        if style not in ("tree", "flat"):
            raise ParameterError(f'style must be "tree" or "flat", not {style!r}.')
        return self._with(
            nest_rules(self._model) if style == "tree" else flatten_rules(self._model)
        )

    def labels_only(self) -> Rules:
        """Merge branches that give the same label. Decisions stay; probabilities change."""
        if isinstance(self._model.body, Ensemble):
            raise UnsupportedError("The leaves of an ensemble are scores, not labels to merge.")
        return self._with(fold_labels(nest_rules(self._model)))

    def recount(self, X: Any, y: Any = None) -> Rules:
        """Refresh the evidence from these rows. No decision or probability changes."""
        from rulecraft.audit.recount import recount

        return self._with(recount(self, X, y))

    def _with(self, model: Model) -> Rules:
        return Rules(model, self._base_dir)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self.hash == other.hash

    def __hash__(self) -> int:
        return hash(self.hash)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would recurse over the depth of the nodes.
        return _unpickled, (dump_json(self._model), self._base_dir)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        body = self._model.body
        trees = f" in {counted(len(body.members), 'tree')}" if isinstance(body, Ensemble) else ""
        return f"<Rules for {self._model.target.name!r}: {counted(self.n_rules, 'rule')}{trees}>"

    def _repr_html_(self) -> str:
        from rulecraft.audit.listing import notebook_html

        return notebook_html(self)


def _unpickled(content: bytes, base_dir: Path) -> Rules:
    return Rules(load_json(content, "The pickle"), base_dir)


def _count_rules(model: Model) -> int:
    return sum(
        _count_rules(rule.then.model) if isinstance(rule.then, Use) else 1
        for block in blocks_of(model)
        for rule in rules_in(block)
    )
