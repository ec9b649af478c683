"""A studio's team and its open invitations."""

from collections.abc import Sequence
from functools import partial
from uuid import UUID

from flask import g, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import EmailField, RadioField, SelectChoice, SelectMultipleField
from wtforms.widgets import CheckboxInput

from engine.core import Invalid, utcnow
from engine.services.accounts import invitations
from engine.services.accounts.staff_locations import (
    limit_in_words,
    limits_of_team,
    location_label,
    set_locations,
)
from engine.services.accounts.team import ROLES, at_least, change_role, team_of, teammate
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.pages.accounts.sign_in import limit_attempts
from webapp.responses import done

blueprint = access.studio_blueprint("team", __name__, "/settings/team")

INVITATIONS_PER_WINDOW = 50
ROLE_HINTS = {
    "staff": "Sees members and workflows, takes tasks, and steps in on journeys. Can be limited to locations.",
    "admin": "Also edits workflows and settings, and invites staff and admins.",
    "owner": "Also adds and removes owners, and can require two-step sign-in.",
}


class StaffLocationsForm(Form):
    locations = SelectMultipleField(
        "Limit to locations",
        description="For staff. With none ticked, they see every location.",
        option_widget=CheckboxInput(),
        validate_choice=False,
    )

    def offer(self, held: Sequence[str] = ()) -> None:
        """Offers the saved locations, and any deleted one that the person still has."""
        keys = dict.fromkeys([*definitions_of(session()).locations, *held])
        self.locations.choices = [SelectChoice(key, location_label(session(), key)) for key in keys]


class InviteForm(StaffLocationsForm):
    email = text_field("Email", required=True, longest=254, kind=EmailField)
    role = RadioField(
        "Role",
        choices=lambda: [SelectChoice(role, role.capitalize()) for role in ROLES if access.can(role)],
        default="staff",
    )


@blueprint.route("", methods=["GET", "POST"])
@access.admin
def index() -> ResponseReturnValue:
    form, to_pass_on = InviteForm(), None
    if form.validate_on_submit():
        email, role, keys = form.data["email"], form.role.data, form.locations.data or []
        limit_attempts("invitation", g.user.email, INVITATIONS_PER_WINDOW)
        with form.showing_refusals():
            to_pass_on = invitations.invite_by_email(session(), g.studio, email, role, g.user, g.role, keys)
            access.audit(f"Invited {email} as {role}" + f" at {limit_in_words(session(), keys)}" * bool(keys))
            if not to_pass_on:
                return done(f"Invited {email}. The email is queued.", request.path)
            session().commit()
            form = InviteForm(formdata=None)
    form.offer()
    return form.render(
        "settings/team.html",
        team=team_of(session()),
        invitations=invitations.open_invitations(session()),
        limits=limits_of_team(session()),
        in_words=partial(limit_in_words, session()),
        to_pass_on=to_pass_on,
        role_hints=ROLE_HINTS,
        now=utcnow(),
    )


@blueprint.post("/<uuid:user_id>/role")
@access.admin
def set_role(user_id: UUID) -> ResponseReturnValue:
    user, role = teammate(session(), user_id), request.form["role"]
    if role not in ROLES:
        raise Invalid.at("/role", "Choose staff, admin or owner.")
    change_role(session(), user.id, role, by_role=g.role)
    access.audit(f"Changed the role of {user.name} ({user.email}) to {role}")
    stepped_down = user is g.user and not at_least(role, "admin")
    return done(f"{user.name}’s role is now {role}.", url_for("sign_in.start" if stepped_down else ".index"))


@blueprint.route("/<uuid:user_id>/locations", methods=["GET", "POST"])
@access.admin
def locations(user_id: UUID) -> ResponseReturnValue:
    user, held = teammate(session(), user_id), limits_of_team(session()).get(user_id, [])
    form = StaffLocationsForm(data={"locations": held})
    form.offer(held)
    form.locations.data = sorted(form.locations.data or [])  # the order of the boxes is no change
    if form.validate_on_submit():
        with form.showing_refusals():
            set_locations(session(), user.id, form.locations.data)
            places = limit_in_words(session(), form.locations.data)
            access.audit(f"Gave {user.name} ({user.email}) access to {places}")
            return done(f"{user.name} now sees {places}.", url_for(".index"))
    return form.render("settings/team_locations.html", user=user, now_has=limit_in_words(session(), held))


@blueprint.post("/<uuid:user_id>/remove")
@access.admin
def remove(user_id: UUID) -> ResponseReturnValue:
    user = teammate(session(), user_id)
    change_role(session(), user.id, None, by_role=g.role)
    access.audit(f"Removed {user.name} ({user.email}) from the team")
    return done(
        f"{user.name} is no longer on the team.", url_for("sign_in.start" if user is g.user else ".index")
    )


@blueprint.post("/invitations/<uuid:invitation_id>/withdraw")
@access.admin
def withdraw(invitation_id: UUID) -> ResponseReturnValue:
    invitation = invitations.withdraw(session(), invitation_id, g.role)
    access.audit(f"Withdrew the invitation for {invitation.email or 'whoever had its link'}")
    return done("The invitation’s link no longer works.", url_for(".index"))
