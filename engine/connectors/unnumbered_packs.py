"""Tells apart the packs of a webhook that gives them no id. Each purchase is a new pack of its name."""

from datetime import datetime, timedelta

from engine.connectors.context import Context
from engine.core import fold
from engine.models import Json

# A pack's first credit is often used as it is sold, and that notice may come first.
_PURCHASE_FOLLOWS = timedelta(minutes=10)


def number_pack(event: Json, new_id: str, at: datetime, context: Context) -> None:
    """Gives a purchase `new_id`, and any other event the id of the member's latest pack of that name."""
    pack, member = event["package"], event["member"]
    names = member.get("id"), member.get("member_id"), fold(member.get("email", ""))
    people = [str(name)[:300] for name in names if name]
    keys = [f"pack:{person}:{fold(pack['id'])[:300]}" for person in people]
    latest = next(filter(None, map(context.recall, keys)), None)
    if event["type"] != "package.purchased":
        latest = latest or {"id": pack["id"], "unbought_until": (at + _PURCHASE_FOLLOWS).timestamp()}
    elif latest and latest.get("unbought_until", 0) > at.timestamp():
        latest = {"id": latest["id"]}
    else:
        latest = {"id": new_id}
    pack["id"] = latest["id"]
    for person, key in zip(people, keys, strict=True):
        context.remember(key, latest, about=person)
