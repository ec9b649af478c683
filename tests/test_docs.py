"""The docs name only tests and pages that exist."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *(CHECKOUT / "docs").glob("*.md")]


def test_each_guarantee_names_a_real_test():
    cited = set(re.findall(r"`(test_\w+)`", (CHECKOUT / "docs" / "guarantees.md").read_text()))
    written = {
        name
        for path in CHECKOUT.glob("tests/**/test_*.py")
        for name in re.findall(r"def (test_\w+)", path.read_text())
    }
    assert cited
    assert cited <= written


def test_links_lead_somewhere_and_both_indexes_list_every_page():
    links = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\(([\w./-]+\.(?:md|png))[#)]", page.read_text())
        }
        for page in PAGES
    }
    assert [str(target) for targets in links.values() for target in targets if not target.exists()] == []
    assert {page.resolve() for page in PAGES[1:]} <= links[PAGES[0]]
    index = (CHECKOUT / "docs" / "README.md").resolve()
    assert {page.resolve() for page in PAGES[1:]} - {index} <= links[CHECKOUT / "docs" / "README.md"]


def test_links_to_sections_find_their_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]+\.md)?#([\w-]+)\)", page.read_text())
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert broken == []
