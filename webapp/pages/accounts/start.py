"""Where a signed-in person lands."""

from flask import Blueprint, g, redirect, render_template, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue

from webapp import access

blueprint = Blueprint("start", __name__)


@blueprint.get("/")
@access.visitor
def index() -> ResponseReturnValue:
    if g.user is None:
        return redirect(url_for("sign_in.form"))
    slugs = [studio.slug for studio, _ in g.studios]
    if not slugs:
        return render_template("accounts/no_studio.html")
    return redirect(home_of(cookie["studio"] if cookie.get("studio") in slugs else slugs[0]))


def home_of(slug: str) -> str:
    return f"/s/{slug}/"
