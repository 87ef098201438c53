"""What a run of the evaluator gives. Each kind of result is worked out when it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import UnsupportedError
from rulecraft.ir import Label, Scoring
from rulecraft.trees import Flags, Floats, Indices

NO_CLASS = -1

ClassIndices = NDArray[np.intp]


def label_array(classes: Sequence[Label]) -> NDArray[Any]:
    """Integers and booleans get their NumPy types. Text stays as Python's own, exactly."""
    labels = np.array(classes)
    return labels if labels.dtype.kind in "bi" else np.array(classes, object)


class Predictions(ABC):
    """`labels` is empty for regression. `leaves()` has each row's leaf ordinal in each tree."""

    def __init__(self, labels: NDArray[Any], leaves: Callable[[], Indices]) -> None:
        self._labels = labels
        self.leaves = leaves

    def values(self) -> NDArray[Any]:
        """Labels or numbers. If some row has no decision, an object array with None there."""
        values = self._labels.take(self._classes()) if len(self._labels) else self._numbers()
        undecided = self._undecided()
        if undecided is not None:
            values = values.astype(object)
            values[undecided] = None
        return values

    def class_indices(self) -> ClassIndices:
        """Each row's place in the classes, or -1 for no decision."""
        self._require_classes()
        return self._classes()

    def probabilities(self) -> Floats:
        """A column per class. A row with no decision is NaN."""
        self._require_classes()
        return self._probabilities()

    def _require_classes(self) -> None:
        if not len(self._labels):
            raise UnsupportedError("This model predicts a number, so it has no probabilities.")

    def rules(self) -> NDArray[np.object_]:
        """The name of the rule that decided each row, or None."""
        raise UnsupportedError("No single rule decides in an ensemble, so there is none to name.")

    def scores(self) -> Floats:
        """A column per raw score."""
        raise UnsupportedError("Only an ensemble has raw scores. In this model, rules decide.")

    def _undecided(self) -> Flags | None:
        return None

    @abstractmethod
    def _classes(self) -> ClassIndices: ...

    @abstractmethod
    def _numbers(self) -> Floats: ...

    @abstractmethod
    def _probabilities(self) -> Floats: ...


class Scored(Predictions):
    """The predictions of an ensemble."""

    def __init__(
        self, labels: NDArray[Any], leaves: Callable[[], Indices], scores: Floats, scoring: Scoring
    ) -> None:
        super().__init__(labels, leaves)
        self._scores = scores
        self._scoring = scoring

    def scores(self) -> Floats:
        return self._scores.copy()

    def _classes(self) -> ClassIndices:
        scores, scoring = self._scores, self._scoring
        if scores.shape[1] > 1:
            return np.asarray(scores.argmax(axis=1))
        beats = np.greater_equal if scoring.cutoff_inclusive else np.greater
        return np.asarray(beats(scores[:, 0], scoring.cutoff), np.intp)

    def _numbers(self) -> Floats:
        return self._linked()[:, 0]

    def _probabilities(self) -> Floats:
        linked = self._linked()
        if linked.shape[1] == len(self._labels):
            return linked
        return np.concatenate([1 - linked, linked], axis=1)

    def _linked(self) -> Floats:
        scores = self._scores
        with np.errstate(all="ignore"):
            match self._scoring.link:
                case "identity":
                    return scores.copy()
                case "logistic":
                    return np.asarray(1 / (1 + np.exp(-self._scoring.scale * scores)))
                case "softmax":
                    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
                    powers /= powers.sum(axis=1, keepdims=True)
                    return np.asarray(powers)
                case "exp":
                    return np.exp(scores)
                case "square":
                    return scores * np.abs(scores)


class Outcomes(NamedTuple):
    """What each rule gives."""

    classes: ClassIndices
    values: Floats  # A row of probabilities, or of one number.
    gaps: Flags | None = None  # Marks the rules that stand for no decision, if there are any.
    names: NDArray[np.object_] | None = None


class Layer(NamedTuple):
    """The rows that rules handed to an ensemble, and where its classes lie among theirs."""

    rows: NDArray[np.intp]
    scored: Scored
    class_places: ClassIndices


class Decided(Predictions):
    """The predictions of rules, some of which may hand rows to ensembles."""

    def __init__(
        self,
        labels: NDArray[Any],
        leaves: Callable[[], Indices],
        reached: Indices,
        outcomes: Outcomes,
        layers: Sequence[Layer],
    ) -> None:
        super().__init__(labels, leaves)
        self._reached = reached
        self._outcomes = outcomes
        self._layers = layers

    def rules(self) -> NDArray[np.object_]:
        if self._outcomes.names is None:
            raise UnsupportedError("A fitted tree has no rule names yet. Compile it first.")
        return self._outcomes.names.take(self._reached)

    def _undecided(self) -> Flags | None:
        gaps = self._outcomes.gaps
        return rows if gaps is not None and (rows := gaps.take(self._reached)).any() else None

    def _classes(self) -> ClassIndices:
        classes = self._outcomes.classes.take(self._reached)
        for rows, scored, places in self._layers:
            classes[rows] = places[scored.class_indices()]
        return classes

    def _numbers(self) -> Floats:
        numbers = self._outcomes.values.take(self._reached)
        for rows, scored, _ in self._layers:
            numbers[rows] = scored.values()
        return numbers

    def _probabilities(self) -> Floats:
        probabilities = self._outcomes.values.take(self._reached, axis=0)
        for rows, scored, places in self._layers:
            probabilities[np.ix_(rows, places)] = scored.probabilities()
        return probabilities
