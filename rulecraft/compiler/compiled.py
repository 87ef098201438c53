"""A checked model, together with what the compiler derives from it once and keeps."""

import hashlib
from functools import cached_property

from rulecraft import compiler
from rulecraft.ir import Ensemble, Input, Label, Model, Use
from rulecraft.ir.json_form import dump_json
from rulecraft.ir.walk import blocks_of, rules_in


class CompiledModel:
    """What the emitters take: the rules as written, their executable form and their hash."""

    def __init__(self, model: Model) -> None:
        self._model = model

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
        """The number of lines that give an outcome or points, those of used models included."""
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
    def executable_as_written(self) -> Model:
        """The executable form, with the rules in their own order and with their own tests."""
        return compiler.executable(self._model, as_written=True)


def _count_rules(model: Model) -> int:
    if isinstance(model.body, Ensemble) and model.body.is_scorecard:
        return len(model.body.members)
    return sum(
        _count_rules(rule.then.model) if isinstance(rule.then, Use) else 1
        for block in blocks_of(model)
        for rule in rules_in(block)
    )
