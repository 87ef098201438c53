"""Computes the lets of an executable model with NumPy, for one chunk of rows at a time.

A number, date or boolean is a column of positions (see `ir.values`), with NaN for missing. A text
is a column of indices into the `TextPool`, so that equal texts have equal indices.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft import ir
from rulecraft.frames.arrays import Column
from rulecraft.ir.logic import AllOf, Formula, Test, formula_of
from rulecraft.ir.values import position_of, type_of
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.lookups import LookupBatch, lookup_batches
from rulecraft.runtime.lowering import Vocabulary, lower_blocks, lower_ensemble
from rulecraft.runtime.scorers import TestedColumns
from rulecraft.runtime.texts import NO_TEXT, TextPool
from rulecraft.trees import Flags, Floats

Step = Callable[["Chunk"], Any]

_UFUNCS: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "=": np.equal,
    "negate": np.negative, "abs": np.abs, "floor": np.floor, "ceil": np.ceil, "exp": np.exp,
    "min": np.minimum, "max": np.maximum,
}  # fmt: skip


class Chunk:
    """The values of some rows. A text input that is only tested has its codes and no more."""

    def __init__(self, n_rows: int, pool: TextPool) -> None:
        self.n_rows = n_rows
        self.pool = pool
        self.positions: dict[str, Column] = {}
        self.texts: dict[str, NDArray[np.intp]] = {}
        self.scores: dict[int, Floats] = {}

    def tested(self, name: str) -> Column:
        """The variable as kernels read it, which for a text is its code."""
        if name not in self.positions:
            self.positions[name] = self.pool.codes(name, self.texts[name])
        return self.positions[name]

    def value(self, name: str) -> NDArray[Any]:
        if name in self.texts:
            return self.texts[name]
        return self.positions[name].astype(np.float64, copy=False)

    def cells(self, columns: TestedColumns) -> Cells:
        return Cells.of_columns([self.tested(each.name) for each in columns.tested], self.n_rows)


class Lookup(NamedTuple):
    """A value for each rule: a constant, or else the variable `names[sources[rule]]`."""

    constants: NDArray[Any]
    sources: NDArray[np.intp]
    names: list[str]

    def values(self, chunk: Chunk, reached: NDArray[Any]) -> NDArray[Any]:
        values = self.constants.take(reached)
        sources = self.sources.take(reached) if self.names else reached
        for source, name in enumerate(self.names):
            np.copyto(values, chunk.value(name), where=sources == source)
        return values


class LetProgram:
    """Made in two phases, since each test may add texts to the vocabulary: the constructor lowers
    all tests, and `finish` is called once the rules' own have been lowered too."""

    def __init__(self, executable: ir.Model, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._variables = vocabulary.inputs()
        self._types = {column.name: column.type for column in self._variables}
        self._pool = TextPool()
        self._ensembles: dict[int, Step] = {}
        self.names_read: set[str] = set()  # Those whose values are used, and not only tested.
        batched: dict[str, Step] = {
            name: partial(_looked_up, batch, index)
            for batch in lookup_batches(executable.lets, vocabulary)
            for index, name in enumerate(batch.names)
        }
        self._steps = [
            (let.name, batched.get(let.name) or self._step(let.expression))
            for let in executable.lets
        ]

    def finish(self) -> None:
        variables = self._vocabulary.inputs()
        self._pool.set_codes([column for column in variables if column.type == "text"])

    def __len__(self) -> int:
        return len(self._steps)

    def pool_for_table(self) -> TextPool:
        return self._pool.extensible()

    def compute(self, chunk: Chunk) -> None:
        """Add each let to the chunk, which holds the inputs."""
        with np.errstate(all="ignore"):
            for name, step in self._steps:
                is_text = self._types[name] == "text"
                value: Any = np.asarray(step(chunk), np.intp if is_text else np.float64)
                if not value.ndim:
                    value = np.full(chunk.n_rows, value)
                (chunk.texts if is_text else chunk.positions)[name] = value

    def lookup(self, given: Iterable[object], kind: ir.InputType) -> Lookup:
        """`given` has a `Constant` or a `Name` for each rule, or anything else for missing."""
        missing = NO_TEXT if kind == "text" else np.nan
        constants, sources = [], []
        names: dict[str, int] = {}
        for each in given:
            constants.append(self._constant(each) if isinstance(each, ir.Constant) else missing)
            sources.append(
                names.setdefault(each.name, len(names)) if isinstance(each, ir.Name) else -1
            )
        self.names_read.update(names)
        return Lookup(np.array(constants), np.array(sources, np.intp), list(names))

    def _constant(self, constant: ir.Constant) -> Any:
        value = constant.value
        return self._pool.index(value) if isinstance(value, str) else position_of(value)

    def _step(self, expression: ir.Expression) -> Step:
        match expression:
            case ir.Constant():
                constant = self._constant(expression)
                return lambda chunk: constant
            case ir.Name(name):
                self.names_read.add(name)
                return lambda chunk: chunk.value(name)
            case ir.Arithmetic(op, left, right):
                return self._applied(_divided if op == "/" else _UFUNCS[op], left, right)
            case ir.Call("coalesce", arguments):
                first_present = _first_text if self._is_text(expression) else _first_position
                return self._applied(lambda *values: reduce(first_present, values), *arguments)
            case ir.Call(function, (argument,)):
                return self._applied(_UFUNCS[function], argument)
            case ir.Call(function, arguments):
                return self._applied(lambda *values: reduce(_UFUNCS[function], values), *arguments)
            case ir.Relation(left, op, right):
                if self._is_text(left):
                    return self._applied(_same_text if op == "=" else _other_text, left, right)
                return self._applied(_unequal if op == "!=" else _UFUNCS[op], left, right)
            case ir.TextTest(text, op, part):
                whole, piece = self._step(text), self._step(part)
                return lambda chunk: chunk.pool.tested(whole(chunk), op, piece(chunk))
            case ir.Choice():
                return self._choice(expression)
            case ir.RawScore(ensemble, index):
                scores = self._scores(ensemble)
                return lambda chunk: np.ascontiguousarray(scores(chunk)[:, index])
        assert isinstance(expression, ir.Condition)  # The executable form has nothing else.
        return self._formula(formula_of(expression))

    def _applied(self, function: Callable[..., Any], *operands: ir.Expression) -> Step:
        steps = [self._operand(operand) for operand in operands]
        return lambda chunk: function(*[step(chunk) for step in steps])

    def _operand(self, expression: ir.Expression) -> Step:
        step = self._step(expression)
        if isinstance(expression, ir.Relation | ir.TextTest | ir.Condition):
            return lambda chunk: np.asarray(step(chunk), np.float64)
        return step

    def _is_text(self, expression: ir.Expression) -> bool:
        while isinstance(expression, ir.Call):
            expression = expression.arguments[0]
        if isinstance(expression, ir.Name):
            return self._types[expression.name] == "text"
        return isinstance(expression, ir.Constant) and type_of(expression.value) == "text"

    def _formula(self, formula: Formula) -> Step:
        if not isinstance(formula, Test):
            steps = [self._formula(part) for part in formula.parts]
            join = operator.and_ if isinstance(formula, AllOf) else operator.or_
            return lambda chunk: reduce(join, [step(chunk) for step in steps])
        name, values = formula.input, formula.values
        feature = self._vocabulary.features[name]
        edges = self._vocabulary.cuts_around(feature, values.texts) if values.texts else values.cuts
        cuts = np.array(edges, np.float64)

        def holds(chunk: Chunk) -> Flags:
            column = chunk.tested(name).astype(np.float64, copy=False)
            above = column > cuts[0] if len(cuts) == 1 else cuts.searchsorted(column) % 2 == 1
            return np.where(np.isnan(column), values.missing, above != values.base)

        return holds

    def _choice(self, choice: ir.Choice) -> Step:
        trees, rules = lower_blocks([choice.block], self._vocabulary)
        columns = TestedColumns(self._variables, [trees])
        scorer = columns.tree_scorer(trees)
        lookup = self.lookup([getattr(rule.then, "value", None) for rule in rules], choice.type)
        return lambda chunk: lookup.values(chunk, scorer.leaf_rows(chunk.cells(columns), 1))

    def _scores(self, ensemble: ir.Ensemble) -> Step:
        key = id(ensemble)
        if key not in self._ensembles:
            flat = lower_ensemble(ensemble, self._vocabulary)
            columns = TestedColumns(self._variables, [flat.trees])
            scorer = columns.ensemble_scorer(flat)

            def scores(chunk: Chunk) -> Floats:
                if key not in chunk.scores:
                    chunk.scores[key] = scorer.scores(chunk.cells(columns), 1)
                return chunk.scores[key]

            self._ensembles[key] = scores
        return self._ensembles[key]


def _looked_up(batch: LookupBatch, index: int, chunk: Chunk) -> Floats:
    if id(batch) not in chunk.scores:
        chunk.scores[id(batch)] = batch.values(chunk.cells(batch.columns))
    return chunk.scores[id(batch)][:, index]


def _divided(dividend: Any, divisor: Any) -> Any:
    quotient, by_zero = np.divide(dividend, divisor), np.equal(divisor, 0)
    return np.where(by_zero, np.nan, quotient) if by_zero.any() else quotient


def _unequal(left: Any, right: Any) -> Any:
    return np.less(left, right) | np.greater(left, right)  # `!=` would hold for NaN.


def _first_position(first: Any, second: Any) -> Any:
    return np.where(np.isnan(first), second, first)


def _first_text(first: Any, second: Any) -> Any:
    return np.where(np.equal(first, NO_TEXT), second, first)


def _same_text(left: Any, right: Any) -> Any:
    return np.equal(left, right) & np.not_equal(left, NO_TEXT)


def _other_text(left: Any, right: Any) -> Any:
    return np.not_equal(left, right) & np.not_equal(left, NO_TEXT) & np.not_equal(right, NO_TEXT)
