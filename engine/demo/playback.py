"""Plays the made-up members' events through the real engine in one batch, each member on their own clock.

Messages go through the real sending rules and are settled in memory, so that a member can react to them.
"""

from datetime import UTC, datetime, timedelta
from itertools import count
from secrets import randbits
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Session

from engine.demo.members import DemoMember
from engine.demo.past import store_past
from engine.demo.studio import OWNER
from engine.events.event_types import record_kind
from engine.events.intake import new_member
from engine.events.parsing import NewEvent
from engine.journeys.batch import Batch
from engine.journeys.member_state import MemberState
from engine.journeys.runner import BatchRunner
from engine.journeys.timeline import catch_up, fire_timers, next_timer
from engine.models import PREVIEW, Event, Message, insert_all, plain
from engine.simulation.backtest.outbox import SimulatedOutbox

_SOURCES = {
    "message.opened": "provider",
    "message.clicked": "provider",
    "member.unsubscribed": "member",
    "workflow.started": OWNER,
}
_PREVIEW_PERIOD, _PROVIDERS = timedelta(days=3), {"email": "smtp", "sms": "twilio"}
# A few of the last messages fail, so that the demo has errored journeys to show.
_FAILURE_PERIOD, _FAILURES = timedelta(days=2), 3
_FAILURE_REASON = "The mail server refused the message: 552 Mailbox full."


def _id_at(moment: datetime, serial: int) -> UUID:
    """Returns a version 7 UUID for that moment."""
    return UUID(int=int(moment.timestamp() * 1000) << 80 | 0x7000_8000 << 48 | serial)


class _BackdatedBatch(Batch):
    """Gives each new row the id that it would have had at the time, since lists are ordered by id."""

    _serials = count(randbits(46))

    def add(self, row: Any) -> None:
        made_at = (getattr(row, name, None) for name in ("arrived_at", "created_at", "started_at"))
        if hasattr(row, "id"):
            row.id = _id_at(next(filter(None, made_at)), next(self._serials))
        super().add(row)


def play(session: Session, people: list[DemoMember], start: datetime, now: datetime) -> None:
    runner = BatchRunner(session, start)
    runner.db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    runner.batch = _BackdatedBatch(runner.db, [runner.setup], runner.batch.downtime)
    runner.batch.evidence = None
    members = [new_member(runner.studio_id, person.external_id, person.first_seen) for person in people]
    for member in members:
        member.id = _id_at(member.created_at, randbits(46))
    insert_all(runner.db, members)
    store_past(runner.db, members, people, start)
    playback = _Playback({member.id: person for member, person in zip(members, people, strict=True)}, now)
    runner.run(members, then=playback.run_member)


class _Playback:
    def __init__(self, people: dict[UUID, DemoMember], now: datetime) -> None:
        self.people, self.now, self.failures = people, now, 0

    async def run_member(self, state: MemberState) -> None:
        person, outbox, sent = self.people[state.member.id], SimulatedOutbox(), dict[str | None, Message]()
        while True:
            queued = [m for active in state.journeys if (m := active.message) and m.status == "queued"]
            due = [person.next_at, next_timer(state), *(message.send_at for message in queued)]
            at = min(filter(None, due), default=self.now).astimezone(UTC)
            if at >= self.now:
                return
            if at == (person.next_at and person.next_at.astimezone(UTC)):
                await catch_up(state, [(at, self._event(state, person.next_event(), at, sent))], None)
            elif message := next((message for message in queued if message.send_at == at), None):
                [workflow] = (active.workflow for active in state.journeys if active.message is message)
                message.campaign_id = workflow.id if workflow.is_campaign else None
                outbox.send(message, state.member, state.definitions.studio, at)
                if self._record_sending(message, at):
                    sent[str(message.id)] = message
                    person.receive(message, at)
                await catch_up(state, [(at, None)], None)
            else:
                await fire_timers(state, at, inclusive=True)

    def _event(
        self, state: MemberState, planned: NewEvent, at: datetime, sent: dict[str | None, Message]
    ) -> Event:
        event = plain(Event)(
            studio_id=state.member.studio_id,
            member_id=state.member.id,
            type=planned.type,
            subject=planned.subject,
            payload=planned.payload,
            workflow_key=planned.workflow_key,
            enrolled=planned.enrolled,
            occurred_at=at,
            arrived_at=at,
            source=_SOURCES.get(planned.type, "api"),
        )
        state.batch.add(event)
        if kind := record_kind(event):
            if (key := (kind, event.subject or "")) not in self.people[state.member.id].imported:
                state.records.setdefault(key, None)  # spares a look-up that finds nothing
        elif message := sent.get(event.subject):
            setattr(message, f"{event.type.removeprefix('message.')}_at", at)
        return event

    def _record_sending(self, message: Message, at: datetime) -> bool:
        """Records what a provider or the preview inbox would. Returns whether the message went."""
        if message.status == "sent":
            # Money is credited only to messages that could have reached someone.
            message.provider = PREVIEW if at > self.now - _PREVIEW_PERIOD else _PROVIDERS.get(message.channel)
            message.sent_at, message.attempts = at, 1
            if at > self.now - _FAILURE_PERIOD and self.failures < _FAILURES:
                self.failures += 1
                message.status, message.reason = "failed", _FAILURE_REASON
        return message.status == "sent"
