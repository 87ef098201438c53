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
    from rulecraft.api import compile, load, parse
    from rulecraft.audit.check import check
    from rulecraft.audit.diff import diff
    from rulecraft.audit.report import report
    from rulecraft.audit.verify import verify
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
    from rulecraft.rules import Rules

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
    "report",
    "verify",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the estimators import scikit-learn, which takes over a second.
    if name not in __all__:
        raise AttributeError(f"module 'rulecraft' has no attribute {name!r}")
    if name.endswith(("Classifier", "Regressor")):
        module = "estimators"
    else:
        module = f"audit.{name}" if name in ("check", "diff", "report", "verify") else "api"
    globals()[name] = getattr(import_module(f"rulecraft.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
