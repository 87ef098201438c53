import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.runtime.reference import decide
from tests.strategies import models
from tests.support import EXAMPLES

HEAD = 'rulecraft 1\npredict y: "a", "b"\ninput income: number\ninput job: text\n'
TREE = HEAD + 'if income <= 5:\n    if job = "p" then "a"\n    otherwise "b"\notherwise "a"\n'


@settings(max_examples=100)
@given(models(kinds=("tree", "policy", "ensemble")))
def test_print_parse_print(model):
    rules = rc.Rules(model)
    for style in ("tree", "flat"):
        text = rules.to_text(style)
        assert rc.parse(text).ir == rules.restyled(style).ir
        assert rc.parse(text).to_text(style) == text


def test_a_policy_is_printed_as_written():
    text = (EXAMPLES / "credit_policy.rules").read_text()
    printed = rc.parse(text).to_text()
    assert all(line in printed for line in text.splitlines())
    assert 'R5: if income >= 100 and not (job = "student") then "approve"' in printed


def test_comments_in_every_place_survive():
    text = (
        '# 1\nrulecraft 1 # 2\n# 3\npredict y: "a" # 4\n# 5\ninput x: number # 6\n# 7\nbegin # 8\n'
        'if (x > 1 # 9\n  or x < 0): # 10\n# 11\n  otherwise "a" #\n# 12\nend # 13\n# 14'
    )
    printed = rc.parse(text).to_text()
    assert all(f"# {number}\n" in printed for number in range(1, 15))
    assert rc.parse(printed).to_text() == printed


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TREE,
        TREE.replace("\n", "\r\n"),
        TREE.replace("\n", "\r"),
        TREE.replace("    ", "\t"),
        TREE.replace("    if", "\tif"),
        TREE.rstrip(),
        TREE.replace("\n", "  \n\n"),
        TREE.replace("if ", "IF ").replace("otherwise", "Otherwise").replace("number", "NUMBER"),
        TREE.replace("income <= 5", "(\n  5 >= income\n)"),
    ],
)
def test_files_as_editors_save_them(saved):
    assert rc.parse(saved).ir == rc.parse(TREE).ir


def test_words_of_ensembles_and_types_are_free_as_names():
    names = ["score", "tree", "date", "rows", "link", "start", "number", "order", "android"]
    inputs = "".join(f"input {name}: number\n" for name in names)
    lines = "".join(f'{name}: if {name} > 0 then "a"\n' for name in names)
    rules = rc.parse(f'rulecraft 1\npredict text: "a"\n{inputs}{lines}')
    assert decide(rules.ir, dict.fromkeys(names, 0.0) | {"order": 1.0}).rule == "order"


def test_an_unnamed_rule_avoids_written_names():
    rules = rc.parse(HEAD + 'if income > 1 then "a"\nR1: otherwise "b"')
    assert [line.name for line in rules.ir.body.lines] == ["R1_", "R1"]


@pytest.mark.parametrize(
    ("body", "line", "column", "says"),
    [
        ('if incme > 1 then "a"', 5, 4, "Did you mean 'income'?"),
        ('if income > 1 and job = 1 then "a"', 5, 25, "declared as text"),
        ('if job < "p" then "a"', 5, 4, "has no order"),
        ('if income > 1 then "c"', 5, 20, '"c" is not declared'),
        ('if income > 1 then "a" {"c": 1}', 5, 25, '"c" is not declared'),
        ('A: if income > 1 then "a"\nA: otherwise "b"', 6, 1, "used twice"),
        ('input job: text\notherwise "a"', 5, 7, "declared twice"),
        ('if income > 1 "a"', 5, 15, "`then`"),
        ('if income == 1 then "a"', 5, 12, "The comparisons are"),
        ('if job = p then "a"', 5, 10, "double quotes"),
        ('if job = “p” then "a"', 5, 10, "curly quote"),
        ('if job =\u3000"p" then "a"', 5, 9, "full-width space"),
        ('if income > １ then "a"', 5, 13, "full-width character"),
        ('if income＞1 then "a"', 5, 10, "full-width character"),
        ('if job = "p then "a"', 5, 19, "Expected"),
        ('if job = "\\q" then "a"', 5, 11, "escapes"),
        ('if income in (1,000) then "a"', 5, 17, "thousands"),
        ('if income > 1e999 then "a"', 5, 13, "finite"),
        ('if income > 2024-02-30 then "a"', 5, 13, "not a date"),
        ('if (income > 1 then "a"', 5, 16, "`)`"),
        ('if income > 1 then "a"\nelse "b"', 6, 6, "`otherwise`"),
        ('if income > 1:\n  if job = "p" then "a"\notherwise "b"', 6, 3, "must end in `otherwise`"),
        ('if income > 1:\notherwise "b"', 6, 1, "indented further"),
        ('if income > 1 then "a"\n  otherwise "b"', 6, 3, "indentation"),
        ('otherwise "a"\nif income > 1 then "b"', 6, 1, "No row can reach"),
        ('otherwise "a" probabilities {"a": 0.5}', 5, 15, "add up to 0.5"),
        ('begin\notherwise "a"', 6, 14, "cut off"),
        (f'if {"(" * 99}income > 1{")" * 99} then "a"', 5, 55, "deeper than 50"),
    ],
)
def test_errors_name_the_place_and_the_cause(body, line, column, says):
    with pytest.raises(rc.ParseError) as caught:
        rc.parse(HEAD + body)
    error = caught.value
    assert says in str(error)
    assert (error.line, error.column) == (line, column)
    assert f"<text>, line {line}, column {column}" in str(error)
    assert (HEAD + body).split("\n")[line - 1][:60] in str(error)


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(rc.ParseError, match="format version 3"):
        rc.parse("rulecraft 3\nsomething new")


def test_no_prefix_of_a_written_file_loads():
    text = rc.parse(TREE).to_text().rstrip()
    for length in range(len(text)):
        with pytest.raises(rc.ParseError):
            rc.parse(text[:length])


def test_nesting_has_a_limit():
    openers = "".join(f"{' ' * depth}if income > {depth}:\n" for depth in range(2001))
    closers = "".join(f'{" " * depth}otherwise "a"\n' for depth in range(2001, -1, -1))
    with pytest.raises(rc.ParseError, match="limit of 2,000"):
        rc.parse(HEAD + openers + closers)
