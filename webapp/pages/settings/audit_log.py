"""Who changed what."""

from flask import render_template
from sqlalchemy import select

from engine.models.accounts import AuditEntry
from webapp import access
from webapp.paging import paginate

blueprint = access.studio_blueprint("audit_log", __name__, "/settings/audit-log")


@blueprint.get("")
@access.admin
def index() -> str:
    return render_template("settings/audit_log.html", entries=paginate(select(AuditEntry), AuditEntry.id))
