"""What the pages for a studio's definitions share, such as those for segments and custom fields."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, url_for
from flask.typing import ResponseReturnValue

from engine.core import utcnow
from engine.models import Keyed, first_rows, get_row, matching
from engine.services.definitions import Definition, delete_definition, is_new
from webapp import access
from webapp.extensions import session
from webapp.forms import Form
from webapp.responses import done
from webapp.stale_buttons import refuse_if_changed


def find(model: type[Definition], key: str) -> Definition:
    return get_row(session(), model, key=key)


def by_name(model: type[Definition]) -> Sequence[Definition]:
    return first_rows(session(), matching(model), model.name)


@contextmanager
def audited(row: Keyed) -> Iterator[None]:
    """Wraps the saving of a definition, and notes it in the audit log."""
    verb = "Added" if is_new(row) else "Changed"
    yield
    access.audit(f"{verb} the {row.noun} “{row.name}”")


def remove(model: type[Keyed], key: str) -> Keyed:
    refuse_if_changed(get_row(session(), model, key=key))
    row = delete_definition(session(), model, key, utcnow())
    access.audit(f"Deleted the {row.noun} “{row.name}”")
    return row


def add_routes(
    blueprint: Blueprint,
    model: type[Definition],
    argument: str,
    edit: Callable[[Definition], ResponseReturnValue],
) -> None:
    """Serves `new`, `edit` and `delete`. `edit` shows and saves the form, for a stored row or a new one."""

    def serve(rule: str, endpoint: str, view: Callable[..., ResponseReturnValue], *methods: str) -> None:
        blueprint.add_url_rule(rule, endpoint, access.admin(view), methods=methods)

    serve("/new", "new", lambda: edit(model()), "GET", "POST")
    serve(f"/<{argument}>/edit", "edit", lambda **path: edit(find(model, path[argument])), "GET", "POST")
    serve(f"/<{argument}>/delete", "delete", lambda **path: delete(model, path[argument]), "POST")


def submit(
    form: Form, row: Keyed, save: Callable[[], object], template: str, **context: Any
) -> ResponseReturnValue:
    """Saves a valid form and leads to `index`, or shows it. The template gets the stored row as `saved`."""
    saved = None if is_new(row) else row
    if form.validate_on_submit():
        with form.showing_refusals():
            with audited(row):
                save()
            return done(f"Saved “{row.name}”.", url_for(".index"))
    return form.render(template, saved=saved, **context)


def delete(model: type[Keyed], key: str) -> ResponseReturnValue:
    """A whole view, which leads to the blueprint's `index`."""
    return done(f"Deleted “{remove(model, key).name}”.", url_for(".index"))
