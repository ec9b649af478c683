"""The fragments that the condition builder and the composer ask for, on any page."""

from flask import Response, abort, g, render_template, request
from flask.typing import ResponseReturnValue

from engine.conditions.queries import count_members
from engine.conditions.syntax import comparisons_in
from engine.content.layout import PREVIEW_POLICY
from engine.core import Invalid, converted, utcnow
from engine.delivery.direct_send import send_test
from engine.delivery.pending_tests import PendingTest
from engine.services.accounts import throttle
from engine.services.previews import count_without_coordinates
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.pages.editor.composer.widget import Composer
from webapp.pages.editor.conditions.field import standalone_condition_field
from webapp.pages.editor.inputs import plain_json
from webapp.responses import toast

blueprint = access.studio_blueprint("builders", __name__, "/builders")

TESTS_PER_WINDOW = 20


@blueprint.post("/condition")
@access.admin
def condition() -> ResponseReturnValue:
    return standalone_condition_field(request.args["name"], request.args["label"], None, request.form)()


@blueprint.post("/count")
@access.admin
def count() -> ResponseReturnValue:
    counted = plain_json(request.form["counted"])
    matching = count_members(session(), counted, definitions_of(session()), utcnow())
    has_distance = any(each["operator"] == "within_distance" for each in comparisons_in(counted))
    no_coordinates = count_without_coordinates(session()) if has_distance else None
    return render_template("editor/count.html", count=matching, no_coordinates=no_coordinates)


@blueprint.post("/composer")
@access.admin
def composer() -> ResponseReturnValue:
    return Composer.posted().__html__()


@blueprint.get("/email-frame")
@access.admin
def email_frame() -> Response:
    """An empty page that a script writes a preview into, under the policy that an email's styles need."""
    page = '<!doctype html><html lang="en"><title>Preview</title></html>'
    return Response(page, headers={"Content-Security-Policy": PREVIEW_POLICY})


@blueprint.post("/test")
@access.admin
def send_test_message() -> ResponseReturnValue:
    return send_test_of(Composer.posted())


def send_test_of(message: Composer) -> ResponseReturnValue:
    if not (channel := message.channel):
        abort(400, "That kind of message cannot be tested.")
    address = channel.address_of_user(g.user) or request.form.get("preview.address", "").strip()
    if not address:
        raise Invalid.at("/address", "Say where to send the test.")
    subject, body = converted("/body", message.written)
    allowed = throttle.attempt(session(), f"test message {g.user.id}", TESTS_PER_WINDOW)
    session().commit()
    if not allowed:
        abort(429, "That is a lot of tests. Try again in 15 minutes.")
    try:
        subject = subject and f"[Test] {subject}"
        sender_name, marketing = message.recipient.sender_name, not message.preview_scope.is_service
        send_test(session(), channel.key, address, subject, body, sender_name, marketing=marketing)
    except PendingTest as pending:
        return "", 204, toast(str(pending))
    return "", 204, toast(f"Sent a test to {address}.")
