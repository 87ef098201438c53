"""The names behind XGBoost's category codes. Models store them since 3.1."""

import logging
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers.features import Column, Feature, coded
from rulecraft.importers.steps import NUMBER, Lookup
from rulecraft.importers.xgboost_json import Categories, Names

# Before this version, the offsets of names that came from pandas count characters, not bytes.
_WHOLE_NAMES_SINCE = [3, 3]

_log = logging.getLogger("rulecraft")


def by_category(feature: Feature, at: int, stored: Categories, version: list[int]) -> Feature:
    """A feature that XGBoost splits by category, as its code."""
    column = feature.column
    names = stored.enc[at] if at < len(stored.enc) else Names([])
    if not names.values and not names.offsets:
        return _unnamed(feature)
    if names.offsets is None:
        column.recoded = True
        return coded(feature, names.values)
    pieces = _pieces(names.values, names.offsets)
    texts = _decoded(pieces)
    if texts is not None and (
        version >= _WHOLE_NAMES_SINCE or "".join(texts).isascii() or set(texts) & _wide(column)
    ):
        column.recoded = True
        return coded(feature, texts)
    return _as_xgboost_confuses(coded(feature, _recovered(pieces, column)), pieces, at, stored)


def _unnamed(feature: Feature) -> Feature:
    column = feature.column
    if not feature.is_encoded:
        if column.seen_categories is not None:
            return coded(feature, column.seen_categories)
        if column.seen is not None and column.seen.type == "text":
            return coded(feature, column.seen.levels)
        if column.seen is None:
            _log.warning(
                "The model has no names for the categories of %r, so the rules test its codes. "
                "Pass data (--data) to name them.",
                column.name,
            )
    return feature.then(NUMBER)


def _pieces(values: list[int | float], offsets: list[int]) -> list[bytes]:
    whole = all(isinstance(value, int) and -128 <= value < 256 for value in values)
    if not whole or offsets != sorted(offsets) or offsets[:1] != [0] or offsets[-1] > len(values):
        raise ModelError("The stored category names are damaged.")
    content = bytes(int(value) % 256 for value in values)
    return [content[start:stop] for start, stop in pairwise(offsets)]


def _decoded(pieces: list[bytes]) -> list[str] | None:
    try:
        return [piece.decode() for piece in pieces]
    except UnicodeDecodeError:
        return None


def _wide(column: Column) -> set[str]:
    return {text for text in (column.seen.levels if column.seen else ()) if not text.isascii()}


def _recovered(pieces: list[bytes], column: Column) -> list[str]:
    """The caller's categories, if XGBoost would have mangled them into just these pieces."""
    levels = list(column.seen.levels) if column.seen else []
    for texts in (levels, sorted(levels)):
        content = "".join(texts).encode(errors="surrogatepass")
        offsets = accumulate(map(len, texts), initial=0)
        if [content[start:stop] for start, stop in pairwise(offsets)] == pieces:
            return texts
    raise UnsupportedError(
        f"XGBoost has stored the non-ASCII category names of {column.name!r} corrupted, as 3.1 and "
        "3.2 do. Pass data (--data) that has all the training categories of that column."
    )


def _as_xgboost_confuses(
    feature: Feature, pieces: list[bytes], at: int, stored: Categories
) -> Feature:
    """XGBoost looks a category up by its mangled name, and takes the first that matches."""
    if len(set(pieces)) == len(pieces):
        return feature
    order = stored.sorted_idx[slice(*stored.feature_segments[at : at + 2] or [0])]
    if sorted(order) != list(range(len(pieces))):
        raise ModelError("The order of the stored category names is damaged.")
    first = {pieces[code]: float(code) for code in reversed(order)}
    _log.warning(
        "This XGBoost model confuses some non-ASCII categories of %r when it predicts, and so do "
        "the rules. Train it with a later XGBoost.",
        feature.column.name,
    )
    table: dict[Any, float] = {float(code): first[piece] for code, piece in enumerate(pieces)}
    return replace(feature, steps=(*feature.steps, Lookup(table, None, None)))
