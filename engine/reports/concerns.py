"""Puts what needs attention into words, for Home, the Needs attention page and the Monday email."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from engine.channels.registry import CHANNELS
from engine.core import capitalised, counted
from engine.delivery.routes import Alert
from engine.models import Studio, show
from engine.reports.attention import MAX_COUNTED, AttentionItems


class Concern(NamedTuple):
    kind: str  # `templates/attention/items.html` gives each kind its icon and its button
    tone: str
    title: str
    text: str
    about: Any = None  # the hold, connection, campaign or workflow


def concerns_in(attention: AttentionItems, studio: Studio) -> list[Concern]:
    """The most urgent first."""
    return [*_of_intake(attention, studio), *_of_journeys(attention), *_of_the_rest(attention)]


def _of_intake(attention: AttentionItems, studio: Studio) -> Iterator[Concern]:
    def when(moment: datetime) -> str:
        return show(moment, ZoneInfo(studio.timezone), studio)

    if attention.workers_stopped:
        yield Concern(
            "stopped",
            "danger",
            "Nothing is being sent, as the workers have stopped",
            "Events are still stored, and journeys go on from where they are once the workers run again. "
            "Tell whoever runs this installation.",
        )
    elif attention.overdue_since:
        yield Concern(
            "late",
            "warning",
            "Journeys are running late",
            f"Work that was due on {when(attention.overdue_since)} has not been done yet. "
            "If this lasts, tell whoever runs this installation.",
        )
    for silent in attention.silent_sources:
        trouble = "stopped sending some events" if silent.types else "gone silent"
        yield Concern(
            "silent",
            "danger",
            f"{silent.name or 'Your booking system'} has {trouble}",
            f"No {silent.missing} have arrived since {when(silent.since)}, and this is usually a busy time. "
            "Unless the studio is closed, check the connection.",
        )
    for health in attention.connections:
        first = health.troubles[0]
        title = f"{health.connection.name}: {first.title[0].lower()}{first.title[1:]}"
        yield Concern("connection", "warning", title, first.text, health.connection)


def _of_journeys(attention: AttentionItems) -> Iterator[Concern]:
    for summary in attention.holds:
        yield Concern("hold", "warning", summary.title, summary.explanation, summary)
    if attention.more_holds:
        yield Concern("more_holds", "warning", "There are older holds", "They show as the newer are decided.")
    yield from map(_of_route, attention.broken_routes)
    if count := attention.errored:
        title = f"{_some(count, 'journey has', 'journeys have')} stopped on an error"
        yield Concern("errored", "danger", title, "They go no further until you retry them.")
    if count := attention.set_aside:
        yield Concern(
            "set_aside",
            "danger",
            f"{_capped(count, 'member is', 'members are')} on hold",
            "An event of theirs could not be processed. "
            "Whoever runs this installation can retry it from the System page.",
        )


def _of_route(route: Alert) -> Concern:
    channel = CHANNELS[route.channel]
    if route.hold:
        title = "Marketing is on hold"
    elif route.put_off:
        title = f"{_some(route.put_off, f'{channel.noun} has', f'{channel.plural} have')} not gone out yet"
    else:
        title = f"{capitalised(channel.plural)} are not going out"
    kind = (
        "address" if route.hold == "no_postal_address" else "route" if channel.reaches_members else "webhook"
    )
    return Concern(kind, "danger", title, route.text)


def _of_the_rest(attention: AttentionItems) -> Iterator[Concern]:
    if count := attention.replies_to_review:
        yield Concern(
            "replies",
            "warning",
            f"{_capped(count, 'reply', 'replies')} may be asking you to stop texting",
            "A clear request has stopped texts already. A doubtful one holds marketing texts until you decide.",
        )
    if count := attention.unmatched_events:
        yield Concern(
            "unmatched",
            "warning",
            f"{_capped(count, 'event is', 'events are')} waiting for you to say who is meant",
            "Each came with only an email address, which several members share or which belongs to someone "
            "of another name.",
        )
    if count := attention.refused_requests:
        yield Concern(
            "refused",
            "warning",
            f"{_capped(count, 'request was', 'requests were')} refused in the last three days",
            "Your booking system sent something that Regulars could not read, so those events are missing.",
        )
    for channel in attention.unconnected:
        yield Concern(
            "unconnected",
            "warning",
            f"{capitalised(CHANNELS[channel].plural)} are not reaching members",
            "A live workflow sends them, but no provider is connected, so they go to the preview inbox.",
        )
    for name in attention.disabled_endpoints:
        title = f"The webhook “{name}” is switched off"
        yield Concern("webhook", "warning", title, "Journeys that call it stop on an error.")
    if count := attention.unknown_messages:
        yield Concern(
            "unknown",
            "warning",
            f"{_capped(count, 'message', 'messages')} may or may not have gone out",
            "The provider did not answer, and Regulars does not risk sending twice.",
        )
    for campaign in attention.stopped_campaigns:
        title = f"The campaign “{campaign.name}” was stopped"
        yield Concern("campaign", "danger", title, campaign.problem or "", campaign)
    for workflow in attention.paused:
        text = "Nobody enters it, and its messages wait."
        yield Concern("paused", "warning", f"“{workflow.name}” is paused", text, workflow)


def _some(count: int, one: str, many: str) -> str:
    return counted(1, one) if count == 1 else f"{count:,} {many}"


def _capped(count: int, one: str, many: str) -> str:
    """For what is counted only up to `MAX_COUNTED`."""
    return "At least " * (count == MAX_COUNTED) + _some(count, one, many)
