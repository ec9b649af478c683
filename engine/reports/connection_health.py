"""How each connection is doing, in the words that its page, Home and the API all use."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy.orm import Session

from engine.connectors.backfill import last_backfill
from engine.connectors.base import Connector, Question
from engine.connectors.notices import MOST_COUNTED, count_open, latest_notices, notices_of
from engine.connectors.saving import connections_of, connector_of, context_for
from engine.core import DAY, Conflict, counted
from engine.models import Job, Notice, SavedConnection, first_rows
from engine.reports.feed_silence import SilentSource

_LATE = timedelta(minutes=2)  # for a notice that has not been tried
_WORTH_A_MENTION = timedelta(minutes=5)  # for one whose look-up is being retried
_REFUSAL_SHOWN = 3 * DAY


class Trouble(NamedTuple):
    code: Literal[
        "credentials",
        "refused",
        "silent",
        "failed",
        "retrying",
        "late",
        "upkeep",
        "backfill",
        "unmapped",
        "question",
    ]
    title: str
    text: str


@dataclass(frozen=True)
class Health:
    connection: SavedConnection
    connector: Connector | None  # None if its credentials cannot be read
    troubles: list[Trouble]  # the worst first
    counts: dict[str, int]  # of the notices that have not been dealt with, by status
    latest: list[Notice]  # of each type, newest first
    backfill: Job | None
    question: Question | None

    @property
    def last_notice_at(self) -> datetime | None:
        return self.latest[0].received_at if self.latest else None

    @property
    def status(self) -> Literal["needs_attention", "working", "waiting"]:
        if self.troubles:
            return "needs_attention"
        has_looked = self.connector and self.connector.can_backfill and self.connection.kept_up_at
        return "working" if self.latest or self.connection.backfilled_at or has_looked else "waiting"


def health_of_all(session: Session, now: datetime, silent: list[SilentSource]) -> list[Health]:
    return [health_of(session, connection, now, silent) for connection in connections_of(session)]


def health_of(
    session: Session, connection: SavedConnection, now: datetime, silent: list[SilentSource]
) -> Health:
    """`silent` is the studio's `silent_sources`."""
    counts, latest = count_open(session, connection), latest_notices(session, connection)
    backfill, troubles, question = last_backfill(session, connection), list[Trouble](), None
    try:
        connector = connector_of(connection)
        question = connector.question(context_for(session, connection, connector, now))
    except Conflict as error:
        connector = None
        troubles.append(Trouble("credentials", "It takes no notices", str(error)))
    since = latest[0].received_at if latest else connection.created_at
    if connector and connection.refused_at and connection.refused_at > max(since, now - _REFUSAL_SHOWN):
        troubles.append(Trouble("refused", "Its last request was turned away", connection.refusal or ""))
    for one in silent:
        if one.source == connection.source:
            text = f"No {one.missing} are arriving, and this is usually a busy time."
            troubles.append(Trouble("silent", "It has gone silent", text))
    troubles += _of_notices(session, connection, counts, now)
    if connection.upkeep_error:
        troubles.append(Trouble("upkeep", "Its last scheduled check failed", connection.upkeep_error))
    if backfill and backfill.status == "failed" and not connection.backfill_resumes_at:
        troubles.append(Trouble("backfill", "Its history stopped loading", backfill.error or ""))
    if question:
        troubles.append(Trouble("question", "It has a question for you", question.text))
    return Health(connection, connector, troubles, counts, latest, backfill, question)


def _of_notices(
    session: Session, connection: SavedConnection, counts: dict[str, int], now: datetime
) -> list[Trouble]:
    found = []
    for status in filter(counts.get, ("failed", "retrying", "waiting", "unmapped")):
        some = ("At least " if counts[status] == MOST_COUNTED else "") + counted(counts[status], "notice")
        for oldest in first_rows(session, notices_of(connection, status), Notice.id, limit=1):
            age, reason = now - oldest.received_at, oldest.detail or ""
            if status == "failed":
                found.append(Trouble("failed", f"{some} could not be used", reason))
            elif status == "retrying" and reason and age > _WORTH_A_MENTION:
                found.append(Trouble("retrying", f"{some} will be tried again", reason))
            elif status == "waiting" and age > _LATE:
                text = "Nothing is lost. Whoever runs this installation should check its workers."
                found.append(Trouble("late", f"{some} not yet read", text))
            elif status == "unmapped":
                text = (
                    "Nothing is lost. Say what each type of notice means, or to ignore it, and then replay."
                )
                found.append(Trouble("unmapped", f"{some} without a mapping", text))
    return found
