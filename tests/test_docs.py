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


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\(([\w./-]+\.(?:md|png))[#)]", page.read_text())
        }
        for page in PAGES
    }
    assert [str(target) for targets in links.values() for target in targets if not target.exists()] == []
    assert {page.resolve() for page in PAGES[1:]} <= links[PAGES[0]]
