"""What every template can use without importing it: filters, `icon`, `can`, the channels and the `ui` macros."""

import re
from functools import cache
from types import SimpleNamespace
from typing import Any
from zlib import crc32

from flask import Flask, url_for
from jinja2.runtime import Macro
from markupsafe import Markup

from engine.channels.registry import CHANNELS, member_channels
from engine.delivery.restored import sending_is_held
from engine.journeys.restored import awaits_lost_events
from webapp import used_by
from webapp.access import can
from webapp.assets import ASSETS
from webapp.extensions import session
from webapp.formatting import FILTERS
from webapp.location_access import may_open, own_locations
from webapp.navigation import navigation
from webapp.stale_buttons import seen
from webapp.translating import gettext, page_language

SPRITE = "vendor/lucide/icons.svg"


def init_app(app: Flask) -> None:
    app.url_defaults(_version_static_file)
    jinja = app.jinja_env
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.filters.update({function.__name__: function for function in FILTERS})
    ui = SimpleNamespace()
    jinja.globals.update(can=can, icon=icon, navigation=navigation, ui=ui, uses=used_by)
    jinja.globals.update(may_open=may_open, seen=seen, own_locations=own_locations)
    jinja.globals.update(_=gettext, page_language=page_language)
    jinja.globals.update(CHANNELS=CHANNELS, member_channels=member_channels)
    jinja.globals["sending_is_held"] = lambda: sending_is_held(session())
    jinja.globals["awaits_lost_events"] = lambda: awaits_lost_events(session())
    for name in ("macros/components.html", "macros/forms.html", "macros/uses.html"):
        exported = vars(jinja.get_template(name).module)
        vars(ui).update({key: value for key, value in exported.items() if isinstance(value, Macro)})


@cache
def icon(name: str, classes: str = "") -> Markup:
    if name not in _icon_names():
        raise LookupError(f"static/{SPRITE} has no icon “{name}”.")
    return Markup('<svg class="icon {}" aria-hidden="true"><use href="{}#{}"/></svg>').format(
        classes, url_for("static", filename=SPRITE), name
    )


@cache
def _icon_names() -> frozenset[str]:
    return frozenset(re.findall(r'<symbol id="([^"]+)"', (ASSETS / "static" / SPRITE).read_text()))


def _version_static_file(endpoint: str, values: dict[str, Any]) -> None:
    """Browsers keep static files for a year, so a changed file needs a new address."""
    if endpoint == "static":
        values["v"] = _checksum(values["filename"])


@cache
def _checksum(filename: str) -> str:
    path = ASSETS / "static" / filename
    return f"{crc32(path.read_bytes()):x}" if path.is_file() else ""
