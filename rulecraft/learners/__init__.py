"""The learners: plain functions from a `Dataset` and settings to a `Fitted` model.

`catalogue` lists them, and `settings` holds what each one takes.
"""
