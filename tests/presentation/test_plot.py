import io
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings

import rulecraft as rc
from tests import strategies
from tests.analysis.small import japanese, learned, policy
from tests.policies import policies
from tests.support import EXAMPLES, run_cli, unavailable


def texts_of(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


@given(strategies.models())
def test_any_model_is_drawn_and_listed(model):
    rules = rc.Rules(model)
    assert "All rows" in texts_of(rules.plot().svg)
    assert "All rows" in texts_of(rules.plot(max_leaves=2).svg)
    assert len(rules.to_frame()) == rules.n_rules
    page = rules._repr_html_()
    assert page.count("<tr>") == min(rules.n_rules, 100) + 1 and "<b>" not in page


def test_both_sides_of_a_test_are_in_the_users_words():
    rules = rc.parse(
        'rulecraft 1\npredict y: "no", "yes"\ninput `net pay`: number\n'
        'input job: text in ("a", "b")\nif `net pay` <= 2.5 then "no" {"no": 7, "yes": 1}\n'
        'if job = "a" then "yes" {"yes": 4}\notherwise "no" {"no": 2}'
    )
    expected = {
        "net pay",
        "≤ 2.5",
        "> 2.5 or missing",
        "b (or unlisted or missing)",
        "R1 · 7 of 8 rows",
    }
    assert expected | {"14", "6"} <= set(texts_of(rules.plot().svg))


def test_a_category_called_other_is_not_taken_for_the_unlisted_ones():
    rules = rc.parse(
        'rulecraft 1\npredict y: "no", "yes"\ninput job: text in ("cook", "other", "missing")\n'
        'if job = "missing" then "no"\nif job = "cook" then "yes"\notherwise "no"'
    )
    texts = " | ".join(texts_of(rules.plot().svg))
    assert '"missing"' in texts and '"other" (or unlisted or' in texts


def test_a_policy_is_drawn_and_listed_with_its_values_and_outputs():
    rules = rc.load(EXAMPLES / "lending.rules")
    texts = " ".join(texts_of(rules.plot().svg))
    assert "dti = debt / income" in texts and "A1 · limit = min(3 * income, 20000)" in texts
    assert "dti > 0.45 or debt > 2 * income" in texts
    last = rules.to_frame().iloc[-1]
    assert (last["limit"], last["product"]) == ("floor(income / 500) * 500", "starter")
    assert "days_known = applied - opened" in rules._repr_html_()


def test_a_scorecard_is_drawn_and_listed_as_points():
    rules = rc.load(EXAMPLES / "risk.rules")
    assert {"late_payments ≥ 2", "−45", "+20"} <= set(texts_of(rules.plot().svg))
    frame = rules.to_frame().set_index("rule")
    assert frame["points"].tolist() == [-18, -45, -10, -25, 20]
    assert frame.loc["P4", ["condition", "because"]].tolist() == [
        'grade >= "C"',
        "Low bureau grade",
    ]
    assert "starts at 580 points" in rules._repr_html_()


@settings(max_examples=20)
@given(policies())
def test_any_policy_is_drawn_and_listed(model):
    rules = rc.Rules(model)
    assert texts_of(rules.plot().svg) and texts_of(rules.plot(max_leaves=2).svg)
    assert len(rules.to_frame()) == rules.n_rules and "<b>" not in rules._repr_html_()


def test_a_gap_is_drawn():
    assert "no decision" in texts_of(policy('if x > 1 then "yes"').plot().svg)


def test_closed_branches_account_for_every_rule():
    rules, _ = japanese()
    texts = texts_of(rules.plot(max_leaves=10).svg)
    closed = [int(text.split()[0]) for text in texts if text.endswith("rules …")]
    drawn = sum(text.startswith("R") for text in texts)
    assert len(closed) + drawn == 10 and sum(closed) + drawn == rules.n_rules


def test_a_deep_tree_is_drawn():
    lines = [f"{' ' * depth}if {'xz'[depth % 2]} > {depth}:" for depth in range(1200)]
    lines += [f'{" " * depth}otherwise "no"' for depth in reversed(range(1201))]
    rules = policy(*lines)
    assert sum(text.startswith("R") for text in texts_of(rules.plot(max_leaves=5000).svg)) == 1201


def test_png_has_the_svgs_layout_and_a_font_for_japanese(tmp_path, recwarn):
    try:
        from matplotlib import font_manager, image
    except ImportError:
        unavailable("matplotlib is not installed.")
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        unavailable("No CJK font is installed.")
    picture = japanese()[0].plot(tmp_path / "tree.png", max_leaves=8)
    height, width, _ = image.imread(io.BytesIO((tmp_path / "tree.png").read_bytes())).shape
    assert (width, height) == pytest.approx(
        (2 * picture.scene.width, 2 * picture.scene.height), abs=1
    )
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
    with pytest.raises(rc.UnsupportedError, match="No font"):
        policy('otherwise "no"').plot(tmp_path / "boxes.png", title="\U0010fffd")
    assert not (tmp_path / "boxes.png").exists()


def test_the_frame_has_each_rules_whole_path():
    rules, table = learned(max_depth=2)
    frame, flat = rules.to_frame(), rules.to_text("flat")
    assert all(f"{r.rule}: if {r.condition} then" in flat for r in frame.itertuples())
    by_rule = frame.set_index("rule").loc[rules.predict_rule(table)]
    assert (by_rule.filter(like="p_").to_numpy() == rules.predict_proba(table)).all()
    assert (by_rule["prediction"] == rules.predict(table)).all()
    assert frame["support"].sum() == len(table)


def test_the_command(tmp_path):
    model = tmp_path / "m.rules"
    learned("GradientBoostingClassifier", n_estimators=2)[0].save(model)
    assert "Tree 2 of 6, adding to the score for" in run_cli("plot", model, "--tree", 2).stdout
    assert "no tree 7" in run_cli("plot", model, "--tree", 7).stderr
    assert run_cli("plot", model, "-o", tmp_path / "tree.gif").exit_code == 2
