"""Runs two versions of some rules on the same rows, and groups the rows by what changed."""

from itertools import zip_longest
from typing import Any

from rulecraft import ir
from rulecraft.emit.columns import MOST_REASONS
from rulecraft.errors import DataError
from rulecraft.evidence.sources import Crossing
from rulecraft.ir.scorecards import has_reasons, reasons_of
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.warehouse.labels import label_of, own_labels
from rulecraft.warehouse.queries import Query, Results
from rulecraft.warehouse.summaries import MOST_GROUPS


def crossings_of(
    table: Query, old: RunnableModel, new: RunnableModel, outcome: str | None
) -> list[Crossing]:
    needed = [column.name for column in tested_inputs(new.ir)]
    first, before = _scored(table, old, [*needed, outcome])
    query, after = _scored(first, new, [*_names(before), outcome])
    shares = _paired(old.classes, before.probabilities, new.classes, after.probabilities)
    outputs = _paired(_outputs(old), before.outputs, _outputs(new), after.outputs)
    keys = {
        "probabilities": _differs(query, shares, absent="0"),
        "outputs": _differs(query, outputs),
        "reasons": _differs(query, list(zip_longest(before.reasons, after.reasons))),
    }
    for role, name in (("old_rule", before.rule), ("new_rule", after.rule), ("outcome", outcome)):
        keys[role] = name and query.exact(name)
    sums = {"rows": "COUNT(*)"}
    if old.classes:
        keys |= {"was": query.exact(before.prediction), "now": query.exact(after.prediction)}
    else:
        keys["is_changed"] = _differs(query, [(before.prediction, after.prediction)])
        sums["was"] = f"MIN({query.column(before.prediction)})"
        sums["now"] = f"MIN({query.column(after.prediction)})"
    present = {role: key for role, key in keys.items() if key}
    rows = query.grouped(list(present.values()), list(sums.values()), MOST_GROUPS + 1)
    if len(rows) > MOST_GROUPS:
        raise DataError(f"Column {outcome!r} has too many different values to be an outcome.")
    labels = own_labels(old.classes), own_labels(new.classes)
    return [_crossing(dict(zip([*present, *sums], row, strict=True)), *labels) for row in rows]


def _scored(table: Query, rules: RunnableModel, keep: list[str | None]) -> tuple[Query, Results]:
    body, reasons = rules.ir.body, int(has_reasons(rules.ir))
    if reasons and isinstance(body, ir.Ensemble):
        reasons = min(len(reasons_of(body)), MOST_REASONS)
    has_rules = isinstance(body, ir.Block)
    return table.scored(rules, keep, proba=bool(rules.classes), rule=has_rules, reasons=reasons)


def _names(results: Results) -> list[str | None]:
    lists = [*results.outputs, *results.probabilities, *results.reasons]
    return [results.prediction, results.rule, *lists]


def _outputs(rules: RunnableModel) -> list[tuple[str, str]]:
    return [(output.name, output.type) for output in rules.ir.outputs]


def _paired(
    old_keys: list[Any], old_names: list[str], new_keys: list[Any], new_names: list[str]
) -> list[tuple[str | None, str | None]]:
    """The two versions' columns for each label or output, with None where one has none."""
    old, new = (
        dict(zip(old_keys, old_names, strict=True)),
        dict(zip(new_keys, new_names, strict=True)),
    )
    return [(old.get(key), new.get(key)) for key in old | new]


def _differs(
    query: Query, pairs: list[tuple[str | None, str | None]], absent: str | None = None
) -> str | None:
    """1 where any pair differs, and else 0. NULL stands for `absent`, or else equals only NULL."""
    tests = []
    for pair in pairs:
        sides = [query.exact(name) for name in pair if name is not None]
        if absent is not None:
            left, right, *_ = [*(f"COALESCE({side}, {absent})" for side in sides), absent]
            tests.append(f"{left} <> {right}")
        elif len(sides) == 1:
            tests.append(f"{sides[0]} IS NOT NULL")
        else:
            tests.append(
                f"{sides[0]} <> {sides[1]} OR ({sides[0]} IS NULL) <> ({sides[1]} IS NULL)"
            )
    return f"CASE {' '.join(f'WHEN {test} THEN 1' for test in tests)} ELSE 0 END" if tests else None


def _crossing(found: dict[str, Any], old_label: Any, new_label: Any) -> Crossing:
    was, now = found["was"], found["now"]
    if "is_changed" not in found:
        was, now = old_label(was), new_label(now)
        found["is_changed"] = (type(was), was) != (type(now), now)
    flags = [bool(found.get(name)) for name in Crossing._fields[-4:]]
    rules = found.get("old_rule"), found.get("new_rule")
    return Crossing(int(found["rows"]), *rules, was, now, label_of(found.get("outcome")), *flags)
