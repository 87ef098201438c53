"""The executable IR as a Python module that needs only the standard library."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from rulecraft.emit.python_syntax import (
    Conditions,
    bracketed,
    filled,
    literal,
    remark,
    tuple_of,
    variable_names,
)
from rulecraft.emit.templating import render
from rulecraft.ir import Block, Ensemble, Label, Line, Member, Model, Outcome, Score, Scoring, Use
from rulecraft.ir.nodes import member_width
from rulecraft.ir.phrasing import disjunction
from rulecraft.ir.spelling import spell_number
from rulecraft.ir.walk import bottom_up, tested_inputs, uses_in, walk

Leaf = TypeVar("Leaf")

# Python and its tools treat each `elif` as one more level, and recurse. A tree that goes deeper
# than this becomes a function of its own, where `return` does away with `elif`.
_DEEPEST_INLINE = 100


class _Step(NamedTuple, Generic[Leaf]):
    """A line of a block. `otherwise` has no condition, and a line that opens a block no leaf."""

    indent: str
    is_first: bool
    condition: str
    leaf: Leaf | None


class _Result(NamedTuple):
    values: str
    comment: str = ""


class _Tree(NamedTuple):
    """A member of an ensemble: additions in line, or else a function that returns its values."""

    number: int
    scores: list[str]
    additions: Iterator[_Step[list[tuple[str, str]]]] | None = None
    returns: Iterator[_Step[_Result]] | None = None


class _Ensemble(NamedTuple):
    function: str
    path: str
    arguments: list[str]
    scoring: Scoring
    classes: tuple[Label, ...]
    scores: list[str]
    divisors: dict[str, int]
    trees: list[_Tree]


def emit_python(executable: Model) -> str:
    """The source of a module with `predict(row)` and its companions."""
    inputs, body = tested_inputs(executable), executable.body
    uses = {id(use.model): use for use in uses_in(executable)}
    models = [executable, *(use.model for use in uses.values())]
    scores = [name for model in models for name in _score_names(model)]
    variables = variable_names([column.name for column in inputs], taken=scores)
    conditions = Conditions(inputs, variables)

    def ensemble(function: str, path: str, model: Model, body: Ensemble) -> _Ensemble:
        tested = inputs if model is executable else tested_inputs(model)
        arguments, scores = [variables[column.name] for column in tested], _score_names(model)
        trees = [_tree(at, member, scores, conditions) for at, member in enumerate(body.members, 1)]
        classes, divisors = model.target.classes, dict(zip(scores, body.divisors(), strict=True))
        return _Ensemble(function, path, arguments, body.scoring, classes, scores, divisors, trees)

    layers = {
        key: ensemble(f"_ensemble_{number}", use.path, use.model, use.model.body)
        for number, (key, use) in enumerate(uses.items(), 1)
        if isinstance(use.model.body, Ensemble)
    }
    classes = executable.target.classes
    rules, bare = [], None
    if isinstance(body, Ensemble):
        bare = ensemble("", "", executable, body)
    else:
        rules = list(_steps(_tidied(body), conditions, partial(_decision, classes, layers)))
    return render(
        "python/module.j2",
        target=executable.target,
        notes=[remark(note.strip()) for note in executable.comments.above],
        inputs=inputs,
        types={column.type for column in inputs},
        variables=variables,
        label_type=type(classes[0]).__name__ if classes else "float",
        rules=rules,
        has_gaps=any(step.leaf and step.leaf.values.startswith("None") for step in rules),
        bare=bare,
        layers=list(layers.values()),
        sets=conditions.sets,
        literal=literal,
        literals=lambda values: list(map(literal, values)),
        tuple_of=tuple_of,
        bracketed=bracketed,
        filled=filled,
        remark=remark,
    )


def _score_names(model: Model) -> list[str]:
    count = len(model.body.scoring.start) if isinstance(model.body, Ensemble) else 0
    return ["score"] if count == 1 else [f"score_{number}" for number in range(count)]


def _steps(
    block: Block, conditions: Conditions, leaf: Callable[[Line], Leaf]
) -> Iterator[_Step[Leaf]]:
    previous = -1
    for depth, line in walk(block):
        yield _Step(
            "    " * (depth + 1),
            depth > previous,
            "" if line.condition is None else conditions.spell(line.condition),
            None if isinstance(line.then, Block) else leaf(line),
        )
        previous = depth


def _tidied(block: Block) -> Block:
    """No `otherwise` opens a block, and no two tests in a row add the same. Linters flag both."""

    def tidy(lines: list[Line]) -> list[Line]:
        last = lines[-1].then
        if isinstance(last, Block):
            lines[-1:] = last.lines
        kept: list[Line] = []
        for line in lines:
            then = line.then
            if isinstance(then, Block) and len(then.lines) == 1:
                then = then.lines[0].then
            if isinstance(then, Score):
                line = Line(line.condition, Score(then.values))
            twin = kept[-1] if kept and not line.name and not kept[-1].name else None
            if twin and twin.condition and line.condition and twin.then == line.then:
                kept[-1] = Line(disjunction([twin.condition, line.condition]), line.then)
            else:
                kept.append(line)
        return kept

    return bottom_up(block, tidy)


def _decision(classes: tuple[Label, ...], layers: dict[int, _Ensemble], rule: Line) -> _Result:
    """What a rule returns: its value, its probabilities if there are classes, and its name."""
    then, comments = rule.then, []
    if isinstance(then, Use):
        layer = layers[id(then.model)]
        values = f"{'*' * bool(classes)}{layer.function}({', '.join(layer.arguments)})"
    elif isinstance(then, Outcome) and then.value is not None:
        values = literal(then.value)
        if classes:
            values += f", {tuple_of(list(map(repr, then.probabilities(classes))))}"
        if then.support is not None:
            rows = spell_number(round(then.support, 2))
            comments.append("1 row" if rows == "1" else f"{rows} rows")
    else:
        return _Result(", ".join(["None"] * (3 if classes else 2)), "No rule takes this row.")
    if rule.because is not None:
        comments.append(f"Reason: {rule.because}")
    return _Result(f"{values}, {literal(rule.name)}", remark(". ".join(comments)).rstrip())


def _tree(number: int, member: Member, all_scores: list[str], conditions: Conditions) -> _Tree:
    scores = all_scores[member.output : member.output + member_width(member)]
    block = _tidied(member.block)
    if _elif_depth(block) > _DEEPEST_INLINE:
        return _Tree(number, scores, returns=_steps(block, conditions, _returned))
    return _Tree(number, scores, additions=_steps(block, conditions, partial(_added, scores)))


def _elif_depth(block: Block) -> int:
    deepest, levels = 0, [0]
    for depth, _ in walk(block):
        levels[depth + 1 :] = [levels[min(depth + 1, len(levels) - 1)] + 1]
        deepest = max(deepest, levels[-1])
    return deepest


def _values(leaf: Line) -> tuple[float, ...]:
    return leaf.then.values if isinstance(leaf.then, Score) else ()


def _returned(leaf: Line) -> _Result:
    return _Result(tuple_of(list(map(repr, _values(leaf)))))


def _added(scores: Sequence[str], leaf: Line) -> list[tuple[str, str]]:
    # Most leaves of a forest hold one class, and the zeros for the others change nothing.
    pairs = zip(scores, _values(leaf), strict=True)
    return [(score, repr(value)) for score, value in pairs if value] or [(scores[0], "0.0")]
