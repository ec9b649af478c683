"""What a studio's home page reports: what needs a person, and how far it is set up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from engine.connectors.backfill import has_history
from engine.core import DAY, raw
from engine.delivery.replies import to_review
from engine.delivery.routes import Alert, channels_without_provider, sending_alerts
from engine.journeys.counters.results import results_of_each
from engine.models import (
    Campaign,
    Event,
    Input,
    Journey,
    Message,
    RefusedRequest,
    SetAside,
    count_rows,
    matching,
)
from engine.reports.connection_health import Health, health_of_all
from engine.reports.feed_silence import SilentSource, silent_sources
from engine.services.holds import HoldSummary, open_holds
from engine.services.unmatched_events import unmatched_events
from engine.workflows.setup import LiveWorkflow, setup_of
from engine.workflows.steps.sending import Send

MAX_COUNTED = 1000
MOST_HOLDS = 30
_MOST_LAG = timedelta(minutes=5)


@dataclass(frozen=True)
class AttentionItems:
    """What Home and the Needs attention page warn about. Each attribute is falsy when all is well."""

    workers_stopped: bool
    overdue_since: datetime | None  # of an event or a timer that the workers should long have taken
    silent_sources: list[SilentSource]
    connections: list[Health]  # those with a trouble other than silence
    holds: list[HoldSummary]  # the newest
    more_holds: bool
    errored: int
    set_aside: int
    unknown_messages: int
    replies_to_review: int
    unmatched_events: int
    refused_requests: int  # in the last three days
    broken_routes: Sequence[Alert]
    disabled_endpoints: list[str]
    # Channels that live workflows use, whose messages reach only the preview inbox.
    unconnected: list[str]
    paused: list[LiveWorkflow]
    stopped_campaigns: Sequence[Campaign]  # by Regulars itself, in the last week


def attention_items(
    session: Session, now: datetime, most_holds: int = MOST_HOLDS, *, workers_alive: bool = True
) -> AttentionItems:
    setup = setup_of(session)
    studio, endpoints = setup.definitions.studio, setup.definitions.endpoints.values()
    steps = (node.step for workflow in setup.running for node in workflow.graph.nodes.values())
    channels = set() if studio.preview_only else {step.channel for step in steps if isinstance(step, Send)}
    results = results_of_each(raw(session), [workflow.id for workflow in setup.running])
    refused = select(RefusedRequest.id).where(RefusedRequest.created_at > now - 3 * DAY)
    holds = list(islice(open_holds(session, now), most_holds + 1))
    return AttentionItems(
        not workers_alive,
        _overdue_since(session, now),
        silent_sources(session, studio, now),
        [health for health in health_of_all(session, now, []) if health.troubles],
        holds[:most_holds],
        len(holds) > most_holds,
        sum(result.summary["errored"] for result in results.values()),
        count_rows(session, select(SetAside.member_id), MAX_COUNTED),
        count_rows(session, select(Message.id).where(Message.status == "unknown"), MAX_COUNTED),
        count_rows(session, to_review(), MAX_COUNTED),
        count_rows(session, unmatched_events(), MAX_COUNTED),
        count_rows(session, refused, MAX_COUNTED),
        sending_alerts(session, now),
        [endpoint.name for endpoint in endpoints if endpoint.disabled_at],
        sorted(channels & channels_without_provider(session)),
        [workflow for workflow in setup.running if workflow.status == "paused"],
        session.scalars(
            select(Campaign).where(Campaign.problem.is_not(None), Campaign.finished_at > now - 7 * DAY)
        ).all(),
    )


def _overdue_since(session: Session, now: datetime) -> datetime | None:
    """When the input that is first in line, or the earliest timer, was due, if that is too long ago."""
    aside = select(SetAside.member_id)
    inputs = select(Input.at).where(Input.member_id.not_in(aside)).order_by(Input.number)
    timers = select(Journey.wake_at).where(Journey.wake_at < now, Journey.member_id.not_in(aside))
    firsts = (session.scalar(query.limit(1)) for query in (inputs, timers.order_by(Journey.wake_at)))
    return min((at for at in firsts if at and at < now - _MOST_LAG), default=None)


def logged_events(event_type: str | None, external_id: str | None) -> Select[Event]:
    query = matching(Event, external_id=external_id or None)
    return query.where(func.lower(Event.type) == func.lower(event_type)) if event_type else query


def checklist(session: Session, *, has_members: bool, has_events: bool) -> dict[str, bool]:
    """Which steps of setting up are done."""
    setup = setup_of(session)
    return {
        "details": bool(setup.definitions.studio.address),
        "website": bool(setup.definitions.studio.website),
        "members": has_members,
        "events": has_events or has_history(session),
        "email": setup.definitions.studio.preview_only or "email" not in channels_without_provider(session),
        "workflow": any(not workflow.is_campaign for workflow in setup.workflows.values()),
    }
