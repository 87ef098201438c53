"""A model that has been read and matched to the caller's columns, and its way to rules."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from rulecraft.compiler import compile_trees
from rulecraft.errors import ParameterError
from rulecraft.importers.engineering import Engineered
from rulecraft.importers.features import Column, Feature
from rulecraft.importers.folding import fold, known_values
from rulecraft.importers.nodes import Estimator, LookupTree
from rulecraft.importers.recognition import labels_of
from rulecraft.importers.rounding import Rounding
from rulecraft.importers.steps import Expect, Key
from rulecraft.importers.wrapping import Drift, Threshold, Wrapper
from rulecraft.ir import Comments, Input, Label, Model, Target
from rulecraft.ir.nodes import Let, ModelValue
from rulecraft.ir.validation import rebuilt
from rulecraft.trees import TreeModel


@dataclass(frozen=True)
class Stage:
    """An estimator with the features that its trees test, or a wrapper with its inner stages."""

    reading: Estimator | Wrapper
    features: Sequence[Feature] = ()
    inner: Sequence["Stage"] = ()

    def all_features(self) -> Iterator[Feature]:
        """The features of the caller's columns that some tree may test."""
        for feature in self.features:
            column = feature.column
            yield from column.features if isinstance(column, LookupTree) else [feature]
        for stage in self.inner:
            yield from stage.all_features()

    @property
    def drift(self) -> Drift:
        if isinstance(self.reading, Estimator):
            return Drift.of(self.reading)
        return self.reading.drift([stage.drift for stage in self.inner])

    @property
    def threshold(self) -> Threshold | None:
        return self.reading.threshold if isinstance(self.reading, Wrapper) else None

    @property
    def target(self) -> str:
        return self.reading.target if isinstance(self.reading, Estimator) else self.inner[0].target

    @property
    def description(self) -> str:
        kinds = [self.reading.kind]
        if isinstance(self.reading, Wrapper) and not isinstance(self.reading.inner[0], Estimator):
            kinds.append(self.inner[0].description)
        return " of ".join(kinds)


@dataclass(frozen=True)
class Imported:
    model: Any
    stage: Stage
    names: Sequence[str] | None  # Of the columns that the model takes.
    given: list[Feature]  # Those columns.
    said: dict[Column, list[Expect]]
    inputs: dict[Column, Input]  # Engineered columns too, although the rules compute those.
    engineered: Engineered
    labels: tuple[Label, ...] = ()  # The caller's names for the model's classes.

    @property
    def classes(self) -> tuple[Label, ...]:
        """The model's own."""
        return self.stage.reading.classes

    def ordinary(self, column: Column) -> Key:
        """A value that the model accepts in this column."""
        known = known_values(self.said[column])
        if known:
            return known[0]
        return "" if self.inputs[column].type == "text" else column.ordinary_number

    def relabelled(self, classes: Iterable[Label] | None) -> "Imported":
        if classes is None:
            return self
        labels, own = labels_of(classes), self.classes
        if len(labels) != len(own):
            raise ParameterError(f"classes has {len(labels)} labels, and the model has {len(own)}.")
        return replace(self, labels=labels)

    def to_model(self, target: str | None = None, rounding: Rounding | None = None) -> Model:
        if target is None:
            target = "target" if self.stage.target in self._names_taken() else self.stage.target
        adjust = rounding.shortened if rounding else lambda trees, _: trees
        model = self._rules(self.stage, Target(target, self.labels or self.classes), adjust)
        notes = [f"Imported from {self.stage.description}.", *(rounding.notes if rounding else ())]
        return structs.replace(model, comments=Comments(tuple(f" {note}" for note in notes)))

    def _names_taken(self) -> set[str]:
        engineered = self.engineered
        return {
            one.name for one in (*self.inputs.values(), *engineered.operands, *engineered.variables)
        }

    def _rules(self, stage: Stage, target: Target, adjust: "_Adjust") -> Model:
        reading = stage.reading
        if isinstance(reading, Wrapper):
            targets = (target if s.reading.classes else Target(target.name) for s in stage.inner)
            inner = [self._rules(*one, adjust) for one in zip(stage.inner, targets, strict=True)]
            return reading.combine(inner, target)
        lookups = self._lookups(stage.features)
        inputs: dict[Column, Input] = dict([*self.inputs.items(), *lookups.items()])
        trees = fold(reading.nodes, stage.features, inputs)
        fitted = TreeModel(target, tuple(inputs.values()), trees, reading.scoring, reading.outputs)
        model = reading.finish(adjust(fitted, list(self.inputs.values())))
        if not lookups and not self.engineered.lets:
            return model
        lets = [self._let(tree, one.name, adjust) for tree, one in lookups.items()]
        declared = self.engineered.declared(self.inputs.values())
        return rebuilt(model, declared=declared, lets=(*self.engineered.lets, *lets))

    def _lookups(self, features: Sequence[Feature]) -> dict[LookupTree, Input]:
        taken = self._names_taken()
        lookups = {}
        for column in (feature.column for feature in features):
            if isinstance(column, LookupTree):
                name = column.name
                while name in taken:
                    name += "_"
                taken.add(name)
                lookups[column] = Input(name, "number")
        return lookups

    def _let(self, tree: LookupTree, name: str, adjust: "_Adjust") -> Let:
        """A look-up tree as an embedded model, which declares only the columns that it reads."""
        inputs = {feature.column: self.inputs[feature.column] for feature in tree.features}
        own = list(inputs.values())
        fitted = TreeModel(
            Target("band"), tuple(own), fold(tree.nodes, tree.features, inputs), notes=(tree.note,)
        )
        model = compile_trees(adjust(fitted, own))
        engineered = self.engineered.needed_for(inputs.values())
        declared = [Input(column.name, column.type) for column in engineered.declared(own)]
        model = rebuilt(model, declared=tuple(declared), lets=engineered.lets)
        return Let(name, ModelValue("prediction", None, name, model, embedded=True))


# Changes the thresholds of some trees on the given inputs.
_Adjust = Callable[[TreeModel, Sequence[Input]], TreeModel]
