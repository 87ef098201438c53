"""The three ways to get `Rules`: from a fitted model, a file or text."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulecraft.compiler import compile_trees
from rulecraft.errors import ParameterError
from rulecraft.ir import Label, Model
from rulecraft.rules import Rules
from rulecraft.storage import Loader
from rulecraft.support.files import PathLike

if TYPE_CHECKING:
    from rulecraft.importers.dummies import Dummies


def compile(
    model: Any,
    data: Any = None,
    *,
    round_to: Any = None,
    dummies: "Dummies" = None,
    target: str | None = None,
    classes: Iterable[Label] | None = None,
    let: Mapping[str, str] | None = None,
) -> Rules:
    """Rules on the raw columns that decide exactly as a fitted model does.

    The model is one of rulecraft's estimators; a tree model of scikit-learn, LightGBM, XGBoost or
    CatBoost; a Pipeline, search, calibrator, threshold or transformed target around one; or the
    path of a saved model.

    data: supplies the names, types and categories that the model did not store. The rules are
        then verified against the model, and refused if they differ.
    round_to: data to which thresholds are shortened. None of its rows changes its path.
    dummies: the columns that `pandas.get_dummies` spread out, to have them restored.
    target: the name of what is predicted.
    classes: labels to stand for the model's own, such as a booster's 0 and 1, in their order.
    let: for each engineered column of the model, its expression in the raw columns, such as
        {"dti": "debt / income"}.
    """
    plain = all(option is None for option in (data, round_to, dummies, target, classes, let))
    if isinstance(model, Rules):
        if not plain:
            raise ParameterError("These are rules already, so compile has no use for options.")
        return model
    if plain and type(model).__module__.startswith("rulecraft.") and hasattr(model, "model_"):
        fitted = model.model_
        return Rules(fitted if isinstance(fitted, Model) else compile_trees(fitted))
    from rulecraft.api.importing import compile_model  # Rule files need no NumPy.

    return compile_model(model, data, round_to, dummies, target, classes, let)


def load(path: PathLike, *, root: PathLike | None = None) -> Rules:
    """Read a `.rules` or `.json` file, and the files that it uses, which `root` may confine."""
    if not isinstance(path, str | os.PathLike):
        raise ParameterError(f"load takes a path, not {type(path).__name__}. See also parse.")
    return Rules(Loader(root).load(path), Path(path).parent)


def parse(text: str, base_dir: PathLike | None = None, *, root: PathLike | None = None) -> Rules:
    """Read rule text. `use` paths start from `base_dir`, or else from the working directory.

    With `root`, no path may lead out of that folder. Give it for text that you do not trust.
    """
    if not isinstance(text, str):
        raise ParameterError(f"parse takes rule text, not {type(text).__name__}. See also load.")
    folder = Path(base_dir or ".")
    return Rules(Loader(root).parse(text, "<text>", folder), folder)
