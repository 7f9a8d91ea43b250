"""The manual as `make docs` builds it, in a browser."""

import re

import pytest

from tests.helpers import CHECKOUT, browser_page

SITE = CHECKOUT / "site"
pytestmark = pytest.mark.site
OVERFLOWING = """[...document.querySelectorAll('.md-typeset table')]
    .filter(table => table.offsetWidth > table.closest('article').offsetWidth + 1)
    .map(table => table.rows[0].innerText)"""


def pages_with(text):
    found = [path for path in sorted(SITE.rglob("*.html")) if text in path.read_text()]
    assert found, "Run `make docs`."
    return found


def test_no_table_overflows_a_laptop():
    overflowing = {}
    with browser_page(width=1300) as page:
        for path in pages_with("<table"):
            page.goto(path.as_uri())
            if headings := page.evaluate(OVERFLOWING):
                overflowing[path.name] = headings
    assert overflowing == {}


def test_on_a_phone_all_that_names_a_row_stays_in_view():
    with browser_page(width=390) as page:
        page.goto((SITE / "results/reference/tables/table-4.5.html").as_uri())
        page.evaluate("document.querySelector('.md-typeset__scrollwrap').scrollLeft = 2000")
        name, second = page.locator("td").all()[:2]
        assert 0 <= name.bounding_box()["x"] < 30
        assert second.bounding_box()["x"] < 0
        shown = name.evaluate("cell => getComputedStyle(cell, '::after').content")
        assert shown == f'"{second.inner_text()}"'


def test_every_figure_has_its_caption():
    for path in pages_with("<img alt"):
        text = path.read_text()
        assert len(re.findall(r"<figcaption>\w", text)) == text.count("<img alt"), path.name


def test_an_escaped_sign_is_shown_as_itself():
    text = (SITE / "results/reference/tables/claims.html").read_text()
    assert "&lt; 0" in text
    assert "\\&lt;" not in text


def test_the_reference_lists_every_table_and_figure():
    reference = CHECKOUT / "results/reference"
    listed = set(re.findall(r"\]\((\w+/.*?)\)", (reference / "ARCHIVE.md").read_text()))
    files = [*reference.glob("tables/*.md"), *reference.glob("figures/*")]
    assert listed == {str(path.relative_to(reference)) for path in files}
