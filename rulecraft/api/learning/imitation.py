"""Training data whose target is what another model says about each row."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from rulecraft.api import compile, load
from rulecraft.api.learning.datasets import as_frame, is_path, require_columns, without_identifiers
from rulecraft.api.tables import pandas_column, read_table
from rulecraft.errors import DataError, ModelError, ParameterError
from rulecraft.frames.encoding import encode_columns
from rulecraft.ir import Cutoff, Input, Label, Target
from rulecraft.learners.dataset import Dataset, make_dataset
from rulecraft.learners.targets import as_vector, read_classes
from rulecraft.rules import Rules
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike, read_bytes
from rulecraft.support.limits import MODEL_FILE_BYTES
from rulecraft.tables.cells.stated import stating, without_value_markers
from rulecraft.tables.inference import guess_input, named_columns
from rulecraft.tables.opened import open_table
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.training import Roles, look_like_classes
from rulecraft.trees import Floats

if TYPE_CHECKING:
    import pandas as pd

# A model that gives more of its rows than this another label than the likeliest has a threshold
# of its own. Its labels are then imitated, and not its probabilities.
_MOST_UNLIKELY_LABELS = 0.001

_log = logging.getLogger("rulecraft")


def require_model(model: Any) -> Any:
    if not (is_path(model) or hasattr(model, "predict") or callable(model)):
        raise ParameterError(
            f"A {type(model).__name__} cannot be imitated. Give a fitted model, rules, the path "
            "of either, or a function of the table."
        )
    return model


def open_model(path: PathLike, trust_pickle: bool = False) -> Any:
    """The rules in a rule file or a saved model, or the fitted model in a pickle."""
    from rulecraft.importers.formats import format_of, open_saved

    form = format_of(read_bytes(path, MODEL_FILE_BYTES))
    if form is None:
        return load(path)
    return open_saved(path, trust_pickle).read if form.runs_code else compile(path)


def imitation_dataset(
    model: Any, data: Any, reading: ReadOptions, roles: Roles
) -> tuple[Dataset, Cutoff | None]:
    """The rows with the model's answers, and the model's cut-off if it records one.

    The columns are those that the model reads. `roles.ignore` keeps some of them from the
    imitation, while the model still sees them.
    """
    model = open_model(model) if is_path(model) else require_model(model)
    if not isinstance(roles.target, str | None):
        raise ParameterError("target can only be a name here: the model gives the values.")
    if type(model).__name__ == "Booster":  # Its `predict` gives scores, and takes no plain table.
        model = compile(model, None if is_path(data) else data)
    rules = model if isinstance(model, Rules) else None
    stated: dict[str, Input] = {}
    if is_path(data) and rules is None:
        frame, stated = _read_stating(data, reading)
        data = frame
    elif is_path(data):
        data = frame = read_table(data, rules, **vars(reading))
    elif rules is not None and isinstance(data, np.ndarray) and not data.dtype.names:
        frame = _named_by_position(as_frame(data, reading), rules)
    else:
        frame = as_frame(data, reading)
    require_columns(frame, [*roles.ignore, roles.weight])
    if rules is None:
        rows = _imitating_model(model, data, frame, roles)
        inputs = tuple(_read_as(column, stated.get(column.name, column)) for column in rows.inputs)
        return replace(rows, inputs=inputs), None
    return _imitating_rules(rules, frame, roles), rules.ir.target.cutoff


def _read_stating(path: PathLike, reading: ReadOptions) -> tuple["pd.DataFrame", dict[str, Input]]:
    """A file as a frame, and each column as an input that states how it was read."""
    import pandas as pd

    with open_table(path, reading, []) as table:
        batch, places = table.whole(), named_columns(table, but=())
        columns = [(at, guess_input(table, at)) for at in places]
        series, stated = {}, {}
        for (at, column), values in zip(columns, table.typing(columns, places)(batch), strict=True):
            cells = table.cells(batch, at, True)
            stated[column.name] = stating(column, cells, values, table.source.has_schema)
            series[column.name] = pandas_column(without_value_markers(values, stated[column.name]))
    return pd.DataFrame(series), stated


def _read_as(column: Input, other: Input) -> Input:
    return structs.replace(column, missing=other.missing, spellings=other.spellings)


def _named_by_position(frame: "pd.DataFrame", rules: Rules) -> "pd.DataFrame":
    if frame.shape[1] != len(rules.inputs):
        raise DataError(
            f"X has {frame.shape[1]} columns, and the rules have {len(rules.inputs)} inputs. "
            "An array is taken by position."
        )
    return frame.set_axis([column.name for column in rules.inputs], axis=1)


def _imitating_rules(rules: Rules, frame: "pd.DataFrame", roles: Roles) -> Dataset:
    import pandas as pd

    predictions, classes = rules.evaluator.run(frame), tuple(rules.classes)
    decided = ~pd.isna(predictions.values())
    if len(frame) and not decided.any():
        raise DataError("The rules decide none of the rows, so there is nothing to imitate.")
    if not decided.all():
        _log.warning(f"Left out {counted(int((~decided).sum()), 'row')} with no decision.")
    used = rules.evaluator.needed or tuple(frame.columns)
    own = [c for c in rules.inputs if c.name in used and c.name not in roles.ignore]
    frame = frame[decided]
    answers = (predictions.class_indices() if classes else predictions.values())[decided]
    rows = _dataset(frame, [column.name for column in own], answers, classes, roles)
    # The imitation reads each column as the rules do.
    inputs = tuple(map(_with_new_levels, own, rows.inputs))
    columns = encode_columns(frame, inputs).columns
    rows = replace(rows, inputs=inputs, columns=[columns[column.name][:] for column in inputs])
    rows = replace(rows, target=Target(roles.target or rules.ir.target.name, classes))
    if not classes:
        return rows
    probabilities = predictions.probabilities()[decided]
    if rules.ir.target.cutoff is not None:
        return replace(rows, soft_targets=probabilities)
    return _with_probabilities(rows, probabilities)


def _with_new_levels(declared: Input, found: Input) -> Input:
    """A learner needs a code for every text in its rows."""
    known = {*declared.levels, *declared.missing, *dict(declared.spellings)}
    new = [level for level in found.levels if declared.type == "text" and level not in known]
    levels, ordered = (*declared.levels, *new), declared.ordered and not new
    return _read_as(Input(declared.name, declared.type, levels, ordered=ordered), declared)


def _imitating_model(model: Any, data: Any, frame: "pd.DataFrame", roles: Roles) -> Dataset:
    names = [name for name in frame.columns if name not in (roles.target, roles.weight)]
    # CatBoost has its own name for the columns that it was fitted on.
    stored = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if stored is not None:
        if set(stored) <= set(frame.columns):
            names = list(stored)
        elif isinstance(data, np.ndarray) and len(stored) == frame.shape[1]:
            data = frame = frame.set_axis(list(stored), axis=1)
            names = list(stored)
    # The caller's own table is the surest to suit the model.
    given = data if names == list(frame.columns) else frame[names]
    what = "The model's answer"
    said = as_vector(_answer(getattr(model, "predict", model), given), what)
    own_classes = getattr(model, "classes_", None)
    classify = own_classes is not None or _are_labels(said)
    if roles.task is not None:
        classify = roles.task == "classification"
    inputs = [name for name in names if name not in roles.ignore]
    classes: tuple[Label, ...] = ()
    if classify:
        listed = said if own_classes is None else np.concatenate([own_classes, np.asarray(said)])
        codes, classes, _ = read_classes(as_vector(listed, what), what)
        places, said = np.split(codes, [len(listed) - len(said)])
    rows = without_identifiers(_dataset(frame, inputs, said, classes, roles), frame)
    if not classify:
        return rows
    if own_classes is None or not hasattr(model, "predict_proba"):
        return _with_probabilities(rows, None)
    probabilities = np.zeros((rows.n_rows, len(classes)))
    probabilities[:, places] = _answer(model.predict_proba, given)
    return _with_probabilities(rows, probabilities)


def _are_labels(answers: Any) -> bool:
    """For a model that does not say. Floats are numbers, and a few integers are labels."""
    import pandas as pd

    typed = pd.Series(answers).infer_objects()
    if pd.api.types.is_integer_dtype(typed):
        return look_like_classes(typed.to_numpy(np.float64))
    return not pd.api.types.is_float_dtype(typed)


def _answer(method: Any, table: Any) -> Any:
    try:
        return method(table)
    except Exception as error:  # Each library has its own errors.
        raise ModelError(f"The model cannot score this table: {error}") from error


def _dataset(
    frame: "pd.DataFrame",
    names: list[str],
    answers: NDArray[Any],
    classes: tuple[Label, ...],
    roles: Roles,
) -> Dataset:
    """`answers` are indices into `classes`, or without classes numbers."""
    weights = None if roles.weight is None else frame[roles.weight]
    rows = make_dataset(frame[names], np.asarray(answers), classify=False, sample_weight=weights)
    target = Target(roles.target or ("target" if "y" in names else "y"), classes)
    if not classes:
        return replace(rows, target=target, soft_targets=rows.y[:, None])
    return replace(rows, target=target, y=rows.y.astype(np.int32), labels=np.array(classes))


def _with_probabilities(rows: Dataset, probabilities: Floats | None) -> Dataset:
    if probabilities is not None:
        of_label = probabilities[np.arange(rows.n_rows), rows.y]
        if np.mean(of_label < probabilities.max(axis=1) - 1e-9) <= _MOST_UNLIKELY_LABELS:
            return replace(rows, soft_targets=probabilities)
    return replace(rows, soft_targets=np.eye(rows.n_classes)[rows.y])
