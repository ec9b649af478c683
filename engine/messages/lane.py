"""Empties one channel of one studio's outbox: marks a few messages, hands them over at once, records them."""

import logging
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from time import sleep
from uuid import UUID

import psycopg
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from engine.database import begin_keyed_work, raw
from engine.messages import slots
from engine.messages.outbox import Claim, claim_within, deliver_to_preview
from engine.messages.outcomes import Handed, record
from engine.messages.providers.base import Outcome, Parcel, Sender
from engine.messages.route_states import is_resting, rest_until
from engine.messages.routes import route_of
from engine.messages.rules import sending_window
from engine.messages.text import Rendered
from engine.models.base import utcnow
from engine.models.members import Member
from engine.models.messages import Message
from engine.records.intake import Clock
from engine.workflows.setup import Setup, hold_setup

DATABASE_TROUBLE = (psycopg.Error, DBAPIError)
_NARROWEST = 2
_GATHER_SECONDS, _POLL_SECONDS = 0.03, 0.15

log = logging.getLogger(__name__)


class Lane:
    def __init__(
        self,
        studio_id: UUID,
        channel: str,
        open_session: Callable[[], AbstractContextManager[Session]],
        hands: Executor,
        clock: Clock = utcnow,
    ) -> None:
        self.studio_id, self.channel = studio_id, channel
        self._open_session, self._hands, self._clock = open_session, hands, clock
        # Marked and not yet recorded. Whoever runs the lane renews their leases.
        self.flying: dict[Future[Outcome], Message] = {}
        # Widens while the provider keeps up, so that one that hangs from the start holds few slots.
        self._width = _NARROWEST
        self._resting = False

    def run(self, should_yield: Callable[[], bool] = lambda: False) -> bool:
        """Until nothing is due, or it is asked to yield; then True if there may be more."""
        try:
            while True:
                claimed = self._claim()
                if self.flying:
                    self._land()
                    while len(self.flying) >= self._width:
                        self._land()
                elif claimed.crowded and not self._resting:
                    sleep(_POLL_SECONDS)
                elif not claimed.examined:
                    return False
                if should_yield():
                    return True
        finally:
            while self.flying:
                self._land()

    def _claim(self) -> Claim:
        with self._open_session() as session:
            db, setup = raw(session), hold_setup(session)
            begin_keyed_work(db, patience=4)
            route, now = route_of(session, self.channel, setup), self._clock()
            if route.sender is None:
                examined = deliver_to_preview(session, [self.channel], now)
                session.commit()
                return Claim(setup, examined=examined)
            limit = self._width - len(self.flying)
            if route.per_minute:
                limit = min(limit, max(1, route.per_minute // 60))
            claimed = claim_within(
                *(session, setup, [self.channel], route.name, limit, now),
                lambda: slots.find_room(db, self.studio_id, self.channel, route.name, now),
            )
            if route.per_minute and claimed.outgoing:
                pause = timedelta(minutes=len(claimed.outgoing) / route.per_minute)
                rest_until(db, self.studio_id, self.channel, now + pause)
            self._resting = claimed.crowded and is_resting(db, self.studio_id, self.channel, now)
            try:
                session.commit()
            except DATABASE_TROUBLE:
                # The marks may have been stored all the same, and nothing was handed over.
                for message, _ in claimed.outgoing:
                    self.flying[self._hands.submit(Outcome, "held")] = message
                raise
        for message, member in claimed.outgoing:
            parcel = _parcel(setup, message, member, now)
            self.flying[self._hands.submit(self._hand_over, route.sender, parcel, now)] = message
        if claimed.examined and not claimed.outgoing:
            self._width = max(self._width, slots.widest())
        return claimed

    def _hand_over(self, sender: Sender, parcel: Parcel, marked_at: datetime) -> Outcome:
        if self._clock() > marked_at + 2 * slots.LEASE:
            return Outcome("held")  # this worker was frozen, and its checks are out of date
        try:
            return sender.send(parcel)
        except Exception:
            log.exception("Could not hand over message %s", parcel.id)
            return Outcome("unknown", slots.INTERRUPTED)

    def _land(self) -> None:
        """Records what has finished, after a moment's wait for the rest so that they share a transaction."""
        wait(self.flying, _POLL_SECONDS, FIRST_COMPLETED)
        if finished := wait(self.flying, _GATHER_SECONDS).done:
            handed = [(self.flying[future], future.result()) for future in finished]
            try:
                self._record(handed)
            finally:
                for future in finished:
                    del self.flying[future]
            strained = any(outcome.kind not in ("sent", "refused", "held") for _, outcome in handed)
            width = self._width // 2 if strained else self._width + len(handed)
            self._width = max(_NARROWEST, min(width, slots.widest()))

    def _record(self, handed: list[Handed]) -> None:
        """Only this process knows how they went, so it waits for the database however long that takes."""
        while True:
            try:
                with self._open_session() as session:
                    begin_keyed_work(raw(session), patience=4)
                    record(session, handed, self._clock())
                    session.commit()
                return
            except DATABASE_TROUBLE as error:
                if not _is_passing(error):
                    raise
                log.warning("Could not record %d outcomes yet: %s", len(handed), error)
                sleep(0.5)


def _is_passing(error: Exception) -> bool:
    cause = getattr(error, "orig", error)
    return isinstance(cause, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout)


def _parcel(setup: Setup, message: Message, member: Member, now: datetime) -> Parcel:
    definitions = setup.definitions
    _, closes_at = sending_window(message, now, definitions.zone_of(member), definitions.studio)
    return Parcel(
        definitions,
        message.address or "",
        message.subject,
        Rendered(message.body, message.inserted),
        message.id,
        message.purpose == "marketing",
        member.id,
        min(filter(None, (closes_at, message.expires_at)), default=None),
    )
