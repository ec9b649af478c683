"""Empties one channel of one studio's outbox: marks a few messages, sends them at once, records the outcomes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from functools import partial
from time import monotonic, sleep
from uuid import UUID

from sqlalchemy.orm import Session

from engine.channels.email import EMAIL
from engine.channels.providers.base import Provider, SendOutcome
from engine.channels.providers.send_attempt import SendAttempt, Steps
from engine.channels.providers.smtp import Smtp
from engine.content.stored import body_of
from engine.core import (
    MAYBE_OUTAGE,
    Clock,
    Connection,
    begin_keyed_work,
    is_outage,
    preparing,
    raw,
    utcnow,
    wake_after_commit,
)
from engine.delivery import slots
from engine.delivery.checked_ahead import MOST_AHEAD, CheckedAhead, state_of_holds
from engine.delivery.concurrency import MOST_UNWRITTEN, Concurrency
from engine.delivery.daily_limits import count_marked, daily_room
from engine.delivery.deferred_rechecks import release_rechecks
from engine.delivery.handing_over import Send, hand_over, prepared
from engine.delivery.interleaving import run_alone, run_interleaved
from engine.delivery.marketing_holds import hold_marketing_if_needed
from engine.delivery.outbox import Claim, Room, SendResult, claim_within, preview, settle
from engine.delivery.outcomes import Attempted, record
from engine.delivery.route_states import delay_route, is_route_delayed
from engine.delivery.routes import Route, route_of
from engine.delivery.stalling import free_a_slot
from engine.delivery.turns import Turn
from engine.models import SYSTEM_QUEUE, Member, Message, OutboxRow
from engine.workflows.setup import Setup, lock_setup

_FAULT = "Regulars could not put the message together. The fault has been logged."
# A sender that is this little late for its turn under a rate limit makes up for it.
_CATCH_UP = timedelta(milliseconds=250)
_GATHER_SECONDS, _POLL_SECONDS, _ABANDON_EVERY_SECONDS = 0.03, 0.15, 0.5

log = logging.getLogger(__name__)

# A row that is marked as `sending`, and the call that gives it to its provider.
Marked = tuple[OutboxRow, Send]


class ChannelSender:
    def __init__(
        self,
        studio_id: UUID,
        queue: str,
        open_session: Callable[[], AbstractContextManager[Session]],
        threads: Executor,
        clock: Clock = utcnow,
    ) -> None:
        # A queue is a channel's messages, or the system emails, which take the email route.
        self.studio_id, self.queue = studio_id, queue
        self.channel = EMAIL.key if queue == SYSTEM_QUEUE else queue
        self._open_session, self._threads, self._clock = open_session, threads, clock
        # Marked and not yet recorded. Whoever runs this sender renews their leases.
        self.in_flight: dict[SendAttempt, OutboxRow] = {}
        self._concurrency = Concurrency(studio_id, queue)
        self._finished: set[SendAttempt] = set()
        self._route_delayed, self._next_abandon = False, 0.0
        self._paced_until: datetime | None = None
        self._is_crowded = self._has_deferred_rechecks = self._has_backlog = False
        # How many the provider has just taken at once, if that was all that the slots allowed.
        self._prompt_group = 0
        self._ahead: CheckedAhead | None = None
        self._turn = Turn(studio_id, queue)

    @property
    def is_at_full_speed(self) -> bool:
        return self._prompt_group == slots.most_per_sender() and not self._turn.is_waiting

    def run(self, should_yield: Callable[[], bool] = lambda: False) -> bool:
        """Sends until nothing is due, or until it is asked to yield. Returns whether more may be due."""
        try:
            while True:
                claimed = self._claim() if self._await_turn() else Claim[Marked](crowded=True)
                if self.in_flight:
                    self._await_some(briefly=self._concurrency.is_wide and bool(claimed.outgoing))
                    while self._spare() <= 0:
                        self._record_separately()
                        self._await_some(briefly=self._concurrency.is_wide)
                elif claimed.crowded and not self._route_delayed:
                    self._prompt_group = 0
                    self._turn.leave()
                    sleep(_POLL_SECONDS)
                elif not claimed.examined:
                    self._release_rechecks()
                    return False
                if should_yield():
                    return True
        finally:
            self._turn.leave()
            while self.in_flight:
                self._await_some()
                self._record_separately()

    def _await_turn(self) -> bool:
        """Between checks of a backlog, lets other channels with one go first. False if another worker has this one."""
        if not (self._has_backlog and self._prompt_group):
            self._turn.leave()
            return bool(self.in_flight) or not self._turn.is_another_workers()
        if not (self._ahead and self._ahead.has(self._prompt_group)):
            self._turn.take(before_waiting=self._record_separately)
        return True

    def _claim(self) -> Claim[Marked]:
        """Marks due messages, commits, and starts sending them."""
        with self._open_session() as session:
            with preparing(db := raw(session)):
                claimed = self._mark_checked(session, db) or self._check_and_mark(session, db)
            with self._committing([row for row, _ in claimed.outgoing]):
                session.commit()
        self._forget_finished()
        self._start(claimed.outgoing)
        return claimed

    @contextmanager
    def _committing(self, marked: Sequence[OutboxRow]) -> Iterator[None]:
        """If the block fails, its marks may have been stored all the same. Nothing was sent, so they are undone."""
        try:
            yield
        except MAYBE_OUTAGE:
            for row in marked:
                self._new_attempt(row).finish(SendOutcome("held"))
            raise

    def _release_rechecks(self) -> None:
        if self._has_deferred_rechecks:
            with self._open_session() as session:
                begin_keyed_work(raw(session), 4)
                release_rechecks(session, self.studio_id, self._clock())
                session.commit()
            self._has_deferred_rechecks = False

    def _start(self, marked: Sequence[Marked]) -> None:
        """Gives each a thread, or all of them one while the provider answers at once."""
        attempts = [
            (attempt := self._new_attempt(row), self._attempt(attempt, row, send)) for row, send in marked
        ]
        for group in [attempts] if self._prompt_group and attempts else ([one] for one in attempts):
            try:
                if len(group) == 1:
                    self._threads.submit(run_alone, *group[0])
                else:
                    self._threads.submit(run_interleaved, group, self._threads.submit)
            except RuntimeError:  # the process is ending, or can start no thread
                for attempt, _ in group:
                    attempt.finish(SendOutcome("held", wait=1))

    def _mark_checked(self, session: Session, db: Connection) -> Claim[Marked] | None:
        """Gives the slots of those that were just sent to messages that were checked ahead, if there are any."""
        ahead, now = self._ahead, self._clock()
        if not (ahead and self._prompt_group and self._finished and ahead.has(len(self._finished))):
            self._ahead = None
            return None
        sent = [(self.in_flight[attempt], attempt.result()) for attempt in self._finished]
        results = [
            SendResult(row.id, "sent", how.reason, how.provider_id, marked_at=row.sent_at)
            for row, how in sent
        ]
        wanted = ahead.take(len(sent), now)
        sends = self._sends(db, ahead.setup, ahead.route, [(one.message, one.member) for one in wanted], now)
        with self._committing([row for row, _ in sends]), db.pipeline():
            begin_keyed_work(db, 4, kept_plans=True)
            ahead.lock(db)
            # Their journeys go on in one batch, which the next full check wakes.
            settle(session, results, now, wake=False)
            marking = ahead.mark(db, wanted, now)
            db.execute("COMMIT")
            # The emails are put together while PostgreSQL works, and waits for the disk.
            sends = [(row, prepared(send)) for row, send in sends]
        ids = {message_id for (message_id,) in marking.fetchall()}
        if len(ids) < len(wanted):
            self._ahead, sends = None, [(row, send) for row, send in sends if row.id in ids]
            wake_after_commit(session, self.studio_id)
        return Claim(sends, len(sent))

    def _check_and_mark(self, session: Session, db: Connection) -> Claim[Marked]:
        begin_keyed_work(db, 4, kept_plans=True)
        # A check would lock the very messages that the other worker is about to mark.
        if not self.in_flight and slots.is_being_sent(db, self.studio_id, self.queue, self._clock()):
            return Claim(crowded=True)
        return self._mark_due(session)

    def _mark_due(self, session: Session) -> Claim[Marked]:
        """Marks due messages, after recording those that have finished, which saves a commit for each group."""
        setup = lock_setup(session)
        self._record_finished(session)
        route = route_of(session, self.channel, setup)
        if not route.sender:
            previewed = preview(session, [self.channel], self._clock(), may_defer=True)
            self._has_deferred_rechecks |= previewed.has_deferred_rechecks
            return Claim(examined=previewed.examined)
        is_wide = isinstance(route.sender, Provider) and route.sender.will_report(self.studio_id)
        self._concurrency.note_width(is_wide=is_wide)

        def claim(limit: int, now: datetime, find_room: Callable[[], Room]) -> Claim[Marked]:
            hold_marketing_if_needed(session, setup.definitions.studio, self.channel, route, now)
            db, ahead = raw(session), self._number_ahead(route)
            holds = state_of_holds(db, self.studio_id) if ahead else ""
            found = claim_within(
                session, setup, [self.channel], route.name, limit, now, find_room, ahead, may_defer=True
            )
            self._has_deferred_rechecks |= found.has_deferred_rechecks
            self._ahead = CheckedAhead(db, setup, route, found.ahead, holds) if found.ahead else None
            if self._prompt_group:
                self._has_backlog = bool(found.ahead)
            return Claim(self._sends(db, setup, route, found.outgoing, now), found.examined, found.crowded)

        return self._within_limits(session, route, claim)

    def _number_ahead(self, route: Route) -> int:
        """How many to check beyond those that are marked now: about as many as will go before the check is old."""
        is_limited = route.per_minute or route.per_day
        if is_limited or self._concurrency.is_wide or self._has_deferred_rechecks:
            return 0
        return min(MOST_AHEAD, 30 * self._prompt_group)

    def _sends(
        self,
        db: Connection,
        setup: Setup,
        route: Route,
        marked: Sequence[tuple[Message, Member]],
        now: datetime,
    ) -> list[Marked]:
        assert route.sender
        return [
            (m, partial(hand_over, route.sender, setup, m, body_of(db, self.studio_id, m), to, now))
            for m, to in marked
        ]

    def _within_limits(
        self,
        session: Session,
        route: Route,
        claim: Callable[[int, datetime, Callable[[], Room]], Claim[Marked]],
    ) -> Claim[Marked]:
        """Calls `claim` for as many as this sender's concurrency, the rate limit and the slots allow."""
        db, limit, now = raw(session), max(0, self._spare()), self._clock()
        if route.per_minute:
            limit = min(limit, max(1, route.per_minute // 60))
        where, joining = (db, self.studio_id, self.channel), len(self.in_flight) == len(self._finished)
        if route.per_day:
            limit = min(limit, daily_room(*where, route.per_day, now))
        find_room = partial(slots.find_room, *where, route.name, now, self.queue)
        claimed = claim(limit, now, partial(find_room, joining=joining, reported=self._concurrency.is_wide))
        if route.per_day and claimed.outgoing:
            count_marked(*where, len(claimed.outgoing), now)
        if route.per_minute and claimed.outgoing:
            start = (
                self._paced_until if self._paced_until and abs(now - self._paced_until) < _CATCH_UP else now
            )
            self._paced_until = start + timedelta(minutes=len(claimed.outgoing) / route.per_minute)
            delay_route(*where, self._paced_until)
        self._route_delayed = claimed.crowded and not claimed.outgoing and is_route_delayed(*where, now)
        self._is_crowded = claimed.crowded
        if claimed.crowded and not self._route_delayed:
            self._concurrency.narrow_by(limit - len(claimed.outgoing))
        elif claimed.examined and not claimed.outgoing:
            self._concurrency.widen_fully()  # they are being skipped, which takes no slot
        return claimed

    def _new_attempt(self, row: OutboxRow) -> SendAttempt:
        self.in_flight[attempt := SendAttempt()] = row
        return attempt

    def _spare(self) -> int:
        spare = self._concurrency.limit - len(self.in_flight) + len(self._finished)
        if self._concurrency.is_wide:
            unwritten = sum(not (one.has_written or one in self._finished) for one in self.in_flight)
            return min(spare, MOST_UNWRITTEN - unwritten)
        return spare

    def _attempt(self, attempt: SendAttempt, row: OutboxRow, send: Send) -> Steps[None]:
        try:
            # A worker that was frozen has checks that are out of date.
            is_stale = row.sent_at and self._clock() > row.sent_at + 2 * slots.LEASE
            sending = SendOutcome("held") if is_stale else send()
            outcome = sending if isinstance(sending, SendOutcome) else (yield from sending)
        except Exception:
            log.exception("Could not send message %s", row.id)
            # A mail server cannot have a message that was never written to it, so that one can be tried again.
            is_unsent = row.provider in (Smtp.kind, slots.SHARED_ROUTE) and not attempt.has_written
            outcome = (
                SendOutcome("deferred", _FAULT) if is_unsent else SendOutcome("unknown", slots.INTERRUPTED)
            )
        if not attempt.finish(outcome) and outcome.kind == "sent":
            yield None
            try:
                with self._open_session() as session:
                    self._record(session, [(row, outcome)])
                    session.commit()
            except Exception:
                log.exception("Could not record that message %s was sent after all", row.id)

    def _free_a_slot(self) -> None:
        per_slot = slots.REPORTED_PER_SLOT if self._concurrency.is_wide else 1
        is_due = monotonic() >= self._next_abandon
        if is_due and free_a_slot(self.in_flight, per_slot, self._open_session, self._clock()):
            self._next_abandon = monotonic() + _ABANDON_EVERY_SECONDS

    def _await_some(self, *, briefly: bool = False) -> None:
        """Waits for an attempt to finish, and a moment more for the rest, so that they share a transaction."""
        self._free_a_slot()
        done, not_done = wait(self.in_flight, _GATHER_SECONDS)
        is_prompt = not not_done and (self._is_crowded or len(done) == slots.most_per_sender())
        if not (done or briefly) and wait(self.in_flight, _POLL_SECONDS, FIRST_COMPLETED).done:
            wait(self.in_flight, _GATHER_SECONDS)
        self._finished = {attempt for attempt in self.in_flight if attempt.done()}
        each_kind = [attempt.result().kind for attempt in self._finished]
        self._concurrency.note_outcomes(each_kind, len(self.in_flight) - len(each_kind))
        kinds = set(each_kind)
        self._prompt_group = (
            len(done) if is_prompt and kinds == {"sent"} and self.queue != SYSTEM_QUEUE else 0
        )
        if kinds - {"sent"}:
            self._record_separately()  # it may change the set-up, which a claim has locked

    def _record(self, session: Session, attempts: Sequence[Attempted]) -> None:
        record(session, attempts, self._clock())

    def _record_finished(self, session: Session) -> None:
        if self._finished:
            self._record(session, [(self.in_flight[attempt], attempt.result()) for attempt in self._finished])

    def _record_separately(self) -> None:
        """Records finished attempts in a transaction of their own, however long the database is down."""
        while self._finished:
            try:
                with self._open_session() as session:
                    begin_keyed_work(raw(session), 4)
                    self._record_finished(session)
                    session.commit()
            except Exception as error:
                if is_outage(error):
                    log.warning("Could not record %d outcomes yet: %s", len(self._finished), error)
                    sleep(0.5)
                    continue
                log.exception("Could not record %d outcomes, which will be unknown", len(self._finished))
            self._forget_finished()

    def _forget_finished(self) -> None:
        while self._finished:
            del self.in_flight[self._finished.pop()]
