"""The table of learners. The exported estimators, the importer and `rulecraft learn` follow it.

A record names its code and does not import it, so `import rulecraft` and `--help` stay quick.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rulecraft.learners.dataset import Dataset, Fitted


class Learner(NamedTuple):
    """`settings` and `function` are written as `module:name`, below `rulecraft.learners`."""

    name: str  # As in `--algorithm`.
    summary: str
    estimator: str  # The estimators' names, before "Classifier" and "Regressor".
    settings: str
    function: str
    predicts_numbers: bool = True
    # Where `learn` departs from the defaults of the estimator, which follow scikit-learn's.
    learn_defaults: Mapping[str, object] = {}

    @property
    def estimator_names(self) -> tuple[str, ...]:
        tasks = ("Classifier", "Regressor") if self.predicts_numbers else ("Classifier",)
        return tuple(self.estimator + task for task in tasks)

    @property
    def settings_class(self) -> Any:
        return _resolve(self.settings)

    @property
    def most_classes(self) -> float:
        """A learner with a limit of its own states it beside its settings, as `MOST_CLASSES`."""
        module = import_module(self.settings_class.__module__)
        return float(getattr(module, "MOST_CLASSES", "inf"))

    def takes(self, setting: str) -> bool:
        from dataclasses import fields

        return any(field.name == setting for field in fields(self.settings_class))

    def fit(self, data: "Dataset", settings: Any) -> "Fitted":
        fitted: Fitted = _resolve(self.function)(data, settings)
        return fitted


def _resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(import_module(f"rulecraft.learners.{module}"), name)


TREE = Learner(
    "tree",
    "A compact tree, fitted to a boosted teacher.",
    estimator="CompactTree",
    settings="compact.settings:TreeSettings",
    function="compact.fitting:fit_tree",
)
LIST = Learner(
    "list",
    "Ordered rules of a few tests each. The first that holds decides.",
    estimator="RuleList",
    settings="compact.settings:ListSettings",
    function="compact.fitting:fit_list",
)
SCORECARD = Learner(
    "scorecard",
    "Rules that each add whole points.",
    estimator="Scorecard",
    settings="compact.settings:ScorecardSettings",
    function="compact.fitting:fit_scorecard",
)
CART = Learner(
    "cart",
    "A binary tree with exact splits, pruned by cross-validation.",
    estimator="CART",
    settings="settings.single_trees:CartSettings",
    function="cart:fit_cart",
    learn_defaults={"ccp_alpha": "cv"},
)
ID3 = Learner(
    "id3",
    "A branch per category, by information gain.",
    estimator="ID3",
    settings="settings.single_trees:Id3Settings",
    function="id3:fit_id3",
    predicts_numbers=False,
)
C45 = Learner(
    "c45",
    "The pruned tree of Weka's J48.",
    estimator="C45",
    settings="settings.single_trees:C45Settings",
    function="c45:fit_c45",
    predicts_numbers=False,
)
CHAID = Learner(
    "chaid",
    "Merged categories, split by significance tests.",
    estimator="CHAID",
    settings="settings.single_trees:ChaidSettings",
    function="chaid:fit_chaid",
)
FOREST = Learner(
    "forest",
    "A random forest.",
    estimator="RandomForest",
    settings="settings.ensembles:ForestSettings",
    function="forest:fit_forest",
)
BOOSTING = Learner(
    "boosting",
    "Gradient-boosted trees.",
    estimator="GradientBoosting",
    settings="settings.ensembles:BoostingSettings",
    function="boosting:fit_boosting",
)

# In order of preference: `learn` uses the first that takes all the settings it is given.
LEARNERS = {
    learner.name: learner
    for learner in (TREE, LIST, SCORECARD, CART, ID3, C45, CHAID, FOREST, BOOSTING)
}
ESTIMATOR_NAMES = tuple(name for learner in LEARNERS.values() for name in learner.estimator_names)


def learners_taking(*settings: str) -> list[Learner]:
    return [learner for learner in LEARNERS.values() if all(map(learner.takes, settings))]
