"""Tables to measure on. Each has training rows and hold-out rows."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

REAL_TABLES = Path(__file__).resolve().parents[2] / "shared" / "data"
_HOLD_OUT = 20_000
_LEVELS = (3, 5, 8, 12, 30, 100)


@dataclass
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @property
    def classify(self):
        return self.y.dtype.kind == "i"

    @property
    def has_text(self):
        return any(isinstance(dtype, pd.CategoricalDtype) for dtype in self.X.dtypes)

    def score(self, predicted):
        """Hold-out accuracy, or R²."""
        if self.classify:
            return float(np.mean(np.asarray(predicted).astype(int) == self.y_test))
        return float(1 - np.mean((predicted - self.y_test) ** 2) / self.y_test.var())

    def for_sklearn(self, *steps):
        """Ordinal codes are the quickest way to give text to scikit-learn."""
        if not self.has_text:
            return make_pipeline(*steps) if len(steps) > 1 else steps[0]
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        text = make_column_selector(dtype_include="category")
        return make_pipeline(
            make_column_transformer((encoder, text), remainder="passthrough"), *steps
        )


@lru_cache(maxsize=1)
def synthetic(kind, rows):
    """`numeric` and `wide` have 20 and 500 columns of doubles, and two classes. `mixed`,
    `10 classes` and `regression` have 14 of doubles and 6 of text, with 5% of cells missing."""
    total, random = rows + _HOLD_OUT, np.random.default_rng(rows)
    values, y = make_classification(
        total,
        500 if kind == "wide" else 20,
        n_informative=10,
        n_classes=10 if kind == "10 classes" else 2,
        flip_y=0.05,
        random_state=rows,
    )
    if kind == "regression":
        y = values[:, :10] @ random.normal(size=10) + values[:, 10] * values[:, 11] + 5.0 * y
    X = pd.DataFrame(values, columns=[f"x{at}" for at in range(values.shape[1])], copy=False)
    if kind not in ("numeric", "wide"):
        for name, levels in zip(X.columns, _LEVELS, strict=False):
            codes = random.permutation(levels)[pd.qcut(X[name], levels, labels=False)]
            X[name] = pd.Categorical.from_codes(codes, [f"level {at}" for at in range(levels)])
        X = X.mask(random.random(X.shape) < 0.05)
    return Table(f"{kind}, {rows:,}", X[:rows].copy(), y[:rows], X[rows:].copy(), y[rows:])


def real(name):
    """A real table with every third row held out, or None if it is not there."""
    path = REAL_TABLES / f"{name}.csv.gz"
    if not path.exists():
        return None
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X.columns = X.columns.str.replace("-", "_")
    target = X.pop(X.columns[-1])
    y = target.to_numpy(float) if target.dtype.kind in "if" else pd.factorize(target, sort=True)[0]
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    test = X.index % 3 == 0
    return Table(f"{name}, {(~test).sum():,}", X[~test], y[~test], X[test], y[test])


def matrix(options):
    """Every kind at every size. Past 100,000 rows, `wide` needs --full."""
    for rows in options.rows:
        for kind in ("numeric", "mixed", "10 classes", "regression", "wide"):
            affordable = options.full or rows <= 100_000 or kind != "wide"
            if affordable and options.wants(f"{kind}, {rows:,}"):
                yield synthetic(kind, rows)
    for name in ("adult", "diamonds"):
        if options.wants(name) and (table := real(name)):
            yield table
