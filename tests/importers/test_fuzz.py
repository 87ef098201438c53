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
from rulecraft.importers.formats import read_content
from tests.importers import test_catboost, test_lightgbm, test_xgboost
from tests.importers.agreement import fitted, table

QUICK_RUNS = 250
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


def overwritten(chance, content):
    """Damage that keeps a binary file's length, so that it gets past the first check."""
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(content)), chance.randrange(len(content))
        number = chance.choice([0, 1, 2, 17, 255, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800001])
        patches = [
            chance.randbytes(1),
            bytes([content[at] ^ 1 << chance.randrange(8)]),
            bytes([chance.choice(b"[]{}$#ZTFNiUIlLdDHCS")]),
            number.to_bytes(4, chance.choice(["little", "big"])),
            content[other : other + 8],
        ]
        patch = chance.choice(patches)[: len(content) - at]
        at -= at % 4 if len(patch) > 1 else 0
        content[at : at + len(patch)] = patch
    return bytes(content)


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


def catboost_files(form, folder):
    """Small models on one table, which is given too, since it has the names of the categories."""
    variants = [
        ("binary", {"iterations": 4, "one_hot_max_size": 3, "nan_mode": "Max"}),
        ("multiclass", {"iterations": 2, "depth": 3, "grow_policy": "Lossguide"}),
        ("number", {"iterations": 3, "simple_ctr": ["Buckets", "BinarizedTargetMeanValue"]}),
    ]
    files = []
    for task, parameters in variants:
        X, y = table(task=task, texts=object, n=80)
        model = test_catboost.fit(task, X := test_catboost.filled(X), y, **parameters)
        # The training log and the settings would take most of the damage, and are never read.
        metadata = model.get_metadata()
        loss = json.loads(metadata["params"])["loss_function"]
        for key in set(metadata) - {"class_params"}:
            del metadata[key]
        metadata["params"] = json.dumps({"loss_function": loss})
        model.save_model(str(folder / "model"), form)
        files.append((folder / "model").read_bytes())
    return files, X


def originals_of(form, folder):
    if form.startswith("catboost"):
        return catboost_files(form.partition("_")[2], folder)
    if form.startswith("xgboost"):
        return [bytes(b.save_raw(form.partition("_")[2])) for b in xgboost_boosters()], None
    if form == "lightgbm_dump":
        return [json.dumps(b.dump_model()).encode() for b in lightgbm_boosters()], None
    return [booster.model_to_string().encode() for booster in lightgbm_boosters()], None


def damaged(chance, form, content):
    if chance.random() < 0.15:
        return damaged_bytes(chance, content)
    if form == "lightgbm_text":
        return damaged_text(chance, content.decode())
    if form in ("xgboost_ubj", "catboost_cbm"):
        return overwritten(chance, content)
    return damaged_json(chance, content).encode()


FORMS = [
    "lightgbm_text", "lightgbm_dump", "xgboost_json", "xgboost_ubj",
    "catboost_json", "catboost_cbm",
]  # fmt: skip


@pytest.mark.parametrize("form", FORMS[3:])
def test_a_file_cut_off_anywhere_is_refused(form, tmp_path):
    content = originals_of(form, tmp_path)[0][0].rstrip()
    for length in {*range(12, len(content), 23), *range(len(content) - 40, len(content))}:
        with pytest.raises(rc.ModelError, match="cut off"):
            read_content(content[:length])


@pytest.mark.parametrize("form", FORMS)
def test_damage_gives_only_rulecraft_errors(form, caplog, tmp_path):
    caplog.set_level(logging.ERROR, "rulecraft")
    originals, data = originals_of(form, tmp_path)
    read = refused = 0
    for seed in runs():
        chance = random.Random(seed)
        content = damaged(chance, form, chance.choice(originals))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                imported = read_content(content).matched(Schema.of(data), None, live=False)
                make_rules(imported, None, None, None).to_text().encode()
            read += 1
        except rc.RulecraftError:
            refused += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    print(f"{form}: {read:,} read, {refused:,} refused, {time.process_time():.0f} s of CPU")
    assert min(read, refused) > (read + refused) / 20
