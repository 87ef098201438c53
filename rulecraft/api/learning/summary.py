"""What `learn` says at the end: what it read, and how well the rules should do on new rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rulecraft.api.learning.recipes import Recipe
from rulecraft.api.learning.scores import Scores
from rulecraft.compiler.compiled import CompiledModel
from rulecraft.compiler.cutoffs import named_label
from rulecraft.evidence.results import Evaluation
from rulecraft.ir import Comments, Ensemble, Label, Model
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.validation import rebuilt
from rulecraft.learners import monotonic
from rulecraft.learners.dataset import Dataset, Fitted, HeldOut
from rulecraft.learners.trace import Trace
from rulecraft.support.counting import counted

_NAMES_SHOWN = 30


@dataclass(frozen=True, repr=False)
class Summary:
    """Printing it gives what the command prints."""

    algorithm: str
    description: tuple[str, ...]  # The lines on what was read and learned.
    scores: Scores | None
    # From the tree, list and scorecard: the teacher's score, the score by size, and with `find`
    # the precision.
    held_out: HeldOut | None
    evaluation: Evaluation | None  # On the rows that `test_size` held out.
    trace: Trace | None
    imitates: bool  # If so, the scores are against the imitated model's answers.
    sought: Label | None

    @staticmethod
    def of(
        recipe: Recipe,
        data: Dataset,
        fitted: Fitted,
        model: Model,
        scores: Scores | None,
        evaluation: Evaluation | None,
    ) -> "Summary":
        sought = getattr(recipe.settings, "find", None) if data.n_classes > 1 else None
        return Summary(
            algorithm=recipe.learner.name,
            description=(*_describe_data(data), *_describe_rules(recipe, data, model)),
            scores=scores,
            held_out=fitted.held_out,
            evaluation=evaluation,
            trace=None if fitted.trace is None else Trace(fitted.trace),
            imitates=data.soft_targets is not None,
            sought=None if sought is None else named_label(data.target.classes, sought),
        )

    def noting(self, note: str) -> "Summary":
        """With a line on where the rows came from, below their number."""
        rows, *others = self.description
        return replace(self, description=(rows, note, *others))

    @property
    def fidelity(self) -> float | None:
        """The share of held-out rows that get the imitated model's label, or R² against it."""
        if self.scores is None or not self.imitates:
            return None
        return self.scores.r2 if self.scores.accuracy is None else self.scores.accuracy

    def fidelity_text(self) -> str:
        assert self.scores is not None
        detail = f" ({self.scores.detail})" if self.scores.detail else ""
        if self.scores.accuracy is None:
            found = f"R² {self.fidelity:.4f} against the imitated model"
        else:
            share = f"{self.fidelity:.2%}"
            weighted = "" if self.scores.accuracy_name == "accuracy" else ", by weight,"
            found = f"{share}{weighted} get the imitated model's label"
        return f"Fidelity on held-out rows{detail}: {found}"

    def __str__(self) -> str:
        lines = [] if self.trace is None else [self.trace.to_text().rstrip(), ""]
        lines += [*self.description, *self._score_lines(), *self._size_table()]
        if self.evaluation is not None:
            against = ", against the imitated model" if self.imitates else ""
            lines += ["", f"On the held-out rows{against}:", self.evaluation.to_text()]
        return "\n".join(lines)

    __repr__ = __str__

    def _score_lines(self) -> Iterator[str]:
        scores, held_out = self.scores, self.held_out
        if scores is None:
            return
        if scores.accuracy is None and scores.auc is None and scores.r2 is None:
            yield "There are too few rows to estimate a score."
        elif self.imitates:
            yield self.fidelity_text()
        else:
            detail = f" ({scores.detail})" if scores.detail else ""
            teacher = None if held_out is None else held_out.teacher_score
            beside = "" if teacher is None else f", and the teacher's: {teacher:.4f}"
            figures = {"AUC": scores.auc, scores.accuracy_name: scores.accuracy, "R²": scores.r2}
            for name, figure in figures.items():
                if figure is not None:
                    yield f"{scores.method} {name}{detail}: {figure:.4f}{beside}"
                    beside = ""
        if held_out is not None and self.sought is not None and held_out.flagged is not None:
            yield _found_text(held_out, spell_value(self.sought))

    def _size_table(self) -> Iterator[str]:
        if self.scores is None or self.held_out is None or len(self.held_out.by_size) < 2:
            return
        yield ""
        yield f"Rules  {'AUC' if self.scores.r2 is None else 'R²'}"
        for n_rules, score in self.held_out.by_size:
            yield f"{n_rules:>5}  {score:.4f}"


def _found_text(held_out: HeldOut, label: str) -> str:
    if not held_out.flagged:
        return f"Held-out rows flagged as {label}: none"
    return (
        f"Held-out rows flagged as {label}: {held_out.flagged:.1%}, "
        f"with precision {held_out.precision:.4f} and recall {held_out.recall:.4f}"
    )


def _describe_data(data: Dataset) -> Iterator[str]:
    kind = {0: "a number", 1: "1 class"}.get(data.n_classes, f"{data.n_classes:,} classes")
    yield f"Rows: {data.n_rows:,}"
    yield f"Target: {spell_name(data.target.name)} ({kind})"
    by_type = defaultdict(list)
    for column in data.inputs:
        by_type["ordered text" if column.ordered else column.type].append(column.name)
    for column_type, names in sorted(by_type.items()):
        yield f"Columns read as {column_type}: {_listed(names)}"


def _describe_rules(recipe: Recipe, data: Dataset, model: Model) -> Iterator[str]:
    yield f"Algorithm: {recipe.learner.name}"
    directions = monotonic.directions(data, getattr(recipe.settings, "monotonic_cst", None))
    subject = spell_name(data.target.name)
    if data.n_classes:
        subject = f"The probability of {spell_value(data.target.classes[-1])}"
    for direction, verb in ((1, "rises"), (-1, "falls")):
        names = [c.name for c, own in zip(data.inputs, directions, strict=True) if own == direction]
        if names:
            yield f"{subject} only {verb} with: {_listed(names)}"
    if recipe.cutoff is not None:
        label, probability = spell_value(recipe.cutoff.label), recipe.cutoff.probability
        yield f"Cut-off: {label} from a probability of {probability:.4g}"
    size, body = f"Rules: {CompiledModel(model).n_rules:,}", model.body
    if isinstance(body, Ensemble) and not body.is_scorecard:
        size += f" in {counted(len(body.members), 'tree')}"
    yield size


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(spell_name, names[:_NAMES_SHOWN])) + more


def with_fidelity_noted(model: Model, summary: Summary) -> Model:
    """A surrogate says at its head that it is one, so that nobody takes it for the model."""
    if not summary.imitates:
        return model
    notes = [" These rules imitate another model. Their evidence counts that model's answers."]
    if summary.fidelity is not None:
        notes.append(f" {summary.fidelity_text()}.")
    return rebuilt(model, comments=Comments((*notes, *model.comments.above)))
