"""Gradient boosting on histograms."""

from rulecraft.learn.boosting.fitting import fit_boosting
from rulecraft.learn.boosting.settings import BoostingSettings

__all__ = ["BoostingSettings", "fit_boosting"]
