"""Changing where a model's `use` outcomes and values of other models point."""

from collections.abc import Callable

from msgspec.structs import replace

from rulecraft.ir.nodes import Block, Expression, Line, Model, ModelValue, Use
from rulecraft.ir.rewriting import map_expressions
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import map_rules, uses_in

# Gives a link's new path and model.
Relink = Callable[[Use | ModelValue], tuple[str, Model]]


def links_of(model: Model) -> list[Use | ModelValue]:
    """The model's own references to other models."""
    return [*model.derived.model_values, *uses_in(model)]


def file_links(model: Model) -> list[Use | ModelValue]:
    """The references to other files that the model's text holds, in its embedded models too."""
    models = [model, *(value.model for value in embedded_values(model))]
    return [link for each in models for link in links_of(each) if not is_embedded(link)]


def embedded_values(model: Model) -> list[ModelValue]:
    """One value for each model that is written in the same file, those nested in them included."""
    found: dict[int, ModelValue] = {}
    pending = [model]
    for each in pending:
        for value in each.derived.model_values:
            if value.embedded and id(value.model) not in found:
                found[id(value.model)] = value
                pending.append(value.model)
    return list(found.values())


def is_embedded(link: Use | ModelValue) -> bool:
    return isinstance(link, ModelValue) and link.embedded


def relinked(model: Model, relink: Relink) -> Model:
    """The model with each of its own links changed. `relink` sees each distinct one once."""
    changes: dict[tuple[str, int, bool], tuple[str, Model]] = {}

    def key(link: Use | ModelValue) -> tuple[str, int, bool]:
        return link.path, id(link.model), is_embedded(link)

    for link in links_of(model):
        if key(link) not in changes:
            changes[key(link)] = relink(link)
    if all((path, id(used)) == old[:2] for old, (path, used) in changes.items()):
        return model

    def changed_value(part: Expression) -> Expression:
        if not isinstance(part, ModelValue):
            return part
        path, used = changes[key(part)]
        return replace(part, path=path, model=used)

    def changed_use(rule: Line) -> Line:
        return (
            replace(rule, then=Use(*changes[key(rule.then)]))
            if isinstance(rule.then, Use)
            else rule
        )

    if model.derived.model_values:
        model = map_expressions(model, changed_value)
    body = map_rules(model.body, changed_use) if isinstance(model.body, Block) else model.body
    return rebuilt(model, body=body)


def with_distinct_names(model: Model) -> Model:
    """Gives each embedded model one name of its own, as a single file needs."""
    renamed: dict[int, tuple[str, Model]] = {}
    taken: set[str] = set()

    def relink(link: Use | ModelValue) -> tuple[str, Model]:
        if not is_embedded(link):
            return link.path, link.model
        if id(link.model) not in renamed:
            name, copies = link.path, 1
            while name in taken:
                name = f"{link.path} ({(copies := copies + 1)})"
            taken.add(name)
            renamed[id(link.model)] = name, relinked(link.model, relink)
        return renamed[id(link.model)]

    return relinked(model, relink) if model.derived.model_values else model
