"""Keeps events from bringing back what was erased. The system that sends them may still hold all of it.

An erased person is a member again only once they do something anew, and then without their past.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from engine.core import Connection
from engine.events.event_types import EVENT_TYPES
from engine.events.member_matching import find_named, only_fitting
from engine.events.parsing import NewEvent
from engine.members.erased import KnownAs, find_erased, note_erased, note_opt_out
from engine.members.holders import holders_of
from engine.members.identities import FORMER_EMAIL, OWN, SourceId
from engine.members.names import Name
from engine.members.suppression import KEPT_FROM_ERASED
from engine.models import ErasedId, Json


@dataclass(eq=False)
class Person:
    """Whom some of a batch's events or memos are about."""

    member: SourceId | str | None = None
    details: Json = field(default_factory=dict)
    events: list[NewEvent] = field(default_factory=list)

    @property
    def email(self) -> str:
        return str(self.details.get("email") or "").lower()

    @property
    def own_id(self) -> str | None:
        return self.member.own_id if isinstance(self.member, SourceId) else self.member

    @property
    def ids(self) -> list[KnownAs]:
        """The surest first."""
        name = Name.stated_in(self.details)
        ids = [KnownAs(OWN, self.own_id or "", name), KnownAs(FORMER_EMAIL, self.email, name)]
        if isinstance(self.member, SourceId):
            ids.insert(0, KnownAs(self.member.source, self.member.id))
        return [one for one in ids if one.id]


class Screened(NamedTuple):
    events: list[
        NewEvent
    ]  # those that may be stored, with an opt-out for each person who comes back with one
    still_erased: list[Person]


def screen_events(
    db: Connection,
    studio_id: UUID,
    events: Sequence[NewEvent],
    is_return: Callable[[NewEvent, datetime], bool],
    others: Iterable[SourceId | str] = (),
) -> Screened:
    """`is_return` says whether an event brings back someone erased at that time. `others` have no event here."""
    left_out, opt_outs, still_erased = set[int](), list[NewEvent](), list[Person]()
    for person, erased, is_member in _erased_among(db, studio_id, _people_in(events, others)):
        kept = _since(erased.erased_at, person.events)
        unsubscribed = erased.unsubscribed
        if not is_member and not any(is_return(event, erased.erased_at) for event in kept):
            unsubscribed |= any(map(_opts_out, kept))
            kept = []
            still_erased.append(person)
        elif unsubscribed and not is_member:
            opt_outs.append(_opt_out(kept[0], erased))
        if unsubscribed and not erased.unsubscribed:
            note_opt_out(db, erased)
        # Their later events may give only this id. Noted again without the name, it would fit anyone.
        if (surest := person.ids[0]).digests(studio_id)[0] != erased.digest:
            note_erased(db, studio_id, [surest], erased.erased_at, unsubscribed=unsubscribed)
        left_out |= set(map(id, person.events)) - set(map(id, kept))
    return Screened([*(event for event in events if id(event) not in left_out), *opt_outs], still_erased)


def _people_in(events: Sequence[NewEvent], others: Iterable[SourceId | str]) -> list[Person]:
    people: dict[object, Person] = defaultdict(Person)
    for event in events:
        member, details = event.member, event.payload.get("member", {})
        assert not isinstance(member, UUID)
        person = people[person_key(member) or (details.get("email"), details.get("first_name"))]
        person.member = person.member if person.own_id else member
        person.details |= {name: value for name, value in details.items() if value}
        person.events.append(event)
    for member in others:
        people.setdefault(person_key(member), Person(member))
    return list(people.values())


def person_key(member: SourceId | str | None) -> SourceId | str | None:
    return member._replace(own_id=None) if isinstance(member, SourceId) else member


def _erased_among(
    db: Connection, studio_id: UUID, people: list[Person]
) -> list[tuple[Person, ErasedId, bool]]:
    """Returns each person who was erased, with whether they are a member again."""
    found = find_erased(db, studio_id, {one for person in people for one in person.ids})
    people = [person for person in people if any(one in found for one in person.ids)]
    keys = find_named(db, studio_id, {name for one in people for name in (one.member, one.own_id)})
    holders = holders_of(db, studio_id, {person.email for person in people if person.email})
    erased = []
    for person in people:
        by = next(one for one in person.ids if one in found)
        has_holder = only_fitting(holders[person.email], person.details) is not None
        # A member whom a surer id or the address finds is a namesake or a relative of the one who was erased.
        is_another = (person.member in keys and by != person.ids[0]) or (
            by.source == FORMER_EMAIL and (has_holder or person.own_id in keys)
        )
        if not is_another:
            erased.append((person, found[by], has_holder or person.member in keys or person.own_id in keys))
    return erased


def _since(erased_at: datetime, events: list[NewEvent]) -> list[NewEvent]:
    """Leaves out what happened before the erasure, and anything else about the same records."""
    old = [event for event in events if _happened_by(erased_at, event)]
    old_ids, old_records = set(map(id, old)), set(map(_record_of, old)) - {None}
    return [event for event in events if id(event) not in old_ids and _record_of(event) not in old_records]


def _happened_by(moment: datetime, event: NewEvent) -> bool:
    times = event.occurred_at, event.payload.get("booking", {}).get("starts_at")
    return any(at and at <= moment for at in times)


def _record_of(event: NewEvent) -> tuple[str, str | None] | None:
    known = EVENT_TYPES.get(event.type)
    return (known.record, event.subject) if known and known.record else None


def _opts_out(event: NewEvent) -> bool:
    return (
        event.type == "member.unsubscribed" or event.payload.get("member", {}).get("status") == "unsubscribed"
    )


def _opt_out(like: NewEvent, erased: ErasedId) -> NewEvent:
    """They may come back with another address, which the hashes of their opt-outs would not recognise."""
    details = {} if like.member else {"member": like.payload["member"]}
    payload = details | {"consent": {"means": KEPT_FROM_ERASED}}
    return NewEvent("member.unsubscribed", like.member, payload, occurred_at=erased.erased_at)
