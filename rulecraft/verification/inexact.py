"""The rows that lie so near to a test on `exp`'s result that targets may decide them either way."""

from rulecraft.analysis.boundary import Row
from rulecraft.analysis.solver.cases import Cases
from rulecraft.analysis.solver.graph import Graph, point_of
from rulecraft.analysis.solver.intervals import hull, is_single, only, set_of
from rulecraft.analysis.solver.operations import Order, Unary
from rulecraft.analysis.solver.scopes import Translation
from rulecraft.compiler.exactness import TOLERANCE, inexact_values
from rulecraft.emit.wording import listed
from rulecraft.ir import Model
from rulecraft.ir.logic import atoms_in, values_of
from rulecraft.ir.reading import read_value
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.values import ValueSet
from rulecraft.ir.walk import blocks_of, uses_in, walk

_NAMES_SHOWN = 5


def inexact_note(executable: Model) -> str | None:
    names = [spell_name(name) for name in inexact_values(executable)]
    if not names:
        return None
    shown = listed(names[:_NAMES_SHOWN], more=len(names) > _NAMES_SHOWN)
    return (
        f"Tests on {shown} are inexact, because libraries round exp differently: targets may "
        f"differ for a row within a relative {TOLERANCE:g} of the threshold."
    )


class Margins:
    def __init__(self, executable: Model) -> None:
        self.graph = graph = Graph(executable.inputs)
        names = Translation(graph, executable, {}).names
        for model in (executable, *(use.model for use in uses_in(executable))):
            for _, line in (each for block in blocks_of(model) for each in walk(block)):
                for atom in atoms_in(line.condition) if line.condition is not None else ():
                    graph.tested[names.get(atom.input, atom.input)].add(values_of(atom))
        self._has_inexact_test = bool(inexact_values(executable))

    def is_too_close(self, row: Row) -> bool:
        """Whether some test goes either way, if each `exp` may be off by the tolerance."""
        if not self._has_inexact_test:
            return False
        graph = self.graph
        state = {n: only(point_of(read_value(c, row.get(n)))) for n, c in graph.inputs.items()}
        for name, operation in graph.operations.items():
            values = operation.forward(state)
            if isinstance(operation, Unary) and operation.function == "exp":
                values = _loosened(values)
            state[name] = values = graph.tightened(name, values)
            is_step = isinstance(operation, Order | Unary | Cases) and name in graph.whole
            if not is_single(values) and (
                is_step or any(values & each and values - each for each in graph.tested[name])
            ):
                return True
        return False


def _loosened(values: ValueSet) -> ValueSet:
    if (ends := hull(values)) is None:
        return values
    low, high = ends[0] * (1 - TOLERANCE), ends[1] * (1 + TOLERANCE)
    return set_of([(low, high)], values.missing)
