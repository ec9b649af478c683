"""The two ways to get an account: the first-studio link and an invitation."""

from flask import Blueprint, abort, g
from flask.typing import ResponseReturnValue
from wtforms import EmailField, SelectChoice, SelectField

from engine.core.currencies import currency_of
from engine.models import Studio, User, get_row, scope_to
from engine.services.accounts import invitations
from engine.services.accounts.demo_account import is_demo_account
from engine.services.accounts.studios import (
    appoint_first_operator,
    country_of,
    create_studio,
    free_slug,
    may_set_up,
)
from engine.services.accounts.team import add_teammate
from engine.services.accounts.users import create_user, find_user
from webapp import access
from webapp.choices import currency_choices, time_zone_choices
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.pages.accounts.sign_in import home_of, new_password_field, sign_in
from webapp.responses import done

blueprint = Blueprint("joining", __name__)


class NewAccountForm(Form):
    name = text_field("Your name", required=True, longest=100)
    email = text_field("Email", required=True, longest=254, kind=EmailField)
    password = new_password_field("Choose a password")

    def create_user(self) -> User:
        return create_user(session(), self.data["email"], self.data["name"], self.data["password"])


def _zones_with_currencies() -> list[SelectChoice]:
    return [
        SelectChoice(
            zone.value, zone.label, {"data-currency": currency_of(country_of(zone.value) or "") or ""}
        )
        for zone in time_zone_choices()
    ]


class NewStudioForm(Form):
    studio = text_field("Studio name", required=True, longest=100)
    address = text_field(
        "Postal address",
        longest=500,
        description="Marketing email must show it, and waits until there is one.",
    )
    timezone = SelectField("Time zone", choices=_zones_with_currencies, default="America/New_York")
    currency = SelectField("Currency", choices=currency_choices, default="USD")

    def create_studio(self) -> Studio:
        name, slug = self.data["studio"], free_slug(session(), self.data["studio"])
        return create_studio(
            session(),
            slug,
            self.timezone.data,
            name=name,
            address=self.address.data,
            currency=self.currency.data,
        )


class FirstStudioForm(NewStudioForm, NewAccountForm):
    pass


@blueprint.route("/setup/<token>", methods=["GET", "POST"])
@access.visitor
def first_studio(token: str) -> ResponseReturnValue:
    if not may_set_up(session(), token):
        abort(
            410,
            "It has expired, or a studio exists already. Sign in, or use your invitation. With no studio yet, "
            "restart Regulars for a new link.",
        )
    form = FirstStudioForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            studio, user = form.create_studio(), form.create_user()
            add_teammate(session(), user, "owner")
            return _welcome(user, studio, "owner")
    return form.render("accounts/first_studio.html")


@blueprint.route("/invitation/<token>", methods=["GET", "POST"])
@access.visitor
def invitation(token: str) -> ResponseReturnValue:
    invitation = invitations.find_invitation(session(), token)
    if invitation is None:
        abort(410, "The invitation was used, was withdrawn or has expired. Ask the studio for a new one.")
    scope_to(session(), invitation.studio_id)
    studio = get_row(session(), Studio, id=invitation.studio_id)
    user = g.user if g.user and invitation.email in (None, g.user.email) else None
    if is_demo_account(session(), user):
        user = None  # or everyone who tries the demo would be on this team
    must_sign_in = not user and invitation.email and find_user(session(), invitation.email)
    form = Form() if user else NewAccountForm(email=invitation.email)
    if not must_sign_in and form.validate_on_submit():
        with form.showing_refusals():
            joiner = user or form.create_user()
            invitations.accept(session(), invitation, joiner)
            return _welcome(joiner, studio, invitation.role)
    return form.render(
        "accounts/invitation.html", invitation=invitation, studio=studio, user=user, must_sign_in=must_sign_in
    )


def _welcome(user: User, studio: Studio, role: str) -> ResponseReturnValue:
    if user is not g.user:
        appoint_first_operator(session(), user, studio)
    g.user = user
    access.audit(f"Joined the team as {role}")
    sign_in(user)
    return done(f"Welcome to {studio.name}.", home_of(studio.slug))
