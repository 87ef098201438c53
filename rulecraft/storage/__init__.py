"""Models on disk, as rule text or JSON, and the files that they `use`."""

import os
from pathlib import Path

from rulecraft.errors import FileError, LimitError, ModelError, ParseError, RulecraftError
from rulecraft.ir import Model, ModelValue, Use
from rulecraft.ir.json_form import dump_json, load_json
from rulecraft.ir.linking import is_embedded, relinked
from rulecraft.support import limits
from rulecraft.support.files import PathLike, read_bytes, write_bytes


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _real_path(file: Path) -> str:
    try:
        return os.path.realpath(file)
    except ValueError:  # A null character, or half a surrogate pair.
        raise FileError(f"{str(file)!r} cannot be the name of a file.") from None


class Loader:
    """Follows `use` from file to file, and reads each file once.

    With a `root`, rule text may refer only to files within that folder.
    """

    def __init__(self, root: PathLike | None = None) -> None:
        self._root = None if root is None else Path(os.path.realpath(root))
        self._loaded: dict[str, Model] = {}
        self._open: list[str] = []

    @property
    def files(self) -> list[str]:
        return list(self._loaded)

    def load(self, path: PathLike) -> Model:
        file = Path(path)
        identity = _real_path(file)
        if identity in self._open:
            circle = [*self._open[self._open.index(identity) :], identity]
            raise ModelError(
                f"`use` goes in a cycle: {' -> '.join(map(os.path.basename, circle))}."
            )
        if len(self._open) > limits.USE_DEPTH:
            raise LimitError(f"`use` goes deeper than the limit of {limits.USE_DEPTH} files.")
        if identity not in self._loaded:
            self._open.append(identity)
            try:
                self._loaded[identity] = self._read(file)
            finally:
                self._open.pop()
        return self._loaded[identity]

    def parse(self, text: str, file: str, folder: Path) -> Model:
        from rulecraft.parser import parse_model  # JSON models need no Lark.

        def open_used(path: str) -> Model:
            if self._root and not Path(_real_path(folder / path)).is_relative_to(self._root):
                raise FileError(f"{path} lies outside the folder that the rules are confined to.")
            if os.path.exists(folder / path) and not os.path.isfile(folder / path):
                raise FileError(f"{folder / path} is not a file.")  # A pipe would block for ever.
            return self.load(folder / path)

        return parse_model(text, file, open_used)

    def _read(self, file: Path) -> Model:
        if _is_json(file):
            return load_json(read_bytes(file, limits.MODEL_FILE_BYTES), str(file))
        content = read_bytes(file, limits.RULE_TEXT_BYTES)
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise ModelError(f"{file}, line {line}: This is not UTF-8. Save it as UTF-8.") from None
        from rulecraft.parser import is_rule_text

        if not is_rule_text(text):  # It may hold a secret, so the error quotes nothing from it.
            raise ParseError(
                f"{file} is not a rule file, which begins with `rulecraft 1` or `rulecraft 2`.",
                str(file),
                line=1,
                column=1,
            )
        return self.parse(text, str(file), file.parent)


def save_model(model: Model, path: PathLike, folder: Path) -> None:
    """`folder` is where the model's `use` paths start from. The new file's paths stay valid."""
    from rulecraft.emit.text import emit_text  # Loading needs no Jinja.

    file = Path(path)
    moved = relocated(model, file, folder)
    write_bytes(file, dump_json(moved) if _is_json(file) else emit_text(moved).encode())


def relocated(model: Model, file: Path, folder: Path) -> Model:
    """The model with paths that hold in `file`, where they now start from `folder`."""
    embedded: dict[int, Model] = {}

    def relink(link: Use | ModelValue) -> tuple[str, Model]:
        if is_embedded(link):
            if id(link.model) not in embedded:
                embedded[id(link.model)] = relinked(link.model, relink)
            return link.path, embedded[id(link.model)]
        place = folder / link.path
        if not _is_json(file) and not _holds(place, link.model, apart_from=file):
            place = _saved_beside(link.model, file, place.parent)
        relative = os.path.relpath(place.parent.resolve() / place.name, file.parent.resolve())
        return Path(relative).as_posix(), link.model

    return relinked(model, relink)


def _holds(place: Path, model: Model, apart_from: Path) -> bool:
    """Whether the file has this model, and will still have it once `apart_from` is replaced."""
    loader = Loader()
    try:
        same = dump_json(loader.load(place), annotated=False) == dump_json(model, annotated=False)
    except RulecraftError:
        return False
    return same and os.path.realpath(apart_from) not in loader.files


def _saved_beside(model: Model, file: Path, folder: Path) -> Path:
    # The used model came embedded in JSON, or its file has changed or is about to be replaced.
    number = 1
    while (place := file.with_name(f"{file.stem}.used-{number}.rules")).exists():
        if _holds(place, model, apart_from=file):
            return place
        number += 1
    save_model(model, place, folder)
    return place
