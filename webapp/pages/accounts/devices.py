"""The browsers in which a person is signed in."""

from flask import Blueprint, g, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue

from engine.services.accounts.demo_account import is_demo_account
from engine.services.accounts.sign_ins import end_other_sign_ins, end_sign_in, sign_ins_of, started_at
from webapp import access
from webapp.extensions import session
from webapp.responses import done

blueprint = Blueprint("devices", __name__, url_prefix="/account/devices")


@blueprint.get("")
@access.signed_in
def index() -> str:
    return render_template(
        "accounts/devices.html",
        sign_ins=sign_ins_of(session(), g.user, cookie["sign_in"]),
        started_at=started_at,
        is_demo=is_demo_account(session(), g.user),
    )


@blueprint.post("/sign-out")
@access.signed_in
def sign_out() -> ResponseReturnValue:
    end_sign_in(session(), g.user, request.form["digest"])
    return done("That device is signed out.", url_for(".index"))


@blueprint.post("/sign-out-others")
@access.signed_in
def sign_out_others() -> ResponseReturnValue:
    end_other_sign_ins(session(), g.user, cookie["sign_in"])
    return done("Every other device is signed out.", url_for(".index"))
