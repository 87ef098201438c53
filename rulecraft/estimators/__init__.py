"""The learners as scikit-learn estimators. This is the one package that always imports it."""

from rulecraft.estimators.cart import CARTClassifier, CARTRegressor
from rulecraft.estimators.classic import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    ID3Classifier,
)
from rulecraft.estimators.compact import (
    CompactTreeClassifier,
    CompactTreeRegressor,
    RuleListClassifier,
    RuleListRegressor,
    ScorecardClassifier,
    ScorecardRegressor,
)
from rulecraft.estimators.ensembles import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "CompactTreeClassifier",
    "CompactTreeRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RuleListClassifier",
    "RuleListRegressor",
    "ScorecardClassifier",
    "ScorecardRegressor",
]
