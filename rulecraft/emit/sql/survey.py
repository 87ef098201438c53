"""One walk over a model, for the facts that decide the shape of its SQL."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from rulecraft.ir import Between, Block, Compare, Condition, Ensemble, Input, Model, Use
from rulecraft.ir.logic import Formula, Test, atoms_in, formula_of, tests_in
from rulecraft.ir.walk import blocks_of, walk

SMALL_MODEL = 32


@dataclass
class Survey:
    formulas: dict[Condition, Formula] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)  # The tested ones, in declared order.
    texts: dict[str, set[str]] = field(default_factory=dict)  # Those tested, by input.
    dates: set[date] = field(default_factory=set)  # Those that bound a range, as written.
    ensembles: dict[int, Model] = field(default_factory=dict)  # By id: the model, or those used.
    n_uses: int = 0
    n_rules: int = 0
    condition_depth: int = 0
    tests_per_row: float = 0.0  # If every test sent half of the rows each way.

    @property
    def is_large(self) -> bool:
        """Whether SQL is written for the engine, rather than for the reader."""
        return self.n_rules > SMALL_MODEL


def survey(model: Model) -> Survey:
    found = Survey()
    if isinstance(model.body, Ensemble):
        found.ensembles[id(model)] = model
    else:
        _visit(model.body, found)
    for ensemble in found.ensembles.values():
        for block in blocks_of(ensemble):
            _visit(block, found)
    for formula in found.formulas.values():
        found.condition_depth = max(found.condition_depth, depth_of(formula))
        for test in tests_in(formula):
            found.texts.setdefault(test.input, set()).update(test.values.texts)
    found.inputs = {column.name: column for column in model.inputs if column.name in found.texts}
    if any(column.type == "date" for column in found.inputs.values()):
        found.dates = {day for condition in found.formulas for day in _dates_in(condition)}
    return found


def _dates_in(condition: Condition) -> Iterator[date]:
    for atom in atoms_in(condition):
        if isinstance(atom, Compare | Between):
            bounds = (atom.value,) if isinstance(atom, Compare) else (atom.low, atom.high)
            yield from (bound for bound in bounds if isinstance(bound, date))


def _visit(block: Block, found: Survey) -> None:
    formulas, n_rules = found.formulas, 0
    for _, line in walk(block):
        condition, then = line.condition, line.then
        if condition is not None and condition not in formulas:
            formulas[condition] = formula_of(condition)
        if isinstance(then, Block):
            continue
        n_rules += 1
        if isinstance(then, Use):
            found.ensembles[id(then.model)] = then.model
            found.n_uses += 1
    found.n_rules += n_rules
    found.tests_per_row += (n_rules - 1).bit_length()


def depth_of(formula: Formula) -> int:
    return 0 if isinstance(formula, Test) else 1 + max(map(depth_of, formula.parts), default=0)
