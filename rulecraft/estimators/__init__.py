"""The learners as scikit-learn estimators. This is the one package that always imports it."""
