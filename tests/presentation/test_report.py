import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulecraft as rc
from tests import strategies
from tests.analysis.small import MARKUP, japanese, learned, policy
from tests.evidence.loans import fitted, loans
from tests.policies import policies_with_rows
from tests.support import EXAMPLES, run_cli, unavailable

QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("playwright is not installed.")
    if shutil.which("chromium") is None:
        unavailable("chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    rules, table = japanese()
    path = tmp_path_factory.mktemp("report") / "audit.html"
    old = rc.parse(rules.to_text().replace('then "承認"', 'then "否決"', 3))
    rc.report(rules, path, data=table, against=old, title=MARKUP)
    return path


@pytest.fixture
def page(browser, page_file):
    opened, requests, errors = browser.new_page(), [], []
    opened.on("request", lambda request: requests.append(request.url))
    opened.on("pageerror", lambda error: errors.append(error))
    opened.on("console", lambda message: errors.append(message.text))
    opened.goto(page_file.as_uri())
    yield opened
    opened.close()
    assert requests == [page_file.as_uri()] and not errors


def test_the_page_has_every_part(page):
    rules, table = japanese()
    assert page.inner_text("#hash") == rules.hash
    assert page.locator("#rules tbody tr").count() == rules.n_rules
    assert "No findings" in page.inner_text("#check") and "sqlite" in page.inner_text("#verify")
    assert "3 regions" in page.inner_text("#diff") and "年齢" in page.inner_text("#importances")
    cells = page.locator("#confusion tbody td").all_inner_texts()
    right = sum(int(cells[6 * at].replace(",", "")) for at in range(3))
    assert right == (rules.predict(table) == table["判定"]).sum()


def test_markup_in_a_category_stays_text(page):
    assert page.inner_text("h1") == page.title() == MARKUP
    assert MARKUP in page.inner_text("#rules") and MARKUP in page.text_content("#tree svg")
    assert page.locator("script").count() == 1
    assert page.locator("#rules b, #tree b, #diff b, header b").count() == 0


def test_search_narrows_the_screen_but_not_the_print(page):
    shown, frame = page.locator("#rules tbody tr:visible"), japanese()[0].to_frame()
    page.fill("#search", f"{MARKUP.upper()} 延滞あり")
    assert 0 < shown.count() == frame["condition"].str.contains("延滞あり").sum() < len(frame)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 inside its margins.
    assert shown.count() == len(frame) and not page.is_visible("#search")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680


def test_no_text_of_a_fifty_leaf_plot_touches_another(browser):
    page = browser.new_page()
    page.set_content(japanese()[0].plot().svg)
    boxes = page.evaluate(
        "[...document.querySelectorAll('text')].map(t => t.getBBox())"
        ".map(b => [b.x, b.x + b.width, b.y + 0.2 * b.height, b.y + 0.8 * b.height])"
    )
    assert len(boxes) > 200
    assert max(right for _, right, *_ in boxes) < page.locator("svg").bounding_box()["width"]
    for at, (left, right, top, bottom) in enumerate(boxes):
        assert not any(
            a < right and left < b and c < bottom and top < d for a, b, c, d in boxes[:at]
        )


def test_the_page_leads_with_what_a_reader_decides_on(page):
    sections = page.eval_on_selector_all("section[id]", "all => all.map(each => each.id)")
    assert [name for name in sections if name in ("purpose", "performance", "rules", "check")] == [
        "purpose", "performance", "rules", "check",
    ]  # fmt: skip
    titles = page.locator(".charts title").all_text_contents()
    assert titles == ["ROC curve", "Gains", "Calibration"]
    assert "training rows" in page.inner_text("#data")
    assert page.get_attribute("#verdict", "class") == "open"


@pytest.mark.slow
def test_four_hundred_rules_can_be_navigated_and_stay_on_the_screen(browser):
    names = {"income": "月収（円）", "debt": "毎月の返済額", "status": "判定結果"}
    table = loans(4000).astype({"status": str}).replace("bad", "貸し倒れの恐れがあるため要審査")
    table = table.rename(columns=names)
    model = rc.CARTClassifier(max_leaf_nodes=480).fit(table.iloc[:, :-1], table["判定結果"])
    rules, page = rc.compile(model), browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_content(rc.report(rules, data=table, engines=[]).html)
    assert rules.n_rules >= 400 and page.evaluate("document.documentElement.scrollWidth") <= 1280
    edges = "all => all.map(each => each.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("#rules td, #tree .on-screen text", edges)) <= 1280
    assert page.locator("#rules").bounding_box()["height"] < 1000

    shown = page.locator("#rules tbody tr:visible")
    page.select_option("#rules .decision", label="good")
    assert shown.count() == (rules.to_frame()["prediction"] == "good").sum()
    page.select_option("#rules .order", "rows")
    rows = shown.evaluate_all("all => all.map(each => Number(each.dataset.rows))")
    assert rows == sorted(rows, reverse=True)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#rules tbody th").first.text_content().startswith("R1 ")


@pytest.mark.parametrize("data", [loans(1000, seed=1), loans(1000).drop(columns="status"), None])
def test_rules_that_approve_everyone_are_never_green(data):
    result = rc.report(fitted("tree").with_cutoff("bad", 0.99), data=data, engines=[])
    assert result.check.ok and result.verification.ok and not result.ok
    assert "No better than a constant" in result.html
    assert not re.search(r'class="[^"]*good', result.html)


def test_a_cutoff_is_no_contradiction_and_a_requirement_gates():
    rules, table = fitted("tree").with_cutoff("bad", 0.15), loans(2000, seed=1)
    result = rc.report(rules, data=table, group="home", engines=[])
    assert result.ok and '<ul id="verdict" class="good">' in result.html
    assert "Probability of bad" in result.html and "False negatives" in result.html
    with_training_rows = pd.concat([loans(4000), table[:1000]])
    assert "may include the rows" in rc.report(rules, data=with_training_rows, engines=[]).html
    assert not rc.report(rules, data=table, require={"auc": 0.99}, engines=[]).ok
    with pytest.raises(rc.ParameterError, match="needs data"):
        rc.report(rules, require={"auc": 0.5})


def test_a_policy_shows_its_outcomes_values_tests_and_scorecard():
    rules, table = rc.load(EXAMPLES / "lending.rules"), loans(2000)
    days = np.datetime64("2024-01-01") + np.arange(len(table)) % 30
    table = table.assign(late_payments=table["late"], applied=days, opened=days - 400, years=3)
    table = table.assign(postcode="100", channel="web", job="clerk", grade="B")
    old = rc.parse(
        rules.to_text().replace("dti > 0.45", "dti > 0.4").replace("by hand", "twice"), EXAMPLES
    )
    result = rc.report(rules, data=table, y="status", against=old, engines=[])
    for expected in (
        "Rate of bad after each decision", "How well risk.rules ranks", "Scorecard in risk.rules",
        "debt / income", "limit = min(3 * income, 20000)", "Your debt is high", "thin file",
        "applied from 2024-01-01 to 2024-01-30", "Swap sets", "−45", "other reasons",
    ):  # fmt: skip
        assert expected in result.html
    assert 'id="tree"' not in result.html and result.to_dict()["tests"]["ok"]
    broken = rc.parse(rules.to_text().replace("20000)", "10000)"), EXAMPLES)
    assert "Tests: FAILED" in rc.report(broken, engines=[]).html


def test_an_ensemble_is_not_listed():
    rules, table = learned("RandomForestRegressor", "body_mass_g", n_estimators=10)
    result = rc.report(rules, data=table, engines=["sqlite"])
    assert result.ok and "The mean of 10 trees" in result.html and "RMSE" in result.html
    assert len(result.html) < 60_000


@pytest.mark.parametrize("data", [None, {"x": [0, 0, 2, 2], "z": [0, 2, 0, 2]}])
def test_importance_goes_to_the_input_that_matters(data):
    rules = policy("if x > 1 then 100", "if z > 1 then 1", "otherwise 0", labels="number")
    shares = rc.report(rules, data=data, engines=[]).importances.shares
    assert list(shares) == ["x", "z"] and shares["x"] > 0.95
    assert sum(shares.values()) == pytest.approx(1)


@settings(max_examples=25)
@given(strategies.models_with_rows(n_rows=8) | policies_with_rows(n_rows=8))
def test_any_model_gets_a_page(case):
    model, rows = case
    rules = rc.Rules(model)
    y = ((rules.classes or [1.0, 2.0]) * len(rows))[: len(rows)]
    html = rc.report(rules, data=rows, y=y, against=rules, engines=[]).html
    assert rules.hash in html and html.count("</script>") == 1


def test_the_command_writes_the_page_whatever_it_finds(tmp_path):
    model, page = tmp_path / "m.rules", tmp_path / "audit.html"
    learned(max_depth=2)[0].save(model)
    run = run_cli("report", model, "--data", EXAMPLES / "penguins.csv", "-o", page, "--json")
    assert run.exit_code == 0 and json.loads(run.stdout)["metrics"]["rows"] == 344
    policy('if x > 1 then "yes"').save(model)
    assert run_cli("report", model, "-o", page).exit_code == 1
    assert "No decision where x &lt;= 1" in page.read_text(encoding="utf-8")
    assert run_cli("report", model, "-o", model).exit_code == 2
