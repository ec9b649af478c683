"""The Retention page, and what counts as the intro offer. In the code, "retention" is the deleting of old data."""

import re

from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import IntegerField, TextAreaField
from wtforms.validators import InputRequired

from engine.reports.figures.intro_offer import save_intro_offer
from engine.reports.figures.storing import figures_of
from engine.workflows.recipes.intro_words import intro_offer_of
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.responses import done

blueprint = access.studio_blueprint("loyalty", __name__, "/retention")


class IntroOfferForm(Form):
    words = text_field(
        "Words in the name of your intro offer",
        required=True,
        longest=4000,
        kind=TextAreaField,
        description="With commas between them. An order, a pack or a membership with any of them is the offer.",
    )
    conversion_words = text_field(
        "Words in the names of memberships and packs",
        longest=4000,
        kind=TextAreaField,
        description="Any other membership or pack converts someone. So does an order with one of these words.",
    )
    days = IntegerField("Days to convert in", [InputRequired()], description="From the day of the purchase.")


@blueprint.get("")
@access.staff
def show() -> str:
    return render_template("reports/loyalty.html", figures=figures_of(session()))


@blueprint.route("/intro-offer", methods=["GET", "POST"])
@access.admin
def intro_offer() -> ResponseReturnValue:
    offer = intro_offer_of(session())
    lists = {name: ", ".join(getattr(offer, name)) for name in ("words", "conversion_words")}
    form = IntroOfferForm(data={**lists, "days": offer.days})
    if form.validate_on_submit():
        with form.showing_refusals():
            words, conversion_words = (re.split(r"[,\n]", form.data[name] or "") for name in lists)
            save_intro_offer(session(), words, conversion_words, form.data["days"])
            access.audit("Changed what counts as the intro offer")
            return done("Saved. The figures will follow within a minute.", url_for(".show"))
    return form.render("reports/intro_offer.html", figures=figures_of(session()))
