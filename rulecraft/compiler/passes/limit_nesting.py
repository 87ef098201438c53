"""Turn tests round until blocks nest at most log2(rules) deep.

Python stops at 100 levels of indentation and SQLite at 18 nested CASEs, but both take long
chains. So the side that nests less goes in the `if`, and the other continues the block.
"""

from msgspec.structs import replace

from rulecraft.ir import Block, Line, Model, Not
from rulecraft.ir.walk import bottom_up, map_blocks, walk

# Every target takes this much, so such rules keep the shape in which people read them.
_HARMLESS_DEPTH = 6


def limit_nesting(model: Model) -> Model:
    return map_blocks(model, _shallow)


def _shallow(block: Block) -> Block:
    if all(depth <= _HARMLESS_DEPTH for depth, _ in walk(block)):
        return block
    finished: list[int] = []  # The nesting of rebuilt blocks that their parents have yet to read.

    def turned(lines: list[Line]) -> list[Line]:
        rest: list[Line] = []  # Last line first.
        nesting = 0
        for line in reversed(lines):
            if not isinstance(line.then, Block):
                rest.append(line)
                continue
            inner = finished.pop()
            if line.condition is None:
                rest, nesting = list(line.then.lines[::-1]), inner
            elif inner <= nesting and (inner or len(rest) > 1):
                rest.append(line)
                nesting = max(nesting, inner + 1)
            else:
                opposite = Not(line.condition)
                if len(rest) == 1:
                    first = replace(rest[0], condition=opposite)
                else:
                    first = Line(opposite, Block(tuple(rest[::-1])))
                rest, nesting = [*line.then.lines[::-1], first], inner
        finished.append(nesting)
        return rest[::-1]

    return bottom_up(block, turned)
