"""Who the browser's cookie says is signed in, and whether their studios require more of them."""

from flask import abort, g, redirect, request, url_for
from flask import session as cookie

from engine.models import User
from engine.services.accounts.second_factor import requiring
from engine.services.accounts.sign_ins import Browser, signed_in_user
from webapp.extensions import session


def this_browser() -> Browser:
    return Browser(request.user_agent.string, request.remote_addr)


def current_user() -> User | None:
    return signed_in_user(session(), cookie["sign_in"], this_browser()) if "sign_in" in cookie else None


def enforce_second_factor() -> None:
    """Leads someone without a second factor to its set-up, if the studio requires one.

    On the operator's pages, which are about every studio, it is enough that one of theirs does.
    """
    if g.user.has_second_factor:
        return
    if names := requiring([(g.studio, g.role)] if "role" in g else g.studios):
        if request.method == "GET" and "HX-Request" not in request.headers:
            abort(redirect(url_for("two_step.show"), 303))
        g.pop("role", None)  # or the refusal would be drawn with the studio's sidebar
        abort(
            403, f"Two-step sign-in is now required at {names}. Turn it on under Your account, in a new tab."
        )
