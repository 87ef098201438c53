"""Random forests on binned columns."""

from rulecraft.learn.forest.fitting import fit_forest
from rulecraft.learn.settings.ensembles import ForestSettings

__all__ = ["ForestSettings", "fit_forest"]
