"""A person's own name, address and password."""

from flask import Blueprint, g, request
from flask.typing import ResponseReturnValue
from wtforms import EmailField, PasswordField

from engine.services.accounts.demo_account import refuse_for_demo
from engine.services.accounts.users import change_email, set_password
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.pages.accounts.sign_in import PASSWORD_HINT, confirm_password, sign_in
from webapp.responses import done

blueprint = Blueprint("account", __name__)


class AccountForm(Form):
    name = text_field("Name", required=True, longest=100)
    email = text_field("Email", required=True, longest=254, kind=EmailField)
    password = PasswordField("New password", description=f"{PASSWORD_HINT} Signs you out on other devices.")
    current = PasswordField("Current password", description="Needed to change your email or password.")


@blueprint.route("/account", methods=["GET", "POST"])
@access.signed_in
def edit() -> ResponseReturnValue:
    form = AccountForm(obj=g.user)
    if form.validate_on_submit():
        with form.showing_refusals():
            moved = form.data["email"].lower() != g.user.email
            if moved or form.password.data:
                refuse_for_demo(session(), g.user, "change its email or password")
                confirm_password(form.current.data or "", "/current")
            if moved:
                change_email(session(), g.user, form.data["email"])
            if form.password.data:
                set_password(session(), g.user, form.password.data)
                sign_in(g.user)
            g.user.name = form.name.data
            return done("Saved.", request.path)
    return form.render("accounts/account.html")
