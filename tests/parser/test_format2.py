import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.ir.json_form import load_json
from rulecraft.ir.nodes import Span
from rulecraft.parser import parse_expression
from rulecraft.runtime.reference import decide
from tests.policies import policies_with_rows
from tests.support import EXAMPLES

HEAD = 'rulecraft 2\npredict y: "a", "b"\ninput income: number\ninput job: text\n'
CARD = 'scorecard\nstart 0\nodds of "a" are even at 0 points and double every 20\n'


@settings(max_examples=100)
@given(policies_with_rows(n_rows=10, files=False))
def test_print_parse_print(drawn):
    model, rows = drawn
    rules = rc.Rules(model)
    assert load_json(rules.to_json().encode(), "again.json") == model
    for style in ("tree", "flat"):
        text = rules.to_text(style)
        again = rc.parse(text)
        assert again.to_text(style) == text
        assert again.hash == rules.restyled(style).hash
        assert [decide(again.ir, row) for row in rows] == [decide(model, row) for row in rows]


@settings(max_examples=30)
@given(policies_with_rows(n_rows=0))
def test_saving_keeps_the_models_that_are_referred_to(tmp_path_factory, drawn):
    rules, folder = rc.Rules(drawn[0]), tmp_path_factory.mktemp("saved")
    for name in ("policy.rules", "policy.json"):
        rules.save(folder / name)
        assert rc.load(folder / name).hash == rules.hash


@pytest.mark.parametrize("name", ["lending.rules", "risk.rules"])
def test_the_examples_are_printed_as_written(name):
    assert rc.load(EXAMPLES / name).to_text() == (EXAMPLES / name).read_text()


NEW_WORDS = """let test output min max abs floor ceil coalesce exp interpolate points add with
gives by cutoff model scorecard probability prediction score of from starts ends contains nothing
ordered spelled odds each decide offset at""".split()  # noqa: SIM905


@pytest.mark.parametrize("word", NEW_WORDS)
def test_no_new_word_is_reserved(word):
    text = f'rulecraft 1\npredict {word}: "a", "b"\n\ninput {word}: number\n\nbegin\n'
    text += f'{word}: if {word} > 1 then "a"\nR2: otherwise "b"\nend\n'
    assert rc.parse(text).to_text() == text
    assert rc.parse(text.replace("begin\n", "").replace("end\n", "")).to_text() == text
    computed = text.replace("> 1", f"> min({word}, 2) - {word}").replace(
        "\nend\n", f'\ntest "t": {word} = 3 gives "a" by {word}\nend\n'
    )
    assert decide(rc.parse(computed).ir, {word: 3.0}).rule == word
    assert rc.parse(f"{HEAD}let {word} = income\n{CARD}{word}: if {word} > 1 add 5").n_rules == 1


def test_a_model_that_needs_nothing_new_stays_format_1_and_tests_leave_its_hash():
    plain = rc.parse(HEAD + 'if income > 1 then "a"')
    assert plain.to_text().startswith("rulecraft 1\n")
    assert '"version":1' in plain.to_json()
    tested = rc.parse(HEAD + 'if income > 1 then "a"\ntest "t": job = missing gives nothing')
    assert tested.hash == plain.hash
    assert tested.to_text().startswith("rulecraft 2\n")
    assert load_json(tested.to_json().encode(), "t.json").cases == tested.ir.cases


def test_a_file_headed_1_may_use_the_new_syntax():
    body = 'if income / 2 > 1 then "a"'
    assert rc.parse(HEAD.replace("2", "1") + body) == rc.parse(HEAD + body)


def test_the_hash_follows_the_model_behind_a_value_and_not_its_path(tmp_path):
    risk = (EXAMPLES / "risk.rules").read_text()
    (tmp_path / "same.rules").write_text(risk)
    (tmp_path / "changed.rules").write_text(risk.replace("-18", "-19"))
    text = HEAD + 'if score from "{}" > 500 then "a"'
    original = rc.parse(text.format("risk.rules"), EXAMPLES)
    assert rc.parse(text.format("same.rules"), tmp_path) == original
    assert rc.parse(text.format("changed.rules"), tmp_path) != original
    original.save(tmp_path / "moved.rules")
    assert rc.load(tmp_path / "moved.rules") == original
    assert not list(tmp_path.glob("*used*"))


def test_bounds_on_an_ordered_input_are_lists_of_its_levels():
    head = 'rulecraft 2\npredict y: 0, 1\ninput g: text in ("lo", "mid", "hi", "top") ordered\n'
    for written, listed, printed in [
        ('g < "hi"', '"lo", "mid"', 'g <= "mid"'),
        ('"mid" <= g', '"mid", "hi", "top"', 'g >= "mid"'),
        ('"lo" < g < "top"', '"mid", "hi"', '"mid" <= g <= "hi"'),
    ]:
        rules = rc.parse(f"{head}if {written} then 1")
        assert rules == rc.parse(f"{head}if g in ({listed}) then 1")
        assert f"if {printed} then" in rules.to_text()


def test_statements_keep_their_spans():
    model = rc.parse(HEAD + 'let r = (income\n  / 2)  # half\n  if r > 1 then "a"').ir
    spans = [model.declared[1].span, model.lets[0].span, model.body.lines[0].span]
    places = [(span.line, span.column, span.end_line, span.end_column) for span in spans]
    assert places == [(4, 1, 4, 16), (5, 1, 6, 7), (7, 3, 7, 20)]
    assert spans[0] == Span()


@pytest.mark.parametrize(
    ("body", "line", "column", "says"),
    [
        ('let r = income / job\notherwise "a"', 5, 18, "`/` takes numbers, and job is text"),
        ('let r = s\nlet s = 1\notherwise "a"', 5, 9, "s is not defined above"),
        ('let income = 1\notherwise "a"', 5, 5, "an input"),
        ('if income > job then "a"', 5, 13, "takes a number, and job is text"),
        ('if income starts with "1" then "a"', 5, 4, "takes text"),
        ('if sqrt(income) > 1 then "a"', 5, 4, "The functions are"),
        ('if min(income) > 1 then "a"', 5, 4, "two or more"),
        ('otherwise "a" with limit = 1', 5, 20, "no output named limit"),
        ('output n: number\notherwise "a" with n = job', 6, 24, "n takes a number"),
        ("otherwise a", 5, 11, "double quotes"),
        ('otherwise "a"\ntest "t": incme = 1 gives "a"', 6, 11, "Did you mean 'income'?"),
        ('otherwise "a"\ntest "t": job = 1 gives "a"', 6, 17, "job takes text"),
        ('otherwise "a"\ntest "t": job = "x" gives "c"', 6, 27, "not declared"),
        ('if score from "nowhere.rules" > 1 then "a"', 5, 4, "Cannot read"),
        ('if score from model "m" > 1 then "a"', 5, 4, "no model named"),
        ('otherwise "a"\nmodel "m"\npredict z: 1\notherwise 1', 6, 7, "Nothing asks"),
        ('if probability of "x" from "risk.rules" > 1 then "a"', 5, 28, 'no label "x"'),
        ('if probability from "risk.rules" > 1 then "a"', 5, 21, "probability of LABEL"),
        ('input s: text missing ("NA")\nif s = "NA" then "a"', 6, 8, "read as missing"),
        ('input s: text in ("x") missing ("x")\notherwise "a"', 5, 19, "two meanings"),
        ('input s: text in ("x") ordered\nif s < "y" then "a"', 6, 8, "not among"),
        ('cutoff "a" at 2\notherwise "a"', 5, 15, "from 0 to 1"),
        (CARD + "if income > 1 add 2.5", 8, 19, "whole numbers"),
        (CARD + "if income > 1 add 2\notherwise add 1", 9, 1, "no `otherwise`"),
        (CARD + 'decide "b" if score > 0\nif income > 1 add 2', 8, 1, 'favour "a"'),
        (f'if {" + ".join(["income"] * 5000)} > 1 then "a"', 5, 11, "deeper than 100"),
        (
            "let v0 = 1\n"
            + "".join(f"let v{n + 1} = v{n}\n" for n in range(200))
            + 'otherwise "a"',
            105,
            5,
            "More than 100 lets",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_place_and_the_cause(body, line, column, says):
    with pytest.raises(rc.ParseError) as caught:
        rc.parse(HEAD + body, EXAMPLES)
    first = caught.value.errors[0]
    assert says in str(first)
    assert (first.line, first.column) == (line, column)


def test_one_run_reports_every_error_and_none_that_only_follows():
    statements = [
        ("input debt number", True),
        ("let r = (income / 2", True),
        ("let s = income * job", True),
        ('if debt > 1 and r > 1 and s > 1 then "a"', False),
        ('if incme > 1 then "a"', True),
        ("if income >> 1:", True),
        ('    if job = "x" then "c"', True),
        ('    if job = "x" then "a" {"d": 1}', True),
        ('    otherwise "a"', False),
        ('if income > 007 then "a"', True),
        ('else "b"', True),
    ]
    with pytest.raises(rc.ParseError, match="has 9 errors") as caught:
        rc.parse(HEAD + "\n".join(text for text, _ in statements))
    faulty = [number for number, (_, is_faulty) in enumerate(statements, 5) if is_faulty]
    assert [error.line for error in caught.value.errors] == faulty


def test_no_prefix_of_a_file_with_an_embedded_model_loads():
    text = HEAD + 'if prediction from model "m" = 1 then "a"\nmodel "m"\npredict z: 1\notherwise 1'
    printed = rc.parse(text).to_text().rstrip()
    for length in range(len(printed)):
        with pytest.raises(rc.ParseError):
            rc.parse(printed[:length])


def test_an_expression_alone():
    assert parse_expression("a / b") == rc.ir.Arithmetic("/", rc.ir.Name("a"), rc.ir.Name("b"))
    with pytest.raises(rc.ParseError, match="line 1, column 5"):
        parse_expression("a / * b")


def test_a_file_that_is_no_rule_file_is_not_quoted(tmp_path):
    (tmp_path / "secret.env").write_text("TOKEN=hunter2\n")
    for text in ('otherwise use "secret.env"', 'if score from "secret.env" > 1 then "a"'):
        with pytest.raises(rc.ParseError, match="not a rule file") as caught:
            rc.parse(HEAD + text, tmp_path)
        assert "TOKEN" not in str(caught.value)


def test_a_root_confines_the_files_that_rules_refer_to(tmp_path):
    inside = tmp_path / "inside"
    inside.mkdir()
    for path in (inside / "near.rules", tmp_path / "far.rules"):
        path.write_text(HEAD + 'otherwise "a"')
    (inside / "link.rules").symlink_to(tmp_path / "far.rules")
    assert rc.parse(HEAD + 'otherwise use "near.rules"', inside, root=inside).n_rules == 1
    for path in ("../far.rules", "link.rules", tmp_path / "far.rules"):
        (inside / "top.rules").write_text(f'{HEAD}otherwise use "{path}"')
        with pytest.raises(rc.ParseError, match="outside the folder"):
            rc.load(inside / "top.rules", root=inside)
