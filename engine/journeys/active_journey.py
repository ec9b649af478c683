"""Unfinished journeys in memory: one, and a member's whole set."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import heappop, heappush

from engine.core.values import END_OF_TIME
from engine.models import Journey, Member, Message
from engine.workflows.document import Graph, Node
from engine.workflows.journey_state import EventRef, JourneyState
from engine.workflows.setup import LiveWorkflow
from engine.workflows.steps.branching import percentile

MARKETING, SENDING, TIMED_OUT, WELCOME = "marketing", "sending", "timed out", "welcome"
NO_LONGER_NEW = timedelta(days=7)
# These providers remove duplicates, so a message is also tried again when it may already have been taken.
_RETRIED_IN_DOUBT = ("onesignal", "webhook")


@dataclass(eq=False, slots=True)
class ActiveJourney:
    journey: Journey
    memory: JourneyState
    workflow: LiveWorkflow
    graph: Graph
    message: Message | None = None
    had_acted: bool = False  # `has_acted` as it ended, when its memory was cleared

    @property
    def message_has_gone(self) -> bool:
        """Whether the current step's message has been handed over, or may have been."""
        if (message := self.message) is None:
            return False
        in_doubt = message.attempts > 0 and message.provider in _RETRIED_IN_DOUBT
        return message.status in ("sending", "sent", "unknown") or in_doubt

    @property
    def has_acted(self) -> bool:
        """Whether it has sent anything or taken an action. Making a link does nothing until that is sent."""
        return self.had_acted or self.message_has_gone or len(self.memory.done) > len(self.memory.links)

    @property
    def node(self) -> Node:
        assert self.journey.step_id
        return self.graph.nodes[self.journey.step_id]

    def holds_out(self, member: Member) -> bool:
        """Whether the member is in the holdout group. Raising its share only adds members."""
        share = self.graph.settings.holdout_percent
        return share > 0 and percentile(member.seed, self.workflow.key, "the holdout") < share

    def refs_at(self, node: Node) -> list[EventRef]:
        """The events that met the waits around a step, innermost first, and then the trigger."""
        if not node.inside:
            return [self.memory.trigger]
        found = self.memory.found
        return [*(found[wait.id] for wait in reversed(node.inside) if wait.id in found), self.memory.trigger]

    def source_at(self, node: Node, kind: str | None = None) -> EventRef:
        """The event that brought the record at hand, or the nearest one of that kind."""
        for wait in reversed(node.inside):
            ref = self.memory.found.get(wait.id)
            if ref and ref.kind and kind in (None, ref.kind):
                return ref
        return self.memory.trigger

    def concerns(self, record_id: str) -> bool:
        trigger, found = self.memory.trigger, self.memory.found.values()
        return trigger.record_id == record_id or any(ref.record_id == record_id for ref in found)


class OpenJourneys:
    """Finds them by topic and by timer. Every list is a copy, oldest first."""

    __slots__ = ("_added", "_by_topic", "_order", "_timers", "_unindexed", "reopenable", "reopenable_since")

    def __init__(self) -> None:
        self._added = 0
        self._order: dict[ActiveJourney, int] = {}
        self._by_topic: dict[Hashable, set[ActiveJourney]] = defaultdict(set)
        self._unindexed: list[ActiveJourney] = []  # most are never looked up by topic in the same batch
        # A heap, with entries that may be out of date.
        self._timers: list[tuple[datetime, int, ActiveJourney]] = []
        # Finished journeys that a late event can still reopen, and from when on those stored have been loaded.
        self.reopenable: list[ActiveJourney] = []
        self.reopenable_since = END_OF_TIME

    def __iter__(self) -> Iterator[ActiveJourney]:
        return iter(list(self._order))

    def __len__(self) -> int:
        return len(self._order)

    def add(self, active: ActiveJourney) -> None:
        self._added += 1
        self._order[active] = self._added

    def remove(self, active: ActiveJourney) -> None:
        del self._order[active]

    def index(self, active: ActiveJourney) -> None:
        """Notes the journey's topics and timer. Call it whenever the journey stops at a step."""
        self._unindexed.append(active)
        if wake_at := active.journey.wake_at:
            heappush(self._timers, (wake_at, self._order[active], active))

    def about(self, *topics: Hashable) -> list[ActiveJourney]:
        """Returns the journeys with any of these topics, and perhaps some that no longer have them."""
        while self._unindexed:
            if (active := self._unindexed.pop()) in self._order:
                for topic in _topics_of(active):
                    self._by_topic[topic].add(active)
        found: set[ActiveJourney] = set()
        for topic in topics:
            if indexed := self._by_topic.get(topic):
                indexed = self._by_topic[topic] = self._order.keys() & indexed
                found |= indexed
        return sorted(found, key=self._order.__getitem__) if len(found) > 1 else list(found)

    def next_wake(self) -> datetime | None:
        while self._timers and self._timers[0][2].journey.wake_at != self._timers[0][0]:
            heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def take_due(self) -> ActiveJourney:
        """Returns the journey of `next_wake`. It is indexed again when it next stops."""
        return heappop(self._timers)[2]


def _topics_of(active: ActiveJourney) -> Iterator[Hashable]:
    """What the journey can be looked up by: its workflow, records, messages and the events that it awaits."""
    memory, settings = active.memory, active.graph.settings
    topics = [active.workflow, memory.trigger.record_id, memory.last_email, *active.node.step.awaited_events]
    for found in memory.found.values():
        topics.append(found.record_id)
    for ending in settings.exit_on:
        topics.append(ending.event)
    if active.message:
        topics += SENDING, active.journey.message_id
    if settings.purpose == "marketing":
        topics.append(MARKETING)
    if memory.timeouts:
        topics.append(TIMED_OUT)
    if memory.trigger.type == "member.created":
        topics.append(WELCOME)
    return filter(None, topics)
