"""CatBoost's own form, `.cbm`, which is also how a live model is read.

After the signature comes the model as one FlatBuffer, and then a FlatBuffer for each CTR table.
Each is preceded by its length. Every offset is checked, since CatBoost itself trusts them.
"""

import struct
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from io import BytesIO
from typing import Any, get_args

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table
from numpy.typing import NDArray

from rulecraft.errors import ModelError, RulecraftError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.catboost.saved import (
    NO_HASH,
    CatFeature,
    CountTable,
    Ctr,
    CtrType,
    Element,
    FloatFeature,
    NanTreatment,
    SavedModel,
    Tree,
    check_symmetric_depths,
    symmetric_tree,
    text_features,
)
from rulecraft.trees import LEAF

SIGNATURE = b"CBM1"
_VERSION = "FlabuffersModel_v1"  # CatBoost's spelling.
_CTR_TABLES = "static_provider_v1"


def _fields(name: str, fields: str) -> Any:
    return IntEnum(name, fields, start=0)


# The fields of each FlatBuffers table, in the order of CatBoost's schema.
_Core = _fields("Core", "version trees info parts")
_Pair = _fields("Pair", "key value")
_Trees = _fields(
    "Trees",
    "dimension splits sizes starts categories numbers one_hots ctrs leaf_values leaf_weights "
    "steps leaf_of_node texts estimated scale bias biases",
)
_Number = _fields("Number", "has_nans index flat_index borders name nan_treatment")
_Category = _fields("Category", "index flat_index name")
_OneHot = _fields("OneHot", "index values")
_CtrFeature = _fields("CtrFeature", "ctr borders")
_Ctr = _fields("Ctr", "base target_border prior_numerator prior_denominator shift scale")
_CtrBase = _fields("CtrBase", "combination type target_classifier")
_Combination = _fields("Combination", "categories float_splits one_hot_splits")
_Counts = _fields("Counts", "base slots counts denominator n_classes")

_BYTE, _INT = number_types.Uint8Flags, number_types.Int32Flags
_FLOAT, _DOUBLE = number_types.Float32Flags, number_types.Float64Flags
_SLOT = np.dtype([("hash", "<u8"), ("row", "<u4")])
_SUM_AND_COUNT = np.dtype([("sum", "<f4"), ("count", "<i4")])


class _Buffer:
    """A FlatBuffer. Its offsets may point to one place many times, so reading is rationed."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._allowance = 4 * len(content)

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("it lists more than it has room for")

    def root(self) -> "_Record":
        return _Record(self, struct.unpack_from("<I", self.content)[0])


class _Record:
    """A FlatBuffers table, whose fields are numbered."""

    def __init__(self, buffer: _Buffer, position: int) -> None:
        self._buffer = buffer
        self._table = Table(buffer.content, position)

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: int, kind: Any, default: float = 0) -> Any:
        offset = self._offset(field)
        return self._table.Get(kind, self._table.Pos + offset) if offset else default

    def array(self, field: int, dtype: Any) -> NDArray[Any]:
        if not (offset := self._offset(field)):
            return np.empty(0, dtype)
        length, start = self._table.VectorLen(offset), self._table.Vector(offset)
        array = np.frombuffer(self._buffer.content, dtype, length, start)
        self._buffer.spend(array.nbytes)
        return array

    def text(self, field: int) -> str:
        return self.array(field, np.uint8).tobytes().decode()

    def record(self, field: int) -> "_Record":
        if not (offset := self._offset(field)):
            raise ValueError("a required part is missing")
        return _Record(self._buffer, self._table.Indirect(self._table.Pos + offset))

    def records(self, field: int) -> list["_Record"]:
        return [_Record(self._buffer, self._table.Indirect(at)) for at in self._members(field)]

    def texts(self, field: int) -> list[str]:
        texts = []
        for at in self._members(field):
            texts.append(self._table.String(at).decode())
            self._buffer.spend(len(texts[-1]))
        return texts

    def _members(self, field: int) -> range:
        length = len(self.array(field, "<u4"))
        start = self._table.Vector(self._offset(field)) if length else 0
        return range(start, start + 4 * length, 4)


def parse_binary(content: bytes) -> SavedModel:
    stream = BytesIO(content)
    stream.seek(len(SIGNATURE))
    core = _Buffer(_take(stream, _length(stream)))
    try:
        with np.errstate(invalid="ignore"):  # Damage can make a signalling NaN.
            return _model(core.root(), stream)
    except RulecraftError:  # It is a ValueError too, and has its own message.
        raise
    except (struct.error, TypeError, ValueError, IndexError) as error:
        raise ModelError(f"The CatBoost model is damaged: {error}.") from None


def _take(stream: BytesIO, size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise ModelError("The CatBoost model is cut off.")
    return content


def _length(stream: BytesIO) -> int:
    return int.from_bytes(_take(stream, 4), "little")


def _model(core: _Record, rest: BytesIO) -> SavedModel:
    if (version := core.text(_Core.version)) != _VERSION:
        raise UnsupportedError(f"The CatBoost model format {version[:30]!r} is not known.")
    trees, parts = core.record(_Core.trees), core.texts(_Core.parts)
    if trees.records(_Trees.estimated) or trees.records(_Trees.texts) or set(parts) - {_CTR_TABLES}:
        raise text_features()
    tables = {}
    for _ in range(_length(rest) if parts else 0):
        table = _Buffer(_take(rest, _length(rest))).root()
        identifier, _, kind = _ctr_base(table.record(_Counts.base))
        tables[identifier] = _count_table(table, kind)
    return SavedModel(
        list(map(_float_feature, trees.records(_Trees.numbers))),
        _cat_features(trees),
        list(map(_ctr, trees.records(_Trees.ctrs))),
        tables,
        _trees(trees),
        trees.number(_Trees.scale, _DOUBLE, 1.0),
        trees.array(_Trees.biases, "<f8").tolist() or [trees.number(_Trees.bias, _DOUBLE, 0.0)],
        {pair.text(_Pair.key): pair.text(_Pair.value) for pair in core.records(_Core.info)},
        [],
    )


def _float_feature(feature: _Record) -> FloatFeature:
    return FloatFeature(
        feature.number(_Number.index, _INT, -1),
        feature.number(_Number.flat_index, _INT, -1),
        feature.array(_Number.borders, "<f4").tolist(),
        feature.text(_Number.name),
        bool(feature.number(_Number.has_nans, _BYTE)),
        get_args(NanTreatment)[feature.number(_Number.nan_treatment, _BYTE)],
    )


def _cat_features(trees: _Record) -> list[CatFeature]:
    one_hots = [
        (one_hot.number(_OneHot.index, _INT, -1), one_hot.array(_OneHot.values, "<i4").tolist())
        for one_hot in trees.records(_Trees.one_hots)
    ]
    values = dict(one_hots)
    features = []
    for feature in trees.records(_Trees.categories):
        index = feature.number(_Category.index, _INT, -1)
        place, name = feature.number(_Category.flat_index, _INT, -1), feature.text(_Category.name)
        features.append(CatFeature(index, place, values.get(index, []), name))
    # Tests are numbered in the order of the one-hot list, so that must be the columns' order.
    if [(f.feature_index, f.values) for f in features if f.values] != [o for o in one_hots if o[1]]:
        raise ValueError("its one-hot values do not fit its columns")
    return features


def _ctr_base(base: _Record) -> tuple[str, tuple[Element, ...], CtrType]:
    """The identifier of a CTR's table, its combination and its type."""
    parts = base.record(_CtrBase.combination)
    columns = parts.array(_Combination.categories, "<i4").tolist()
    borders = parts.array(_Combination.float_splits, "<i4,<f4").tolist()
    values = parts.array(_Combination.one_hot_splits, "<i4,<i4").tolist()
    elements = (
        *(Element("cat_feature_value", index) for index in columns),
        *(Element("float_feature", float_feature_index=at, border=by) for at, by in borders),
        *(Element("cat_feature_exact_value", index, value=value) for index, value in values),
    )
    kind = get_args(CtrType)[base.number(_CtrBase.type, _BYTE)]
    identifier = columns, borders, values, kind, base.number(_CtrBase.target_classifier, _INT)
    return repr(identifier), elements, kind


def _ctr(feature: _Record) -> Ctr:
    ctr = feature.record(_CtrFeature.ctr)
    return Ctr(
        *_ctr_base(ctr.record(_Ctr.base)),
        feature.array(_CtrFeature.borders, "<f4").tolist(),
        ctr.number(_Ctr.target_border, _INT),
        ctr.number(_Ctr.prior_numerator, _FLOAT, 0.0),
        ctr.number(_Ctr.prior_denominator, _FLOAT, 1.0),
        ctr.number(_Ctr.shift, _FLOAT, 0.0),
        ctr.number(_Ctr.scale, _FLOAT, 1.0),
    )


def _count_table(table: _Record, kind: CtrType) -> CountTable:
    slots = table.array(_Counts.slots, np.uint8).view(_SLOT)
    slots = slots[slots["hash"] != NO_HASH]
    stored = table.array(_Counts.counts, np.uint8)
    if kind.endswith("MeanValue"):
        pairs = stored.view(_SUM_AND_COUNT)
        counts = np.column_stack([pairs["sum"], pairs["count"]])
    elif kind in ("Counter", "FeatureFreq"):
        counts = stored.view("<i4")[:, None]
    else:
        n_classes = table.number(_Counts.n_classes, _INT)
        limits.check_size(n_classes, limits.CLASSES, "classes in a CTR table")
        counts = stored.view("<i4").reshape(-1, n_classes)
    if len(slots) > len(counts):
        raise ValueError("a CTR table has more hashes than counts")
    denominator = table.number(_Counts.denominator, _INT)
    return CountTable(slots["hash"], counts[slots["row"]].astype(np.float64), denominator)


def _trees(trees: _Record) -> list[Tree]:
    width = trees.number(_Trees.dimension, _INT)
    limits.check_size(width, limits.CLASSES, "scores")
    tests = trees.array(_Trees.splits, "<i4").astype(np.int64)
    sizes = trees.array(_Trees.sizes, "<i4").tolist()
    limits.check_size(len(sizes), limits.NODES, "trees")
    leaves = trees.array(_Trees.leaf_values, "<f8")
    steps = trees.array(_Trees.steps, "<u2,<u2")
    if not len(steps):
        check_symmetric_depths(sizes)
        own_leaves = _parts(leaves, [width * 2**depth for depth in sizes])
        return list(map(symmetric_tree, _parts(tests, sizes), own_leaves))
    limits.check_size(len(steps), limits.NODES, "nodes")
    first_values = trees.array(_Trees.leaf_of_node, "<u4")
    if len(steps) * width > 4 * len(leaves):  # At least every second node holds a leaf.
        raise ValueError("its trees have more nodes than their leaves allow")
    read = partial(_stepped_tree, leaves=leaves, width=width)
    return list(map(read, _parts(tests, sizes), _parts(steps, sizes), _parts(first_values, sizes)))


def _parts(array: NDArray[Any], sizes: Sequence[int]) -> list[NDArray[Any]]:
    if min(sizes) < 0 or sum(sizes) != len(array):
        raise ValueError("its trees do not have the sizes that it states")
    return np.split(array, np.cumsum(sizes[:-1], dtype=np.int64))


def _stepped_tree(
    tests: NDArray[Any],
    steps: NDArray[Any],
    first_values: NDArray[Any],
    leaves: NDArray[Any],
    width: int,
) -> Tree:
    """A tree that was grown with the policy Depthwise or Lossguide.

    A node says how many nodes further on each child lies. A row that is told to step by 0 stays,
    and takes the node's own value. Where only one side stays, that side gets a leaf of its own.
    """
    distances = np.column_stack([steps["f0"], steps["f1"]]).astype(np.int64)
    is_split = distances.sum(axis=1) > 0
    if not len(tests) or (tests[is_split] < 0).any():
        raise ValueError("a tree is empty, or a split names no test")
    children = np.arange(len(tests))[:, None] + distances
    stayers, sides = np.nonzero(is_split[:, None] & (distances == 0))
    children[stayers, sides] = len(tests) + np.arange(len(stayers))
    children = np.concatenate([children, np.zeros((len(stayers), 2), np.int64)])
    test = np.concatenate([np.where(is_split, tests, LEAF), np.full(len(stayers), LEAF)])
    starts = np.concatenate([first_values[~is_split], first_values[stayers]]).astype(np.int64)
    values = np.zeros((len(test), width))
    values[test == LEAF] = leaves[starts[:, None] + np.arange(width)]
    return Tree(test, children[:, 0], children[:, 1], values)
