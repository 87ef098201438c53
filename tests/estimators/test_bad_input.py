import numpy as np
import pandas as pd
import pytest

import rulecraft as rc
from tests.estimators.catalogue import CLASSIFIERS, REGRESSORS, every_estimator, make

X = pd.DataFrame({"a": [1.0, 2.0, 3.0, 4.0], "b": list("ppqq")})
y = pd.Series([0, 0, 1, 1], name="label")

FAULTS = [
    ((X[:0], y[:0]), "no rows"),
    ((X[[]], y), "no column"),
    ((X, y[:3]), "the table has 4 rows and the target has 3"),
    ((X, None), "y is None"),
    ((X, y.mask(y.index == 2)), "'label' is missing .* 1 of 4 rows, first in row 2"),
    ((X, [0, None, 1, 1]), "missing"),
    ((X, y.astype("Int64").mask(y.index == 2)), "missing"),
    ((X, [0, np.inf, 1, 1]), "infinite"),
    ((X.assign(a=[1, 2, -np.inf, 4]), y), "'a' is infinite in row 2"),
    ((np.array([[1, 1], [2, np.inf], [3, 1], [4, 1]]), y), "'x1' is infinite in row 1"),
    ((X.set_axis(["a", "a"], axis=1), y), "'a' is repeated"),
    ((X, y, [1, 1]), "sample_weight has 2"),
    ((X, y, [1, -1, 1, 1]), "negative in row 1"),
    ((X, y, [1, np.nan, 1, 1]), "sample_weight is missing"),
    ((X, y, [0, 0, 0, 0]), "zero"),
]


@every_estimator
def test_bad_data_is_named(name):
    for arguments, message in FAULTS:
        with pytest.raises(rc.DataError, match=message):
            make(name).fit(*arguments)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_refuses_a_continuous_target(name):
    with pytest.raises(rc.DataError, match=r"continuous \(it holds 0\.5\)"):
        make(name).fit(X, [0.5, 1.0, 2.0, 3.0])


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_refuses_text(name):
    with pytest.raises(rc.DataError, match=r"must be numbers, but row 2 .* holds 'n/a'"):
        make(name).fit(X, [1.5, 2, "n/a", 4])


@every_estimator
@pytest.mark.parametrize("value", ["nonsense", -7.5, float("nan"), object()], ids=type)
def test_a_bad_value_of_any_parameter_is_named(name, value):
    for parameter in make(name).get_params():
        with pytest.raises(rc.ParameterError, match=parameter):
            make(name, **{parameter: value}).fit(X, y)
