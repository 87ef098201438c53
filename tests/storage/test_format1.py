"""Files of format 1, which every later release must load and score the same. Never edit them."""

from datetime import date
from pathlib import Path

import pytest

import rulecraft as rc

FOLDER = Path(__file__).parent / "format1"
COLUMNS = ["income", "勤続 年数", "job", "defaulted", "opened"]
ROWS = [
    dict(zip(COLUMNS, values, strict=True))
    for values in [
        (50.0, 1.0, "student", True, date(2011, 12, 31)),
        (50.0, 1.0, "student", True, date(2012, 1, 1)),
        (150.0, None, "教師", True, None),
        (None, 3.0, None, False, None),
        (89.0, 2.0, "pilot", None, None),
    ]
]
EXPECTED = {
    "boosted": ["decline", "decline", "approve", "decline", "approve"],
    "forest": [1, 1, 3, 2, 2],
    "price": [-1.5e-07, -1.5e-07, 12.5, None, 12.5],
    "policy": ["review", "decline", "review", "decline", "approve"],
}
HASHES = {
    "boosted": "d397e704ecabfebff48cff157b9487e5e1fe6c72aa388dabe2c15805c5ba2ed6",
    "forest": "c8422994e537ba9894586c6f9489f1de72263e15ff33a4b59382035e6fc5fe04",
    "policy": "0e12dae3b3d80aae6976b18695d2012121784ee4894e8ae02b98aae9fcf06b9e",
    "price": "4d34b8c4a22d733fe507e6b5b8b2f143002e1d7e00e30282cc30a3c0d249bae8",
}


@pytest.mark.parametrize("suffix", [".rules", ".json"])
@pytest.mark.parametrize("name", EXPECTED)
def test_loads_whole_and_scores_the_same(name, suffix):
    rules = rc.load(FOLDER / f"{name}{suffix}")
    assert rules.predict(ROWS).tolist() == EXPECTED[name]
    assert rules.to_text() == (FOLDER / f"{name}.rules").read_text(encoding="utf-8")
    assert rules.to_json() == (FOLDER / f"{name}.json").read_text(encoding="utf-8")
    assert rules.hash == HASHES[name]
