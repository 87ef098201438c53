"""Files of format 2, which every later release must load and score the same. Never edit them."""

from datetime import date
from pathlib import Path

import pytest

import rulecraft as rc

FOLDER = Path(__file__).parent / "format2"
TABLE = {
    "debt": [500, 100],
    "income": [4000, 900],
    "opened": [date(2020, 1, 1), None],
    "applied": [date(2024, 1, 1), None],
    "postcode": ["100", None],
    "channel": ["web", "branch"],
    "years": [8, 1],
    "job": ["clerk", "part-time"],
    "late_payments": [0, 3],
    "grade": ["A", "D"],
    "地域": ["大阪", ""],
}
EXPECTED = {
    "calibrated": [False, True],
    "kinds": ["a", "b"],
    "lending": ["approve", "decline"],
    "risk": ["good", "bad"],
}
HASHES = {
    "calibrated": "ada745d1d364ccd7ace7c7f15e3d12284e4a239a5016109870de66eb8102fd57",
    "kinds": "e5f5c6079fbd9e082f3fe4c50e1979733c9435a47a6bc01350c4cfe5fce82c96",
    "lending": "7b0e1bd63a2e8531890a6da4e20a359c77ee87a953788825a16c4141a6aa5b43",
    "risk": "90f0993658429ab84799fe3b79f36736f0b25b1ece6ac2e116e5db9303efc266",
}


@pytest.mark.parametrize("suffix", [".rules", ".json"])
@pytest.mark.parametrize("name", EXPECTED)
def test_loads_whole_and_scores_the_same(name, suffix):
    rules = rc.load(FOLDER / f"{name}{suffix}")
    assert rules.predict(TABLE).tolist() == EXPECTED[name]
    assert rules.to_text() == (FOLDER / f"{name}.rules").read_text(encoding="utf-8")
    assert rules.hash == HASHES[name]
