"""Model files. LightGBM's and XGBoost's are read here, without those libraries."""

import json
import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from typing import Any, NamedTuple

from rulecraft.errors import LimitError, ModelError, RulecraftError, UnsupportedError
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.lightgbm import models as lightgbm_models
from rulecraft.importers.lightgbm.dump import parse_dump
from rulecraft.importers.lightgbm.text import parse_text
from rulecraft.importers.models import Imported, match_model, read_model
from rulecraft.importers.nodes import Estimator
from rulecraft.importers.xgboost import models as xgboost_models
from rulecraft.support.files import PathLike, read_bytes
from rulecraft.support.limits import MODEL_FILE_BYTES

# Pickle protocols 2 to 5, and the zlib, gzip, bzip2, xz and LZ4 streams that joblib puts them in.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x04\x22\x4d\x18"
)
_BINARY_XGBOOST = re.compile(rb"\{[LiUIl][\x00-\x1f]|binf")
_FORMATS = "a LightGBM text model or JSON dump, an XGBoost JSON model, or a pickle"


class SavedFile(NamedTuple):
    """`estimator` is None for a pickle. `load` gives the live model, where that can be had."""

    estimator: Estimator | None
    load: Callable[[], Any] | None

    def matched(self, schema: Schema, dummies: Dummies, live: bool) -> Imported:
        """With `live`, the result holds the library's own model, if the library is installed."""
        model = self.load() if self.load and (live or self.estimator is None) else None
        if self.estimator is None:
            return read_model(model, schema, dummies)
        return match_model(model, self.estimator, schema, dummies)


def open_saved(path: PathLike, trust_pickle: bool = False) -> SavedFile:
    content = read_bytes(path, MODEL_FILE_BYTES)
    try:
        return read_content(content, trust_pickle)
    except RulecraftError as error:
        raise type(error)(f"{path}: {error}") from None


def read_content(content: bytes, trust_pickle: bool = False) -> SavedFile:
    if _PICKLE.match(content):
        if not trust_pickle:
            raise UnsupportedError(
                "This is a pickle or a compressed file. Opening a pickle can run any code, so "
                "pass --trust-pickle only if you trust its source."
            )
        model = _unpickled(content)
        return SavedFile(None, lambda: model)
    if _BINARY_XGBOOST.match(content):
        raise UnsupportedError(
            'This is a binary XGBoost model. Save it as JSON, with save_model("model.json").'
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError(f"This is not UTF-8 text. `import` reads {_FORMATS}.") from None
    if re.match(r"tree\r?\n", text):
        estimator = lightgbm_models.read_saved(parse_text(text))
        # With tree_sizes LightGBM parses in threads, where an error would end the process.
        serial = re.sub(r"(?m)^tree_sizes=.*\n", "", text, count=1)
        return SavedFile(estimator, _loader("lightgbm", model_str=serial))
    document = _json(text) if re.match(r"\s*\{", text) else {}
    if "learner" in document:
        estimator = xgboost_models.read_saved(document)
        return SavedFile(estimator, _loader("xgboost", model_file=bytearray(text.encode())))
    if "tree_info" in document:
        return SavedFile(lightgbm_models.read_saved(parse_dump(document)), None)
    if document.get("format") == "rulecraft" or re.search(r"(?im)^rulecraft \d", text[:10_000]):
        raise ModelError("These are rules already. `rulecraft compile` converts them.")
    raise ModelError(f"This is not a model that `import` knows. It reads {_FORMATS}.")


def _json(text: str) -> Any:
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


def _loader(library: str, **saved: Any) -> Callable[[], Any] | None:
    def load() -> Any:
        try:
            return import_module(library).Booster(**saved)
        except Exception as error:  # Each library has its own errors.
            reason = str(error).partition("\n")[0]
            raise ModelError(f"{library} cannot load this model: {reason}") from None

    return load if find_spec(library) else None
