"""Turn decision trees into rules that people can read, edit and run anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulecraft.learners.catalogue import ESTIMATOR_NAMES

if TYPE_CHECKING:
    from rulecraft.analysis.check import check as check
    from rulecraft.analysis.diff import diff as diff
    from rulecraft.analysis.testing import run_tests as run_tests
    from rulecraft.api import compile as compile
    from rulecraft.api import load as load
    from rulecraft.api import parse as parse
    from rulecraft.api.decision_tables import read_decision_table as read_decision_table
    from rulecraft.api.decision_tables import write_decision_table as write_decision_table
    from rulecraft.api.learning import distill as distill
    from rulecraft.api.learning import learn as learn
    from rulecraft.api.tables import read_table as read_table
    from rulecraft.errors import *  # noqa: F403
    from rulecraft.estimators import *  # noqa: F403
    from rulecraft.evidence.evaluation import evaluate as evaluate
    from rulecraft.evidence.monitoring import monitor as monitor
    from rulecraft.presentation.report import report as report
    from rulecraft.rules import Rules as Rules
    from rulecraft.verification import verify as verify
    from rulecraft.warehouse.table import Table as Table

# Each name is loaded from its module on first use: scikit-learn alone takes over a second.
_EXPORTS = {
    "analysis.check": ["check"],
    "analysis.diff": ["diff"],
    "analysis.testing": ["run_tests"],
    "api": ["compile", "load", "parse"],
    "api.decision_tables": ["read_decision_table", "write_decision_table"],
    "api.learning": ["distill", "learn"],
    "api.tables": ["read_table"],
    "errors": [
        "DataError",
        "FileError",
        "LimitError",
        "ModelError",
        "ParameterError",
        "ParseError",
        "RulecraftError",
        "UnsupportedError",
    ],
    "estimators": list(ESTIMATOR_NAMES),
    "evidence.evaluation": ["evaluate"],
    "evidence.monitoring": ["monitor"],
    "presentation.report": ["report"],
    "rules": ["Rules"],
    "verification": ["verify"],
    "warehouse.table": ["Table"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulecraft' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"rulecraft.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
