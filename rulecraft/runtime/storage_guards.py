"""Refusing data that is stored in a way in which an imported model would have answered otherwise.

Rules give one answer for a value, whatever its dtype. Other libraries do not always: a scaler works
in float32 on float32 data, and so rounds differently. The importer marks such an input with a
comment, such as `# not for float32 data`. It changes no decision, so it is outside the hash.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from rulecraft.errors import DataError
from rulecraft.ir import Comments, Input

Storage = Literal["float32 data", "small integers", "large integer arrays", "a category dtype"]

_OPENING = " not for "
_SEPARATOR = " or "
# From here on, float32 cannot hold every integer.
LARGE_INTEGER = 2**24
_IMPORT_AGAIN = "or import the model again with this data as `data`"


class _Refusal(NamedTuple):
    dtypes: Collection[str]  # As pandas, Polars and Arrow name them, in lower case.
    reason: str


_REFUSALS: dict[Storage, _Refusal] = {
    "float32 data": _Refusal(
        ("float32", "float", "float[pyarrow]", "float16"),
        "the model would compute on it in float32, and these rules follow it in float64. Convert "
        f"it to float64, {_IMPORT_AGAIN}",
    ),
    "small integers": _Refusal(
        ("int8", "uint8", "int16", "uint16"),
        "the model would compute on it in less than float64, which these rules follow. Convert it "
        f"to int64, {_IMPORT_AGAIN}",
    ),
    "large integer arrays": _Refusal(
        (),
        "LightGBM would round such an array's large integers to float32, and these rules do not. "
        f"Convert it to float64, {_IMPORT_AGAIN}",
    ),
    "a category dtype": _Refusal(
        ("category",),
        "the model would take its codes, and these rules its values. Pass its `.cat.codes`, "
        f"{_IMPORT_AGAIN}",
    ),
}


def guard_comment(unfit: Iterable[Storage]) -> Comments:
    return Comments(beside=_OPENING + _SEPARATOR.join(sorted(unfit)))


class _Marked(NamedTuple):
    name: str
    position: int
    storage: Storage


class StorageGuard:
    def __init__(self, marked: Sequence[_Marked], width: int) -> None:
        self._marked, self._width = marked, width

    @staticmethod
    def of(inputs: Sequence[Input], needed: Collection[str]) -> "StorageGuard | None":
        """None if none of the `needed` inputs is marked, as in nearly all rules."""
        wanted = set(needed)
        marked = [
            _Marked(column.name, position, storage)
            for position, column in enumerate(inputs)
            if (comment := column.comments.beside or "").startswith(_OPENING)
            for storage in _REFUSALS
            if column.name in wanted and storage in comment[len(_OPENING) :].split(_SEPARATOR)
        ]
        return StorageGuard(marked, len(inputs)) if marked else None

    def check(self, X: Any) -> None:
        dtype_of = self._dtypes(X)
        if dtype_of is None:
            return
        for marked in self._marked:
            dtype, refusal = dtype_of(marked), _REFUSALS[marked.storage]
            if dtype in refusal.dtypes or _has_large_integers(X, marked):
                raise DataError(f"The column {marked.name!r} is {dtype}, so {refusal.reason}.")

    def _dtypes(self, X: Any) -> Callable[[_Marked], str] | None:
        """None for rows of plain values, and for a table that the evaluator will refuse anyway."""
        if isinstance(X, np.ndarray):
            name = X.dtype.name
            return (lambda _: name) if X.shape[1:] == (self._width,) else None
        if hasattr(X, "column_names") and hasattr(X, "schema"):
            names, dtypes = X.column_names, X.schema.types
        elif hasattr(X, "columns") and hasattr(X, "dtypes"):
            names, dtypes = list(X.columns), list(X.dtypes)
        else:
            return None
        if not any(isinstance(name, str) for name in names) and len(names) == self._width:
            return lambda marked: str(dtypes[marked.position]).lower()
        by_name = dict(zip(names, dtypes, strict=True))
        return lambda marked: str(by_name.get(marked.name)).lower()


def _has_large_integers(X: Any, marked: _Marked) -> bool:
    if marked.storage != "large integer arrays" or not isinstance(X, np.ndarray):
        return False
    column = X[:, marked.position]
    return X.dtype.kind in "iu" and bool((np.abs(column.astype(np.float64)) > LARGE_INTEGER).any())
