"""scikit-learn's encoders, which become tests of membership."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import DOUBLE, OBJECT, Feature, categories_of
from rulecraft.importers.steps import Key, Lookup, Replace


class _Categories(NamedTuple):
    feature: Feature
    keys: list[Key | None]
    codes: list[int]  # Infrequent categories share the last one.
    infrequent: int | None

    def encoded(self, results: Sequence[float | None], other: float | None) -> Feature:
        """The feature that has a result for each category, and `other` for unknown values."""
        pairs = list(zip(self.keys, results, strict=True))
        gaps = {result for key, result in pairs if key is None}
        if len(gaps) > 1:
            raise _two_gaps(self.feature)
        table = {key: result for key, result in pairs if key is not None}
        return self.feature.then(Lookup(table, other, gaps.pop() if gaps else other))


def one_hot_encoder(encoder: Any, features: list[Feature]) -> list[Feature]:
    flags = []
    for at, (feature, keys, codes, infrequent) in enumerate(_categories(encoder, features)):
        unknown = infrequent if encoder.handle_unknown in ("infrequent_if_exist", "warn") else None
        gaps = {code for key, code in zip(keys, codes, strict=True) if key is None}
        if len(gaps) > 1:
            raise _two_gaps(feature)
        gap = gaps.pop() if gaps else unknown
        members: dict[int, list[Key]] = {code: [] for code in sorted(set(codes))}
        for key, code in zip(keys, codes, strict=True):
            if key is not None:
                members[code].append(key)
        if encoder.drop_idx_ is not None and encoder.drop_idx_[at] is not None:
            del members[codes[encoder.drop_idx_[at]]]
        for code, own in members.items():
            table = dict.fromkeys(own, 1.0)
            if code == unknown:
                table = {key: 0.0 for key in keys if key is not None} | table
            lookup = Lookup(table, float(code == unknown), float(code == gap))
            flags.append(feature.then(lookup, dtype=encoder.dtype).stored(encoder.sparse_output))
    return flags


def ordinal_encoder(encoder: Any, features: list[Feature]) -> list[Feature]:
    def stored(value: Any) -> float | None:
        return (
            None if value is None or value != value else float(np.dtype(encoder.dtype).type(value))
        )

    encoded = []
    for at, known in enumerate(_categories(encoder, features, apart=encoder._missing_indices)):
        results: list[float | None] = list(map(float, known.codes))
        if at in encoder._missing_indices:
            results[encoder._missing_indices[at]] = stored(encoder.encoded_missing_value)
        feature = known.encoded(results, stored(encoder.unknown_value))
        encoded.append(feature.then(dtype=encoder.dtype))
    return encoded


def target_encoder(encoder: Any, features: list[Feature]) -> list[Feature]:
    means = np.atleast_1d(encoder.target_mean_).tolist()
    encodings = iter(encoder.encodings_)
    return [
        known.encoded(next(encodings).tolist(), mean).then(dtype=DOUBLE)
        for known in _categories(encoder, features)
        for mean in means
    ]


def _categories(
    encoder: Any, features: list[Feature], apart: dict[int, int] | None = None
) -> Iterator[_Categories]:
    """`apart` gives, by column, a category that is neither frequent nor infrequent."""
    rare_by_column = getattr(encoder, "_infrequent_indices", None) or [None] * len(features)
    for at, (feature, categories) in enumerate(zip(features, encoder.categories_, strict=True)):
        keys, expected = categories_of(categories, feature.column)
        if not feature.is_encoded:
            feature.column.as_objects |= categories.dtype == OBJECT
        if categories.dtype == OBJECT and any(category is None for category in categories):
            feature = _with_none_for_gaps(feature, keys)
        rare = np.zeros(len(keys), bool)
        if rare_by_column[at] is not None:
            rare[rare_by_column[at]] = True
        frequent = ~rare
        if apart and at in apart:
            frequent[apart[at]] = False
        infrequent = int(frequent.sum())
        codes = np.where(rare, infrequent, np.cumsum(frequent) - 1).tolist()
        yield _Categories(feature.then(expected), keys, codes, infrequent if rare.any() else None)


def _with_none_for_gaps(feature: Feature, keys: list[Key | None]) -> Feature:
    """The encoder knows None as a category, so the training gaps were None. An imputer before
    it fills only NaN and left them alone, so its step is dropped."""
    imputers = [s for s in feature.steps if isinstance(s, Replace) and s.old is None]
    if any(imputer.made_up and imputer.new in keys for imputer in imputers):
        raise _two_gaps(feature)
    feature.column.none_is_missing = True
    return replace(feature, steps=tuple(s for s in feature.steps if s not in imputers))


def _two_gaps(feature: Feature) -> UnsupportedError:
    return UnsupportedError(
        f"The encoder takes None and NaN in {feature.column.name!r} for two categories, but to "
        "rules both are missing. Fit again with one of them."
    )
