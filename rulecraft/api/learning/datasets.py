"""A file or a frame as a `Dataset`. A frame's columns are judged as a file's are."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rulecraft.errors import DataError, ParameterError, did_you_mean
from rulecraft.frames.containers import open_container
from rulecraft.ir import Target
from rulecraft.learners.dataset import Dataset, is_nominal, make_dataset
from rulecraft.learners.folds import assign_folds
from rulecraft.learners.ordinal import with_orders
from rulecraft.learners.settings import refuse
from rulecraft.learners.settings.single_trees import Ordinal, check_ordinal
from rulecraft.learners.targets import as_vector
from rulecraft.support.counting import counted
from rulecraft.tables.inference import hardly_repeat
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.training import Roles, look_like_classes, read_training

if TYPE_CHECKING:
    import pandas as pd

# Besides what CHAID's `ordinal` takes, a list may hold the command's form: "size=S,M,L".
Orders = Ordinal | str

_log = logging.getLogger("rulecraft")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def names_in(given: str | Iterable[str], option: str) -> tuple[str, ...]:
    """One column name or several, as several."""
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        refuse(option, given, "a column name or a list of them")
    return tuple(map(str, names))


def read_dataset(data: Any, reading: ReadOptions, roles: Roles) -> Dataset:
    if not is_path(data):
        return _frame_dataset(as_frame(data, reading), roles)
    if not isinstance(roles.target, str):
        raise ParameterError("target must be the name of one of the file's columns.")
    table = read_training(data, reading, roles)
    rows = make_dataset(
        table.data, table.labels, classify=table.has_classes, sample_weight=table.weights
    )
    target = Target(table.target, rows.target.classes)
    return replace(rows, inputs=table.with_reading(rows.inputs), target=target)


def as_frame(data: Any, reading: ReadOptions) -> "pd.DataFrame":
    """Any table in memory as a pandas frame, whose columns have the names that rules would use."""
    import pandas as pd

    if reading != ReadOptions():
        raise ParameterError("The options for reading a table apply to a file, and this is none.")
    container = open_container(data)  # It refuses what is no table.
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    names = container.positions or [f"x{at}" for at in range(container.width)]
    return frame.set_axis(list(names), axis=1)


def require_columns(frame: "pd.DataFrame", names: Sequence[str | None]) -> None:
    for name in names:
        if name is not None and not (isinstance(name, str) and name in frame.columns):
            hint = did_you_mean(str(name), frame.columns)
            raise DataError(f"The table has no column {name!r}.{hint}")


def _frame_dataset(frame: "pd.DataFrame", roles: Roles) -> Dataset:
    import pandas as pd

    require_columns(frame, [*roles.ignore, roles.weight])
    if isinstance(roles.target, str):
        require_columns(frame, [roles.target])
        if roles.target in (*roles.ignore, roles.weight):
            raise ParameterError(f"The target {roles.target!r} cannot be ignored or be the weight.")
        y = frame[roles.target]
    else:
        y = pd.Series(as_vector(roles.target, "The target")).infer_objects()
    # A target that was taken from the frame must not also be learned from.
    X = frame[[name for name in frame.columns if name not in (*roles.ignore, roles.weight, y.name)]]
    weights = None if roles.weight is None else frame[roles.weight]
    if roles.skip_unlabelled and len(y) == len(X) and y.hasnans:
        _log.info(f"Left out {counted(int(y.isna().sum()), 'row')} with a missing target.")
        kept = y.notna().to_numpy()
        X, y, weights = X[kept], y[kept], None if weights is None else weights[kept]
    is_number = pd.api.types.is_numeric_dtype(y) and not pd.api.types.is_bool_dtype(y)
    classify = roles.task == "classification"
    if roles.task is None:
        classify = not is_number or look_like_classes(y.dropna().to_numpy(np.float64))
    return without_identifiers(make_dataset(X, y, classify=classify, sample_weight=weights), X)


def without_identifiers(data: Dataset, frame: "pd.DataFrame") -> Dataset:
    """Leave out plain text in which nearly every row has its own value. Categoricals are meant."""
    kept = []
    for at, column in enumerate(data.inputs):
        is_plain = is_nominal(column) and frame[column.name].dtype != "category"
        if is_plain and hardly_repeat(len(column.levels), int(frame[column.name].count())):
            _log.warning(
                f"Left out column {column.name!r}: nearly every row has its own value, like an "
                'identifier. The dtype "category" keeps it.'
            )
        else:
            kept.append(at)
    if not kept:
        raise DataError("The table has no column to learn from, besides the target.")
    inputs = tuple(data.inputs[at] for at in kept)
    return replace(data, inputs=inputs, columns=[data.columns[at] for at in kept])


def with_given_orders(data: Dataset, given: Orders) -> Dataset:
    ordinal = [given] if isinstance(given, str) else given
    check_ordinal(ordinal)
    if ordinal is None or isinstance(ordinal, Mapping):
        return with_orders(data, ordinal)
    levels = {column.name: column.levels for column in data.inputs}
    orders = {}
    for each in ordinal:
        name, _, order = (each, "", "") if each in levels else each.partition("=")
        orders[name] = order.split(",") if order else levels.get(name, ())
    return with_orders(data, orders)


def split_off(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training rows and test rows, with each class in proportion."""
    n_test = round(share * data.n_rows)
    if not 0 < n_test < data.n_rows:
        part = "test" if n_test == 0 else "learn from"
        raise ParameterError(f"test_size {share:g} leaves none of {data.n_rows} rows to {part}.")
    # With a fold for each row, a row's fold is its place in a shuffled order, class by class.
    places = assign_folds(data.y, data.n_rows, seed).astype(np.int64)
    is_test = (places * n_test + data.n_rows // 2) % data.n_rows < n_test
    return data.take(~is_test), data.take(is_test)
