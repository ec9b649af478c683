"""A person's own two-step sign-in: setting it up, recovery codes, and turning it off."""

import segno
from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue

from engine.channels.credentials import decrypt, encrypt
from engine.services.accounts import second_factor
from engine.services.accounts.demo_account import is_demo_account
from webapp import access
from webapp.extensions import session
from webapp.pages.accounts.sign_in import CodeForm, PasswordForm
from webapp.responses import done

blueprint = Blueprint("two_step", __name__, url_prefix="/account/two-step")


@blueprint.route("", methods=["GET", "POST"])
@access.signed_in
def show() -> ResponseReturnValue:
    form = PasswordForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            form.confirm()
            return _change(request.form.get("change"))
    return form.render(
        "accounts/two_step.html",
        required_at=second_factor.requiring(g.studios),
        is_unreadable=second_factor.is_unreadable(g.user),
        is_demo=is_demo_account(session(), g.user),
    )


def _change(change: str | None) -> ResponseReturnValue:
    if change == "turn_off":
        second_factor.turn_off(session(), g.user)
        return done("Two-step sign-in is off.", url_for(".show"))
    if change == "new_codes":
        return _show_once(second_factor.renew_recovery_codes(session(), g.user))
    # In the cookie, so that the page survives a phone's switch to the app and back.
    cookie["new_factor"] = encrypt(second_factor.begin_setup(session(), g.user))
    session().commit()
    return redirect(url_for(".set_up"), 303)


@blueprint.route("/set-up", methods=["GET", "POST"])
@access.signed_in
def set_up() -> ResponseReturnValue:
    secret = decrypt(cookie.get("new_factor", ""))
    if not (secret and second_factor.is_setting_up(session(), g.user, secret)):
        if cookie.pop("new_factor", None):
            flash("That set-up has expired. Start again, and remove its entry from your app.", "error")
        return redirect(url_for(".show"), 303)
    form = CodeForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            codes = second_factor.finish_setup(
                session(), g.user, secret, form.data["code"], cookie["sign_in"]
            )
            del cookie["new_factor"]
            return _show_once(codes)
    link = second_factor.app_link(g.user, secret)
    qr_code = segno.make(link).svg_data_uri(light="white", omitsize=True)
    return form.render("accounts/two_step_setup.html", secret=secret, link=link, qr_code=qr_code)


def _show_once(codes: list[str]) -> str:
    session().commit()
    return render_template("accounts/recovery_codes.html", codes=codes)
