"""Put used rules in the place of their `use`. Only ensembles stay behind one."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rulecraft.compiler.passes.chain_blocks import chain_blocks
from rulecraft.ir import Block, Calculation, Constant, Line, Model, Outcome, Use
from rulecraft.ir.walk import map_rules, uses_in


def inline_uses(model: Model, prepare: Callable[[Model], Model]) -> Model:
    """`prepare` makes a used model executable, which inlines what that one uses in turn."""
    if not isinstance(model.body, Block) or not uses_in(model):
        return model
    prepared: dict[int, Model] = {}

    def inlined(caller: Line) -> Line:
        use = caller.then
        if not isinstance(use, Use):
            return caller
        if id(use.model) not in prepared:
            prepared[id(use.model)] = prepare(use.model)
        used = prepared[id(use.model)]
        if not isinstance(used.body, Block):
            return replace(caller, then=Use(use.path, used))
        block = map_rules(used.body, lambda rule: _adopted(rule, caller, used, model))
        return replace(caller, then=block, name="", because=None, outputs=())

    return chain_blocks(replace(model, body=map_rules(model.body, inlined)))


def _adopted(rule: Line, caller: Line, inner: Model, outer: Model) -> Line:
    def reordered(shares: tuple[Any, ...] | None, absent: object = 0.0) -> Any:
        if shares is None:
            return None
        by_label = dict(zip(inner.target.classes, shares, strict=True))
        return tuple(by_label.get(label, absent) for label in outer.target.classes)

    then = rule.then
    if isinstance(then, Outcome):
        if then.value is None:
            return rule
        then = replace(then, counts=reordered(then.counts), stated=reordered(then.stated))
    elif isinstance(then, Calculation):
        then = replace(then, probabilities=reordered(then.probabilities, Constant(0.0)))
    settings = dict(rule.outputs) | dict(caller.outputs)
    return replace(
        rule,
        then=then,
        name=f"{caller.name}.{rule.name}",
        because=caller.because if rule.because is None else rule.because,
        outputs=tuple((x.name, settings[x.name]) for x in outer.outputs if x.name in settings),
    )
