"""A tree against a forest on scikit-learn's wine data, each tuned by a random search."""

from sklearn.datasets import load_wine
from sklearn.metrics import f1_score
from sklearn.model_selection import RandomizedSearchCV, train_test_split

import rulecraft as rc

X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=1)

tree_grid = {"max_depth": range(1, 6), "criterion": ["gini", "entropy"]}
forest_grid = tree_grid | {"n_estimators": range(10, 201), "max_features": ["auto", "sqrt", "log2"]}
f1 = {}
for name, estimator, grid in [
    ("tree", rc.CARTClassifier(), tree_grid),
    ("forest", rc.RandomForestClassifier(), forest_grid),
]:
    search = RandomizedSearchCV(estimator, grid, scoring="f1_macro", random_state=1)
    f1[name] = f1_score(y_test, search.fit(X_train, y_train).predict(X_test), average="macro")
    print(f"{name}: macro F1 {f1[name]:.3f} with {search.best_params_}")
