"""What workers do for a campaign: start it, enter its audience a part at a time, and notice that it is done.

A part enters only once the outbox has nearly emptied. So memory is flat, other marketing waits behind seconds of
work at most, and a pause, a correction or a cancel has few journeys to reach.
"""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.campaigns import lifecycle
from engine.campaigns.audience import PART_SIZE, channel_for
from engine.campaigns.document import BY_EMAIL, SUBJECT_B, channels_of, problems_of
from engine.campaigns.progress import progress_of, subject_counts
from engine.campaigns.subject_tests import SubjectTest, choose_winner, leading_subject
from engine.core import Connection, Invalid, Lock, begin_keyed_work, end_keyed_work, lock_studio, raw
from engine.delivery.restored import NOT_HELD, doubtful_until
from engine.events.intake import accept
from engine.events.parsing import NewEvent
from engine.journeys.due import NOT_SET_ASIDE
from engine.journeys.runner import IDLE_TIMEOUT_SECONDS
from engine.members.opt_outs import blocked_among
from engine.models import BY_IDS, Campaign, CampaignPart, Json, Member, fetch
from engine.models.messages import ORDINARY
from engine.workflows.setup import definitions_of

MOST_LATENESS = timedelta(hours=12)
RETRIES_OPEN_FOR = timedelta(days=7)
_LOW_WATER = 2 * PART_SIZE  # inputs and messages
_ACTOR = "Regulars"
_RESTORED = "A backup was restored, and this may have gone out since it was made, so nothing more was sent."

_BACKLOG = f"""SELECT count(*) FROM (
    (SELECT FROM inputs i WHERE studio_id = %(studio)s AND {NOT_SET_ASIDE.format("i", "member_id")}
     ORDER BY number LIMIT %(most)s)
    UNION ALL
    SELECT FROM unnest(%(channels)s::text[]) c(key), generate_series(0, {ORDINARY}) rank, LATERAL (
        SELECT FROM messages WHERE status = 'queued' AND studio_id = %(studio)s AND channel = c.key
        AND priority = rank AND send_at <= %(now)s ORDER BY send_at LIMIT %(most)s) due) backlog"""
# One statement, so that a member who is just entering is seen either in the queue or in a journey.
_UNFINISHED = """SELECT EXISTS (SELECT FROM journeys WHERE workflow_id = %(id)s AND status IN ('waiting', 'paused'))
    OR EXISTS (SELECT FROM inputs i JOIN events e ON (e.studio_id, e.id) = (i.studio_id, i.event_id)
               WHERE i.studio_id = %(studio)s AND e.workflow_key = %(key)s)"""


def due_campaigns(db: Connection, by: datetime) -> list[tuple[UUID, UUID, datetime]]:
    """The studio, id and `wake_at` of each campaign that needs a worker by then, in all studios."""
    query = (
        f"SELECT studio_id, id, wake_at FROM campaigns WHERE wake_at <= %s AND {NOT_HELD} ORDER BY wake_at"
    )
    return db.execute(query, [by]).fetchall()


def advance_campaign(session: Session, campaign_id: UUID, now: datetime) -> bool:
    """Takes the campaign's next step, unless another worker is. Returns whether members are waiting to enter."""
    due = select(Campaign).where(Campaign.id == campaign_id, Campaign.wake_at <= now)
    begin_keyed_work(raw(session), IDLE_TIMEOUT_SECONDS)
    locked = due.with_for_update(key_share=True, skip_locked=True)
    if not (campaign := session.scalar(locked, execution_options={"populate_existing": True})):
        return False
    assert campaign.wake_at
    restored_at = doubtful_until(raw(session))
    if campaign.status == "sent":
        _retire(session, campaign, now)
    elif restored_at and (campaign.started_at or campaign.wake_at) <= restored_at:
        end_keyed_work(raw(session))
        lifecycle.cancel(session, campaign, _ACTOR, now)
        campaign.problem = _RESTORED
    elif campaign.status == "scheduled":
        _start(session, campaign, now - campaign.wake_at, now)
        return campaign.status == "sending"
    else:
        return _go_on(session, campaign, now)
    return False


def _start(session: Session, campaign: Campaign, lateness: timedelta, now: datetime) -> None:
    end_keyed_work(raw(session))
    if lateness > MOST_LATENESS:
        campaign.problem = "It was not sent, as Regulars was not running until over 12 hours after its time."
    elif problems := problems_of(campaign, definitions_of(session)):
        campaign.problem = f"It was not sent at its time. {Invalid(problems)}"
    else:
        return lifecycle.start(session, campaign, now)
    campaign.status, campaign.wake_at, campaign.finished_at = "draft", None, now
    return None


def _go_on(session: Session, campaign: Campaign, now: datetime) -> bool:
    db, parts = raw(session), select(CampaignPart).filter_by(campaign_id=campaign.id)
    ids = {"id": campaign.id, "studio": campaign.studio_id, "key": campaign.workflow_key}
    if part := session.scalar(parts.where(CampaignPart.due_at <= now).order_by(CampaignPart.number).limit(1)):
        limits = {"channels": channels_of(campaign), "now": now, "most": _LOW_WATER}
        [(backlog,)] = db.execute(_BACKLOG, ids | limits)
        # A notice to a few ticked members, such as a class, cannot wait for a newsletter's backlog.
        if backlog < _LOW_WATER or (campaign.only_picked and campaign.purpose == "service"):
            _enter(session, campaign, part, now)
        return True
    if session.scalar(parts.with_only_columns(CampaignPart.number).limit(1)):
        return campaign.subject_test is not None and _watch_test(session, campaign, now)
    [(is_unfinished,)] = db.execute(_UNFINISHED, ids)
    if not is_unfinished:
        campaign.status, campaign.finished_at = "sent", now
        _retire(session, campaign, now)
    return False


def _enter(session: Session, campaign: Campaign, part: CampaignPart, now: datetime) -> None:
    db, given = raw(session), [campaign.studio_id, part.member_ids]
    # An erasure takes this lock too, so no member goes between being found and having their event stored.
    lock_studio(db, Lock.INTAKE, campaign.studio_id, shared=True)
    existing = db.execute(f"SELECT t.id FROM members t {BY_IDS}", given)
    data: dict[UUID, Json] = {
        member_id: SUBJECT_B if part.subject == "B" else {} for (member_id,) in existing
    }
    if campaign.fallback is not None:
        members = fetch(db, Member, BY_IDS, given)
        blocked = blocked_among(db, campaign.studio_id, (member.phone for member in members))
        data |= {m.id: BY_EMAIL for m in members if channel_for(campaign, m, blocked).key != campaign.channel}
    if campaign.expires_at:
        data = {key: own | {"expires_at": campaign.expires_at.isoformat()} for key, own in data.items()}
    events = [
        NewEvent(
            "workflow.started",
            member_id,
            {"data": own} if own else {},
            workflow_key=campaign.workflow_key,
            enrolled=True,
        )
        for member_id, own in data.items()
    ]
    accept(session, events, source=campaign.sent_by or _ACTOR, clock=lambda: now)
    session.delete(part)


def _watch_test(session: Session, campaign: Campaign, now: datetime) -> bool:
    """Starts the test's clock once nine in ten of its emails have gone. Returns whether the test has just ended."""
    db, test = raw(session), SubjectTest.read(campaign.subject_test)
    if campaign.test_ends_at is None:
        progress = progress_of(db, campaign)
        query = "SELECT sum(cardinality(member_ids)) FROM campaign_parts WHERE (studio_id, campaign_id) = (%s, %s)"
        [(rest,)] = db.execute(query, [campaign.studio_id, campaign.id])
        if (progress.remaining - rest) * 10 <= campaign.recipients - rest:
            campaign.test_ends_at = now + timedelta(hours=test.hours)
    elif campaign.test_ends_at <= now:
        counts = subject_counts(db, campaign)
        choose_winner(session, campaign, leading_subject(campaign, counts), counts, now)
        return True
    return False


def _retire(session: Session, campaign: Campaign, now: datetime) -> None:
    """Deactivates a sent campaign's workflow, unless staff may still want to retry the messages that failed."""
    assert campaign.finished_at
    progress, closes_at = progress_of(raw(session), campaign), campaign.finished_at + RETRIES_OPEN_FOR
    if (progress.failed or progress.in_outbox) and now < closes_at:
        campaign.wake_at = closes_at
    else:
        end_keyed_work(raw(session))
        campaign.wake_at = None
        lifecycle.retire_workflow(session, campaign, _ACTOR, now)
