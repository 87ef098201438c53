"""Passes: plain functions from a `Model` to one that makes the same decisions."""
