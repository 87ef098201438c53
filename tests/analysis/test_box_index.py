import random

import pytest

from rulecraft.analysis import box_index
from rulecraft.analysis.regions import intersection
from rulecraft.ir.values import ValueSet


def random_box(draw):
    numbers = ValueSet(
        draw.random() < 0.5, tuple(sorted(draw.sample(range(200), draw.randrange(3))))
    )
    texts = ValueSet(draw.random() < 0.3, texts=frozenset(draw.sample("abcde", draw.randrange(3))))
    sets = {"x": numbers, "t": texts}
    return {n: v.with_missing(draw.random() < 0.2) for n, v in sets.items() if draw.random() < 0.9}


@pytest.mark.parametrize("coarse", [False, True])
def test_no_box_that_meets_is_left_out(coarse, monkeypatch):
    if coarse:
        monkeypatch.setattr(box_index, "_MOST_BITS", 1)
        monkeypatch.setattr(box_index, "_MOST_TEXTS", 1)
    draw = random.Random(0)
    boxes = [box for _ in range(200) if all((box := random_box(draw)).values())]
    index = box_index.BoxIndex(boxes)
    candidates = meeting = 0
    for box in boxes:
        found = list(index.meeting(box, 100))
        exact = [at for at in range(100) if intersection(box, boxes[at]) is not None]
        assert set(exact) <= set(found) <= set(range(100))
        assert found == sorted(found)
        candidates, meeting = candidates + len(found), meeting + len(exact)
    assert coarse or candidates < 1.2 * meeting
