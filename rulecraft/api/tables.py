"""The command line's reader of tables, for Python."""

import os
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulecraft.errors import ParameterError
from rulecraft.rules import Rules
from rulecraft.support.files import PathLike
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import read_every_column

_LARGEST_EXACT = 2.0**53


def read_table(path: PathLike, rules: Rules | None = None, **options: Any) -> pd.DataFrame:
    """A CSV, Excel, Parquet or JSON Lines file as a pandas frame, read as the commands read it.

    rules: their inputs are read as `score` reads them. Other columns' types are guessed.
    options: the command line's options for reading tables, with underscores, such as
        `encoding="cp932"`, `types={"zip": "text"}`, `missing=["-999"]` or `units=["kg"]`.
    """
    if not isinstance(path, str | os.PathLike):
        raise ParameterError(f"read_table takes a path, not {type(path).__name__}.")
    if rules is not None and not isinstance(rules, Rules):
        raise ParameterError(f"rules must be Rules, not {type(rules).__name__}.")
    inputs = () if rules is None else rules.evaluator.inputs
    table = read_every_column(path, ReadOptions.from_keywords(**options), inputs)
    return pd.DataFrame({name: pandas_column(table[name]) for name in table.column_names})


def pandas_column(values: pa.ChunkedArray) -> pd.Series:
    """The column in the dtype that pandas users expect for it."""
    if pa.types.is_dictionary(values.type):
        return values.cast(pa.string()).to_pandas()
    if pa.types.is_date(values.type):
        return values.cast(pa.timestamp("s")).to_pandas()
    if pa.types.is_boolean(values.type):
        return values.to_pandas().astype("boolean" if values.null_count else bool)
    numbers = np.array(values, np.float64)
    are_whole = ((numbers == np.floor(numbers)) & (np.abs(numbers) <= _LARGEST_EXACT)).all()
    return pd.Series(numbers.astype(np.int64) if are_whole else numbers)
