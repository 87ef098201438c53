"""One walk over a model, for the facts that decide the shape of its SQL."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from rulecraft import ir
from rulecraft.compiler.compiled import CompiledModel
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.logic import Formula, Test, atoms_in, formula_of, tests_in
from rulecraft.ir.walk import results_of, rules_in, variables_of, walk

# Up to this many rules, a block or an ensemble is written for the reader. Beyond, for the engine.
SMALL_MODEL = 256


@dataclass
class Survey:
    model: ir.Model  # In executable form.
    variables: dict[str, ir.Input]  # The inputs and the lets.
    named: set[str]  # The lets that the user wrote. Others stand for a part of a condition.
    inputs: dict[str, ir.Input] = field(default_factory=dict)  # The needed ones, in their order.
    formulas: dict[ir.Condition, Formula] = field(default_factory=dict)
    texts: dict[str, set[str]] = field(default_factory=dict)  # For each needed variable.
    text_parts: dict[str, set[str]] = field(default_factory=dict)  # As in `starts with "907"`.
    computed_with: set[str] = field(default_factory=set)  # Variables that are not only tested.
    dates: set[date] = field(default_factory=set)  # Those that bound a range, as written.
    used: dict[int, ir.Model] = field(default_factory=dict)  # The ensembles behind `use`, by id.
    ensembles: dict[int, ir.Ensemble] = field(default_factory=dict)  # All of them, by id.
    large: set[int] = field(default_factory=set)  # The ids of large blocks and ensembles.
    has_large_block: bool = False
    n_uses: int = 0
    condition_depth: int = 0
    tests_per_row: float = 0.0  # A rough count.

    @property
    def is_large(self) -> bool:
        return bool(self.large)


def survey_of(rules: CompiledModel) -> Survey:
    """Of the rules as written, unless a block is too large to be read against them anyway."""
    body, named = rules.ir.body, {let.name for let in rules.ir.lets}
    if isinstance(body, ir.Block) and _count(body) <= SMALL_MODEL:
        as_written = _survey(rules.executable_as_written, named)
        if not as_written.has_large_block:
            return as_written
    return _survey(rules.executable, named)


def _survey(model: ir.Model, named: set[str]) -> Survey:
    found = Survey(model, variables_of(model), named)
    for let in model.lets:
        _visit_expression(let.expression, found)
    if isinstance(model.body, ir.Ensemble):
        _visit_ensemble(model.body, found)
    else:
        _visit_rules(model.body, found)
    for formula in found.formulas.values():
        found.condition_depth = max(found.condition_depth, depth_of(formula))
        for test in tests_in(formula):
            found.texts.setdefault(test.input, set()).update(test.values.texts)
    for name in (*found.computed_with, *found.text_parts):
        found.texts.setdefault(name, set())
    found.inputs = {column.name: column for column in model.inputs if column.name in found.texts}
    if any(column.type == "date" for column in found.variables.values()):
        found.dates = {day for condition in found.formulas for day in _dates_in(condition)}
    return found


def _count(block: ir.Block) -> int:
    return sum(rule.then != ir.NO_DECISION for rule in rules_in(block))


def _dates_in(condition: ir.Condition) -> Iterator[date]:
    for atom in atoms_in(condition):
        if isinstance(atom, ir.Compare | ir.Between):
            bounds = (atom.value,) if isinstance(atom, ir.Compare) else (atom.low, atom.high)
            yield from (bound for bound in bounds if isinstance(bound, date))


def _visit_expression(expression: ir.Expression, found: Survey) -> None:
    searched: set[int] = set()
    for part in parts_of(expression):
        match part:
            case ir.TextTest(ir.Name(name) as text, _, ir.Constant(str(piece))):
                found.text_parts.setdefault(name, set()).add(piece)
                searched.add(id(text))
            case ir.Name(name) if id(part) not in searched:
                found.computed_with.add(name)
            case ir.Choice(_, block):
                _visit_rules(block, found)
            case ir.RawScore(ensemble, _):
                _visit_ensemble(ensemble, found)
            case _ if isinstance(part, ir.Condition):
                found.formulas[part] = formula_of(part)


def _visit_rules(block: ir.Block, found: Survey) -> None:
    _visit_block(block, found)
    for rule in rules_in(block):
        for result in results_of(rule):
            _visit_expression(result, found)
        if isinstance(rule.then, ir.Use) and isinstance(rule.then.model.body, ir.Ensemble):
            found.used[id(rule.then.model)] = rule.then.model
            found.n_uses += 1
            _visit_ensemble(rule.then.model.body, found)
    if _count(block) > SMALL_MODEL:
        found.large.add(id(block))
        found.has_large_block = True
    elif not any(isinstance(line.then, ir.Block) for line in block.lines):
        found.tests_per_row += len(block.lines) / 2  # A list is tried line by line.


def _visit_ensemble(ensemble: ir.Ensemble, found: Survey) -> None:
    if id(ensemble) in found.ensembles:
        return
    found.ensembles[id(ensemble)] = ensemble
    n_leaves = sum(_visit_block(member.block, found) for member in ensemble.members)
    if n_leaves > SMALL_MODEL and not ensemble.is_scorecard:
        found.large.update([id(ensemble), *(id(member.block) for member in ensemble.members)])


def _visit_block(block: ir.Block, found: Survey) -> int:
    """Notes the block's conditions, and returns its number of leaves."""
    formulas, n_leaves = found.formulas, 0
    for _, line in walk(block):
        condition = line.condition
        if condition is not None and condition not in formulas:
            formulas[condition] = formula_of(condition)
        n_leaves += not isinstance(line.then, ir.Block)
    found.tests_per_row += (n_leaves - 1).bit_length()
    return n_leaves


def depth_of(formula: Formula) -> int:
    return 0 if isinstance(formula, Test) else 1 + max(map(depth_of, formula.parts), default=0)
