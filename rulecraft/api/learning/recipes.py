"""Which learner to run, and with what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from rulecraft.api.learning.datasets import names_in
from rulecraft.compiler.cutoffs import cutoff_for_costs, named_label
from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.ir import Cutoff, Label
from rulecraft.learners.catalogue import LEARNERS, Learner, learners_taking
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.settings import check_choice, check_number, refuse, seed_of
from rulecraft.tables.options import ReadOptions

# The options of the command whose settings have other names.
_COMMAND_NAMES = {"seed": "random_state", "jobs": "n_jobs", "trees": "n_estimators"}


@dataclass(frozen=True)
class Recipe:
    learner: Learner
    settings: Any
    cutoff: Cutoff | None = None

    @staticmethod
    def of(algorithm: str | None, options: Mapping[str, Any], n_classes: int = 0) -> "Recipe":
        """The named learner, or else the first that takes these settings and this many classes.

        An error about some of the settings begins with their names.
        """
        given = {_COMMAND_NAMES.get(name, name): value for name, value in options.items()}
        learners, errors = _learners_for(algorithm, list(given)), []
        roomy = [learner for learner in learners if n_classes <= learner.most_classes]
        for learner in roomy or learners:
            try:
                settings = learner.settings_class(**{**learner.learn_defaults, **given})
            except ParameterError as error:
                errors.append(error)
            else:
                # One seed serves the fit, the folds and the test rows.
                return Recipe(learner, settings).changed(
                    random_state=seed_of(settings.random_state)
                )
        raise errors[0]

    def changed(self, **changes: Any) -> "Recipe":
        """With these changes, as far as the learner has such settings."""
        known = {name: value for name, value in changes.items() if self.learner.takes(name)}
        return replace(self, settings=replace(self.settings, **known))

    def check_target(self, data: Dataset) -> None:
        if not (data.n_classes or self.learner.predicts_numbers):
            raise ParameterError(
                f"{self.learner.name} predicts classes, and {data.target.name!r} is read as a "
                "continuous number. Use --task classification, or another --algorithm."
            )

    def fit(self, data: Dataset) -> Fitted:
        return self.learner.fit(data, self.settings)


def _learners_for(algorithm: str | None, names: list[str]) -> list[Learner]:
    if algorithm is not None:
        check_choice("algorithm", algorithm, LEARNERS)
    for name in names:
        takers = [learner.name for learner in learners_taking(name)]
        if not takers:
            classes = [ReadOptions, *(learner.settings_class for learner in LEARNERS.values())]
            known = [field.name for kind in classes for field in fields(kind)]
            raise ParameterError(f"There is no option {name!r}.{did_you_mean(name, known)}")
        if algorithm is not None and algorithm not in takers:
            raise ParameterError(
                f"{name} does not apply to {algorithm}. It needs --algorithm {' or '.join(takers)}."
            )
    if algorithm is not None:
        return [LEARNERS[algorithm]]
    if not (able := learners_taking(*names)):
        special = [name for name in names if len(learners_taking(name)) < len(LEARNERS)]
        raise ParameterError(f"{' and '.join(special)} apply to different algorithms.")
    return able


def monotonic_setting(
    increasing: str | Iterable[str], decreasing: str | Iterable[str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The two lists of columns as the setting `monotonic_cst`, or no setting if both are empty."""
    rising, falling = names_in(increasing, "increasing"), names_in(decreasing, "decreasing")
    if not (rising or falling):
        return {}
    if "monotonic_cst" in options:
        raise ParameterError("Give increasing and decreasing, or monotonic_cst, but not both.")
    if both := [name for name in rising if name in falling]:
        raise ParameterError(f"increasing and decreasing both name {both[0]!r}.")
    return {"monotonic_cst": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)}


def chosen_cutoff(
    classes: Sequence[Label],
    cutoff: Mapping[Label, float] | None,
    cost: Mapping[Label, float] | None,
) -> Cutoff | None:
    if cutoff is not None and cost is not None:
        raise ParameterError("cutoff and cost both set the cut-off. Give one of them.")
    if cost is not None:
        if not (isinstance(cost, Mapping) and cost):
            refuse("cost", cost, 'the cost of missing a label, such as {"bad": 10}')
        for each in cost.values():
            check_number("cost", each, above=0)
        return Cutoff(*cutoff_for_costs(classes, cost))
    if cutoff is None:
        return None
    if not (isinstance(cutoff, Mapping) and len(cutoff) == 1):
        refuse("cutoff", cutoff, 'one label with its probability, such as {"bad": 0.1}')
    [(label, probability)] = cutoff.items()
    check_number("cutoff", probability, above=0, below=1)
    return Cutoff(named_label(classes, label), float(probability))
