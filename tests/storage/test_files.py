import json
import os
import pickle

import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.ir.json_form import dump_json, load_json
from rulecraft.runtime.reference import decide
from rulecraft.support import limits
from tests.strategies import models

HEAD = 'rulecraft 1\npredict y: "a", "b"\n'
BASE = HEAD + 'input x: number\nif x <= 1 then "a" {"a": 3, "b": 1}\notherwise "b"\n'


def layer(path, extra=""):
    return f'{HEAD}{extra}X: if x > 9 then "a"\nM: otherwise use "{path}"\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "base.rules").write_text(BASE)
    (tmp_path / "policy.rules").write_text(layer("base.rules"))
    return tmp_path


@settings(max_examples=100)
@given(models())
def test_json_keeps_everything(model):
    assert load_json(dump_json(model), "m.json") == model
    assert pickle.loads(pickle.dumps(rc.Rules(model))).ir == model


def test_a_used_model_brings_its_inputs_and_names(folder):
    rules = rc.load(folder / "policy.rules")
    assert decide(rules.ir, {"x": 0.0})[:3] == ("a", (0.75, 0.25), "M.R1")
    assert rules.n_rules == 3
    assert rc.parse(layer("base.rules"), base_dir=folder) == rules


def test_saving_elsewhere_keeps_the_link(folder):
    (folder / "deep").mkdir()
    rules = rc.load(folder / "policy.rules")
    rules.save(folder / "deep" / "copy.rules")
    assert 'use "../base.rules"' in (folder / "deep" / "copy.rules").read_text()
    assert rc.load(folder / "deep" / "copy.rules").hash == rules.hash


def test_json_embeds_the_used_model_and_text_gets_it_back(folder):
    rules = rc.load(folder / "policy.rules")
    rules.save(folder / "all.json")
    (folder / "base.rules").unlink()
    rc.load(folder / "all.json").save(folder / "again.rules")
    assert rc.load(folder / "again.rules") == rules


def test_saving_over_the_used_file_loses_nothing(folder):
    rules = rc.load(folder / "policy.rules")
    rules.save(folder / "base.rules")
    assert rc.load(folder / "base.rules") == rules


def test_the_hash_covers_what_is_used_but_not_comments(folder):
    before = rc.load(folder / "policy.rules").hash
    (folder / "base.rules").write_text("# reviewed\n" + BASE)
    assert rc.load(folder / "policy.rules").hash == before
    (folder / "base.rules").write_text(BASE.replace("<= 1", "<= 2"))
    assert rc.load(folder / "policy.rules").hash != before


@pytest.mark.parametrize(
    ("base", "extra", "says"),
    [
        (layer("policy.rules"), "", "cycle: policy.rules -> base.rules -> policy.rules"),
        (BASE, "input x: text\n", "declares x as number, but here it is text"),
        (BASE.replace('"b"', '"c"'), "", 'can predict "c"'),
        (BASE.replace("x <= 1", "z <= 1"), "", "base.rules, line 4, column 4"),
    ],
)
def test_faults_of_layers(folder, base, extra, says):
    (folder / "base.rules").write_text(base)
    (folder / "policy.rules").write_text(layer("base.rules", extra))
    with pytest.raises(rc.ParseError, match=says):
        rc.load(folder / "policy.rules")


@pytest.mark.parametrize(("files", "uses_each"), [(40, 1), (12, 2)])
def test_use_has_limits(tmp_path, files, uses_each):
    (tmp_path / "0.rules").write_text(BASE)
    for number in range(1, files + 1):
        lines = f'if x > 1 then use "{number - 1}.rules"\n' * uses_each
        (tmp_path / f"{number}.rules").write_text(HEAD + lines)
    with pytest.raises(rc.ParseError, match="limit"):
        rc.load(tmp_path / f"{files}.rules")


@pytest.mark.parametrize(
    ("name", "limit"), [("m.rules", limits.RULE_TEXT_BYTES), ("m.json", limits.MODEL_FILE_BYTES)]
)
def test_a_huge_file_is_refused_unread(tmp_path, name, limit):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, limit + 1)
    with pytest.raises(rc.LimitError):
        rc.load(tmp_path / name)


def test_no_prefix_of_json_loads():
    content = dump_json(rc.parse(BASE).ir).rstrip()
    for length in range(len(content)):
        with pytest.raises(rc.ModelError):
            load_json(content[:length], "m.json")


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda file: file.update(version=3), "format version 3"),
        (lambda file: file.pop("format"), "rulecraft import"),
        (lambda file: file["models"][1]["lines"][1].update(use=["x", 1]), "not an earlier"),
        (lambda file: file["models"][0]["lines"][1].update(depth=1), "depth 1"),
        (lambda file: file["models"][0]["lines"][0].update(counts=[1]), "one value per label"),
        (lambda file: file["models"][0].update(above=['\notherwise "a"']), "line break"),
    ],
)
def test_damaged_json(folder, damage, says):
    file = json.loads(rc.load(folder / "policy.rules").to_json())
    damage(file)
    with pytest.raises(rc.ModelError, match=says):
        load_json(json.dumps(file).encode(), "m.json")


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "m.rules").write_bytes((BASE + "# 年齢").encode("cp932"))
    with pytest.raises(rc.ModelError, match="line 6: This is not UTF-8"):
        rc.load(tmp_path / "m.rules")


def test_an_interrupted_write_keeps_the_old_file(folder):
    from rulecraft.support.files import replacing

    with pytest.raises(KeyboardInterrupt), replacing(folder / "base.rules") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert (folder / "base.rules").read_text() == BASE
    assert len(list(folder.iterdir())) == 2
