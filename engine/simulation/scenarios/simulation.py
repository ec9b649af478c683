"""Plays a scenario through the real engine, in a studio of its own and a transaction that is rolled back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count, pairwise
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from engine.channels.email import EMAIL
from engine.channels.reports import Report
from engine.conditions.facts import Scope
from engine.conditions.syntax import check_condition
from engine.core import Conflict, Invalid, fold, pointer_to, quoted, raw
from engine.delivery.reports import report
from engine.events.intake import accept
from engine.events.parsing import EventReader, NewEvent
from engine.journeys.interventions import intervene
from engine.journeys.runner import BATCH_SIZE
from engine.models import (
    CustomField,
    Endpoint,
    Journey,
    Location,
    Member,
    Message,
    Page,
    Segment,
    Studio,
    Template,
    Workflow,
    load_definitions,
    new_id,
    scope_to,
)
from engine.risk.thresholds import AT_RISK_EVENT
from engine.services import publishing
from engine.services.holds import decide, open_holds
from engine.simulation.scenarios.outcome import ScenarioResult, read_outcome
from engine.simulation.scenarios.scenario import Scenario, TimelineEntry
from engine.simulation.scenarios.virtual_time import VirtualTime
from engine.workflows.document import trigger_event
from engine.workflows.drafts import find_workflow, save_document, save_draft
from engine.workflows.rollouts import finish_rollouts
from engine.workflows.setup import definitions_of

ACTOR = "The scenario"
_REPORTS: dict[str, Report] = {"open": "opened", "click": "clicked", "bounce": "bounced"}


def simulate(session: Session, raw_scenario: Any, batch_size: int = BATCH_SIZE) -> ScenarioResult:
    """Plays the scenario and rolls the session back. Raises Invalid, with pointers into the scenario."""
    try:
        return Simulation(session, Scenario.read(raw_scenario), batch_size).play()
    finally:
        session.rollback()


@contextmanager
def _at(*path: str | int) -> Iterator[None]:
    """Reports any refusal in the block as a problem at this path of the scenario."""
    try:
        yield
    except Invalid as error:
        raise error.under(pointer_to(*path)) from None
    except Conflict as error:
        raise Invalid.at(pointer_to(*path), str(error)) from None


class Simulation:
    def __init__(self, session: Session, scenario: Scenario, batch_size: int = BATCH_SIZE) -> None:
        self.session, self.scenario = session, scenario
        self.warnings: list[str] = []
        self._numbers = count(1)
        self._check_order()
        self._create_studio()
        self.start = scenario.timeline[0].at if scenario.timeline else scenario.until
        self.time = VirtualTime(session, self.start, batch_size)

    def play(self) -> ScenarioResult:
        self._load_the_past()
        self._publish_workflows()
        for index, entry in enumerate(self.scenario.timeline):
            if entry.at <= self.scenario.until:
                self.time.skip_to(entry.at)
                with _at("timeline", index):
                    self.act(entry)
                self.time.work()
        self.time.run_to(self.scenario.until, inclusive=True)
        return read_outcome(self.session, self.scenario, self.warnings)

    def _check_order(self) -> None:
        for index, (earlier, later) in enumerate(pairwise(self.scenario.timeline), 1):
            if later.at < earlier.at:
                raise Invalid.at(f"/timeline/{index}/at", "This entry is earlier than the one before it.")

    def _create_studio(self) -> None:
        given, session = self.scenario.studio, self.session
        studio = Studio(
            slug=f"scenario-{new_id()}",
            name=given.name,
            timezone=given.timezone,
            currency=given.currency,
            language=given.language,
        )
        session.add(studio)
        session.flush()
        scope_to(session, studio.id)
        session.add_all(CustomField(key=key, name=key, type=type) for key, type in given.fields.items())
        locations = {fold(location.name): location for location in given.locations}
        session.add_all(Location(key=key, **location.model_dump()) for key, location in locations.items())
        for key, saved in given.templates.items():
            session.add(
                Template(key=key, name=saved.name or key, **saved.model_dump(exclude={"name", "channel"}))
            )
        session.add_all(Page(key=key, name=key) for key in given.pages)
        session.add_all(Endpoint(key=key, name=key) for key in given.endpoints)
        definitions = load_definitions(raw(session), [studio.id])[studio.id]
        # Segments may name each other in any order, so each is first checked with the others left blank.
        blank = {"field": "member.id", "operator": "empty"}
        for stored in (dict.fromkeys(given.segments, blank), given.segments):
            definitions.segments = {key: Segment(key=key, name=key, condition=stored[key]) for key in stored}
            for key, condition in given.segments.items():
                pointer = pointer_to("studio", "segments", key)
                if problems := check_condition(condition, Scope(definitions), pointer):
                    raise Invalid(problems)
        session.add_all(definitions.segments.values())

    def _load_the_past(self) -> None:
        long_ago = self.start - timedelta(days=365 * 50)
        for index, member in enumerate(self.scenario.members):
            with _at("members", index):
                try:
                    event = self._read({"type": "member.updated", "member": member})
                except Invalid as error:
                    raise Invalid(
                        replace(p, pointer=p.pointer.removeprefix("/member")) for p in error.problems
                    ) from None
                event.occurred_at = long_ago
                accept(self.session, [event], history=True, clock=self.time.clock)
        self.session.execute(update(Member).values(announced=True))
        for index, raw_event in enumerate(self.scenario.history):
            with _at("history", index):
                accept(self.session, [self._read(raw_event)], history=True, clock=self.time.clock)
        self.time.work()

    def _publish_workflows(self) -> None:
        workflows = self.scenario.workflows
        for key, document in workflows.items():
            # Each is first saved as a bare trigger, so that they can start each other in any order.
            is_startable = trigger_event(document) == "workflow.started"
            stub = {"trigger": {"event": "workflow.started"}} if is_startable else {}
            save_draft(self.session, key, stub, ACTOR, self.start)
        for key, document in workflows.items():
            with _at("workflows", key):
                self._publish(key, document, "move")

    def _publish(self, key: str, document: Any, in_flight: publishing.InFlight) -> None:
        # Counted ids keep an A/B split the same from run to run.
        workflow = save_document(
            self.session, key, document, ACTOR, self.time.now, lambda: f"step-{next(self._numbers)}"
        )
        publishing.publish(self.session, workflow, ACTOR, self.time.now, in_flight)

    def _read(self, raw_event: Any) -> NewEvent:
        reader = EventReader(definitions_of(self.session))
        with_id = {"id": f"scenario-{new_id()}", **raw_event} if isinstance(raw_event, dict) else raw_event
        event = reader.event(with_id, (), self.time.now)
        reader.raise_problems()
        self.warnings += [warning.detail for warning in reader.warnings]
        assert event
        return event

    def act(self, entry: TimelineEntry) -> None:
        if entry.event is not None:
            with _at("event"):
                accept(self.session, [self._read(entry.event)], clock=self.time.clock)
        elif entry.do is None:
            self.post(entry.events or [])
        elif entry.until:
            self.time.down_until = max(self.time.down_until, entry.until)
        elif entry.do == "publish" and entry.document is not None:
            with _at("document"):
                self._publish(entry.workflow or "", entry.document, entry.in_flight)
        else:
            try:
                self._do(entry.do, entry, self.time.now)
            except Conflict as error:
                # As in the admin, where the person is told and nothing changes.
                self.warnings.append(f"“{entry.do}” did nothing: {error}")
        if entry.do:
            finish_rollouts(self.time.db, self.time.studio_id, self.time.now)

    def post(self, raw_events: list[Any]) -> None:
        """Accepts the events as one request that arrives now."""
        events = []
        for index, raw_event in enumerate(raw_events):
            with _at("events", index):
                events.append(self._read(raw_event))
        accept(self.session, events, clock=self.time.clock)

    def _do(self, action: str, entry: TimelineEntry, now: datetime) -> None:
        session = self.session
        if action in _REPORTS:
            member = self._member(entry)
            sent = select(Message).filter_by(member_id=member.id, channel=EMAIL.key, status="sent")
            message = session.scalar(sent.order_by(Message.sent_at.desc(), Message.id.desc()).limit(1))
            if not message:
                raise Conflict("The member has not been sent an email.")
            report(session, message, _REPORTS[action], self.time.clock, machine=entry.machine)
        elif action == "become_at_risk":
            member = self._member(entry)
            member.at_risk = True
            accept(session, [NewEvent(AT_RISK_EVENT, member.id)], source="engine", clock=self.time.clock)
        elif action == "reject_sends":
            self.time.refused_members.add(entry.member or "")
        elif action == "accept_sends":
            self.time.refused_members.discard(entry.member or "")
        elif action.endswith("_holds"):
            if not (found := list(open_holds(session, now))):
                raise Conflict("Nothing is on hold.")
            for summary in found:
                if action == "release_holds" or summary.kind.dropping:
                    decide(session, summary.hold.id, action.removesuffix("_holds"), ACTOR, now)
        elif action.endswith("_journey"):
            member, workflow = self._member(entry), self._workflow(entry)
            own = select(Journey).filter_by(member_id=member.id, workflow_id=workflow.id)
            if not (journey := session.scalar(own.order_by(Journey.id.desc()).limit(1))):
                raise Conflict("The member has no journey in that workflow.")
            intervene(session, [journey], action.removesuffix("_journey"), ACTOR, now)
        else:
            change = publishing.activate if action == "publish" else getattr(publishing, action)
            change(session, self._workflow(entry), ACTOR, now)

    def _member(self, entry: TimelineEntry) -> Member:
        if not (member := self.session.scalar(select(Member).filter_by(external_id=entry.member))):
            raise Invalid.at("/member", f"There is no member {quoted(entry.member)}.")
        return member

    def _workflow(self, entry: TimelineEntry) -> Workflow:
        if not (workflow := find_workflow(self.session, entry.workflow or "")):
            raise Invalid.at("/workflow", f"There is no workflow {quoted(entry.workflow)}.")
        return workflow
