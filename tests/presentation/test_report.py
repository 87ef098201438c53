import json
import shutil

import pytest
from hypothesis import given, settings

import rulecraft as rc
from tests import strategies
from tests.analysis.small import MARKUP, japanese, learned, policy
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
@given(strategies.models_with_rows(n_rows=8))
def test_any_model_gets_a_page(case):
    model, rows = case
    rules = rc.Rules(model)
    y = [(rules.classes or [1.0])[0]] * len(rows)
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
