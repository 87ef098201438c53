"""Traversals of blocks. They keep their own stacks, so no depth overflows Python's."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from rulecraft.ir.logic import atoms_in
from rulecraft.ir.nodes import Block, Ensemble, Input, Line, Model, Use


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


def inputs_by_name(model: Model) -> dict[str, Input]:
    return {column.name: column for column in model.inputs}


def tested_inputs(model: Model) -> tuple[Input, ...]:
    """The inputs that some condition tests, here or in a used model, in declared order."""
    names = {column.name for use in uses_in(model) for column in tested_inputs(use.model)}
    for block in blocks_of(model):
        for _, line in walk(block):
            if line.condition is not None:
                names.update([atom.input for atom in atoms_in(line.condition)])
        if len(names) == len(model.inputs):
            break
    return tuple(column for column in model.inputs if column.name in names)
