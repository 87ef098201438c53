"""Damaged files either load and work, or raise a RulecraftError.

RULECRAFT_FUZZ_SECONDS keeps each test going for that long.
"""

import contextlib
import itertools
import json
import os
import random
import re
import time
from pathlib import Path

import rulecraft as rc
from rulecraft.ir.json_form import load_json
from rulecraft.ir.linking import file_links

FOLDER = Path(__file__).parent
PIECES = [
    *"()[]{}:,\"`\\#\n\t\r\0-+.=<>　“１年🍣\ud800\u2028", "    ", "if", "then", "otherwise", "not",
    "and", "or", "in", "is", "missing", "use", "tree 1", "for", "rows", "probabilities", "true",
    "1e999", "1e308", "-0", "9" * 400, "0001-01-01", "9999-12-31", '"\\ud800"', '"\\u0000"', '""',
    '"."', '"policy.rules"', '"price.json"', "date", "text", "boolean", "mean", "softmax", "exp",
    *"*/", "let", "let x =", "with", "min(", "coalesce(", "interpolate(", "score from", "model",
    "starts with", "add", "ordered", "spelled", "gives", "nothing", "by", "scorecard", "output",
]  # fmt: skip
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2**70,
    10**400,
    1e308,
    -0.5,
    "",
    "x",
    "\ud800",
    [],
    [[]],
    {},
    [1, 2],
]


def rounds(quick):
    deadline = time.monotonic() + float(os.environ.get("RULECRAFT_FUZZ_SECONDS", 0))
    for seed in itertools.count():
        if seed >= quick and time.monotonic() > deadline:
            return
        yield random.Random(seed)


def exercise(rules):
    """What loads must survive both stored forms, and compile."""
    assert load_json(rules.to_json().encode(), "again.json") == rules.ir
    for style in () if file_links(rules.ir) else ("tree", "flat"):
        rc.parse(rules.to_text(style))
    compile(rules.to_python(), "rules.py", "exec")
    rules.predict_frame([dict.fromkeys(column.name for column in rules.inputs) | {"extra": 0}])


def damaged_text(text, chance):
    words = re.findall(r'"[^"\n]*"|[\w.-]+|\s+|.', text)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, other = chance.randrange(len(words)), chance.randrange(len(words))
        new = chance.choice(
            [[], [chance.choice(PIECES)], words[other : other + chance.randrange(9)]]
        )
        words[at : at + chance.choice([0, 1, 1, 4])] = new
    return "".join(words)


def damaged_json(text, chance):
    document = json.loads(text)
    places, pending = [], [document]
    while pending:
        node = pending.pop()
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                pending.append(node[key])
    (node, key), (donor, donated) = chance.choice(places), chance.choice(places)
    value = json.loads(json.dumps(chance.choice([donor[donated], chance.choice(VALUES)])))
    action = chance.random()
    if action < 0.2:
        del node[key]
    elif action < 0.4 and isinstance(node, dict) and isinstance(donated, str):
        node[donated] = value
    else:
        node[key] = value
    return json.dumps(document)


def test_rule_text():
    samples = [(path.read_text("utf-8"), path.parent) for path in sorted(FOLDER.glob("*/*.rules"))]
    loaded = 0
    for chance in rounds(1500):
        rules, (text, folder) = None, chance.choice(samples)
        with contextlib.suppress(rc.RulecraftError):
            rules = rc.parse(damaged_text(text, chance), base_dir=folder)
        if rules is not None:
            exercise(rules)
            loaded += 1
    assert loaded > 10


def test_json():
    samples = [path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*/*.json"))]
    loaded = 0
    for chance in rounds(1500):
        text = chance.choice([damaged_json, damaged_json, damaged_text])(
            chance.choice(samples), chance
        )
        rules = None
        with contextlib.suppress(rc.RulecraftError):
            rules = rc.Rules(load_json(text.encode(errors="surrogatepass"), "m.json"))
        if rules is not None:
            exercise(rules)
            loaded += 1
    assert loaded > 10
