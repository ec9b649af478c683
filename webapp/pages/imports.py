"""Uploading a file, reviewing how it was read, and following its import."""

from datetime import UTC, datetime
from uuid import UUID

import msgspec
from flask import Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.core import quoted
from engine.core.spreadsheets import MEGABYTE
from engine.imports import cells, dates, jobs
from engine.imports.consent_columns import MEANINGS
from engine.imports.options import MAX_BYTES, Counts, Options
from engine.imports.review import problems_csv, problems_of
from engine.imports.sale_lines import AMOUNTS
from engine.imports.targets import KINDS, targets_for
from engine.imports.unit_prices import PRICES
from engine.models import Import, Workflow, first_rows, get_row, matching
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.pages.workflows.enrolling import can_enrol, enrolment_view
from webapp.pages.workflows.tree import workflow_or_404
from webapp.paging import paginate
from webapp.responses import csv_download, done
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("imports", __name__, "/imports")

_PROBLEMS_SHOWN = 10
# What rows can be taken for when they do not say.
_DEFAULT_STATES = {
    "members": {"": "Subscribed, or as they were", "unsubscribed": "Unsubscribed", "bounced": "Bounced"},
    "bookings": {"": "Booked, with no check-in", "attended": "Attended", "cancelled": "Cancelled"},
    "orders": {"": "Paid", "refunded": "Refunded"},
    "memberships": {"": "Active", "cancelled": "Cancelled"},
    "packages": {"": "Active", "expired": "Expired"},
}
_ANSWERS = {"date_orders": dates.ORDERS, "decimal_marks": cells.MARKS, "amounts": AMOUNTS, "prices": PRICES}


@blueprint.get("")
@access.admin
def index() -> str:
    listing = paginate(matching(Import), Import.id, size=20)
    return render_template("imports/index.html", listing=listing, most_megabytes=MAX_BYTES // MEGABYTE)


@blueprint.post("")
@access.admin
@access.body_limit(MAX_BYTES + MEGABYTE)
def upload() -> ResponseReturnValue:
    file, kind = request.files.get("file"), request.form.get("kind", "")
    if not file or kind not in KINDS:
        abort(422, "Choose a file, and say what is in it.")
    milliseconds = request.form.get("saved_at", 0, type=int)
    saved_at = datetime.fromtimestamp(milliseconds / 1000, UTC) if 10**12 < milliseconds < 10**13 else None
    return _commit_and_show(
        jobs.upload(session(), kind, file.filename or "", file.read(), saved_at, access.actor()).id
    )


@blueprint.get("/<uuid:import_id>")
@access.admin
def show(import_id: UUID) -> str:
    imported = get_row(session(), Import, id=import_id)
    if imported.job.finished_at is None:
        return render_template("imports/working.html", imported=imported)
    counts, live = msgspec.convert(imported.counts, Counts), matching(Workflow, status="active")
    return render_template(
        "imports/review.html" if imported.status == "ready" else "imports/result.html",
        imported=imported,
        counts=counts,
        meanings=MEANINGS,
        default_states=_DEFAULT_STATES[imported.kind],
        options=msgspec.convert(imported.options, Options),
        targets=targets_for(imported.kind, definitions_of(session())),
        rejected=first_rows(session(), problems_of(imported, rejected=True), limit=_PROBLEMS_SHOWN),
        warnings=first_rows(session(), problems_of(imported, rejected=False), limit=_PROBLEMS_SHOWN),
        workflows=list(filter(can_enrol, first_rows(session(), live, Workflow.name))) if counts.rows else [],
    )


@blueprint.post("/<uuid:import_id>/check")
@access.admin
def check(import_id: UUID) -> ResponseReturnValue:
    refuse_if_changed(get_row(session(), Import, id=import_id))
    imported = jobs.lock_import(session(), import_id)
    jobs.revise(session(), imported, _chosen(imported))
    return _commit_and_show(import_id)


@blueprint.post("/<uuid:import_id>/confirm")
@access.admin
def confirm(import_id: UUID) -> ResponseReturnValue:
    refuse_if_changed(get_row(session(), Import, id=import_id))
    imported = jobs.lock_import(session(), import_id)
    if imported.status == "ready" and _chosen(imported) != msgspec.convert(imported.options, Options):
        # Only what has been previewed is imported.
        jobs.revise(session(), imported, _chosen(imported))
    else:
        jobs.confirm(session(), imported)
        access.audit(f"Imported {imported.kind} from {quoted(imported.file_name)}")
    return _commit_and_show(import_id)


@blueprint.post("/<uuid:import_id>/discard")
@access.admin
def discard(import_id: UUID) -> ResponseReturnValue:
    jobs.discard(session(), jobs.lock_import(session(), import_id))
    return done("The file was discarded.", url_for(".index"))


@blueprint.get("/<uuid:import_id>/rejected", defaults={"rejected": True})
@blueprint.get("/<uuid:import_id>/warnings", defaults={"rejected": False})
@access.admin
def problems(import_id: UUID, rejected: bool) -> Response:
    imported = get_row(session(), Import, id=import_id)
    name = "rejected" if rejected else "warnings"
    return csv_download(name, lambda own: problems_csv(own, imported, rejected))


@blueprint.route("/<uuid:import_id>/enrol", methods=["GET", "POST"])
@access.admin
def enrol(import_id: UUID) -> ResponseReturnValue:
    imported = get_row(session(), Import, id=import_id)
    return enrolment_view(workflow_or_404(request.args["workflow"]), imported.id)


def _chosen(imported: Import) -> Options:
    """Reads the review form, which numbers the columns, since a heading can be any text."""
    form, before = request.form, msgspec.convert(imported.options, Options)
    sheet = form.get("sheet") if form.get("sheet") in imported.review.get("sheets", ()) else before.sheet
    if sheet != before.sheet:
        return Options(sheet=sheet)
    columns, targets = (
        list(enumerate(imported.columns)),
        targets_for(imported.kind, definitions_of(session())),
    )
    mapping = {column: name if (name := form.get(f"column-{n}")) in targets else "" for n, column in columns}
    orders, marks, amounts, prices = (
        {column: form[f"{about}-{n}"] for n, column in columns if form.get(f"{about}-{n}") in allowed}
        for about, allowed in _ANSWERS.items()
    )
    state = form.get("state") if form.get("state") in _DEFAULT_STATES[imported.kind] else None
    # An answer holds only for the field that it was given for.
    unmoved = {column for column in mapping if mapping[column] == before.mapping.get(column)}
    meanings = {
        column: own for n, column in columns if column in unmoved and (own := _meanings(imported, n, mapping))
    }
    amounts = {column: answer for column, answer in amounts.items() if column in unmoved}
    prices = {column: answer for column, answer in prices.items() if column in unmoved}
    return Options(
        mapping, orders, marks, state or None, sheet=sheet, amounts=amounts, meanings=meanings, prices=prices
    )


def _meanings(imported: Import, position: int, mapping: dict[str, str]) -> dict[str, str]:
    """Reads what the listed values of a column of consent mean. Where the form is silent, that stays as it was."""
    column = imported.columns[position]
    return {
        listed["value"]: meaning
        for number, listed in enumerate(imported.review.get("consent", {}).get(column, ()))
        if (meaning := request.form.get(f"meaning-{position}-{number}", listed["meaning"]))
        in MEANINGS[mapping[column]]
    }


def _commit_and_show(import_id: UUID) -> ResponseReturnValue:
    session().commit()
    return redirect(url_for(".show", import_id=import_id), 303)
