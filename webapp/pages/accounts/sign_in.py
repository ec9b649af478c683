"""Signing in and out, and where a signed-in person lands."""

import re

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue
from wtforms import EmailField, PasswordField, StringField
from wtforms.validators import InputRequired

from engine.core import Conflict, Invalid
from engine.models import User
from engine.services.accounts import throttle
from engine.services.accounts.demo_account import is_demo_account
from engine.services.accounts.second_factor import check_code
from engine.services.accounts.sign_ins import start_sign_in
from engine.services.accounts.tokens import Purpose, issue_token, spend_token
from engine.services.accounts.users import SHORTEST_PASSWORD, authenticate, find_user, token_holder
from webapp import access
from webapp.extensions import session
from webapp.forms import Form, text_field
from webapp.responses import done
from webapp.signed_in import this_browser

blueprint = Blueprint("sign_in", __name__)

TRIES_PER_ACCOUNT = 10
TRIES_PER_CLIENT = 100
PASSWORD_HINT = f"At least {SHORTEST_PASSWORD} characters."
RECOVERED = "That recovery code is now used up. If your phone is gone, move to a new one here."
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


def new_password_field(label: str) -> PasswordField:
    return PasswordField(label, [InputRequired("Fill this in.")], description=PASSWORD_HINT)


class SignInForm(Form):
    email = text_field("Email", required=True, longest=254, kind=EmailField)
    password = PasswordField("Password", [InputRequired("Fill this in.")])


class CodeForm(Form):
    code = StringField(
        "Code",
        [InputRequired("Fill this in.")],
        description="The 6 digits from your authenticator app, or one of your recovery codes.",
    )


class PasswordForm(Form):
    """Asks someone who is signed in for their password, before a change to how people sign in."""

    password = PasswordField("Your password", [InputRequired("Fill this in.")])

    def confirm(self) -> None:
        confirm_password(self.data["password"], "/password")


@blueprint.route("/sign-in", methods=["GET", "POST"])
@access.visitor
def form() -> ResponseReturnValue:
    form = SignInForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            user = check_password(form.data["email"], form.data["password"])
            if not user.has_second_factor:
                return _admit(user)
            cookie["awaiting_code"] = issue_token(session(), Purpose.AWAITING_CODE, user.id)
            session().commit()
            return redirect(url_for(".code", next=request.args.get("next")), 303)
    return form.render("accounts/sign_in.html")


@blueprint.route("/sign-in/code", methods=["GET", "POST"])
@access.visitor
def code() -> ResponseReturnValue:
    user = token_holder(session(), Purpose.AWAITING_CODE, cookie.get("awaiting_code", ""))
    if user is None:
        if cookie.pop("awaiting_code", None):
            flash("That sign-in has expired. Enter your password again.", "error")
        return redirect(url_for(".form", next=request.args.get("next")), 303)
    form = CodeForm()
    if form.validate_on_submit():
        with form.showing_refusals():
            is_recovery = check_code(session(), user, form.data["code"])
            if not spend_token(session(), cookie.pop("awaiting_code")):
                raise Conflict("That sign-in has expired. Enter your password again.")
            if is_recovery:
                sign_in(user)
                return done(RECOVERED, url_for("two_step.show"))
            return _admit(user)
    return form.render("accounts/code.html", user=user)


def _admit(user: User) -> ResponseReturnValue:
    sign_in(user)
    session().commit()
    wanted = request.args.get("next", "")
    return redirect(wanted if _OWN_PATH.fullmatch(wanted) else url_for("sign_in.start"), 303)


@blueprint.post("/sign-in/again")
@access.visitor
def again() -> ResponseReturnValue:
    """Signs in from the dialog over a page whose sign-in has expired."""
    user = check_password(request.form["email"], request.form["password"])
    if user.has_second_factor:
        if "code" not in request.form:  # it was turned on after the page was opened
            raise Conflict("Your account now needs a code too. Sign in in a new tab, then carry on here.")
        check_code(session(), user, request.form["code"])
    sign_in(user)
    session().commit()
    return "", 204


@blueprint.post("/sign-out")
@access.visitor
def sign_out() -> ResponseReturnValue:
    spend_token(session(), cookie.get("sign_in", ""))
    cookie.clear()
    return done("You’re signed out.", url_for(".form"))


def sign_in(user: User) -> None:
    """Signs the browser in. If the person has a second factor, it must have shown a code or be signed in already."""
    spend_token(session(), cookie.get("sign_in", ""))
    cookie["sign_in"] = start_sign_in(session(), user, this_browser())
    cookie.permanent = True


def check_password(email: str, password: str) -> User:
    # One visitor's wrong passwords must not keep the others out of the demo.
    is_shared = is_demo_account(session(), find_user(session(), email))
    account = f"{email.strip()} from {request.remote_addr}" if is_shared else email
    limit_attempts("password", account, TRIES_PER_ACCOUNT)
    user = authenticate(session(), email, password)
    if user is None:
        raise Invalid.at("", "That email and password don’t match an account.")
    forgive_attempts("password", account)
    session().commit()  # or a refusal of what follows would count a right password as a wrong one
    return user


def confirm_password(password: str, pointer: str) -> None:
    """Checks the password of whoever is signed in."""
    try:
        check_password(g.user.email, password)
    except Invalid:
        raise Invalid.at(pointer, "Enter the password you sign in with now.") from None


def limit_attempts(action: str, email: str, limit: int) -> None:
    """Refuses one attempt too many. It counts before judging, so that guesses sent at once all count."""
    allowed = throttle.attempt(session(), f"{action} from {request.remote_addr}", TRIES_PER_CLIENT)
    allowed = allowed and throttle.attempt(session(), _subject(action, email), limit)
    session().commit()
    if not allowed:
        abort(429, f"Too many attempts. Try again in {throttle.WINDOW.seconds // 60} minutes.")


def forgive_attempts(action: str, email: str) -> None:
    throttle.refund(session(), f"{action} from {request.remote_addr}")
    throttle.forgive(session(), _subject(action, email))


def _subject(action: str, email: str) -> str:
    return f"{action} for {email.strip().lower()}"


@blueprint.get("/")
@access.visitor
def start() -> ResponseReturnValue:
    if g.user is None:
        return redirect(url_for("sign_in.form"))
    slugs = [studio.slug for studio, _ in g.studios]
    if not slugs:
        return render_template("accounts/no_studio.html")
    return redirect(home_of(cookie["studio"] if cookie.get("studio") in slugs else slugs[0]))


def home_of(slug: str) -> str:
    return f"/s/{slug}/"
