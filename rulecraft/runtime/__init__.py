"""Scoring in Python: the batch evaluator, and the plain one that it is tested against."""
