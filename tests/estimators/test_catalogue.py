from dataclasses import fields

import pytest

import rulecraft as rc
from rulecraft import estimators
from rulecraft.learners.catalogue import ESTIMATOR_NAMES, LEARNERS
from tests.estimators.catalogue import every_estimator

# The settings leave these open, because their defaults depend on the kind of target.
BY_TASK = {"criterion", "loss", "max_features"}


def test_the_exports_are_those_of_the_table():
    exported = {name for name in rc.__all__ if name.endswith(("Classifier", "Regressor"))}
    assert exported == set(estimators.__all__) == set(ESTIMATOR_NAMES)


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_the_estimators_offer_every_setting(learner):
    offered = {p for name in learner.estimator_names for p in getattr(rc, name)().get_params()}
    assert offered == {field.name for field in fields(learner.settings_class)}


@every_estimator
def test_an_estimator_has_the_defaults_of_its_settings(name):
    estimator = getattr(rc, name)()
    settings = estimator._learner.settings_class()
    for parameter, default in estimator.get_params().items():
        assert parameter in BY_TASK or default == getattr(settings, parameter)


def test_the_first_argument_is_positional_where_scikit_learns_is():
    assert rc.RandomForestClassifier(7).n_estimators == 7
    assert rc.GradientBoostingRegressor("squared_error").loss == "squared_error"
    with pytest.raises(TypeError):
        rc.CARTClassifier("gini")
