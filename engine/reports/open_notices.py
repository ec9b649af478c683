"""The notices about one member that have not become events, which may be why a workflow missed them."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy.orm import Session

from engine.core import raw
from engine.members.identities import FORMER_EMAIL, identities_of
from engine.members.mentions import mentions
from engine.models import Member

_MOST_SEARCHED = 200  # the latest of each connection and status
_MOST_SHOWN = 3
_STATES = {
    "failed": "could not be used",
    "unmapped": "has no mapping",
    "retrying": "is being tried again",
    "early": "is waiting for another",
}


class OpenNotice(NamedTuple):
    id: UUID
    connection_key: str
    connection_name: str
    type: str
    received_at: datetime
    detail: str | None
    status: str

    @property
    def state(self) -> str:
        """Completes "The notice ..."."""
        return _STATES[self.status]


def open_notices_about(session: Session, member: Member) -> list[OpenNotice]:
    """Returns the latest that hold the member's address, number or id, newest first."""
    identities = identities_of(session, member)
    ids = [member.external_id, *(one.external_id for one in identities if one.source != FORMER_EMAIL)]
    pattern = mentions([one for one in ids if one], [one for one in (member.email, member.phone) if one])
    rows = raw(session).execute(
        f"""SELECT n.id, c.key, c.name, n.type, n.received_at, n.detail, s.status
            FROM connections c, unnest(%s::text[]) s(status), LATERAL (
                SELECT * FROM notices WHERE (studio_id, connection, status) = (c.studio_id, c.key, s.status)
                ORDER BY id DESC LIMIT {_MOST_SEARCHED}) n
            WHERE c.studio_id = %s AND n.body::text ~* %s ORDER BY n.id DESC LIMIT {_MOST_SHOWN}""",
        [list(_STATES), member.studio_id, pattern],
    )
    return [OpenNotice(*row) for row in rows]
