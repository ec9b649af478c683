"""Making landing pages."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from wtforms import BooleanField

from engine.models.base import utcnow
from engine.models.members import Member
from engine.models.rows import plain
from engine.models.studios import Page
from engine.pages.content import LandingContent
from engine.pages.landing import check_page
from engine.workflows.setup import changing_setup
from webapp import access
from webapp.extensions import session
from webapp.pages.member_pages import personal_links
from webapp.pages.member_pages.answering import AnswerForm
from webapp.pages.member_pages.editing import ContentForm, new_key, responses_to, start_follow_up
from webapp.responses import done, one_or_404

blueprint = access.studio_blueprint("landing_pages", __name__, "/pages")


class PageForm(ContentForm):
    has_form = BooleanField("Ask for a reply", description="A button, with questions if you like.")


@blueprint.get("")
@access.staff
def index() -> str:
    pages = session().scalars(select(Page).order_by(Page.name)).all()
    return render_template("pages/admin/landing_pages.html", pages=pages)


@blueprint.route("/new", methods=["GET", "POST"])
@access.admin
def new() -> ResponseReturnValue:
    return _edit(None)


@blueprint.route("/<page_key>/edit", methods=["GET", "POST"])
@access.admin
def edit(page_key: str) -> ResponseReturnValue:
    return _edit(_find(page_key))


@blueprint.get("/<page_key>")
@access.staff
def responses(page_key: str) -> str:
    page = _find(page_key)
    content = LandingContent(**page.content)
    return render_template(
        "pages/admin/responses.html", page=page, content=content, listing=responses_to(page_key)
    )


@blueprint.get("/<page_key>/preview")
@access.staff
def preview(page_key: str) -> ResponseReturnValue:
    content = LandingContent(**_find(page_key).content)
    member = plain(Member)(first_name="Ana", last_name="Silva", email="ana@example.com")
    form = AnswerForm.asking(content.questions) if content.has_form else None
    return personal_links.show(content, member, form, answered=False, preview=True)


@blueprint.post("/<page_key>/follow-up")
@access.admin
def follow_up(page_key: str) -> ResponseReturnValue:
    return start_follow_up(_find(page_key))


@blueprint.post("/<page_key>/delete")
@access.admin
def delete(page_key: str) -> ResponseReturnValue:
    with changing_setup(session(), utcnow()):
        session().delete(page := _find(page_key))
    access.audit(f"Deleted the landing page “{page.name}”")
    return done(f"Deleted {page.name}.", url_for(".index"))


def _find(key: str) -> Page:
    return one_or_404(select(Page).filter_by(key=key))


def _edit(page: Page | None) -> ResponseReturnValue:
    before = LandingContent(**page.content if page else {}).model_dump()
    form = PageForm.showing(page.name if page else None, before)
    if form.wants_saving():
        with form.showing_refusals():
            content = LandingContent(**form.content(before))
            with changing_setup(session(), utcnow()) as setup:
                check_page(content, setup.definitions)
                saved = page or Page(key=new_key(form.data["name"]))
                saved.name, saved.content = form.data["name"], content.model_dump()
                session().add(saved)
            access.audit(f"{'Changed' if page else 'Added'} the landing page “{saved.name}”")
            return done(f"Saved {saved.name}.", url_for(".edit", page_key=saved.key))
    return form.render("pages/admin/landing_page.html", page=page)
