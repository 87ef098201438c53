"""Models on disk, as rule text or JSON, and the files that they `use`."""

import os
from pathlib import Path

from msgspec.structs import replace

from rulecraft.errors import FileError, LimitError, ModelError, RulecraftError
from rulecraft.ir import Block, Line, Model, Use
from rulecraft.ir.json_form import dump_json, load_json
from rulecraft.ir.walk import map_rules, uses_in
from rulecraft.support import limits
from rulecraft.support.files import PathLike, read_bytes, write_bytes


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


class Loader:
    """Follows `use` from file to file, and reads each file once."""

    def __init__(self) -> None:
        self._loaded: dict[str, Model] = {}
        self._open: list[str] = []

    @property
    def files(self) -> list[str]:
        return list(self._loaded)

    def load(self, path: PathLike) -> Model:
        file = Path(path)
        try:
            identity = os.path.realpath(file)
        except ValueError:  # A null character, or half a surrogate pair.
            raise FileError(f"{str(file)!r} cannot be the name of a file.") from None
        if identity in self._open:
            circle = [*self._open[self._open.index(identity) :], identity]
            raise ModelError(
                f"`use` goes in a cycle: {' -> '.join(map(os.path.basename, circle))}."
            )
        if len(self._open) > limits.USE_DEPTH:
            raise LimitError(f"`use` goes deeper than the limit of {limits.USE_DEPTH} files.")
        if identity not in self._loaded:
            self._open.append(identity)
            self._loaded[identity] = self._read(file)
            self._open.pop()
        return self._loaded[identity]

    def parse(self, text: str, file: str, folder: Path) -> Model:
        from rulecraft.parser import parse_model  # JSON models need no Lark.

        def open_used(path: str) -> Model:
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
        return self.parse(text, str(file), file.parent)


def save_model(model: Model, path: PathLike, folder: Path) -> None:
    """`folder` is where the model's `use` paths start from. The new file's paths stay valid."""
    from rulecraft.emit.text import emit_text  # Loading needs no Jinja.

    file = Path(path)
    relinked = _relinked(model, file, folder)
    write_bytes(file, dump_json(relinked) if _is_json(file) else emit_text(relinked).encode())


def _relinked(model: Model, file: Path, folder: Path) -> Model:
    if not isinstance(model.body, Block) or not uses_in(model):
        return model
    paths: dict[tuple[str, int], str] = {}

    def relinked(rule: Line) -> Line:
        use = rule.then
        if not isinstance(use, Use):
            return rule
        key = use.path, id(use.model)
        if key not in paths:
            place = folder / use.path
            if not _is_json(file) and not _holds(place, use.model, apart_from=file):
                place = _saved_beside(use.model, file, place.parent)
            relative = os.path.relpath(place.parent.resolve() / place.name, file.parent.resolve())
            paths[key] = Path(relative).as_posix()
        return replace(rule, then=Use(paths[key], use.model))

    return replace(model, body=map_rules(model.body, relinked))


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
