"""Telling what a model is from the names of its types, so that no library need be imported."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.frames.scalars import Misfit, plain_value
from rulecraft.ir import Label

T = TypeVar("T")

# What a subclass may replace without changing the answers of a fitted model.
_HARMLESS = re.compile(
    r"__\w+__|set_\w+_request|fit|fit_transform|score|[gs]et_params|_more_tags|_get_param_names"
)


def recognise(model: object, known: Mapping[str, T]) -> T | None:
    """The entry for a model's type or its nearest base. Keys look like `sklearn.Pipeline`."""
    kinds = type(model).__mro__
    for depth, kind in enumerate(kinds):
        entry = known.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}")
        if entry is not None:
            _refuse_overrides(kinds[:depth], kind)
            return entry
    return None


def _refuse_overrides(subclasses: tuple[type, ...], base: type) -> None:
    inherited = set(dir(base)) if subclasses else set()
    for subclass in subclasses:
        for name, member in vars(subclass).items():
            if name in inherited and hasattr(member, "__get__") and not _HARMLESS.fullmatch(name):
                raise UnsupportedError(
                    f"{subclasses[0].__name__} overrides {base.__name__}.{name}, so rules made "
                    "from its fitted state might not decide as it does."
                )


def require_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise ModelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def stored_names(model: Any) -> list[str] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else list(map(str, names))


def labels_of(classes: Any) -> tuple[Label, ...]:
    """A classifier's `classes_` as labels. Whole numbers stored as floats become integers."""
    labels: list[Label] = []
    for value in classes:
        try:
            plain = plain_value(value)
        except Misfit:
            plain = None
        if isinstance(plain, str | bool):
            labels.append(plain)
        elif isinstance(plain, float) and plain.is_integer():
            labels.append(int(value))
        else:
            raise UnsupportedError(f"The class {value} is not text, an integer or a boolean.")
    return tuple(labels)
