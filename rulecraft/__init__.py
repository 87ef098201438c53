"""Turn decision trees into rules that people can read, edit and run anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulecraft.errors import (
    DataError,
    FileError,
    LimitError,
    ModelError,
    ParameterError,
    ParseError,
    RulecraftError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from rulecraft.analysis.check import check
    from rulecraft.analysis.diff import diff
    from rulecraft.api import compile, load, parse
    from rulecraft.api.tables import read_table
    from rulecraft.estimators import (
        C45Classifier,
        CARTClassifier,
        CARTRegressor,
        CHAIDClassifier,
        CHAIDRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        ID3Classifier,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from rulecraft.presentation.report import report
    from rulecraft.rules import Rules
    from rulecraft.verification import verify

__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DataError",
    "FileError",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "LimitError",
    "ModelError",
    "ParameterError",
    "ParseError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RulecraftError",
    "Rules",
    "UnsupportedError",
    "check",
    "compile",
    "diff",
    "load",
    "parse",
    "read_table",
    "report",
    "verify",
]

_HOMES = {
    "Rules": "rules",
    "check": "analysis.check",
    "compile": "api",
    "diff": "analysis.diff",
    "load": "api",
    "parse": "api",
    "read_table": "api.tables",
    "report": "presentation.report",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the estimators import scikit-learn, which takes over a second.
    if name not in __all__:
        raise AttributeError(f"module 'rulecraft' has no attribute {name!r}")
    module = "estimators" if name.endswith(("Classifier", "Regressor")) else _HOMES[name]
    globals()[name] = getattr(import_module(f"rulecraft.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
