"""Pipelines fold into conditions on the raw columns."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import preprocessing as prep
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeRegressor

import rulecraft as rc
from rulecraft.importers.source import ask_source
from tests.importers.agreement import (
    NUMBERS,
    TEXTS,
    assert_imports,
    assert_same_on_data,
    assert_same_on_edges,
    fitted,
    seeds,
    table,
)

ESTIMATORS = {
    "tree": DecisionTreeRegressor(max_leaf_nodes=30, random_state=0),
    "forest": RandomForestRegressor(3, max_depth=5, random_state=0),
    "histogram": HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3, max_leaf_nodes=12),
    "lightgbm": lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=3, verbose=-1, n_jobs=1),
    "xgboost": xgboost.XGBRegressor(n_estimators=3, max_depth=4, n_jobs=1),
    "own": rc.CARTRegressor(max_depth=5),
}
SCALERS = [
    prep.StandardScaler(),
    prep.StandardScaler(with_mean=False),
    prep.MinMaxScaler((-1, 3)),
    prep.MinMaxScaler(clip=True),
    prep.MaxAbsScaler(),
    prep.RobustScaler(),
]
BINS = [
    prep.KBinsDiscretizer(4, encode=encode, strategy="uniform")
    for encode in ("ordinal", "onehot", "onehot-dense")
]

imputers = st.builds(
    SimpleImputer,
    strategy=st.sampled_from(["mean", "median", "most_frequent", "constant"]),
    add_indicator=st.booleans(),
)
number_steps = st.one_of(
    st.just(["passthrough"]),
    st.lists(st.sampled_from(SCALERS), min_size=1, max_size=2),
    st.tuples(imputers, st.sampled_from([*SCALERS, *BINS, prep.Binarizer(threshold=0.1)])),
    st.tuples(st.sampled_from(SCALERS), imputers),
)
rarity = {
    "min_frequency": st.sampled_from([None, 12]),
    "max_categories": st.sampled_from([None, 3]),
}
encoders = st.one_of(
    st.builds(
        prep.OneHotEncoder,
        drop=st.sampled_from([None, "first", "if_binary"]),
        handle_unknown=st.sampled_from(["error", "ignore", "infrequent_if_exist", "warn"]),
        sparse_output=st.booleans(),
        **rarity,
    ),
    st.builds(prep.OrdinalEncoder, encoded_missing_value=st.sampled_from([np.nan, -2]), **rarity),
    st.builds(
        prep.OrdinalEncoder,
        handle_unknown=st.just("use_encoded_value"),
        unknown_value=st.sampled_from([np.nan, -1, 99]),
        **rarity,
    ),
    st.builds(prep.TargetEncoder, target_type=st.just("continuous")),
)
text_imputers = st.builds(
    SimpleImputer, strategy=st.sampled_from(["most_frequent", "constant"])
) | st.just("passthrough")


def pipeline(*steps, last="tree"):
    return clone(make_pipeline(*steps, ESTIMATORS[last]))


def tolerance(last):
    return 1e-5 if last == "xgboost" else 1e-12


@pytest.mark.parametrize("last", ESTIMATORS)
@settings(max_examples=10)
@given(
    seeds,
    number_steps,
    text_imputers,
    encoders,
    st.sampled_from([object, "str", "category"]),
    st.booleans(),
)
def test_drawn_pipelines(last, seed, numbers, imputer, encoder, texts, sparse):
    # scikit-learn's trees take no NaN in a sparse matrix, and two of these take no such matrix.
    sparse = sparse and last in ("lightgbm", "xgboost")
    X, y = table(seed, "number", texts=texts)
    parts = [
        ("numbers", make_pipeline(*map(copied, numbers), "passthrough"), NUMBERS),
        ("texts", make_pipeline(imputer, encoder), TEXTS),
    ]
    model = pipeline(ColumnTransformer(parts, sparse_threshold=float(sparse)), last=last)
    rules = assert_imports(fitted(model, X, y), X, tolerance(last))
    assert [column.name for column in rules.inputs] == list(X.columns)


def copied(step):
    return clone(step, safe=False)


@pytest.mark.parametrize("last", ["tree", "lightgbm", "xgboost"])
@settings(max_examples=6)
@given(seeds, number_steps)
def test_float32_data_is_scaled_in_float32(last, seed, steps):
    X, y = table(seed, "number", dtype=np.float32)
    model = fitted(pipeline(*map(copied, steps), last=last), X, y)
    rules = rc.compile(model, X)
    assert_same_on_data(rules, model, X, tolerance(last))
    assert_same_on_edges(rules, model, X, data=X)


@pytest.mark.parametrize("first", [SimpleImputer(), *SCALERS[2:]])
def test_a_step_that_was_fitted_on_float32_shows_it(first):
    X, y = table(task="number", dtype=np.float32, n=400)
    model = pipeline(first, prep.StandardScaler(), last="xgboost")
    assert_imports(fitted(model, X, y), X, 1e-5)


@pytest.mark.parametrize("last", ["tree", "lightgbm", "xgboost"])
@pytest.mark.parametrize("scaler", [prep.StandardScaler(with_mean=False), prep.MaxAbsScaler()])
def test_scaling_a_sparse_matrix(scaler, last):
    X, y = table(task="number", texts=object, gaps=False)
    columns = make_column_transformer(
        (prep.OneHotEncoder(), TEXTS), remainder="passthrough", sparse_threshold=1.0
    )
    assert_imports(fitted(pipeline(columns, scaler, last=last), X, y), X, tolerance(last))


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_nesting_selection_weights_and_unions(output):
    X, y = table(task="number", texts=object)
    X["id"] = [f"row {at}" for at in range(len(X))]
    inner = ColumnTransformer(
        [("scaled", prep.RobustScaler(), [0]), ("kept", "passthrough", slice(1, 3))],
        transformer_weights={"scaled": 0.3},
    )
    numbers = make_pipeline(inner, make_union(SimpleImputer(), MissingIndicator()))
    outer = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include="number")),
            ("texts", prep.OneHotEncoder(sparse_output=False), TEXTS),
            ("twice", prep.OrdinalEncoder(encoded_missing_value=-1), ["job"]),
            ("nothing", prep.StandardScaler(), []),
        ]
    )
    model = pipeline(outer, VarianceThreshold(), SelectKBest(f_regression, k=8))
    fitted(model.set_output(transform=output), X, y)
    assert_same_on_data(rc.compile(model), model, X)
    assert_same_on_edges(rc.compile(model, X), model, X)
    assert rc.compile(model, X.drop(columns="id")).inputs[-1].levels == ()


def test_categories_of_every_type():
    X, y = table(task="number", gaps=False)
    X["member"] = y > np.median(y)
    X["opened"] = pd.to_datetime("2020-01-01") + pd.to_timedelta(y.astype(int) % 3, "D")
    X["maybe"] = pd.Series(y % 2 > 1, dtype=object).mask(y % 3 < 1, np.nan)
    encoder = prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, ["age in years", "member", "opened", "maybe"]))
    rules = assert_imports(fitted(pipeline(columns), X, y), X)
    assert [c.type for c in rules.inputs[1:]] == ["number", "number", "boolean", "date", "boolean"]
    assert "opened = 2020-01-0" in rules.to_text()


def test_a_target_encoder_for_many_classes():
    X, y = table(task="multiclass", texts=object)
    model = make_pipeline(prep.TargetEncoder(), rc.CARTClassifier())
    assert_imports(fitted(model, X[TEXTS], y), X[TEXTS])


def test_own_estimators_keep_text_booleans_and_dates():
    X, y = table(task="number", texts=object)
    X["member"] = y > np.median(y)
    X["opened"] = pd.to_datetime("2020-01-01") + pd.to_timedelta((y * 9).astype(int), "D")
    columns = make_column_transformer(
        (prep.StandardScaler(), NUMBERS),
        (SimpleImputer(strategy="constant", fill_value="none"), ["job"]),
        remainder="passthrough",
    ).set_output(transform="pandas")
    for last in (
        rc.CARTRegressor(),
        rc.CHAIDRegressor(),
        rc.RandomForestRegressor(3),
        rc.GradientBoostingRegressor(n_estimators=3),
    ):
        rules = assert_imports(fitted(make_pipeline(columns, last), X, y), X)
        assert [c.type for c in rules.inputs[3:]] == ["text", "text", "boolean", "date"]


def test_a_marker_for_missing_and_an_empty_column():
    X, y = table(task="number")
    X["empty"] = np.nan
    assert_imports(fitted(pipeline(SimpleImputer(add_indicator=True)), X, y), X)
    assert_imports(fitted(pipeline(prep.StandardScaler()), X, y), X)
    X = X.fillna(-1)
    assert_imports(fitted(pipeline(SimpleImputer(missing_values=-1, add_indicator=True)), X, y), X)


@pytest.mark.parametrize("marker", [np.nan, None, pd.NA])
def test_none_as_the_gap_in_text(marker):
    X, y = table(task="number", texts=object)
    X = X[TEXTS].where(X[TEXTS].notna(), None)
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value="none")
    assert_imports(fitted(pipeline(imputer, prep.OneHotEncoder()), X, y), X)


def test_polars_frames():
    X, y = table(task="number", texts="str")
    X = pl.from_pandas(X)
    columns = make_column_transformer((prep.OrdinalEncoder(), TEXTS), (SimpleImputer(), NUMBERS))
    model = fitted(pipeline(columns), X, y)
    assert_same_on_data(rc.compile(model, X), model, X)


@pytest.mark.parametrize("steps", [[], [SimpleImputer(strategy="constant")]])
def test_none_beside_nan_is_refused(steps):
    X = pd.DataFrame({"job": pd.Series(["a", None, np.nan, "b"], dtype=object)})
    model = fitted(pipeline(*steps, prep.OneHotEncoder()), X, [0, 1, 2, 3])
    with pytest.raises(rc.UnsupportedError, match="None and NaN in 'job'"):
        rc.compile(model)


def test_an_unknown_category_is_reported_as_refused():
    X, y = table(task="number", texts=object)
    model = fitted(pipeline(prep.OneHotEncoder()), X[TEXTS], y)
    rows = [{"job": "clerk", "地域": place} for place in ("east", "south", None, "East")]
    said = ask_source(model, rc.compile(model).inputs, rows)
    assert said.refused.tolist() == [False, True, False, True]


class Custom(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X


class Shifted(prep.StandardScaler):
    def transform(self, X):
        return super().transform(X) + 1


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(2), "PCA"),
        (Custom(), "Custom"),
        (Shifted(), "Shifted overrides StandardScaler.transform"),
        (KNNImputer(), "KNNImputer"),
        (prep.FunctionTransformer(np.tanh), "tanh"),
        (make_column_transformer((prep.PolynomialFeatures(), [0])), "PolynomialFeatures"),
    ],
)
def test_other_steps_are_refused_by_name(step, name):
    X, y = table(task="number", gaps=False)
    with pytest.raises(rc.UnsupportedError, match=name):
        rc.compile(fitted(pipeline(step), X, y))
