"""What to turn on next: the recipes that are not live, by what they would have done."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from engine.core import utcnow
from engine.simulation.suggestions.jobs import request_search
from engine.simulation.suggestions.reading import idle_copies, suggestions_of
from webapp import access
from webapp.extensions import session
from webapp.responses import done

# No workflow's key starts with a hyphen.
blueprint = access.studio_blueprint("suggestions", __name__, "/workflows/-/suggestions")


@blueprint.get("")
@access.admin
def index() -> ResponseReturnValue:
    suggestions = suggestions_of(session())
    copies = idle_copies(session(), suggestions.found)
    return render_template("suggestions/index.html", suggestions=suggestions, copies=copies)


@blueprint.post("")
@access.admin
def search() -> ResponseReturnValue:
    request_search(session(), access.actor(), utcnow())
    return done("Looking through your history.", url_for(".index"))
