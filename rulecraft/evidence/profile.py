"""What `monitor` keeps of a table: a summary, and how its scores and inputs are distributed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.evidence.batches import Batch
from rulecraft.evidence.distribution import Collector, Distribution, Floats
from rulecraft.evidence.leaves import LeafCounter
from rulecraft.evidence.outcomes import read_labels
from rulecraft.evidence.recorded import used_models, watched_trees
from rulecraft.evidence.summary import Summariser, Summary
from rulecraft.frames.containers import Container, open_container
from rulecraft.frames.encoding import Encoder
from rulecraft.ir import Block, Label
from rulecraft.runtime.predictions import Predictions
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.threads import parallel_map, reading_threads
from rulecraft.tables.spellings import Fold

# Far more than the ten bins of a stability index need.
MOST_NUMBERS = 2**14
# A text input with more values than this is free text or an identifier.
MOST_CATEGORIES = 100_000
# Fewer rows are counted before a thread has started.
_ROWS_FOR_THREADS = 2**14


@dataclass
class Profile:
    summary: Summary = field(default_factory=Summary)
    # The number, or a probability: of two classes the second's, and of more the highest.
    score: Distribution | None = None
    # For each tested input, its missing cells, and the others as numbers or as categories.
    # Dates have neither: they are meant to move on.
    missing: Counter[str] = field(default_factory=Counter)
    numbers: dict[str, Distribution] = field(default_factory=dict)
    categories: dict[str, Counter[str]] = field(default_factory=dict)
    # The rest is needed only where an ensemble is held against its own evidence. It is the rows
    # at each leaf of `watched_trees`, and each class's probability summed over the labelled rows.
    leaves: list[float] = field(default_factory=list)
    expected: dict[Label, float] = field(default_factory=dict)
    # The same for each model that the rules use, on its own and without inputs, by its path.
    used: dict[str, "Profile"] = field(default_factory=dict)

    def unfold(self, folds: Iterable[Fold]) -> None:
        """Counts categories as they were written. A file's reader joins spellings, and SQL does
        not, so a new spelling is a new category."""
        for fold in folds:
            counts = self.categories.get(fold.column, Counter())
            usual = fold.read_as
            if usual is not None and usual in counts and fold.written.strip() != usual:
                counts.update({fold.written: fold.rows, usual: -fold.rows})


class Profiler:
    """Counts batches into a `Profile`."""

    def __init__(self, rules: RunnableModel, has_baseline: bool, is_used: bool = False) -> None:
        self._rules, self._profile = rules, Profile()
        self._summariser = Summariser(rules.classes, rules.ir, ranked=False)
        self._score = Collector(MOST_NUMBERS) if has_baseline else None
        evaluator = rules.evaluator
        tested = [] if is_used else [c for c in evaluator.inputs if c.name in evaluator.needed]
        self._encoders = {c.name: Encoder(evaluator.inputs, [c.name]) for c in tested}
        self._texts = {column.name for column in tested if column.type == "text"}
        self._profile.categories = {name: Counter() for name in self._texts}
        measured = [column.name for column in tested if column.type in ("number", "boolean")]
        self._numbers = {name: Collector(MOST_NUMBERS) for name in measured if has_baseline}
        needs_leaves = not has_baseline and not isinstance(rules.ir.body, Block)
        self._leaves = LeafCounter(watched_trees(rules.ir)) if needs_leaves else None
        used = {} if is_used else used_models(rules.ir)
        self._used = {p: Profiler(RunnableModel(m), has_baseline, True) for p, m in used.items()}

    def add(self, batch: Batch) -> None:
        predictions = self._rules.evaluator.run(batch.data)
        self._summariser.add(predictions, batch)
        if self._score is not None:
            self._score.add(_present(self._scores(predictions)))
        if self._leaves is not None:
            self._leaves.add(batch.data)
            self._add_expected(predictions, batch)
        table = open_container(batch.data)
        threads = reading_threads() if table.n_rows >= _ROWS_FOR_THREADS else 1
        parallel_map(partial(self._add_input, table), self._encoders, threads)
        for profiler in self._used.values():
            own, other = self._rules.ir.target, profiler._rules.ir.target
            # Labels show by themselves whether they are the other model's. A number does not.
            is_shared = bool(other.classes) if own.classes else own.name == other.name
            profiler.add(Batch(batch.data, batch.outcomes if is_shared else None))

    def result(self) -> Profile:
        profile = self._profile
        profile.summary = self._summariser.result()
        profile.score = None if self._score is None else self._score.result()
        profile.numbers = {name: each.result() for name, each in self._numbers.items()}
        profile.leaves = [] if self._leaves is None else self._leaves.rows.tolist()
        profile.used = {path: profiler.result() for path, profiler in self._used.items()}
        return profile

    def _add_input(self, table: Container, name: str) -> None:
        """Each input has counts of its own, so threads may add several at once."""
        encoder = self._encoders[name]
        if name in self._texts:
            self._add_texts(name, *encoder.texts(table, name))
            return
        values = _present(encoder.encode(table).columns[name])
        self._profile.missing[name] += table.n_rows - len(values)
        if name in self._numbers:
            self._numbers[name].add(values)

    def _scores(self, predictions: Predictions) -> Floats:
        if not self._rules.classes:
            return np.asarray(predictions.values(), np.float64)
        probabilities = predictions.probabilities()
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities.max(axis=1)

    def _add_expected(self, predictions: Predictions, batch: Batch) -> None:
        if batch.outcomes is not None and self._rules.classes:
            codes, values = read_labels(batch.data, batch.outcomes)
            is_known = np.array([value is not None for value in values], np.float64).take(codes)
            sums = (is_known @ predictions.probabilities()).tolist()
            for label, amount in zip(self._rules.classes, sums, strict=True):
                self._profile.expected[label] = self._profile.expected.get(label, 0.0) + amount

    def _add_texts(self, name: str, codes: NDArray[Any], texts: list[str | None]) -> None:
        rows = np.bincount(codes.astype(np.intp) + 1, minlength=len(texts) + 1).tolist()
        counts = self._profile.categories.get(name, Counter())
        for text, n_rows in zip([None, *texts], rows, strict=True):
            if text is None:
                self._profile.missing[name] += n_rows
            elif n_rows:
                counts[text] += n_rows
        if len(counts) > MOST_CATEGORIES:
            self._profile.categories.pop(name, None)


def _present(values: NDArray[Any]) -> Floats:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values
