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
        indices, names = self.rule_indices()
        return names.take(indices)

    def rule_indices(self) -> tuple[Indices, NDArray[np.object_]]:
        """Each row's place in a list of rule names, and that list. A name may repeat or be None."""
        raise UnsupportedError("No single rule decides in an ensemble, so there is none to name.")

    def outputs(self) -> dict[str, NDArray[Any]]:
        """Each declared output. A number is a float and a date a datetime64, with NaN and NaT for
        missing. Text and booleans are objects, with None."""
        return {}

    @abstractmethod
    def reasons(self, count: int) -> NDArray[np.object_]:
        """`count` columns of reasons, the weightiest first. None where a row has no more."""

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
        self,
        labels: NDArray[Any],
        leaves: Callable[[], Indices],
        scores: Floats,
        scoring: Scoring,
        reasons: Callable[[int], NDArray[np.object_]] | None = None,
    ) -> None:
        super().__init__(labels, leaves)
        self._scores = scores
        self._scoring = scoring
        self._reasons = reasons

    def reasons(self, count: int) -> NDArray[np.object_]:
        if self._reasons is None:
            raise UnsupportedError(
                "Only trees, policies and scorecards with one score have reasons."
            )
        return self._reasons(count)

    def scores(self) -> Floats:
        return self._scores.copy()

    def _classes(self) -> ClassIndices:
        scores, scoring = self._scores, self._scoring
        if scores.shape[1] > 1:
            return np.asarray(scores.argmax(axis=1))
        beats = np.greater_equal if scoring.cutoff_inclusive else np.greater
        wins = beats(scores[:, 0], scoring.cutoff)
        return np.asarray(wins if scoring.favoured else ~wins, np.intp)

    def _numbers(self) -> Floats:
        return self._linked()[:, 0]

    def _probabilities(self) -> Floats:
        linked = self._linked()
        if linked.shape[1] == len(self._labels):
            return linked
        sides = [1 - linked, linked]
        return np.concatenate(sides if self._scoring.favoured else sides[::-1], axis=1)

    def _linked(self) -> Floats:
        scores, scoring = self._scores, self._scoring
        with np.errstate(all="ignore"):
            if (scoring.scale, scoring.offset) != (1, 0):
                scores = scoring.scale * (scores - scoring.offset)
            match scoring.link:
                case "identity":
                    return scores.copy()
                case "logistic":
                    return np.asarray(1 / (1 + np.exp(-scores)))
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
    # A row of probabilities, or of one number. With many classes, labels alone are far cheaper.
    values: Callable[[], Floats]
    gaps: Flags | None = None  # Marks the rules that stand for no decision, if there are any.
    names: NDArray[np.object_] | None = None
    reasons: NDArray[np.object_] | None = None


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
        self.reached = reached
        self._outcomes = outcomes
        self._layers = layers
        # Set where the rules compute results: each output, and the rows that a `Calculation`
        # decided with the number or the probabilities of every row.
        self.output_makers: dict[str, Callable[[], NDArray[Any]]] = {}
        self.calculated: tuple[Flags, Floats] | None = None

    def outputs(self) -> dict[str, NDArray[Any]]:
        return {name: make() for name, make in self.output_makers.items()}

    def reasons(self, count: int) -> NDArray[np.object_]:
        reasons = np.full((len(self.reached), count), None, object)
        if count and self._outcomes.reasons is not None:
            reasons[:, 0] = self._outcomes.reasons.take(self.reached)
        return reasons

    def rule_indices(self) -> tuple[Indices, NDArray[np.object_]]:
        if self._outcomes.names is None:
            raise UnsupportedError("A fitted tree has no rule names yet. Compile it first.")
        return self.reached, self._outcomes.names

    def _undecided(self) -> Flags | None:
        gaps = self._outcomes.gaps
        return rows if gaps is not None and (rows := gaps.take(self.reached)).any() else None

    def _classes(self) -> ClassIndices:
        classes = self._outcomes.classes.take(self.reached)
        for rows, scored, places in self._layers:
            classes[rows] = places[scored.class_indices()]
        return classes

    def _numbers(self) -> Floats:
        numbers = self._stated()[:, 0]
        for rows, scored, _ in self._layers:
            numbers[rows] = scored.values()
        return numbers

    def _probabilities(self) -> Floats:
        probabilities = self._stated()
        for rows, scored, places in self._layers:
            probabilities[np.ix_(rows, places)] = scored.probabilities()
        return probabilities

    def _stated(self) -> Floats:
        values = self._outcomes.values().take(self.reached, axis=0)
        if self.calculated is not None:
            rows, calculated = self.calculated
            np.copyto(values, calculated, where=rows[:, None])
        return values


class Joined(Predictions):
    """The predictions of consecutive chunks of one table."""

    def __init__(self, parts: Sequence[Predictions]) -> None:
        super().__init__(parts[0]._labels, lambda: np.concatenate([p.leaves() for p in parts]))
        self._parts = parts

    def rule_indices(self) -> tuple[Indices, NDArray[np.object_]]:
        found = [part.rule_indices() for part in self._parts]
        return np.concatenate([indices for indices, _ in found]), found[0][1]

    def outputs(self) -> dict[str, NDArray[Any]]:
        found = [part.outputs() for part in self._parts]
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    def reasons(self, count: int) -> NDArray[np.object_]:
        return np.concatenate([part.reasons(count) for part in self._parts])

    def scores(self) -> Floats:
        return np.concatenate([part.scores() for part in self._parts])

    def _undecided(self) -> Flags | None:
        found = [part._undecided() for part in self._parts]
        if all(rows is None for rows in found):
            return None
        sizes = [len(part.rule_indices()[0]) for part in self._parts]
        filled = [
            np.zeros(n, np.bool_) if x is None else x for n, x in zip(sizes, found, strict=True)
        ]
        return np.concatenate(filled)

    def _classes(self) -> ClassIndices:
        return np.concatenate([part._classes() for part in self._parts])

    def _numbers(self) -> Floats:
        return np.concatenate([part._numbers() for part in self._parts])

    def _probabilities(self) -> Floats:
        return np.concatenate([part._probabilities() for part in self._parts])
