"""End the top block in `otherwise`, so that no target needs a special case for gaps."""

from msgspec.structs import replace

from rulecraft.ir import NO_DECISION, Block, Line, Model


def close_gaps(model: Model) -> Model:
    if not isinstance(model.body, Block) or model.body.lines[-1].condition is None:
        return model
    return replace(model, body=Block((*model.body.lines, Line(None, NO_DECISION))))
