"""What an owner decides about the team's two-step sign-in."""

from uuid import UUID

from flask import g, request, url_for
from flask.typing import ResponseReturnValue

from engine.services.accounts import second_factor
from engine.services.accounts.team import team_of, teammate
from webapp import access
from webapp.extensions import session
from webapp.pages.accounts.sign_in import PasswordForm
from webapp.responses import done

blueprint = access.studio_blueprint("team_two_step", __name__, "/settings/team")


@blueprint.route("/two-step", methods=["GET", "POST"])
@access.owner
def require() -> ResponseReturnValue:
    form, is_required = PasswordForm(), request.form.get("required") == "yes"
    if form.validate_on_submit():
        with form.showing_refusals():
            form.confirm()
            second_factor.require_of_team(g.studio, g.user, is_required)
            access.audit(f"{'Required' if is_required else 'Stopped requiring'} two-step sign-in of the team")
            return done(
                f"Two-step sign-in is now {'required' if is_required else 'optional'}.", url_for("team.index")
            )
    without = [user for user, _ in team_of(session()) if not user.has_second_factor]
    return form.render("settings/team_two_step.html", without=without)


@blueprint.route("/<uuid:user_id>/two-step", methods=["GET", "POST"])
@access.owner
def reset(user_id: UUID) -> ResponseReturnValue:
    user, form = teammate(session(), user_id), PasswordForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            form.confirm()
            second_factor.remove_teammates_factor(session(), user, g.user)
            return done(f"{user.name} can now sign in with their password alone.", url_for("team.index"))
    obstacle = second_factor.why_owner_cannot_remove(session(), user, g.user)
    return form.render("settings/team_two_step_reset.html", user=user, obstacle=obstacle)
