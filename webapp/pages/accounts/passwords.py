"""Resetting a forgotten password."""

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import EmailField

from engine.delivery.restored import sending_is_held
from engine.services.accounts.mail import RESET_HOURS, has_mail_server, queue_reset_link
from engine.services.accounts.second_factor import check_code
from engine.services.accounts.tokens import Purpose
from engine.services.accounts.users import check_new_password, reset_password, token_holder
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.pages.accounts.sign_in import (
    CodeForm,
    forgive_attempts,
    limit_attempts,
    new_password_field,
    sign_in,
)
from webapp.responses import done

blueprint = Blueprint("passwords", __name__)

LINKS_PER_WINDOW = 3


class ForgotForm(Form):
    email = text_field("Email", required=True, longest=254, kind=EmailField)


class ResetForm(Form):
    password = new_password_field("New password")


class ResetWithCodeForm(ResetForm, CodeForm):
    """Someone who can only read the person's email must neither get in nor change the password."""


@blueprint.route("/forgot-password", methods=["GET", "POST"])
@access.visitor
def forgot() -> ResponseReturnValue:
    form, can_mail = ForgotForm(), has_mail_server() and not sending_is_held(session())
    if not (can_mail and form.validate_on_submit()):
        return form.render("accounts/forgot_password.html", can_mail=can_mail)
    email = form.data["email"]
    limit_attempts("reset", email, LINKS_PER_WINDOW)
    queue_reset_link(session(), email)
    session().commit()
    return render_template("accounts/reset_sent.html", email=email, hours=RESET_HOURS)


@blueprint.route("/reset/<token>", methods=["GET", "POST"])
@access.visitor
def reset(token: str) -> ResponseReturnValue:
    user = token_holder(session(), Purpose.RESET, token)
    if user is None:
        abort(410, "It was used or has expired. Ask for a new one from the sign-in page.")
    form = ResetWithCodeForm() if user.has_second_factor else ResetForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            check_new_password(form.data["password"])  # first, so that it costs no attempt at a code
            if user.has_second_factor:
                check_code(session(), user, form.data["code"])
            reset_password(session(), user, token, form.data["password"])
            forgive_attempts("password", user.email)
            sign_in(user)
            return done("Your password is changed.", url_for("sign_in.start"))
    return form.render("accounts/reset_password.html", user=user)
