"""The three ways to get `Rules`: from a fitted model, a file or text."""

from pathlib import Path
from typing import Any

from rulecraft.compiler import compile_trees
from rulecraft.errors import ParameterError
from rulecraft.files import PathLike
from rulecraft.rules import Rules
from rulecraft.storage import Loader


def compile(model: Any, data: Any = None) -> Rules:
    """Rules that decide exactly as a fitted model does."""
    return Rules(compile_trees(model.model_))


def load(path: PathLike) -> Rules:
    """Read a `.rules` or `.json` file, and the files that it uses."""
    return Rules(Loader().load(path), Path(path).parent)


def parse(text: str, base_dir: PathLike | None = None) -> Rules:
    """Read rule text. `use` paths start from `base_dir`, or else from the working directory."""
    if not isinstance(text, str):
        raise ParameterError(f"parse takes rule text, not {type(text).__name__}. See also load.")
    folder = Path(base_dir or ".")
    return Rules(Loader().parse(text, "<text>", folder), folder)
