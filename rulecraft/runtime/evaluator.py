"""The batch evaluator behind every `predict`, for fitted estimators and for rules alike."""

from collections.abc import Collection, Sequence
from functools import partial

from rulecraft.errors import DataError, UnsupportedError
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import Encoded, Encoder
from rulecraft.ir import Block, Calculation, Input, Model
from rulecraft.ir.walk import rules_in, tested_inputs, variables_of
from rulecraft.runtime.bodies import Body, body_of_model, body_of_trees
from rulecraft.runtime.cells import Cells, table_of
from rulecraft.runtime.computing import ComputingBody, TextColumn
from rulecraft.runtime.lets import LetProgram
from rulecraft.runtime.lowering import Vocabulary
from rulecraft.runtime.predictions import Predictions
from rulecraft.runtime.storage_guards import StorageGuard
from rulecraft.support.threads import parallel_map, thread_count
from rulecraft.trees import TreeModel

__all__ = ["Evaluator", "Predictions"]

# From here on, encoding a text column takes longer than waking a thread.
_ROWS_FOR_THREADS = 2**14


class Evaluator:
    """Scores tables. It changes nothing as it runs, so threads and forks may share one.

    The levels of `inputs` include every tested text. `needed` names the inputs that a result can
    depend on, and `needed_as_text` those among them whose unseen texts matter one by one.
    """

    def __init__(
        self,
        inputs: tuple[Input, ...],
        needed: Sequence[Input],
        body: Body | ComputingBody,
        read_whole: Collection[str] = (),
    ) -> None:
        self.inputs = inputs
        self.needed = tuple(column.name for column in needed)
        self.needed_as_text = tuple(
            column.name for column in needed if column.type == "text" and column.name in read_whole
        )
        self._coded = [name for name in self.needed if name not in self.needed_as_text]
        self._encoder = Encoder(inputs, self._coded)
        self._text_encoder = Encoder(inputs, self.needed_as_text)
        self._guard = StorageGuard.of(inputs, self.needed)
        self._body = body

    @staticmethod
    def from_trees(model: TreeModel) -> "Evaluator":
        columns, body = body_of_trees(model)
        return Evaluator(model.inputs, columns.tested, body)

    @staticmethod
    def from_model(executable: Model) -> "Evaluator":
        """Takes the form that `compiler.executable` gives."""
        vocabulary = Vocabulary(list(variables_of(executable).values()))
        lets = LetProgram(executable, vocabulary) if _computes(executable) else None
        columns, body = body_of_model(executable, vocabulary)
        inputs = vocabulary.inputs()[: len(executable.inputs)]
        if lets is None:
            return Evaluator(inputs, columns.tested, body)
        computing = ComputingBody(executable, lets, columns, body)
        return Evaluator(inputs, tested_inputs(executable), computing, lets.names_read)

    def run(self, X: object, n_jobs: int | None = -1) -> Predictions:
        """Score a frame, an array or a list of rows."""
        if self._guard is not None:
            self._guard.check(X)
        container, body = open_container(X), self._body
        if not isinstance(body, ComputingBody):
            matrix = self._encoder.whole_matrix(container)
            if matrix is not None:
                return body.run(Cells.of_matrix(matrix, self._encoder.locate(container)), n_jobs)
        threads = thread_count(n_jobs) if container.n_rows >= _ROWS_FOR_THREADS else 1
        columns = self._encoder.columns(container, partial(parallel_map, threads=threads))
        if not isinstance(body, ComputingBody):
            return body.run(table_of(columns, container.n_rows), n_jobs)
        read = partial(self._text_encoder.texts, container)
        texts = {name: TextColumn(*read(name)) for name in self.needed_as_text}
        return body.run(
            container.n_rows, dict(zip(self._coded, columns, strict=True)), texts, n_jobs
        )

    def run_encoded(self, encoded: Encoded, n_jobs: int | None = -1) -> Predictions:
        """Score columns that were encoded with `inputs`."""
        if self.needed_as_text:
            raise UnsupportedError(f"The rules need the text of {self.needed_as_text[0]!r} itself.")
        columns = [encoded.columns[name] for name in self.needed]
        # Kernels read by address, so a short column must not reach them.
        if not {column.shape for column in columns} <= {(encoded.n_rows,)}:
            raise DataError(f"Every encoded column must hold {encoded.n_rows} values.")
        if isinstance(self._body, ComputingBody):
            named = dict(zip(self.needed, columns, strict=True))
            return self._body.run(encoded.n_rows, {**named}, {}, n_jobs)
        return self._body.run(table_of(columns, encoded.n_rows), n_jobs)


def _computes(executable: Model) -> bool:
    if executable.lets or executable.outputs:
        return True
    rules = rules_in(executable.body) if isinstance(executable.body, Block) else ()
    return any(isinstance(rule.then, Calculation) for rule in rules)
