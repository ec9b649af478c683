"""What a backtest found, gathered one set of members at a time."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from itertools import chain, zip_longest
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from engine.definitions import Definitions
from engine.insight.backtest.replay import Replay
from engine.insight.backtest.sandbox import Sandbox
from engine.insight.results import Results, by_day, under
from engine.messages.layout import plain_text
from engine.messages.text import Rendered
from engine.models.journeys import HistoryRow
from engine.models.messages import Message
from engine.models.results import ALL_TIME

SAMPLES = 8
SAMPLE_MESSAGES = 30


class Report(msgspec.Struct):
    """Stored as JSON. `whole` and `steps` hold the same measures as a live workflow's results."""

    whole: dict[str, int]
    steps: dict[str, dict[str, int]]
    weeks: dict[date, dict[str, int]]  # messages by channel, from each Monday that had any
    members: int  # who entered
    members_by_messages: dict[int, int]  # how many of them got each number of messages
    refusals: dict[str, int]
    errors: list[str]  # a few of the reasons why journeys stopped
    events: int  # in the period

    @property
    def results(self) -> Results:
        steps = {step_id: Counter(counts) for step_id, counts in self.steps.items()}
        return Results(Counter(self.whole), defaultdict(Counter, steps))

    @property
    def messages(self) -> int:
        return _to_members(self.whole).total()

    @property
    def most_messages(self) -> int:
        return max(self.members_by_messages, default=0)


class SampleMessage(msgspec.Struct):
    at: datetime
    channel: str
    subject: str | None
    body: str
    skipped: str | None  # the reason

    @classmethod
    def of(cls, row: HistoryRow, message: Message, definitions: Definitions) -> "SampleMessage":
        text = plain_text(definitions, message.channel, Rendered(message.body, message.inserted))
        return cls(row.at, message.channel, message.subject, text, message.reason)


class Sample(NamedTuple):
    member_id: UUID
    sent: int
    messages: list[SampleMessage]


class _Candidate(NamedTuple):
    member_id: UUID
    sent: int
    lines: list[tuple[HistoryRow, Message]]


class Findings:
    def __init__(self) -> None:
        self._events = 0
        self._errors: set[str] = set()
        self._results = Results()
        self._weeks: dict[date, Counter[str]] = defaultdict(Counter)
        self._members_by_messages: Counter[int] = Counter()
        self._refusals: Counter[str] = Counter()
        self._busiest: _Candidate | None = None
        # A few members for each mix of messages, so that the samples show different ways through.
        self._alike: dict[frozenset[Any], list[_Candidate]] = {}

    def add(self, replays: list[Replay], batch: Sandbox) -> None:
        self._refusals += batch.refusals
        for replay in replays:
            self._events += replay.events_met
            batch.tally.add_standing(replay.trips, 1)
            self._errors.update(trip.journey.reason for trip in replay.trips if trip.journey.reason)
            if replay.history:
                self._add_member(replay)
        totals = batch.tally.totals()
        for (_, day, place, measure), amount in totals.items():
            if day == ALL_TIME:
                self._results.add(place, measure, amount)
        for day, counts in by_day(totals).items():
            if sent := _to_members(counts):
                self._weeks[day - timedelta(day.weekday())] += sent

    def _add_member(self, replay: Replay) -> None:
        lines = [(line, m) for line, m in replay.history if m and m.channel != "webhook"]
        sent = sum(line.outcome == "sent" for line, _ in lines)
        self._members_by_messages[sent] += 1
        if not lines:
            return
        sample = _Candidate(replay.member.id, sent, lines[:SAMPLE_MESSAGES])
        if self._busiest is None or sent > self._busiest.sent:
            self._busiest = sample
        mix = frozenset((line.step_id, line.outcome) for line, _ in lines)
        alike = self._alike.setdefault(mix, []) if len(self._alike) < SAMPLES else self._alike.get(mix)
        if alike is not None and len(alike) < SAMPLES:
            alike.append(sample)

    def samples(self, definitions: Definitions) -> list[Sample]:
        """Starting with the member who would have got the most."""
        in_turns = chain([self._busiest], *zip_longest(*self._alike.values()))
        chosen = list({one.member_id: one for one in in_turns if one}.values())[:SAMPLES]
        return [
            Sample(member_id, sent, [SampleMessage.of(row, message, definitions) for row, message in lines])
            for member_id, sent, lines in chosen
        ]

    def report(self) -> Report:
        return Report(
            dict(self._results.whole),
            {step_id: dict(counts) for step_id, counts in self._results.steps.items()},
            {week: dict(self._weeks[week]) for week in sorted(self._weeks)},
            self._members_by_messages.total(),
            dict(self._members_by_messages),
            dict(self._refusals),
            sorted(self._errors)[:3],
            self._events,
        )


def _to_members(counts: Mapping[str, int]) -> Counter[str]:
    sent = under(counts, "sent")
    del sent["webhook"]
    return sent
