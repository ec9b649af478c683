"""What a backtest found, gathered one set of members at a time, and what it cannot know."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import chain, zip_longest
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from engine.channels.registry import CHANNELS, member_channels
from engine.content.text import Rendered
from engine.journeys.counters.results import Results, by_day, under
from engine.journeys.counters.tally import CountKey
from engine.models import ALL_TIME, Definitions, HistoryRow, Json, Message
from engine.simulation.backtest.brake_trips import BrakeTrip, Entry
from engine.simulation.backtest.replay import Replay
from engine.simulation.backtest.sandbox import Sandbox
from engine.workflows.document import walk

SAMPLES = 8
SAMPLE_MESSAGES = 30


class BacktestReport(msgspec.Struct):
    """A backtest's result, stored as JSON. `whole` and `steps` hold the measures of a live workflow's results."""

    whole: dict[str, int]
    steps: dict[str, dict[str, int]]
    weeks: dict[date, dict[str, int]]  # messages by channel, from each Monday that had any
    members: int  # who entered
    members_by_messages: dict[int, int]  # how many of them got each number of messages
    refusals: dict[str, int]
    errors: list[str]  # a few of the reasons why journeys stopped
    events: int  # replayed in the period
    has_history: bool = False  # whether anything happened in the period, replayed or not
    brake_trips: list[BrakeTrip] = []

    @property
    def results(self) -> Results:
        steps = {step_id: Counter(counts) for step_id, counts in self.steps.items()}
        return Results(Counter(self.whole), defaultdict(Counter, steps))

    @property
    def messages(self) -> int:
        return _sent_to_members(self.whole).total()

    @property
    def most_messages(self) -> int:
        return max(self.members_by_messages, default=0)


class ReplayedMessage(msgspec.Struct):
    at: datetime
    channel: str
    subject: str | None
    body: str
    skipped: str | None  # the reason

    @classmethod
    def of(cls, row: HistoryRow, message: Message, definitions: Definitions) -> "ReplayedMessage":
        text = CHANNELS[message.channel].plain_text(definitions, Rendered(message.body, message.inserted))
        return cls(row.at, message.channel, message.subject, text, message.reason)


class Sample(NamedTuple):
    member_id: UUID
    sent: int
    messages: list[ReplayedMessage]


@dataclass
class PartialReport:
    """What the replay of some members found. Those of separate sets of members add up to the report."""

    counts: Counter[CountKey] = field(default_factory=Counter)
    members_by_messages: Counter[int] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    errors: set[str] = field(default_factory=set)
    events: int = 0
    entries: list[Entry] = field(default_factory=list)
    busiest: Sample | None = None
    # A few members for each mix of messages, so that the samples show different ways through.
    samples_by_mix: dict[frozenset[Any], list[Sample]] = field(default_factory=dict)

    @classmethod
    def of(cls, replays: list[Replay], batch: Sandbox) -> "PartialReport":
        found = cls(refusals=batch.refusals, events=sum(replay.event_count for replay in replays))
        for replay in replays:
            batch.studio.tally.add_unfinished(replay.journeys, 1)
            found.errors.update(active.journey.reason for active in replay.journeys if active.journey.reason)
            if replay.history:
                found._add_member(replay)
        found.counts.update(batch.studio.tally.totals())
        return found

    def _add_member(self, replay: Replay) -> None:
        member = replay.member.id.int
        self.entries += [
            (row.at.timestamp(), member) for row, _ in replay.history if row.outcome == "entered"
        ]
        lines = [(row, m) for row, m in replay.history if m and CHANNELS[m.channel].reaches_members]
        sent = sum(row.outcome == "sent" for row, _ in lines)
        self.members_by_messages[sent] += 1
        mix = frozenset((row.step_id, row.outcome) for row, _ in lines)
        if lines and (self._is_busiest(sent) or self._has_room(mix)):
            shown = [ReplayedMessage.of(*line, replay.definitions) for line in lines[:SAMPLE_MESSAGES]]
            self._keep(mix, Sample(replay.member.id, sent, shown))

    def _is_busiest(self, sent: int) -> bool:
        return self.busiest is None or sent > self.busiest.sent

    def _has_room(self, mix: frozenset[Any]) -> bool:
        return len(self.samples_by_mix.get(mix, self.samples_by_mix)) < SAMPLES

    def _keep(self, mix: frozenset[Any] | None, sample: Sample) -> None:
        if self._is_busiest(sample.sent):
            self.busiest = sample
        if mix and self._has_room(mix):
            self.samples_by_mix.setdefault(mix, []).append(sample)

    def add(self, other: "PartialReport") -> None:
        self.counts.update(other.counts)
        self.members_by_messages += other.members_by_messages
        self.refusals += other.refusals
        self.errors |= other.errors
        self.events += other.events
        self.entries += other.entries
        if other.busiest:
            self._keep(None, other.busiest)
        for mix, samples in other.samples_by_mix.items():
            for sample in samples:
                self._keep(mix, sample)

    def samples(self) -> list[Sample]:
        """Returns a few members with different messages, starting with the one who would have got the most."""
        interleaved = chain([self.busiest], *zip_longest(*self.samples_by_mix.values()))
        return list({sample.member_id: sample for sample in interleaved if sample}.values())[:SAMPLES]

    def report(self) -> BacktestReport:
        results, weeks = Results(), defaultdict[date, Counter[str]](Counter)
        for (_, day, place, measure), amount in self.counts.items():
            if day == ALL_TIME:
                results.add(place, measure, amount)
        for day, counts in sorted(by_day(self.counts).items()):
            if sent := _sent_to_members(counts):
                weeks[day - timedelta(day.weekday())] += sent
        return BacktestReport(
            dict(results.whole),
            {step_id: dict(counts) for step_id, counts in results.steps.items()},
            {week: dict(sent) for week, sent in weeks.items()},
            self.members_by_messages.total(),
            dict(self.members_by_messages),
            dict(self.refusals),
            sorted(self.errors)[:3],
            self.events,
        )


def _sent_to_members(counts: Mapping[str, int]) -> Counter[str]:
    return Counter({key: sent for key, sent in under(counts, "sent").items() if key in member_channels()})


def unknowns(document: Json) -> list[str]:
    steps, text = list(walk(document["steps"])), json.dumps(document)
    branches_on_opens = (
        any(step.get("wait_for") in ("opened", "clicked") for step in steps) or "last_email." in text
    )
    notes = [
        "Who would have opened or clicked. Every message counts as unopened"
        + (", so everyone takes the “not opened” or “not clicked” way." if branches_on_opens else "."),
        "Past profile values. Names, tags, fields and consent follow their recorded changes; "
        "where none was recorded, today’s value stands in.",
        "What members would have done differently had they got these messages. "
        "Goals show what they did anyway.",
        "What happened to an imported booking or purchase in between, such as a class being moved. "
        "A booking imported without the time it was made counts as made at its start.",
    ]
    if "credits_left" in text or "package.credit_used" in text:
        notes.append(
            "When the credits of an imported pack were used. Its balance is known only from the import on."
        )
    if any(step["type"] == "start_workflow" for step in steps):
        notes.append("What the workflows that this one starts would have sent. Backtest them separately.")
    return notes
