"""Chain nested tests into one block: `otherwise:` adds nothing but indentation."""

from msgspec.structs import replace

from rulecraft.ir import NO_COMMENTS, Block, Comments, Line, Model
from rulecraft.ir.nodes import joined_comments
from rulecraft.ir.walk import bottom_up, map_blocks


def chain_blocks(model: Model) -> Model:
    return map_blocks(model, lambda block: bottom_up(block, chained))


def chained(lines: list[Line]) -> list[Line]:
    """One block's lines, without `otherwise:` and without blocks that hold only `otherwise`."""
    for index, line in enumerate(lines):
        if isinstance(line.then, Block) and len(line.then.lines) == 1:
            only = under(line, line.then.lines[0])
            lines[index] = replace(only, condition=line.condition)
    last = lines[-1]
    if last.condition is None and isinstance(last.then, Block):
        first, *rest = last.then.lines
        lines[-1:] = [under(last, first), *rest]
    return lines


def under(opener: Line, line: Line) -> Line:
    """`line`, also carrying the comments of an opener that is going away."""
    if opener.comments == NO_COMMENTS:
        return line
    above = (*joined_comments([opener.comments]).above, *line.comments.above)
    return replace(line, comments=Comments(above, line.comments.beside))
