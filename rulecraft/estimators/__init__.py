"""The learners as scikit-learn estimators. This is the one package that always imports it."""

from rulecraft.estimators.cart import CARTClassifier, CARTRegressor
from rulecraft.estimators.classic import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    ID3Classifier,
)

__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "ID3Classifier",
]
