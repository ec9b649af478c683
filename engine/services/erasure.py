"""Erases everything about one member, keeping only hashes that honour their opt-outs and their erasure."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Select, delete, func, or_, select, update
from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS
from engine.core import Conflict, Connection, Lock, lock_studio, quoted, raw
from engine.delivery.replies import erase_replies
from engine.journeys.counters.recounts import uncount_member
from engine.members.decisions import has_withdrawn_texts
from engine.members.erased import KnownAs, known_by_number, note_erased
from engine.members.identities import FORMER_EMAIL, OWN, identities_of
from engine.members.names import Name
from engine.members.opt_outs import standing_opt_outs
from engine.members.suppression import KEPT_FROM_ERASED, digest_of, digests_of
from engine.models import (
    AuditEntry,
    Consent,
    ErasedOptOut,
    Geocode,
    Member,
    Message,
    RouteState,
    Signup,
    Suppression,
    UnmatchedEvent,
    insert_all,
    plain,
    studio_id_of,
    with_email,
)
from engine.services.connection_data import erase_from_connections
from engine.services.exports import discard_exports
from engine.services.geocoding import address_digest
from engine.services.upload_erasure import erase_from_uploads
from engine.workflows.setup import lock_setup

_AS_OPT_OUT = {"bounced": "bounced", "complained": "unsubscribed", "stopped": "stopped"}


def erase_member(session: Session, member: Member, now: datetime) -> None:
    """Erases the member. Their records, events, journeys and messages are deleted with their row."""
    db, studio_id = raw(session), member.studio_id
    # This can take seconds, so it comes before the locks that others wait for.
    erase_from_uploads(session, member, _addresses_of(session, member))
    erase_from_connections(
        session, member, _addresses_of(session, member)
    )  # slow, so before intake is locked
    erase_replies(session, member, _addresses_of(session, member), now)  # first: it may release a hold
    lock_setup(session)
    locked = select(Member).where(Member.id == member.id).with_for_update(key_share=True)
    if not session.scalar(locked, execution_options={"populate_existing": True}):
        raise Conflict("This member has already been erased.")
    # An event that is being stored for them either commits first, or finds them gone.
    lock_studio(db, Lock.INTAKE, studio_id)
    addresses = _addresses_of(session, member)
    own = _own_opt_outs(db, member, now)
    unsubscribed = bool(member.unsubscribed_at) or any(why == "unsubscribed" for _, why, _ in own)
    note_erased(db, studio_id, _ids_of(session, member), now, unsubscribed=unsubscribed)
    opt_outs = [*own, *_take_suppressions(session, member, addresses)]
    opt_outs += _under_merged_ids(session, member, opt_outs)
    opt_outs += _hand_over_opt_outs(session, member, addresses, now)
    rows = [plain(ErasedOptOut)(studio_id=studio_id, digest=d, reason=why, at=at) for d, why, at in opt_outs]
    insert_all(db, rows, "ON CONFLICT DO NOTHING")
    _erase_from_imports(session, member, addresses)
    discard_exports(session, "This export was deleted, because a member has been erased. Export again.")
    _erase_from_errors(session, member, addresses)
    _erase_from_audit_log(session, addresses)
    session.execute(delete(Signup).where(func.lower(Signup.email).in_(addresses)))
    session.execute(delete(UnmatchedEvent).where(UnmatchedEvent.email.in_(addresses)))
    if member.address:
        session.execute(delete(Geocode).where(Geocode.digest == address_digest(member.address)))
    uncount_member(db, studio_id, member.id)
    session.execute(delete(Member).where(Member.id == member.id))


def _addresses_of(session: Session, member: Member) -> list[str]:
    """The member's addresses, including earlier ones that messages went to or that consent was about."""
    channels = [key for key, channel in CHANNELS.items() if channel.is_suppressible]
    used = select(Message.address).where(Message.member_id == member.id, Message.channel.in_(channels))
    earlier = session.scalars(used.union(select(Consent.address).where(Consent.member_id == member.id)))
    merged = (one.external_id for one in identities_of(session, member) if one.source == FORMER_EMAIL)
    return sorted({a.lower() for a in (member.email, member.phone, *earlier, *merged) if a})


def _ids_of(session: Session, member: Member) -> list[KnownAs]:
    name = Name.of(member.first_name, member.last_name)
    ids = [(OWN, member.external_id), (FORMER_EMAIL, member.email and member.email.lower())]
    ids += [(one.source, one.external_id) for one in identities_of(session, member)]
    known = [
        KnownAs(source, id, name if source in (OWN, FORMER_EMAIL) else Name()) for source, id in ids if id
    ]
    return [*known, known_by_number(member.phone, name)] if member.phone else known


def _own_opt_outs(db: Connection, member: Member, now: datetime) -> list[tuple[str, str, datetime]]:
    unsubscribed_at, digests = member.unsubscribed_at, digests_of(member)
    # An opt-out counts from when it is accepted, even if no worker has come to it.
    for event_type, stated in db.execute(
        """SELECT e.type, e.payload -> 'member' FROM inputs i
           JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id) WHERE i.member_id = %s""",
        [member.id],
    ):
        stated = stated or {}
        if event_type == "member.unsubscribed" or stated.get("status") == "unsubscribed":
            unsubscribed_at = unsubscribed_at or now
        digests += [
            digest_of(member.studio_id, "address", stated[n]) for n in ("email", "phone") if stated.get(n)
        ]
    found = [(digest, "unsubscribed", unsubscribed_at) for digest in digests if unsubscribed_at]
    if member.external_id and has_withdrawn_texts(member) and not member.sms_stopped_at:
        found.append((digest_of(member.studio_id, "id", member.external_id), "declined", now))
    for address, reason, at in (
        (member.email, "bounced", member.bounced_at),
        (member.phone, "stopped", member.sms_stopped_at),
    ):
        if address and at:
            found.append((digest_of(member.studio_id, "address", address), reason, at))
    return found


def _under_merged_ids(
    session: Session, member: Member, opt_outs: list[tuple[str, str, datetime]]
) -> list[tuple[str, str, datetime]]:
    """Repeats what is kept under the member's id for each id that a merge gave them."""
    own = digest_of(member.studio_id, "id", member.external_id or "")
    ids = [one.external_id for one in identities_of(session, member) if one.source == OWN]
    kept = [(why, at) for digest, why, at in opt_outs if digest == own]
    return [(digest_of(member.studio_id, "id", id), why, at) for id in ids for why, at in kept]


def _hand_over_opt_outs(
    session: Session, member: Member, addresses: list[str], now: datetime
) -> list[tuple[str, str, datetime]]:
    """Returns the opt-outs that stand for these addresses, and records them for the others who have one."""
    db, found = raw(session), []
    for opt_out in standing_opt_outs(db, member.studio_id, addresses):
        if opt_out.member_id != member.id:
            continue
        address = opt_out.address
        found.append((digest_of(member.studio_id, "address", address), opt_out.cause, opt_out.since))
        for holder in session.scalars(_other_holders(member, address)).all():
            row = plain(Consent)(
                studio_id=member.studio_id,
                member_id=holder,
                channel="email" if "@" in address else "sms",
                address=address,
                covers=opt_out.covers,
                outcome="opted_out",
                decided_at=opt_out.since,
                source="regulars",
                means=KEPT_FROM_ERASED,
                created_at=now,
            )
            insert_all(db, [row])
    return found


def _other_holders(member: Member, address: str) -> Select[UUID]:
    return select(Member.id).where(or_(with_email(address), Member.phone == address), Member.id != member.id)


def _take_suppressions(
    session: Session, member: Member, addresses: list[str]
) -> list[tuple[str, str, datetime]]:
    """Returns the blocks on these addresses as opt-outs, and deletes those that no other member shares."""
    found = []
    for row in session.scalars(select(Suppression).where(Suppression.address.in_(addresses))).all():
        found.append(
            (digest_of(member.studio_id, "address", row.address), _AS_OPT_OUT[row.reason], row.created_at)
        )
        if not session.scalar(_other_holders(member, row.address).limit(1)):
            session.delete(row)
    return found


def _erase_from_imports(session: Session, member: Member, addresses: list[str]) -> None:
    params = {
        "studio": member.studio_id,
        "member": str(member.id),
        "id": member.external_id,
        "emails": [address for address in addresses if "@" in address],
        "numbers": [address[-8:] for address in addresses if "@" not in address],
        "names": [member.first_name, member.last_name],
    }
    db = raw(session)
    db.execute(
        """UPDATE import_parts SET member_ids = array_remove(member_ids, %(member)s)
           WHERE studio_id = %(studio)s AND %(member)s = ANY(member_ids)""",
        params,
    )
    db.execute(
        r"""DELETE FROM import_problems WHERE studio_id = %(studio)s AND (
                external_id = %(id)s OR (external_id IS NULL AND cells @> %(names)s::text[]) OR EXISTS (
                    SELECT FROM unnest(cells) cell
                    WHERE right(regexp_replace(cell, '\D', '', 'g'), 8) = ANY(%(numbers)s::text[])
                       OR EXISTS (SELECT FROM unnest(%(emails)s::text[]) e WHERE strpos(lower(cell), e) > 0)))""",
        params,
    )


def _erase_from_errors(session: Session, member: Member, addresses: list[str]) -> None:
    """Deletes refused requests and providers' errors that quote the member's id or an address."""
    for mention in (*addresses, *([quoted(member.external_id).lower()] if member.external_id else ())):
        raw(session).execute(
            "DELETE FROM refused_requests WHERE studio_id = %s AND strpos(lower(detail::text), %s) > 0",
            [member.studio_id, mention],
        )
        mentions = func.strpos(func.lower(RouteState.detail), mention) > 0
        session.execute(update(RouteState).where(mentions).values(detail=None))


def _erase_from_audit_log(session: Session, addresses: list[str]) -> None:
    for address in addresses:
        raw(session).execute(
            """UPDATE audit_entries SET changes = replace(changes::text, %(address)s, '(erased)')::jsonb
               WHERE studio_id = %(studio)s AND strpos(changes::text, %(address)s) > 0""",
            {"studio": studio_id_of(session), "address": address},
        )
        word = f" {address},"
        quoting = update(AuditEntry).where(AuditEntry.summary.contains(word, autoescape=True))
        session.execute(quoting.values(summary=func.replace(AuditEntry.summary, word, " an erased address,")))
