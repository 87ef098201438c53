"""`Rules`, the object that users hold. Each method imports its machinery when it is first called,
so that compiling a rule file never pays for pandas or numba."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.compiler.passes.fold_outcomes import fold_labels
from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.ir import Ensemble, Label, Model
from rulecraft.ir.json_form import dump_json, load_json
from rulecraft.ir.validation import checked
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.storage import save_model
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from rulecraft.analysis.explain import Explanation

Style = Literal["tree", "flat", "tables", "scorecard"]


class Rules(RunnableModel):
    """An immutable set of rules. Get one from `compile`, `load` or `parse`."""

    def __init__(self, model: Model, base_dir: PathLike = ".") -> None:
        super().__init__(checked(model))
        self._base_dir = Path(base_dir).absolute()

    @property
    def base_dir(self) -> Path:
        """The folder from which the paths of used files start."""
        return self._base_dir

    def explain(self, row: Mapping[str, Any] | Any) -> Explanation:
        """Why one row got its decision, and the smallest change that would alter it."""
        from rulecraft.analysis.explain import explain

        return explain(self, row)

    def to_text(self, style: Style = "tree") -> str:
        """Rule text: nested blocks, or with "flat" one self-contained line per rule."""
        from rulecraft.emit.text import emit_text

        return emit_text(self.restyled(style).ir)

    def to_json(self) -> str:
        """The `.json` form, which embeds used models."""
        return dump_json(self._model).decode()

    def to_frame(self) -> pd.DataFrame:
        """One row per rule."""
        from rulecraft.presentation.listing import to_frame

        return to_frame(self)

    def plot(self, path: PathLike | None = None, **options: Any) -> Any:
        """Draw the tree, and save it if given an `.svg` or `.png` path."""
        from rulecraft.presentation.plot import plot

        return plot(self, path, **options)

    def save(self, path: PathLike, style: Style | None = None) -> None:
        """Write rule text, or JSON if the path ends in `.json`. `use` paths stay valid."""
        save_model((self.restyled(style) if style else self).ir, path, self._base_dir)

    def restyled(self, style: Style) -> Rules:
        """The same rules, nested as a tree where they form one, or flat. An ensemble of stumps can
        also become "tables", one per input, or a "scorecard" of whole points."""
        if style not in get_args(Style):
            raise ParameterError(f"style must be one of {get_args(Style)}, not {style!r}.")
        if style in ("tables", "scorecard"):
            from rulecraft.compiler.stumps import as_scorecard, as_tables

            return self._with((as_tables if style == "tables" else as_scorecard)(self._model))
        if isinstance(self._model.body, Ensemble) and self._model.body.is_scorecard:
            return self  # Each of its rules stands alone already.
        return self._with(
            nest_rules(self._model) if style == "tree" else flatten_rules(self._model)
        )

    def with_cutoff(self, label: Label, probability: float) -> Rules:
        """Give `label` from this probability of it upwards. No probability changes."""
        from rulecraft.compiler.cutoffs import with_cutoff

        return self._with(with_cutoff(self._model, label, probability))

    def labels_only(self) -> Rules:
        """Merge branches that give the same label. Decisions stay; probabilities change."""
        if isinstance(self._model.body, Ensemble):
            raise UnsupportedError("The leaves of an ensemble are scores, not labels to merge.")
        return self._with(fold_labels(nest_rules(self._model)))

    def recount(self, X: Any, y: Any = None) -> Rules:
        """Refresh the evidence from these rows. No decision or probability changes."""
        from rulecraft.evidence.recount import recount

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
        from rulecraft.presentation.listing import notebook_html

        return notebook_html(self)


def _unpickled(content: bytes, base_dir: Path) -> Rules:
    return Rules(load_json(content, "The pickle"), base_dir)
