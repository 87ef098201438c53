"""Logarithms, powers and quantiles, folded into thresholds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
)
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from rulecraft.importers.steps import NearlyMonotone
from rulecraft.ir.values import ValueSet
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import (
    assert_same_on_data,
    assert_same_on_edges,
    credit,
    fitted,
    seeds,
    table,
    text_columns,
)

STEPS = {
    "yeo-johnson": PowerTransformer,
    "unscaled": lambda: PowerTransformer(standardize=False),
    "box-cox": lambda: PowerTransformer("box-cox"),
    "uniform": lambda: QuantileTransformer(n_quantiles=50),
    "normal": lambda: QuantileTransformer(output_distribution="normal"),
    "log1p": lambda: FunctionTransformer(np.log1p),
    "log": lambda: FunctionTransformer(np.log, validate=False),
    "log10": lambda: FunctionTransformer(np.log10),
    "sqrt": lambda: FunctionTransformer(np.sqrt),
    "exp": lambda: FunctionTransformer(np.exp),
}
MODELS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3),
    "lightgbm": lambda: test_lightgbm.make("binary"),
    "xgboost": lambda: test_xgboost.make("binary"),
}


def within_range(X, step):
    """Numbers that the step turns into finite ones."""
    numbers = X.select_dtypes("number")
    if step in ("box-cox", "log", "log10"):
        return X.assign(**numbers.abs() + 0.5)
    return X.assign(**numbers / numbers.abs().max()) if step == "exp" else X


@pytest.mark.parametrize("step", STEPS)
def test_real_loans(check, step):
    X, y = credit()
    X = within_range(X, step)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)),
        remainder=STEPS[step](),
    )
    model = fitted(make_pipeline(columns, MODELS["histogram"]()), X, y)
    rules = check(model, X)
    assert "rulecraft 1\n" in rules.to_text()


@settings(max_examples=15)
@given(
    seeds,
    st.sampled_from(list(STEPS)),
    st.sampled_from(list(MODELS)),
    st.sampled_from([np.float64, np.float32]),
)
def test_every_step_model_and_dtype(seed, step, name, dtype):
    X, y = table(seed, dtype=dtype)
    X = within_range(X, step).astype(dtype)
    model = fitted(make_pipeline(STEPS[step](), MODELS[name]()), X, y)
    rules = rc.compile(model, X)
    assert_same_on_data(rules, model, X, 1e-6 if name == "xgboost" else 1e-12)
    assert_same_on_edges(rules, model, X, X, limit=200)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.sqrt])
def test_values_outside_the_domain_go_on_as_missing(function):
    X, y = table()
    X = X.assign(balance=X["balance"] * 30)
    model = fitted(make_pipeline(FunctionTransformer(function), MODELS["lightgbm"]()), X, y)
    assert (X["balance"] < -1).any() and (X["balance"] == 0).any()
    assert_same_on_data(rc.compile(model), model, X)


def test_small_integers_are_computed_in_float32_or_refused():
    X, y = table(gaps=False)
    X = X[["age in years"]].astype(np.int16)
    model = fitted(make_pipeline(FunctionTransformer(np.log1p), MODELS["xgboost"]()), X, y)
    assert_same_on_data(rc.compile(model, X), model, X, 1e-6)
    with pytest.raises(rc.DataError, match="is int16"):
        rc.compile(model).predict(X)
    with pytest.raises(rc.UnsupportedError, match="float16"):
        rc.compile(model, X.astype(np.int8))


def test_every_crossing_of_a_function_that_dips_is_found():
    step = 2.0**-52

    def dipping(values):
        return np.where((values == 1 + 5 * step) | (values == 9), 0.0, values)

    (pulled,) = NearlyMonotone(dipping, knots=[9.0]).pull([ValueSet(True, (1.0,))])
    assert pulled == ValueSet(True, (1.0,)) | ValueSet.of([1 + 5 * step, 9.0])


@pytest.mark.parametrize(
    "step",
    [FunctionTransformer(np.sin), FunctionTransformer(np.log1p, kw_args={"dtype": "float32"})],
)
def test_other_functions_are_refused_by_name(step):
    model = fitted(make_pipeline(step, MODELS["tree"]()), *table())
    with pytest.raises(rc.UnsupportedError, match=rf"FunctionTransformer\({step.func.__name__}\)"):
        rc.compile(model)
