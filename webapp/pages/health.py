"""For load balancers and monitors. No sign-in."""

from apiflask import APIBlueprint
from sqlalchemy import text

from webapp import access
from webapp.extensions import session

blueprint = APIBlueprint("health", __name__, enable_openapi=False)


@blueprint.get("/healthz")
@access.public
def healthz() -> dict[str, str]:
    session().execute(text("SELECT 1"))
    return {"status": "ok"}
