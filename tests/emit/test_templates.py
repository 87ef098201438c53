"""Users' own templates."""

import json
import shutil
import subprocess
from datetime import date

import pytest

import rulecraft as rc
from rulecraft.emit.code.languages import language_named
from rulecraft.emit.code.lowering.expressions import as_number
from rulecraft.emit.targets import LANGUAGES
from rulecraft.ir.reading import read_value
from tests.emit.corpus import drawn, expected_result
from tests.policies import policies_with_rows
from tests.strategies import models_with_rows
from tests.support import EXAMPLES, ROOT, run_cli, unavailable

LENDING = rc.load(EXAMPLES / "lending.rules")
LUA, SAS = EXAMPLES / "templates" / "lua.j2", EXAMPLES / "templates" / "sas.j2"


def rendered(tmp_path, source, **options):
    (tmp_path / "mine.j2").write_text(source, encoding="utf-8")
    return LENDING.render(tmp_path / "mine.j2", **options)


@pytest.mark.parametrize("language", LANGUAGES)
def test_our_own_templates_need_nothing_else(language):
    module = ROOT / "templates" / "code" / language_named(language).folder / "module.j2"
    assert LENDING.render(module, language) == LENDING.to_code(language)


def test_a_template_can_wrap_one_of_ours(tmp_path):
    source = '// Ours\n{% include "code/java/module.j2" %}'
    found = rendered(tmp_path, source, language="java", name="Loans")
    assert found == "// Ours\n" + LENDING.to_code("java", name="Loans")


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ program.clases }}", "clases"),
        ("{{ 1 // 0 }}", "division"),
        ("{{ program.__class__.__mro__ }}", "unsafe"),
        ("{{ code._language }}", "unsafe"),
        ("{{ program.layers.clear() }}", "unsafe"),
        ('{% include "other.j2" %}', "none of rulecraft's templates"),
        ('{% include "code/../rules.j2" %}', "none of rulecraft's templates"),
        ('{{ "a" * 10000000000 }}', "too large"),
        ("{{ 10 ** 10000000000 }}", "too large"),
        ('{{ code.adapted("c", {"step_iff": ""}) }}', "Did you mean 'step_if'"),
        ('{{ code.refuse("Not for ensembles.") }}', "Not for ensembles"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
    ],
)
def test_an_error_names_its_line(tmp_path, source, says):
    with pytest.raises(rc.ParseError, match=says) as caught:
        rendered(tmp_path, f"first\nsecond\n{source}\nlast\n")
    assert caught.value.line == 3
    assert "mine.j2, line 3: " in str(caught.value)


def test_a_pattern_cannot_read_attributes(tmp_path):
    source = '{{ code.adapted("c", {"text": "{0.__class__} {0}"}).literal("a") }}'
    assert rendered(tmp_path, source) == "{0.__class__} a"


def test_the_command_takes_a_template(tmp_path):
    output, policy = tmp_path / "score.sas", EXAMPLES / "credit_policy.rules"
    assert run_cli("compile", policy, "--template", SAS, "-o", output).exit_code == 0
    assert "if missing(_income) then do;" in output.read_text()
    assert "has not been run" in output.read_text()
    refused = run_cli("compile", EXAMPLES / "lending.rules", "--template", SAS)
    assert refused.exit_code == 2
    assert "another model" in refused.stderr
    assert "score = score + -18.0;" in rc.load(EXAMPLES / "risk.rules").render(SAS)


def lua_value(value):
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    if isinstance(value, float | date):
        return repr(as_number(value)).replace("inf", "math.huge")
    return "nil" if value is None else json.dumps(value)


LUA_JUDGE = """
local function judge(found, expected, where)
    for key in pairs(found) do assert(expected[key] ~= nil, where .. key) end
    for key, value in pairs(expected) do
        local is_close = math.type(value) == "float" and math.abs(found[key] - value) <= 1e-12
        assert(found[key] == value or is_close, where .. key)
    end
end
"""


def test_the_lua_example_agrees_with_the_reference(tmp_path):
    if shutil.which("lua5.4") is None:
        unavailable("lua5.4 is not installed.")

    def table(entries):
        return "{" + ", ".join(f"[{lua_value(k)}] = {lua_value(v)}" for k, v in entries) + "}"

    script = [LUA_JUDGE]
    cases = drawn(models_with_rows(n_rows=15), 12) + drawn(policies_with_rows(n_rows=15), 18)
    for number, (model, rows) in enumerate(cases):
        (tmp_path / f"model{number}.lua").write_text(rc.Rules(model).render(LUA), encoding="utf-8")
        script.append(f'model = require("model{number}")')
        for row in rows:
            cells = table((c.name, read_value(c, row[c.name])) for c in model.inputs)
            expected = expected_result(model, row)
            expected.pop("scores", None)
            script.append(f'judge(model.decide({cells}), {table(expected.items())}, "{number} ")')
    (tmp_path / "judge.lua").write_text("\n".join(script))
    result = subprocess.run(["lua5.4", "judge.lua"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
