"""Damaged model files give rules or a RulecraftError, and nothing else.

Seeded and quick. With RULECRAFT_FUZZ_SECONDS set, each fuzzer runs for that long.
"""

import itertools
import json
import logging
import os
import random
import re
import time
import warnings

import lightgbm
import pytest
import xgboost

import rulecraft as rc
from rulecraft.api.importing import make_rules
from rulecraft.importers.columns import Schema
from rulecraft.importers.saved import read_content
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import fitted, table

QUICK_RUNS = 400
WORDS = [
    *("", "0", "1", "-1", "2", "-2", "3", "7", "13", "0.5", "-0", "1e300", "1e-320", "1e999"),
    *("nan", "inf", "-inf", "2147483648", "4294967295", "9223372036854775807", "9" * 30),
    *("-9223372036854775808", "none", "[]", "[1:", "x", "１", "\x00", "sqrt", "multiclass"),
]
VALUES = [
    *(0, 1, -1, 2, -2, 3, 100, 2**24, 2**31, 2**63 - 1, 2**63, -(2**63), 10**30, 10**400),
    *(0.5, 1e300, 1e39, float("nan"), float("inf"), None, True, False, [], {}, [[]], [0], [None]),
    *("c", "i", "==", "<=", "Zero", "1||2", "dart", "multi:softprob", "count:poisson", "\ud800"),
    *WORDS,
]


def models(make, variants):
    for task, parameters in variants:
        X, y = table(task=task, texts="category", n=80)
        X["age in years"] = X["age in years"].astype(int).astype("category")
        if "multi_strategy" in parameters or "tree_method" in parameters:
            X, parameters = X[["income", "balance"]], parameters | {"enable_categorical": False}
        yield fitted(make(task, n_estimators=2, **parameters), X, y)


def lightgbm_boosters() -> list[lightgbm.Booster]:
    variants = [
        ("binary", {"num_leaves": 5}),
        ("multiclass", {"num_leaves": 3, "zero_as_missing": True}),
        ("number", {"num_leaves": 4, "reg_sqrt": True, "max_cat_to_onehot": 1, "cat_smooth": 1}),
    ]
    return [model.booster_ for model in models(test_lightgbm.make, variants)]


def xgboost_boosters() -> list[xgboost.Booster]:
    variants = [
        ("binary", {}),
        ("multiclass", {"max_depth": 2, "booster": "dart"}),
        ("multiclass", {"max_depth": 2, "multi_strategy": "multi_output_tree"}),
        ("number", {"objective": "count:poisson", "tree_method": "exact", "gamma": 1}),
    ]
    boosters = [model.get_booster() for model in models(test_xgboost.make, variants)]
    boosters[0].set_attr(best_iteration="0", scikit_learn='{"_estimator_type": "classifier"}')
    return boosters


def damaged_bytes(chance, content):
    at = chance.randrange(len(content))
    stop = at + chance.choice([0, 1, 1, 5, 50, len(content)])
    other = chance.randrange(len(content))
    patch = chance.choice([b"", chance.randbytes(1), content[other : other + 30]])
    return content[:at] + patch + content[stop:]


def damaged_text(chance, text):
    body, found, tail = text.partition("\nfeature_importances")
    if chance.random() < 0.1:
        head, _, lists = text.rpartition(":[[")
        return f"{head}:{damaged_json(chance, '[[' + lists)}\n".encode()
    for _ in range(chance.randint(1, 3)):
        if chance.random() < 0.25:
            lines = body.split("\n")
            lines[chance.randrange(len(lines))] = chance.choice(["", chance.choice(lines)])
            body = "\n".join(lines)
        else:
            word = chance.choice(list(re.finditer(r"(?<=[=: \[])[^\s:\]]+", body)))
            body = body[: word.start()] + chance.choice(WORDS) + body[word.end() :]
    return (body + found + tail).encode()


def damaged_json(chance, text):
    document = json.loads(text)
    holders, places = [document], []
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
    changes = [
        (*chance.choice(places), *chance.choice(places)) for _ in range(chance.randint(1, 3))
    ]
    for holder, key, other, other_key in changes:
        borrowed = json.loads(json.dumps(other[other_key]))
        holder[key] = borrowed if chance.random() < 0.2 else chance.choice(VALUES)
    if chance.random() < 0.2:
        holder, key = chance.choice(places)
        del holder[key]
    return json.dumps(document)


def runs():
    seconds = float(os.environ.get("RULECRAFT_FUZZ_SECONDS", 0))
    end = time.monotonic() + seconds
    if not seconds:
        return range(QUICK_RUNS)
    return itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


@pytest.mark.parametrize("form", ["lightgbm_text", "lightgbm_dump", "xgboost_json"])
def test_damage_gives_only_rulecraft_errors(form, caplog):
    caplog.set_level(logging.ERROR, "rulecraft")
    if form == "xgboost_json":
        originals = [booster.save_raw("json").decode() for booster in xgboost_boosters()]
    elif form == "lightgbm_dump":
        originals = [json.dumps(booster.dump_model()) for booster in lightgbm_boosters()]
    else:
        originals = [booster.model_to_string() for booster in lightgbm_boosters()]
    read = refused = 0
    for seed in runs():
        chance = random.Random(seed)
        text = chance.choice(originals)
        if chance.random() < 0.15:
            content = damaged_bytes(chance, text.encode())
        elif form == "lightgbm_text":
            content = damaged_text(chance, text)
        else:
            content = damaged_json(chance, text).encode()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                imported = read_content(content).matched(Schema(), None, live=False)
                make_rules(imported, None, None, None).to_text().encode()
            read += 1
        except rc.RulecraftError:
            refused += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    print(f"{form}: {read:,} read, {refused:,} refused")
    assert min(read, refused) > (read + refused) / 20
