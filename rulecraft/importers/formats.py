"""The table of model files that can be imported. All are read without their libraries."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rulecraft.errors import LimitError, ModelError, RulecraftError, UnsupportedError
from rulecraft.importers.catboost import models as catboost_models
from rulecraft.importers.catboost.binary_form import parse_binary
from rulecraft.importers.catboost.json_form import parse_json
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.imported import Imported
from rulecraft.importers.lightgbm import models as lightgbm_models
from rulecraft.importers.lightgbm.dump import parse_dump
from rulecraft.importers.lightgbm.text import parse_text
from rulecraft.importers.models import match_model
from rulecraft.importers.xgboost import models as xgboost_models
from rulecraft.importers.xgboost.document import decode_ubjson
from rulecraft.support.files import PathLike, read_bytes
from rulecraft.support.limits import MODEL_FILE_BYTES


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes  # A regular expression that matches from the start of the file.
    read: Callable[[bytes], Any]  # Gives an `Estimator`, a `Wrapper` or a live model.
    # For verification: the library, and how it makes a live model from the file's content.
    library: str | None = None
    load: Callable[[Any, bytes], Any] | None = None
    runs_code: bool = False


class SavedFile(NamedTuple):
    form: Format
    content: bytes
    read: Any

    def matched(self, schema: Schema, dummies: Dummies, live: bool) -> Imported:
        """With `live`, the result holds the library's own model, if the library is installed."""
        model = self.read if self.form.runs_code else self._loaded() if live else None
        return match_model(model, self.read, schema, dummies)

    def _loaded(self) -> Any:
        library, load = self.form.library, self.form.load
        if library is None or load is None or not find_spec(library):
            return None
        try:
            return load(import_module(library), self.content)
        except Exception as error:  # Each library has its own errors.
            reason = str(error).partition("\n")[0]
            raise ModelError(f"{library} cannot load this model: {reason}") from None


def open_saved(path: PathLike, trust_pickle: bool = False) -> SavedFile:
    content = read_bytes(path, MODEL_FILE_BYTES)
    try:
        return read_content(content, trust_pickle)
    except RulecraftError as error:
        raise type(error)(f"{path}: {error}") from None


def read_content(content: bytes, trust_pickle: bool = False) -> SavedFile:
    form = format_of(content)
    if form is None:
        raise _unknown(content)
    if form.runs_code and not trust_pickle:
        raise UnsupportedError(
            "This is a pickle or a compressed file. Opening a pickle can run any code, so only "
            "`import` and `learn` do it, with --trust-pickle. Use that if you trust its source."
        )
    return SavedFile(form, content, form.read(content))


def format_of(content: bytes) -> Format | None:
    """Forms that are known but cannot be read count too: their readers say what to do."""
    if _RULES.match(content):
        return None
    return next((f for f in (*_UNREADABLE, *FORMATS) if re.match(f.signature, content)), None)


def _unknown(content: bytes) -> RulecraftError:
    if _RULES.match(content):
        return ModelError("These are rules already. `rulecraft compile` and rc.load read them.")
    known = ", ".join(form.name for form in FORMATS)
    try:
        if _text(content).lstrip().startswith("{"):
            _json(content)
    except RulecraftError as error:
        return type(error)(f"{error} `import` reads: {known}.")
    return ModelError(f"This is not a model that `import` knows. It reads: {known}.")


def _text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError("This is not UTF-8 text.") from None


def _json(content: bytes) -> Any:
    text = _text(content)
    try:
        return json.loads(text)  # Unlike stricter parsers, it takes XGBoost's NaN and Infinity.
    except RecursionError:
        raise LimitError("The JSON nests too deep. Save a deep LightGBM model as text.") from None
    except ValueError as error:
        raise ModelError(f"The JSON is cut off or damaged: {error}.") from None


def _unpickled(content: bytes) -> Any:
    import joblib  # It reads plain pickles too.

    try:
        return joblib.load(BytesIO(content))
    except Exception as error:  # Unpickling runs the file's code, which may raise anything.
        raise ModelError(f"The pickle cannot be loaded: {type(error).__name__}: {error}") from None


def _lightgbm_booster(lightgbm: Any, content: bytes) -> Any:
    # With tree_sizes LightGBM parses in threads, where an error would end the process.
    return lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", _text(content), count=1))


def _xgboost_booster(xgboost: Any, content: bytes) -> Any:
    return xgboost.Booster(model_file=bytearray(content.removeprefix(_BYTE_ORDER_MARK)))


def _catboost_from_json(catboost: Any, content: bytes) -> Any:
    with TemporaryDirectory() as folder:  # CatBoost reads this form only from a file.
        path = Path(folder, "model.json")
        path.write_bytes(content.removeprefix(_BYTE_ORDER_MARK))
        return catboost.CatBoost().load_model(str(path), "json")


def _unreadable(name: str, signature: bytes, advice: str) -> Format:
    def refuse(content: bytes) -> Any:
        raise UnsupportedError(f"This is {name}. {advice}")

    return Format(name, signature, refuse)


_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_TEXT = b"(?s)(?:" + _BYTE_ORDER_MARK + b")?"
_RULES = re.compile(
    _TEXT + rb'(?:\s*\{.*?"format"\s*:\s*"rulecraft"|(?:[ \t\r]*(?:#[^\n]*)?\n)*+(?i:rulecraft) \d)'
)


def _json_with(key: bytes) -> bytes:
    return _TEXT + rb'\s*\{.*?"' + key + rb'"\s*:'


FORMATS = (
    Format(
        "a LightGBM text model",
        _TEXT + rb"tree\r?\n",
        lambda content: lightgbm_models.read_saved(parse_text(_text(content))),
        "lightgbm",
        _lightgbm_booster,
    ),
    Format(
        "XGBoost's UBJSON (.ubj)",
        rb"\{[LiUIl][\x00-\x1f]",
        lambda content: xgboost_models.read_saved(decode_ubjson(content)),
        "xgboost",
        _xgboost_booster,
    ),
    Format(
        "XGBoost's JSON",
        _json_with(b"gradient_booster"),
        lambda content: xgboost_models.read_saved(_json(content)),
        "xgboost",
        _xgboost_booster,
    ),
    Format(
        "a LightGBM JSON dump",
        _json_with(b"tree_info"),
        lambda content: lightgbm_models.read_saved(parse_dump(_json(content))),
    ),
    Format(
        "a CatBoost model (.cbm)",
        b"CBM1",
        lambda content: catboost_models.read_saved(parse_binary(content)),
        "catboost",
        lambda catboost, content: catboost.CatBoost().load_model(blob=content),
    ),
    Format(
        "CatBoost's JSON",
        _json_with(b"features_info"),
        lambda content: catboost_models.read_saved(parse_json(_json(content))),
        "catboost",
        _catboost_from_json,
    ),
    Format(
        "a pickle",
        # Protocols 2 to 5, and the zlib, gzip, bzip2, xz and LZ4 streams that joblib puts them in.
        rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x04\x22\x4d\x18",
        _unpickled,
        runs_code=True,
    ),
)
_UNREADABLE = (
    _unreadable(
        "a model in XGBoost's legacy binary format",
        # After a header of 136 bytes come the names of the objective and of the booster.
        rb"(?s)binf|(?:CONFIG-offset:.{8})?.{137}\x00{7}[a-z:]+.\x00{7}(?:gbtree|dart|gblinear)",
        'Load it in XGBoost 3.0 or earlier, and save it again with save_model("model.ubj").',
    ),
    _unreadable(
        "the output of XGBoost's dump_model",
        _TEXT + rb'(?:booster\[0\]:|\s*\[\s*\{\s*"nodeid")',
        'It lacks the objective and the start value. Save the model with save_model("model.ubj").',
    ),
)
