"""The sidebar. An entry shows to those whose role its route admits."""

from dataclasses import dataclass

from flask import current_app, g, request, url_for

from webapp.access import Access, declared_access
from webapp.location_access import may_open

# Label, icon, and an endpoint or a section's labels and endpoints.
ENTRIES: list[tuple[str, str, str | dict[str, str]]] = [
    ("Home", "house", "home.index"),
    ("Inbox", "inbox", "conversations.index"),
    ("Tasks", "list-checks", "tasks.index"),
    ("Classes", "calendar-days", "classes.index"),
    (
        "Members",
        "users",
        {
            "All members": "members.index",
            "At risk": "at_risk.index",
            "Leads": "leads.index",
            "Segments": "segments.index",
        },
    ),
    ("Workflows", "workflow", "workflows.index"),
    ("Campaigns", "megaphone", "campaigns.index"),
    (
        "Reports",
        "trending-up",
        {"Money": "money.show", "Retention": "loyalty.show", "Monday email": "summary.show"},
    ),
    (
        "Messages",
        "mail",
        {
            "Log": "messages.index",
            "Preview inbox": "inbox.index",
            "Templates": "templates.index",
            "Blocked addresses": "suppressions.index",
        },
    ),
    (
        "Pages and forms",
        "panels-top-left",
        {"Landing pages": "landing_pages.index", "Sign-up forms": "signup_forms.index"},
    ),
    ("Needs attention", "triangle-alert", "attention.index"),
    (
        "Your data",
        "plug",
        {"Connections": "connections.index", "Import": "imports.index", "Events": "events.index"},
    ),
    (
        "Settings",
        "settings",
        {
            "Studio": "studio_settings.details",
            "Brand kit": "brand.edit",
            "Pictures": "images.index",
            "Locations": "locations.index",
            "Custom fields": "custom_fields.index",
            "Sending rules": "studio_settings.sending_rules",
            "Providers": "providers.index",
            "Webhooks": "endpoints.index",
            "Assistant": "assistant_key.edit",
            "API keys": "api_keys.index",
            "Team": "team.index",
            "Audit log": "audit_log.index",
        },
    ),
    ("Operator", "server", {"Studios": "operator.studios", "System": "system.index"}),
]


@dataclass
class Link:
    label: str
    url: str
    icon: str = ""
    children: tuple["Link", ...] = ()
    current: bool = False


def navigation() -> list[Link]:
    links = [] if "role" in g else [Link(s.name, f"/s/{s.slug}/", "store") for s, _ in g.studios]
    for label, icon, target in ENTRIES:
        if isinstance(target, str):
            if _is_open(target):
                links.append(Link(label, url_for(target), icon))
        elif children := tuple(Link(name, url_for(to)) for name, to in target.items() if _is_open(to)):
            links.append(Link(label, children[0].url, icon, children))
    _mark_current(links)
    return links


def _is_open(endpoint: str) -> bool:
    access = declared_access(current_app.view_functions[endpoint])
    return bool(g.user.is_operator) if access is Access.OPERATOR else may_open(endpoint)


def _mark_current(links: list[Link]) -> None:
    """The current entry is the one with the longest address that the page's address starts with."""
    here = f"{request.path}/"
    above = [
        (link, leaf)
        for link in links
        for leaf in link.children or [link]
        if here.startswith(leaf.url.rstrip("/") + "/")
    ]
    for link in max(above, key=lambda pair: len(pair[1].url), default=()):
        link.current = True
