"""The names behind XGBoost's category codes. Models store them since 3.1."""

import logging
from itertools import accumulate, pairwise
from typing import Any

from rulecraft.errors import DataError, ModelError, UnsupportedError
from rulecraft.importers.features import Column, Feature, coded, plain_codes
from rulecraft.importers.steps import Lookup
from rulecraft.importers.xgboost.document import Categories, Forest, Names

# Before this version, the offsets of names that came from pandas count characters, not bytes.
_WHOLE_NAMES_SINCE = [3, 4]

_log = logging.getLogger("rulecraft")


def by_category(feature: Feature, at: int, forest: Forest, version: list[int]) -> Feature:
    """A feature that XGBoost splits by category, as its code."""
    column, stored = feature.column, forest.cats
    names = stored.enc[at] if at < len(stored.enc) else Names([])
    if not names.values and not names.offsets:
        return _unnamed(feature, at, forest)
    # An unknown name is an error, though XGBoost 3.2 mostly takes the next name in its place.
    column.closed = True
    if names.offsets is None:
        return coded(feature, names.values)
    pieces = _pieces(names.values, names.offsets)
    texts = _decoded(pieces)
    if texts is not None and (
        version >= _WHOLE_NAMES_SINCE or "".join(texts).isascii() or set(texts) & _wide(column)
    ):
        return coded(feature, texts)
    return _as_xgboost_confuses(coded(feature, _recovered(pieces, column)), pieces, at, stored)


def _unnamed(feature: Feature, at: int, forest: Forest) -> Feature:
    """Like XGBoost itself, trust that the caller's categories are those of training."""
    column = feature.column
    categories = column.seen_categories or (column.seen.levels if column.seen else ())
    if feature.is_encoded or not categories:
        if not feature.steps:
            column.unfit.add("a category dtype")
        return plain_codes(feature)
    if (highest := _highest_code(at, forest)) >= len(categories):
        raise DataError(
            f"The model knows at least {highest + 1} categories of {column.name!r}, and the data "
            f"has {len(categories)}. It must have all those of training, since they give the codes."
        )
    return coded(feature, categories)


def _highest_code(at: int, forest: Forest) -> int:
    codes = (
        code
        for tree in forest.trees
        for node, start, size in zip(
            tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=False
        )
        if tree.split_indices[node : node + 1] == [at]
        for code in tree.categories[start : start + size]
    )
    return max(codes, default=0)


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
        f"XGBoost has stored the non-ASCII category names of {column.name!r} corrupted, as 3.1 to "
        "3.3 do. Pass data (--data) that has all the training categories of that column."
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
        "the rules. Train it with XGBoost 3.4 or later.",
        feature.column.name,
    )
    table: dict[Any, float] = {float(code): first[piece] for code, piece in enumerate(pieces)}
    return feature.then(Lookup(table, None, None))
