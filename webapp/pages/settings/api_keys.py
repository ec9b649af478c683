"""The keys with which other systems send a studio's events."""

from uuid import UUID

from flask import url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectChoice, SelectMultipleField
from wtforms.widgets import CheckboxInput

from engine.core import listed
from engine.core.settings import link_to
from engine.services.accounts.api_keys import create_api_key, revoke_api_key, working_api_keys
from engine.services.accounts.key_scopes import KeyScope, without_included
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.responses import done

blueprint = access.studio_blueprint("api_keys", __name__, "/settings/api-keys")

# Each scope's label and explanation, narrowest first.
SCOPE_WORDS: dict[str, tuple[str, str]] = {
    KeyScope.EVENTS: (
        "Send events",
        "All that a booking system needs. Events update members and start workflows. It can read nothing.",
    ),
    KeyScope.FIGURES: ("Read figures", "For a dashboard: totals and results, with no member’s details."),
    KeyScope.READ_MEMBERS: (
        "Read members",
        "For a spreadsheet or a CRM: their details, history, classes and tasks.",
    ),
    KeyScope.CHANGE_MEMBERS: (
        "Read and change members",
        "Also edits details, tags, consent, attendance and tasks, and enters a member into a workflow.",
    ),
    KeyScope.MESSAGES: (
        "Read, change and message members",
        "Also reads their messages, and writes to a member or a class.",
    ),
    KeyScope.ALL: (
        "Do everything",
        "Also sends campaigns, erases members, and changes workflows and settings. Few systems need this.",
    ),
}


class KeyForm(Form):
    name = text_field("What will use it?", required=True, longest=100)
    scopes = SelectMultipleField(
        "What may it do?",
        choices=[SelectChoice(str(scope), label) for scope, (label, _) in SCOPE_WORDS.items()],
        default=[KeyScope.EVENTS.value],
        option_widget=CheckboxInput(),
    )


@blueprint.route("", methods=["GET", "POST"])
@access.admin
def index() -> ResponseReturnValue:
    form, secret = KeyForm(), None
    if form.validate_on_submit():
        with form.showing_refusals():
            secret = create_api_key(session(), form.data["name"], access.actor(), form.data["scopes"])
            may = listed(
                [SCOPE_WORDS[scope][0].lower() for scope in without_included(form.data["scopes"])], "and"
            )
            access.audit(f"Created the API key “{form.name.data}”, which may {may}")
            session().commit()
            form = KeyForm(formdata=None)
    keys = working_api_keys(session())
    return form.render(
        "settings/api_keys.html",
        keys=keys,
        secret=secret,
        scope_words=SCOPE_WORDS,
        api_url=link_to("/api/v1"),
    )


@blueprint.post("/<uuid:api_key_id>/revoke")
@access.admin
def revoke(api_key_id: UUID) -> ResponseReturnValue:
    key = revoke_api_key(session(), api_key_id)
    access.audit(f"Revoked the API key “{key.name}”")
    return done(f"“{key.name}” no longer works.", url_for(".index"))
