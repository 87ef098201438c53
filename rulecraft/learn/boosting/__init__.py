"""Gradient boosting on histograms."""

from rulecraft.learn.boosting.fitting import fit_boosting
from rulecraft.learn.settings.ensembles import BoostingSettings

__all__ = ["BoostingSettings", "fit_boosting"]
