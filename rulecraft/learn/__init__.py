"""The learners: plain functions from a `Dataset` and settings to a `Fitted` tree model."""
