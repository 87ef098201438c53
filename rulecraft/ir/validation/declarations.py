"""Checks on the target and the inputs, and on the inputs that other models bring."""

import math
from collections.abc import Iterable
from datetime import date
from typing import get_args

from msgspec.structs import replace

from rulecraft.ir.nodes import Input, InputType, Label, Model, ModelValue, Target, Use, Value
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.validation.faults import Faults, InvalidModel, check_text
from rulecraft.ir.values import type_of
from rulecraft.ir.walk import uses_in
from rulecraft.support import limits

Classes = dict[Label, int]
VALUE_WORDS = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}


def check_target(target: Target) -> Classes:
    check_text(target.name)
    classes: Classes = {}
    for label in target.classes:
        if type(label) is not type(target.classes[0]) or not isinstance(label, str | int):
            raise InvalidModel("Labels must be all text, all integers or all booleans.", label)
        if label in classes:
            raise InvalidModel(f"The label {spell_value(label)} is listed twice.", label, label)
        if isinstance(label, str):
            check_text(label)
        elif not -(2**63) <= label < 2**63:
            raise InvalidModel("An integer label must fit in 64 bits.", label)
        classes[label] = len(classes)
    return classes


def check_cutoff(label: Label, probability: float, classes: Classes) -> None:
    class_index(label, classes)
    if not 0 <= probability <= 1:
        raise InvalidModel("A cutoff is a probability, from 0 to 1.", probability)


def class_index(label: object, classes: Classes) -> int:
    """The place of a label among the classes. Unlike Python, it tells `true` from 1."""
    if not classes:
        raise InvalidModel("These rules predict a number, so they have no labels.")
    if isinstance(label, str | int) and type(label) is type(next(iter(classes))):
        index = classes.get(label)
        if index is not None:
            return index
    if not isinstance(label, str | int | float | date):
        raise InvalidModel("An outcome must be one of the labels.")
    known = [spell_value(known) for known in classes]
    listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
    raise InvalidModel(
        f"The label {spell_value(label)} is not declared. `predict` lists {listed}.", label
    )


def check_value(value: Value) -> InputType:
    """The type of a literal."""
    if type(value) not in (float, str, bool, date):
        raise InvalidModel(f"A literal is a float, str, bool or date, and {value!r} is not.")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidModel("Literals must be finite.")
    elif isinstance(value, str):
        check_text(value)
    return type_of(value)


def check_type(name: str, kind: InputType) -> None:
    check_text(name)
    if kind not in get_args(InputType):
        raise InvalidModel(f"{spell_name(name)} has the unknown type {kind!r}.", name)


def declared_inputs(declared: Iterable[Input], faults: Faults) -> dict[str, Input]:
    inputs: dict[str, Input] = {}
    for column in declared:
        name = column.name
        try:
            if name in inputs:
                raise InvalidModel(f"The input {spell_name(name)} is declared twice.", name)
            inputs[name] = column
            _check_input(column)
        except InvalidModel as fault:
            faults.add(fault, column.span.line)
    return inputs


def _check_input(column: Input) -> None:
    name = column.name
    check_type(name, column.type)
    if column.levels and column.type != "text":
        raise InvalidModel(f"{spell_name(name)} is not text, so it cannot list values.", name)
    if len(set(column.levels)) < len(column.levels):
        raise InvalidModel(f"The input {spell_name(name)} lists a value twice.", name)
    if column.ordered and not column.levels:
        raise InvalidModel("An ordered input lists its values from low to high: text in (…).", name)
    for level in column.levels:
        check_text(level)
    if column.missing or column.spellings:
        _check_reading(column)


def _check_reading(column: Input) -> None:
    """Each text has one meaning, and reading a value a second time changes nothing."""
    name, word = spell_name(column.name), VALUE_WORDS[column.type]
    for marker in column.missing:
        if check_value(marker) not in ("text", column.type):
            message = f"What marks {name} as missing is text or {word}, not {spell_value(marker)}."
            raise InvalidModel(message, marker)
    for text, value in column.spellings:
        check_text(text)
        if check_value(value) != column.type:
            message = f"A spelling of {name} stands for {word}, not for {spell_value(value)}."
            raise InvalidModel(message, text, value)
    replaced: set[Value] = set()
    kept = {*column.levels, *(value for _, value in column.spellings)}
    for cell in (*column.missing, *(text for text, _ in column.spellings)):
        if cell in replaced or cell in kept:
            raise InvalidModel(f"{spell_value(cell)} has two meanings in {name}.", cell)
        replaced.add(cell)


def check_reach(links: list[tuple[Use | ModelValue, int]]) -> None:
    """`links` are the places that refer to other models, each with its line."""
    measured: dict[int, tuple[int, int]] = {}

    def depth_and_count(model: Model) -> tuple[int, int]:
        if id(model) not in measured:
            used = [depth_and_count(use.model) for use in uses_in(model)]
            asked = [depth_and_count(value.model) for value in model.derived.model_values]
            depth = max((depth for depth, _ in used + asked), default=0)
            measured[id(model)] = depth + 1, sum(count for _, count in used) + 1
        return measured[id(model)]

    total = 0
    for link, line in links:
        depth, count = depth_and_count(link.model)
        # Used rules are copied into each place of use. A model that gives a value stands once.
        total += count if isinstance(link, Use) else 0
        if depth > limits.USE_DEPTH or total > limits.USES or len(measured) > limits.MODELS:
            raise InvalidModel(
                f"`use` and `from` may go {limits.USE_DEPTH} files deep and reach "
                f"{limits.MODELS:,} models, and `use` may be followed {limits.USES:,} times in "
                "all. This goes past that limit.",
                link.path,
                line=line,
            )


def check_used_labels(use: Use, target: Target) -> None:
    used = use.model.target.classes
    if bool(used) != bool(target.classes):
        raise _link_fault(
            use, f"predicts {'a label' if used else 'a number'}, and these rules do not"
        )
    allowed = {(type(label), label) for label in target.classes}
    for label in used:
        if (type(label), label) not in allowed:
            problem = f"can predict {spell_value(label)}, which `predict` does not list here"
            raise _link_fault(use, problem)


def join_inputs(link: Use | ModelValue, inputs: dict[str, Input]) -> None:
    """Add another model's inputs. A column is read once, so all that is stated of it must agree."""
    for column in link.model.inputs:
        known = inputs.setdefault(column.name, column)
        if known is column:
            continue
        if known.type != column.type:
            name = spell_name(column.name)
            raise _link_fault(
                link, f"declares {name} as {column.type}, but here it is {known.type}"
            )
        levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
        joined = replace(
            known,
            levels=levels,
            ordered=any(each.ordered and each.levels == levels for each in (known, column)),
            missing=tuple(dict.fromkeys((*known.missing, *column.missing))),
            spellings=tuple(dict.fromkeys((*known.spellings, *column.spellings))),
        )
        try:
            _check_reading(joined)
        except InvalidModel as fault:
            raise _link_fault(link, f"reads an input in another way: {str(fault)[:-1]}") from None
        inputs[column.name] = joined


def _link_fault(link: Use | ModelValue, problem: str) -> InvalidModel:
    return InvalidModel(f"{spell_value(link.path)} {problem}.", link.path)
