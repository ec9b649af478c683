"""Takes messages out of the outbox, checking each at that moment, and records how they went.

Whoever sends must commit between `claim` and the attempt, and claim no more than can go at once:
after a crash, every message that is still `sending` is unknown.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Generic, Literal, NamedTuple, TypeVar
from uuid import UUID

from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS, member_channels
from engine.channels.rules import CAP_PERIOD, UNCONFIRMED, Clear, Postpone, Skip, counts_towards_cap, judge
from engine.content.edition import edition_of
from engine.core import Connection, raw, wake_after_commit
from engine.core.adapters import ArrayOf
from engine.delivery.deferred_rechecks import with_many_journeys
from engine.delivery.restored import MAYBE_SENT, NOT_HELD, maybe_sent_at
from engine.events.intake import recheck_members
from engine.journeys.due import MESSAGE_GROUP, NOT_SET_ASIDE
from engine.journeys.kept_emails import is_still_kept
from engine.members.message_holds import holds_on
from engine.members.opt_outs import blocked_among
from engine.models import (
    BY_IDS,
    PREVIEW,
    SYSTEM_QUEUE,
    Member,
    Message,
    OutboxRow,
    as_json,
    fetch,
    studio_id_of,
    update_all,
)
from engine.models.messages import ORDINARY, SOON, URGENT
from engine.workflows.setup import Setup, lock_setup

# A member with unprocessed events is left for later: one of them may be an opt-out or a cancellation.
HAS_INPUTS = "EXISTS (SELECT FROM inputs i WHERE i.member_id = t.member_id)"
_DUE = f"""
    JOIN members m ON (m.studio_id, m.id) = (t.studio_id, t.member_id)
    WHERE t.studio_id = %s AND t.status = 'queued' AND t.channel = {{}} AND t.send_at <= %s
      AND NOT {HAS_INPUTS} AND {NOT_SET_ASIDE.format("t", "member_id")} AND {NOT_HELD}
    ORDER BY t.priority, t.send_at, t.id LIMIT %s FOR NO KEY UPDATE OF m, t SKIP LOCKED"""
# Takes a studio and ids, and gives each message `t` with its journey `j`. With plain joins, a plan that was made
# from the statistics of nearly empty tables reads all the studio's journeys.
MESSAGES_WITH_JOURNEYS = """(SELECT %s::uuid, unnest(%b::uuid[])) k(studio, id),
    LATERAL (SELECT *, xmin FROM messages WHERE (studio_id, id) = (k.studio, k.id) OFFSET 0) t,
    LATERAL (SELECT *, xmin FROM journeys WHERE (studio_id, id) = (k.studio, t.journey_id) OFFSET 0) j"""
# The messages that count towards a member's daily cap. What only reached the preview inbox counts only for that.
COUNTS_TOWARDS_CAP = f"""sent_at > %(since)s AND purpose = 'marketing' AND channel = ANY(%(channels)s)
    AND status <> 'failed' AND (provider IS DISTINCT FROM '{PREVIEW}' OR %(previewing)s)"""
# Whether the campaign `k.campaign` has gone to `k.address`, or may have.
REACHED = """EXISTS (SELECT FROM messages r WHERE r.campaign_id = k.campaign AND lower(r.address) = lower(k.address)
    AND r.status IN ('sending', 'sent', 'unknown') OFFSET 0)"""
_REWRITTEN_AT_ONCE = 500
CLAIM_COLUMNS = (
    *("status", "reason", "address", "attempts", "provider"),
    *("send_at", "sent_at", "lease_until", "settled_at"),
)
_MESSAGE_COLUMNS = (*CLAIM_COLUMNS, "priority", "campaign_id", "will_be_reported", "recheck_deferred")
# One given up as unknown, or settled by a callback, can still turn out to have been sent.
_SETTLE = """UPDATE {0} t SET {1}, status = r.status, send_at = r.retry_at, lease_until = NULL,
        provider_id = coalesce(r.provider_id, t.provider_id), attempts = t.attempts - (NOT r.counts)::int,
        sent_at = CASE WHEN r.status NOT IN ('queued', 'skipped') THEN t.sent_at END,
        settled_at = CASE WHEN r.status <> 'queued' THEN coalesce(t.settled_at, %s) END
    FROM (SELECT %s::uuid AS studio_id, * FROM json_to_recordset(%s)
          r(message_id uuid, status text, reason text, provider_id text, retry_at timestamptz,
            marked_at timestamptz, counts boolean) OFFSET 0) r
    WHERE (t.studio_id, t.id) = (r.studio_id, r.message_id) AND t.sent_at = coalesce(r.marked_at, t.sent_at)
      AND (t.status = 'sending' OR r.status = 'sent' AND t.status IN ('unknown', 'sent'))"""

Item = TypeVar("Item")


class Room(NamedTuple):
    """How many messages may be marked, and until when the mark holds unless it is renewed."""

    size: int
    lease_until: datetime | None = None
    # The size counts on their provider reporting on each. See engine.delivery.slots.
    if_reported: bool = False


class Cleared(NamedTuple):
    message: Message
    member: Member
    address: str


@dataclass
class Claim(Generic[Item]):
    outgoing: list[Item] = field(default_factory=list)
    # Also counts those skipped and held. If it is not zero, claim again.
    examined: int = 0
    # Some were due and found no room.
    crowded: bool = False
    # Those past the limit that passed every check. See engine.delivery.checked_ahead.
    ahead: list[Cleared] = field(default_factory=list)
    has_deferred_rechecks: bool = False


@dataclass(frozen=True)
class SendResult:
    message_id: UUID
    # "queued" only when the provider certainly did not take it, or deduplicates; then give `retry_at`.
    status: Literal["sent", "failed", "skipped", "unknown", "queued"]
    reason: str | None = None
    provider_id: str | None = None
    retry_at: datetime | None = None
    # Names the attempt, so that a result recorded late or twice cannot touch a later one.
    marked_at: datetime | None = None
    # False when the fault was the route's, which uses up none of the message's attempts.
    counts: bool = True


def claim(
    session: Session, channels: Collection[str], provider: str, limit: int, now: datetime
) -> Claim[tuple[Message, Member]]:
    """Marks as `sending` the due messages that may go; the others are skipped or held."""
    return claim_within(session, lock_setup(session), channels, provider, limit, now, lambda: Room(limit))


def claim_within(
    session: Session,
    setup: Setup,
    channels: Collection[str],
    provider: str,
    limit: int,
    now: datetime,
    find_room: Callable[[], Room],
    ahead: int = 0,
    *,
    may_defer: bool = False,
) -> Claim[tuple[Message, Member]]:
    """`claim`, for a holder of the set-up lock. `find_room` may keep others waiting, so it is called last.

    It checks `ahead` more than it may mark. For `may_defer`, see engine.delivery.deferred_rechecks.
    """
    db, result, studio = raw(session), Claim[tuple[Message, Member]](), setup.definitions.studio
    # Only one channel, named as such, is read in the index's order; otherwise the whole backlog is sorted.
    which, named = ("%s", *channels) if len(channels) == 1 else ("ANY(%s)", list(channels))
    messages = fetch(db, Message, _DUE.format(which), [studio.id, named, now, limit + ahead])
    if not messages:
        return result
    member_ids = list({message.member_id for message in messages})
    members = {m.id: m for m in fetch(db, Member, BY_IDS, [studio.id, ArrayOf("uuid", member_ids)])}
    holds, counted = _kept_back(db, setup, messages, members), _counted(db, messages, provider, now)
    deferred = with_many_journeys(db, member_ids) if may_defer else set()
    suppressed = blocked_among(
        db, studio.id, (CHANNELS[m.channel].address_of(members[m.member_id]) for m in messages)
    )
    maybe_sent = maybe_sent_at(db, messages, members, studio, now)
    if "out_of_date" in holds.values():
        _have_rewritten(session, [m for m in messages if holds.get(m.id) == "out_of_date"], now)
    room = find_room()
    # Senders mark one after another from `find_room` on, so this sees every address that has been used.
    reached = _reached_by_campaigns(db, messages, members)
    if len(messages) <= min(room.size, limit):
        # All can go, so they meet the daily cap in the order in which they were due.
        messages.sort(key=attrgetter("send_at", "id"))
    examined, marked, waiting = [], set[UUID](), set[UUID | tuple[UUID, str] | None]()
    for message in messages:
        member, at = members[message.member_id], maybe_sent.get(message.id, now)
        once = _campaign_and_address(message, member)
        if member.id in waiting or (once and once in waiting):
            continue  # it depends on whether the one before it goes
        verdict = holds.get(message.id) or judge(message, member, studio, counted[member.id], suppressed, at)
        match Skip("same_address") if isinstance(verdict, Clear) and once in reached else verdict:
            case "ended":
                message.status, message.send_at, message.settled_at = "cancelled", None, now
            case "later" | "out_of_date":
                pass
            case str(reason):
                message.send_at, message.reason = None, reason
                if message.priority == URGENT and not message.expires_at:
                    message.priority = SOON  # it will be released together with all the others
            case Postpone(until, reason):
                message.send_at, message.reason = until, reason
            case Skip(reason):
                message.status, message.reason = "skipped", reason
                message.send_at, message.settled_at = None, at
            case Clear(address) if message.id in maybe_sent:
                message.status, message.reason, message.address = "unknown", MAYBE_SENT, address
                message.send_at, message.sent_at, message.settled_at = None, at, at
            case Clear(address) if len(result.outgoing) >= min(room.size, limit):
                result.crowded = room.size < limit
                if not (ahead and result.outgoing):
                    break
                # The outcome of a member's earlier message would hold this one back.
                if member.id not in marked:
                    result.ahead.append(Cleared(message, member, address))
                waiting |= {member.id, once}
                continue
            case Clear(address):
                message.address, message.will_be_reported = address, room.if_reported or None
                mark_sending(message, provider, room, now)
                marked.add(member.id)
                counted[member.id] += [now] * counts_towards_cap(message)
                result.outgoing.append((message, member))
        if once and message.sent_at:
            reached.add(once)
        message.recheck_deferred = (message.status != "queued" and member.id in deferred) or None
        examined.append(message)
    result.examined, result.has_deferred_rechecks = len(examined), bool(deferred)
    update_all(db, examined, _MESSAGE_COLUMNS)
    settled = [m for m in examined if m.status in ("skipped", "unknown") and not m.recheck_deferred]
    for at in {message.settled_at or now for message in settled}:
        _recheck(session, [(m.member_id, m.priority) for m in settled if m.settled_at == at], at)
    return result


def _campaign_and_address(message: Message, member: Member) -> tuple[UUID, str] | None:
    """What no two messages may share: a campaign goes once to an address, however many members have it."""
    channel = CHANNELS[message.channel]
    address = channel.address_of(member) if channel.is_suppressible else None
    return (message.campaign_id, address.lower()) if message.campaign_id and address else None


def _reached_by_campaigns(
    db: Connection, messages: Sequence[Message], members: Mapping[UUID, Member]
) -> set[tuple[UUID, str]]:
    """Those of these messages' campaigns and addresses for which another message has gone, or may have."""
    if not (wanted := [once for m in messages if (once := _campaign_and_address(m, members[m.member_id]))]):
        return set()
    query = f"SELECT * FROM unnest(%b::uuid[], %b::text[]) k(campaign, address) WHERE {REACHED}"
    campaigns, addresses = zip(*wanted, strict=True)
    return set(db.execute(query, [ArrayOf("uuid", campaigns), ArrayOf("text", addresses)]))


def _have_rewritten(session: Session, messages: list[Message], now: datetime) -> None:
    """Asks a batch to write these afresh, with those next in line of the same edition. Its input holds them back."""
    last = messages[-1]
    following = raw(session).execute(
        f"""SELECT member_id, priority FROM (
                SELECT * FROM messages WHERE status = 'queued' AND studio_id = %(studio_id)s AND channel = %(channel)s
                  AND priority = %(priority)s AND send_at BETWEEN %(send_at)s AND %(now)s
                  AND (send_at, id) > (%(send_at)s, %(id)s) ORDER BY send_at, id LIMIT {_REWRITTEN_AT_ONCE}) t
            WHERE edition IS NOT DISTINCT FROM %(edition)s AND NOT {HAS_INPUTS}""",
        {
            name: getattr(last, name)
            for name in ("studio_id", "channel", "priority", "send_at", "id", "edition")
        }
        | {"now": now},
    )
    _recheck(session, [*((message.member_id, message.priority) for message in messages), *following], now)


def _recheck(session: Session, recipients: Sequence[tuple[UUID, int]], at: datetime) -> None:
    """Rechecks members, each given with a message's priority. Those of an urgent one overtake a backlog."""
    urgent = {member_id for member_id, priority in recipients if priority == URGENT}
    recheck_members(session, urgent, at, MESSAGE_GROUP)
    recheck_members(session, {member_id for member_id, _ in recipients} - urgent, at)


def mark_sending(row: OutboxRow, provider: str, room: Room, now: datetime) -> None:
    row.status, row.reason, row.provider = "sending", None, provider
    row.sent_at, row.lease_until, row.attempts = now, room.lease_until, row.attempts + 1


def _kept_back(
    db: Connection, setup: Setup, messages: Sequence[Message], members: Mapping[UUID, Member]
) -> dict[UUID, str]:
    """Returns why journeys or holds keep messages back, and notes each one's campaign.

    Call it with the members locked, so that it sees every commit.
    """
    holds, targets, by_id = {}, {}, {message.id: message for message in messages}
    for message_id, is_current, status, workflow_id, has_inputs, version, *position in db.execute(
        f"""SELECT t.id, j.message_id = t.id AND j.ended_at IS NULL, j.status, j.workflow_id, {HAS_INPUTS},
                j.version, j.step_id, j.reached_at
            FROM {MESSAGES_WITH_JOURNEYS}""",
        [setup.definitions.studio.id, ArrayOf("uuid", by_id)],
        binary=True,
    ).fetchall():
        message = by_id[message_id]
        message.campaign_id = workflow_id if setup.workflows[workflow_id].is_campaign else None
        if (move := setup.moves.get(workflow_id)) and move.takes(version, *position):
            version = move.version
        if is_kept := not is_current and is_still_kept(db, message):
            version = setup.workflows[workflow_id].version
        if not (is_current or is_kept):
            holds[message_id] = "ended"
        elif "paused" in (status, setup.workflows[workflow_id].status):
            holds[message_id] = "paused"
        elif has_inputs:
            holds[message_id] = "later"
        elif message.edition != edition_of(setup.definitions, version):
            holds[message_id] = UNCONFIRMED if is_kept else "out_of_date"  # either has it written afresh
        elif counts_towards_cap(message):
            address = CHANNELS[message.channel].address_of(members[message.member_id])
            targets[message_id] = workflow_id, address or "", message.channel
    return holds | holds_on(db, setup.definitions.studio.id, targets)


def _counted(
    db: Connection, messages: Sequence[Message], provider: str, now: datetime
) -> dict[UUID, list[datetime]]:
    """When the recent marketing went of each member who is to get more."""
    counted: dict[UUID, list[datetime]] = defaultdict(list)
    if not (member_ids := [message.member_id for message in messages if counts_towards_cap(message)]):
        return counted
    for member_id, sent_at in db.execute(
        f"SELECT member_id, sent_at FROM messages WHERE member_id = ANY(%(members)b::uuid[]) AND {COUNTS_TOWARDS_CAP}",
        {"members": ArrayOf("uuid", member_ids), "since": now - CAP_PERIOD}
        | {"channels": list(member_channels()), "previewing": provider == PREVIEW},
    ):
        counted[member_id].append(sent_at)
    return counted


def settle(session: Session, results: Sequence[SendResult], now: datetime, *, wake: bool = True) -> None:
    """Records the outcomes of claimed messages, and lets their journeys go on."""
    if not results:
        return
    query = _SETTLE.format(
        "messages", "reason = CASE WHEN t.undelivered_at IS NULL THEN r.reason ELSE t.reason END"
    )
    # The same rechecks as `_recheck` asks for, without a second trip to the database.
    rechecked = raw(session).execute(
        f"""WITH settled AS ({query} RETURNING t.studio_id, t.member_id, t.priority, t.status, t.recheck_deferred)
            INSERT INTO inputs (studio_id, member_id, at, priority_group)
            SELECT studio_id, member_id, %s, CASE min(priority) WHEN {URGENT} THEN '{MESSAGE_GROUP}' END
            FROM settled WHERE status <> 'queued' AND recheck_deferred IS NULL GROUP BY 1, 2""",
        # In the order in which a provider's reports lock them.
        [now, studio_id_of(session), as_json(sorted(results, key=attrgetter("message_id.int"))), now],
    )
    if wake and rechecked.rowcount:
        wake_after_commit(session, studio_id_of(session))


def settle_system_emails(session: Session, results: Sequence[SendResult], now: datetime) -> None:
    """Records the outcomes of claimed system emails, and forgets the text of those that will not be tried again."""
    own = "reason = r.reason, encrypted_body = CASE WHEN r.status = 'queued' THEN t.encrypted_body END"
    raw(session).execute(_SETTLE.format("system_emails", own), [now, studio_id_of(session), as_json(results)])


def deliver_to_preview(session: Session, channels: Collection[str], now: datetime, limit: int = 500) -> int:
    """Sends to the preview inbox, for channels without a provider. Returns how many messages it looked at."""
    return preview(session, channels, now, limit).examined


def preview(
    session: Session, channels: Collection[str], now: datetime, limit: int = 500, *, may_defer: bool = False
) -> Claim[tuple[Message, Member]]:
    """`deliver_to_preview`, which returns the claim."""
    setup, room = lock_setup(session), Room(limit)
    claimed = claim_within(session, setup, channels, PREVIEW, limit, now, lambda: room, may_defer=may_defer)
    settle(session, [SendResult(message.id, "sent") for message, _ in claimed.outgoing], now)
    return claimed


def next_sending(db: Connection, studio_ids: list[UUID] | None = None) -> list[tuple[UUID, str, datetime]]:
    """When each queue that is not empty is next due, in these studios or in all.

    Only the call for all studios, which the heartbeat makes, includes system emails. Batches need not pay for them.
    """
    queued = (
        "messages t WHERE t.studio_id = studios.id AND t.channel = channel.channel AND t.status = 'queued'"
    )
    queues = db.execute(
        f"""SELECT studios.id, channel, greatest(first.send_at, (
                SELECT ready_at FROM route_states r WHERE (r.studio_id, r.channel) = (studios.id, channel.channel)))
            FROM studios, unnest(%(channels)s::text[]) channel, LATERAL (
                SELECT own.send_at FROM generate_series(
                    (SELECT priority FROM {queued} ORDER BY priority LIMIT 1), {ORDINARY}) rank, LATERAL (
                    SELECT send_at FROM {queued} AND t.priority = rank AND t.send_at IS NOT NULL
                    AND {NOT_SET_ASIDE.format("t", "member_id")} ORDER BY send_at LIMIT 1) own
                ORDER BY 1 LIMIT 1) first
            WHERE {NOT_HELD} {"" if studio_ids is None else "AND studios.id = ANY(%(studios)b)"}""",
        {"channels": list(CHANNELS), "studios": studio_ids},
    ).fetchall()
    return queues + next_system_emails(db) if studio_ids is None else queues


def next_system_emails(db: Connection) -> list[tuple[UUID, str, datetime]]:
    return db.execute(
        f"""SELECT studio_id, '{SYSTEM_QUEUE}', greatest(min(send_at), max(ready_at)) FROM system_emails
            LEFT JOIN (SELECT studio_id, channel, ready_at FROM route_states UNION ALL
                       SELECT studio_id, channel, ready_at FROM account_route_states) r USING (studio_id, channel)
            WHERE status = 'queued' AND {NOT_HELD} GROUP BY studio_id"""
    ).fetchall()
