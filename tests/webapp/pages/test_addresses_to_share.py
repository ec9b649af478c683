"""An address that is shown for others to use says so if they cannot reach it."""

from tests.support.desk import words
from tests.support.page_editors import save_form


def test_forms_and_hooks_warn_of_an_address_that_is_not_public(owner, configure):
    save_form(owner)
    added = owner.post(owner.home + "/connections/new.webhook", data={"name": "Desk"})
    assert added.status_code == 303
    for url, is_warned in (
        ("http://127.0.0.1:8000", True),
        ("http://desk.lan", True),
        ("https://example.com", False),
    ):
        configure(public_url=url)
        for path in ("/forms/offer/edit", "/settings/providers/twilio", "/connections/desk"):
            assert ("Nobody on the internet can reach" in words(owner.page(path).main)) == is_warned, path
