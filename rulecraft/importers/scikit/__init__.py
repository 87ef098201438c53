"""scikit-learn's tree models, and the transformers that may stand before any estimator."""
