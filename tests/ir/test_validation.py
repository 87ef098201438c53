"""`Rules` checks a model that was built or changed by hand, so no kernel sees a bad index."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import rulecraft as rc
from rulecraft import ir
from rulecraft.ir.validation import checked

BOOSTED = rc.load(Path(__file__).parent.parent / "storage/format1/boosted.rules").ir


def with_first_member(**fields):
    first, *others = BOOSTED.body.members
    return replace(BOOSTED, body=replace(BOOSTED.body, members=(replace(first, **fields), *others)))


def only(line):
    return ir.Block((line,))


@pytest.mark.parametrize(
    "model",
    [
        with_first_member(output=7),
        with_first_member(output=-1),
        with_first_member(block=ir.Block(())),
        with_first_member(block=only(ir.Line(None, ir.Score((1.0, 2.0))))),
        with_first_member(block=only(ir.Line(ir.IsMissing("income"), ir.Score((1.0,))))),
        with_first_member(block=only("a line")),
        replace(BOOSTED, declared=()),
        replace(BOOSTED, body=replace(BOOSTED.body, scoring=ir.Scoring(()))),
        replace(BOOSTED, body=only(ir.Line(None, ir.Use("m", with_first_member(output=7))))),
        "rule text",
    ],
    ids=range(10),
)
def test_a_malformed_model_is_refused(model):
    with pytest.raises(rc.ModelError):
        rc.Rules(model)


def test_a_checked_model_is_not_checked_again():
    assert checked(BOOSTED) is BOOSTED
    changed = replace(BOOSTED, declared=BOOSTED.declared[::-1])
    assert checked(changed).inputs == changed.declared
