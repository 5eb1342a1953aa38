"""The page in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from nirverify.checker.results import Run
from nirverify.report.document import document
from nirverify.report.formats import write_reports
from nirverify.report.wording import printable
from tests.conftest import outside


@pytest.fixture(scope="module")
def browser():
    chromium = outside("NIRVERIFY_CHROMIUM", "Chromium's executable", shutil.which("chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. Any error, dialog or request for another file fails the test."""
    path, pages, faults = tmp_path / "report.html", [], []

    def open_page(report, fragment="", **settings):
        write_reports([("html", path)], report)
        page = browser.new_page(**settings)
        pages.append(page)
        for event in "console", "pageerror", "dialog":
            page.on(event, faults.append)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def lines(page):
    return [int(text.split(":")[1]) for text in page.locator(".place:visible").all_text_contents()]


def test_findings_come_first_and_the_first_is_open(opened, report):
    page = opened(report)
    assert lines(page) == [1, 2, 6, 9, 10, 7, 3, 4, 5, 8]
    assert page.locator("#funnel .count").all_inner_texts() == ["3", "1", "1", "1", "1", "1", "2"]
    assert page.locator(".node:visible b").all_inner_texts() == ["ushr", "x", "0", "0"]
    assert "this entry matches no rule" in page.locator("#remarks").text_content()


def test_filters_combine(opened, report):
    page = opened(report)
    page.get_by_role("checkbox", name="wrong").check()
    assert lines(page) == [1, 9, 7]
    page.get_by_label("Status").select_option("failing")
    assert lines(page) == [1, 9]
    page.get_by_role("searchbox").fill("FABS rules.py")
    assert (lines(page), page.locator("#shown").inner_text()) == ([9], "1 of 10")
    page.keyboard.press("Escape")
    assert len(lines(page)) == 10
    page.get_by_label("Status").select_option("noted")
    assert 8 in lines(page)
    assert 3 not in lines(page)


def test_filter_by_pass(opened, report):
    report["rules"][2]["pass"] = "late"
    page = opened(report)
    page.get_by_label("File and pass").select_option(label="rules.py (late)")
    assert lines(page) == [3]


def test_the_keyboard_alone_reaches_a_lowerings_counterexample(opened, report):
    page = opened(report)
    page.keyboard.type("/'f")
    for key in "Enter", "j", "j", "j", "j", "k", "Enter":
        page.keyboard.press(key)
    assert lines(page) == [2, 9, 4, 5, 8]
    assert page.locator(".node:visible b").all_inner_texts() == ["fdiv", "a", "b", "fmul", "a", "frcp", "b"]


def test_a_link_opens_trees_side_by_side_with_floats_split(opened, report):
    page = opened(report, f"#rule-{report['rules'][8]['id']}")
    finding = page.locator("details:target")
    left, right = (figure.bounding_box() for figure in finding.locator("figure").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    assert finding.locator(".differs b").all_inner_texts() == ["1.0", "2.0"]
    assert finding.locator(".differs .exponent").all_inner_texts() == ["7f", "80"]
    cells = finding.locator(".bits td").all_inner_texts()
    assert [cell.strip() for cell in cells] == ["0", "01111111", "0" * 23, "1.0", "0", "10000000", "0" * 23, "2.0"]
    assert finding.locator("mark").count() == 16


@pytest.mark.parametrize(("scheme", "starts_dark"), [("light", False), ("dark", True)])
def test_the_theme_follows_the_system_until_switched(opened, report, scheme, starts_dark):
    page = opened(report, color_scheme=scheme)
    is_dark = "() => getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"
    assert page.evaluate(is_dark) == starts_dark
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate(is_dark) != starts_dark


def test_outside_text_stays_text(opened, odd_report, odd_text):
    page = opened(odd_report)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    for selector in ".node b", "pre", ".headline":
        assert page.locator(selector).first.text_content() == printable(odd_text)


def test_it_reads_without_scripts_and_on_a_phone(opened, report):
    page = opened(report, java_script_enabled=False, viewport={"width": 400, "height": 800})
    assert len(lines(page)) == 10
    assert page.evaluate("() => document.documentElement.scrollWidth") == 400


def test_4000_rules_are_laid_out_a_page_at_a_time(opened, run):
    page = opened(document(Run(run.results[1:4] * 1333 + run.results[7:8])))
    assert (len(lines(page)), page.locator("#shown").inner_text()) == (250, "4,000 of 4,000")
    page.locator("#more").click()
    assert len(lines(page)) == 500
    page.locator("#search").fill("fneg")
    assert lines(page) == [8]
