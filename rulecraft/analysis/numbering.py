"""Line numbers for rules that did not come from text: those of their `to_text()`."""

from collections.abc import Iterator

from msgspec.structs import replace

from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.ir import Block, Ensemble, Line, Model, Use
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import assemble, blocks_of, map_blocks, map_rules, uses_in, walk


def numbered(model: Model, *, ensembles: bool = False) -> Model:
    """The model with a number on every line, in used models too. Ensembles of trees on request."""
    done: dict[int, Model] = {}

    def with_used(rule: Line) -> Line:
        use = rule.then
        return replace(rule, then=Use(use.path, whole(use.model))) if isinstance(use, Use) else rule

    def whole(each: Model) -> Model:
        if id(each) not in done:
            own = (
                _own_lines(each)
                if ensembles or isinstance(each.body, Block) or _is_scorecard(each)
                else each
            )
            if uses_in(own):
                own = map_blocks(own, lambda block: map_rules(block, with_used))
            done[id(each)] = own
        return done[id(each)]

    return whole(model)


def _own_lines(model: Model) -> Model:
    if _is_scorecard(model):
        return _scorecard_lines(model)
    if all(line.number for block in blocks_of(model) for _, line in walk(block)):
        return model
    model = nest_rules(model)
    numbers = _printed_numbers(model)

    def renumbered(block: Block) -> Block:
        return assemble((depth, replace(line, number=next(numbers))) for depth, line in walk(block))

    return map_blocks(model, renumbered)


def _is_scorecard(model: Model) -> bool:
    return isinstance(model.body, Ensemble) and model.body.is_scorecard


def _scorecard_lines(model: Model) -> Model:
    """Only the first line of each member is written, and it has a name."""
    if all(block.lines[0].number for block in blocks_of(model)):
        return model
    printed = enumerate(_printed(model), 1)

    def renumbered(block: Block) -> Block:
        first, *rest = block.lines
        start = f"{spell_name(first.name)}:"
        number = next(number for number, text in printed if text.startswith(start))
        return Block((replace(first, number=number), *rest))

    return map_blocks(model, renumbered)


def _printed(model: Model) -> list[str]:
    from rulecraft.emit.text import emit_text  # Checking a text file needs no Jinja.

    return emit_text(model).split("\n")


def _printed_numbers(model: Model) -> Iterator[int]:
    printed = _printed(model)
    margin = " " if isinstance(model.body, Ensemble) else ""  # Its rules stand under `tree 1:`.
    first = printed.index("begin") + 1
    for number, text in enumerate(printed[first:], first + 1):
        if text and text.startswith(margin) and not text.lstrip().startswith("#"):
            yield number
