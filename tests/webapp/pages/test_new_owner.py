"""What an owner meets on their first day."""

from playwright.sync_api import expect

from tests.support.desk import words


def test_a_new_studios_currency_follows_its_zone_until_it_is_chosen(session, owner, open_page):
    owner.user.is_operator = True
    session.commit()
    try:
        page = open_page(owner, timezone_id="Europe/London")
        page.goto("/operator/studios/new")
        zone, currency = page.get_by_label("Time zone"), page.get_by_label("Currency")
        expect(currency).to_have_value("GBP")
        zone.select_option("Europe/Berlin")
        expect(currency).to_have_value("EUR")
        currency.select_option("CHF")
        zone.select_option("Europe/Paris")
        page.get_by_label("Studio name").fill("Flow")
        page.locator("[name=email]").fill("nobody@nowhere")
        page.get_by_role("button", name="Create studio").click()
        expect(page.locator("[name=email]")).to_have_attribute("aria-invalid", "true")
        assert (zone.input_value(), currency.input_value()) == ("Europe/Paris", "CHF")
    finally:
        owner.user.is_operator = False
        session.commit()


def test_an_empty_inbox_says_that_texts_need_a_provider(owner):
    assert "set up Twilio" in words(owner.page("/conversations").main)
