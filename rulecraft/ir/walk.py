"""Traversals of blocks. They keep their own stacks, so no depth overflows Python's."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from rulecraft.ir.expressions import parts_of
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.nodes import (
    Atom,
    Block,
    Calculation,
    Choice,
    Ensemble,
    Expression,
    Input,
    Line,
    Model,
    ModelValue,
    Name,
    RawScore,
    Use,
)


def walk(block: Block) -> Iterator[tuple[int, Line]]:
    """Every line in reading order, with its depth. The top block has depth 0."""
    stack = [iter(block.lines)]
    while stack:
        for line in stack[-1]:
            yield len(stack) - 1, line
            if isinstance(line.then, Block):
                stack.append(iter(line.then.lines))
                break
        else:
            stack.pop()


OPENS = Block(())


def nested_blocks(block: Block) -> Iterator[Block]:
    """The block, and every block within it."""
    yield block
    yield from (line.then for _, line in walk(block) if isinstance(line.then, Block))


def assemble(lines: Iterable[tuple[int, Line]]) -> Block:
    """The inverse of `walk`. A line that opens a block may hold any block, such as `OPENS`."""
    levels: list[list[Line]] = [[]]

    def close_to(depth: int) -> None:
        while len(levels) > depth + 1:
            nested = Block(tuple(levels.pop()))
            levels[-1][-1] = replace(levels[-1][-1], then=nested)

    for depth, line in lines:
        if depth + 1 < len(levels):
            close_to(depth)
        levels[-1].append(line)
        if isinstance(line.then, Block):
            levels.append([])
    close_to(0)
    return Block(tuple(levels[0]))


def rules_in(block: Block) -> Iterator[Line]:
    """The lines that open no block, in reading order."""
    return (line for _, line in walk(block) if not isinstance(line.then, Block))


def map_rules(block: Block, change: Callable[[Line], Line]) -> Block:
    """The block with `change` applied to each rule, in reading order."""

    def lines() -> Iterator[tuple[int, Line]]:
        for depth, line in walk(block):
            if isinstance(line.then, Block):
                yield depth, line
            else:
                for extra, new in walk(Block((change(line),))):
                    yield depth + extra, new

    return assemble(lines())


def bottom_up(block: Block, change: Callable[[list[Line]], Iterable[Line]]) -> Block:
    """Rebuild each block from its lines, whose own blocks have been rebuilt already."""
    stack: list[tuple[Iterator[Line], list[Line]]] = [(iter(block.lines), [])]
    while True:
        pending, done = stack[-1]
        for line in pending:
            done.append(line)
            if isinstance(line.then, Block):
                stack.append((iter(line.then.lines), []))
                break
        else:
            rebuilt = Block(tuple(change(stack.pop()[1])))
            if not stack:
                return rebuilt
            parent = stack[-1][1]
            parent[-1] = replace(parent[-1], then=rebuilt)


def blocks_of(model: Model) -> list[Block]:
    """The model's top block, or that of each member."""
    if isinstance(model.body, Ensemble):
        return [member.block for member in model.body.members]
    return [model.body]


def map_blocks(model: Model, change: Callable[[Block], Block]) -> Model:
    """The model with `change` applied to its top block, or to that of each member."""
    if isinstance(model.body, Block):
        return replace(model, body=change(model.body))
    members = tuple(replace(m, block=change(m.block)) for m in model.body.members)
    return replace(model, body=replace(model.body, members=members))


def uses_in(model: Model) -> list[Use]:
    """The model's own `use` outcomes, not those of the models that it uses."""
    if isinstance(model.body, Ensemble):
        return []
    return [line.then for line in rules_in(model.body) if isinstance(line.then, Use)]


def definitions_of(model: Model) -> Mapping[str, Expression]:
    """The expression of each let and inline expression. Each uses only those before it."""
    return model.derived.definitions


def variables_of(model: Model) -> dict[str, Input]:
    """All that a condition may test: the inputs, then the lets and inline expressions."""
    return {column.name: column for column in model.inputs} | model.derived.variables


def results_of(line: Line) -> list[Expression]:
    """The expressions that a rule computes: those of its outcome, then its outputs."""
    results = [expression for _, expression in line.outputs]
    if not isinstance(line.then, Calculation):
        return results
    value = line.then.value
    number = [] if isinstance(value, str | int) else [value]
    return [*number, *line.then.probabilities, *results]


def tested_inputs(model: Model) -> tuple[Input, ...]:
    """The inputs that the rules need, directly or through values and other models, in order."""
    names = needed_names(model)
    return tuple(column for column in model.inputs if column.name in names)


def needed_names(model: Model) -> set[str]:
    """The inputs, lets and inline expressions on which a result can depend."""
    names: set[str] = set()
    definitions = model.derived.definitions
    seen: set[int] = set()

    def add_model(used: Model) -> None:
        if id(used) not in seen:
            seen.add(id(used))
            # In the executable form, a used ensemble tests the lets of the model that uses it.
            shares_lets = used.derived.definitions is definitions
            names.update(needed_names(used) if shares_lets else _input_names(used))

    def add_expression(expression: Expression) -> None:
        for part in parts_of(expression):
            if isinstance(part, Name):
                names.add(part.name)
            elif isinstance(part, Atom):
                names.add(part.input)
            elif isinstance(part, ModelValue):
                add_model(part.model)
            elif isinstance(part, Choice):
                add_block(part.block)
            elif isinstance(part, RawScore) and id(part.ensemble) not in seen:
                seen.add(id(part.ensemble))
                for member in part.ensemble.members:
                    add_block(member.block)

    def add_block(block: Block) -> None:
        for _, line in walk(block):
            if line.condition is not None:
                names.update([atom.input for atom in atoms_in(line.condition)])
            if line.outputs or isinstance(line.then, Calculation):
                for result in results_of(line):
                    add_expression(result)

    for use in uses_in(model):
        add_model(use.model)
    for block in blocks_of(model):
        add_block(block)
        if not definitions and len(names) == len(model.inputs):
            break
    for name in reversed(definitions):
        if name in names:
            add_expression(definitions[name])
    return names


def _input_names(model: Model) -> list[str]:
    return [column.name for column in tested_inputs(model)]
