"""Follows each attendee's seat in a Cal.com booking, whatever order its notices come in."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from engine.connectors.context import Context
from engine.models import Json

# A long workshop counts as attended after this, so that nobody is told "We missed you" in the middle of it.
_LONGEST = timedelta(hours=2)
_KEPT_AFTER_END = timedelta(days=90)
_MOST_MOVES = 100


class Seat(msgspec.Struct):
    uid: str
    email: str
    member: Json
    stated: Json  # the booking's class, instructor and location
    starts_at: datetime
    ends_at: datetime
    booking_id: str = ""  # ours: the first uid of a chain of reschedules
    state: str = "booked"  # or "moved", "cancelled", "attended" or "no_show"
    state_at: datetime | None = None
    moved_to: str | None = None  # a uid

    @property
    def key(self) -> str:
        return f"{self.uid}:{self.email}"


def seat_key(uid: str, email: str) -> str:
    return f"seat:{uid}:{email}"


class Seats:
    """Each method changes the remembered seats as of `at`, and yields the events that say so."""

    def __init__(self, context: Context, at: datetime) -> None:
        self.context, self.at = context, at

    def at_uid(self, uid: str, email: str) -> Seat | None:
        memo = self.context.recall(seat_key(uid, email))
        return msgspec.convert(memo, Seat) if memo else None

    def find(self, seat: Seat) -> Seat | None:
        return self.at_uid(seat.uid, seat.email)

    def book(self, seat: Seat) -> Iterator[Json]:
        known = self.find(seat)
        seat.booking_id = known.booking_id if known else seat.uid
        if known and self._is_outdated(known):
            yield self._event("booking.created", seat)
        elif not known or known.state in ("moved", "cancelled"):
            if known and known.moved_to:  # that booking goes on in another class
                seat.booking_id = f"{seat.uid}:{self.at.timestamp():.0f}"
            self._save(seat, "booked")
            yield self._event("booking.created", seat)

    def move(self, old_uid: str, seat: Seat) -> Iterator[Json]:
        old, known = self.at_uid(old_uid, seat.email), self.find(seat)
        if (
            old
            and old.state in ("attended", "no_show")
            and old.uid != seat.uid
            and not self._is_outdated(old)
        ):
            yield from self.book(seat)  # that meeting is over and keeps its outcome, so this is a further one
            return
        old = old or msgspec.structs.replace(seat, uid=old_uid, booking_id=old_uid)
        was_cancelled, seat.booking_id = old.state == "cancelled", old.booking_id
        if old.uid != seat.uid and not (old.moved_to and self._is_outdated(old)):
            old.moved_to = seat.uid
            self._save(old, "moved")
        if known and self._is_outdated(known):
            yield from self._join(known, seat.booking_id)
            return
        self._save(seat, "booked")
        # A host who asks for another time cancels the booking first.
        yield self._event("booking.created" if was_cancelled else "booking.rescheduled", seat)

    def _join(self, seat: Seat, booking_id: str) -> Iterator[Json]:
        """Later notices overtook a reschedule, and made a second booking. This makes it part of the first."""
        if seat.booking_id == booking_id:
            return
        stray_id = seat.booking_id
        for _ in range(_MOST_MOVES):
            seat.booking_id = booking_id
            self._save(seat, seat.state, seat.state_at)
            if not seat.moved_to or not (following := self.at_uid(seat.moved_to, seat.email)):
                break
            seat = following
        yield self._event("booking.rescheduled", seat) | {"occurred_at": seat.state_at, "absorbs": stray_id}
        if seat.state not in ("booked", "moved"):
            # Its workflows have started already, for the second booking.
            yield self._event(f"booking.{seat.state}", seat) | {"occurred_at": seat.state_at, "history": True}

    def cancel(self, seat: Seat) -> Iterator[Json]:
        known = self.find(seat)
        if known and (known.moved_to or (known.state != "attended" and self._is_outdated(known))):
            return
        seat.booking_id = known.booking_id if known else seat.uid
        # A meeting may have been counted by the clock while this notice was on its way.
        at = max(self.at, known.starts_at) if known and known.state == "attended" else self.at
        self._save(seat, "cancelled", at)
        yield self._event("booking.cancelled", seat) | {"occurred_at": at}

    def end(self, uid: str, listed: list[Seat]) -> Iterator[Json]:
        """`listed` is whom the booking had when it was made, so the remembered seats count for more."""
        known = self.context.recall_all(seat_key(uid, "")).values()
        seats = {seat.email: seat for seat in (*listed, *(msgspec.convert(memo, Seat) for memo in known))}
        for seat in seats.values():
            if seat.state == "booked":
                yield self._attend(seat)

    def end_all_due(self) -> Iterator[Json]:
        for key, memo in self.context.recall_all("due:").items():
            if datetime.fromisoformat(memo["at"]) <= self.at and (
                seat := self.context.recall(f"seat:{key.removeprefix('due:')}")
            ):
                yield self._attend(msgspec.convert(seat, Seat))

    def mark(self, seat: Seat, *, is_no_show: bool) -> Iterator[Json]:
        state = "no_show" if is_no_show else "attended"
        if seat.state not in ("moved", "cancelled") and not self._is_outdated(seat):
            self._save(seat, state)
            yield self._event(f"booking.{state}", seat)

    def _attend(self, seat: Seat) -> Json:
        seat.booking_id = seat.booking_id or seat.uid
        self._save(seat, "attended", at := min(seat.starts_at, self.context.now))
        return self._event("booking.attended", seat) | {"occurred_at": at}

    def _is_outdated(self, known: Seat) -> bool:
        return bool(known.state_at and known.state_at > self.at)

    def _save(self, seat: Seat, state: str, at: datetime | None = None) -> None:
        seat.state, seat.state_at = state, at or self.at
        keep = max(seat.ends_at - self.context.now, timedelta()) + _KEPT_AFTER_END
        about = seat.member["id"]
        self.context.remember(seat_key(seat.uid, seat.email), msgspec.to_builtins(seat), about, keep)
        if state == "booked":
            over_at = min(seat.ends_at, seat.starts_at + _LONGEST)
            self.context.remember(f"due:{seat.key}", {"at": over_at}, about, keep)
        else:
            self.context.forget(f"due:{seat.key}")

    def _event(self, type: str, seat: Seat) -> Json:
        booking = {"id": seat.booking_id, **seat.stated, "starts_at": seat.starts_at, "ends_at": seat.ends_at}
        return {"type": type, "member": seat.member, "booking": booking}
