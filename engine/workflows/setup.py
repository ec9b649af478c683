"""A studio's set-up as the engine reads it: cached by revision, and changed only under the studio's lock."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from threading import Lock as ThreadLock
from uuid import UUID

import msgspec
from cachetools import LRUCache
from sqlalchemy.orm import Session

from engine.conditions.sql import compiled
from engine.core import Connection, Lock, lock_studio, raw, try_lock_studios
from engine.core.values import END_OF_TIME
from engine.models import (
    CAMPAIGN_PREFIX,
    UNFINISHED,
    Definitions,
    Json,
    Rollout,
    fetch,
    load_definitions,
    studio_id_of,
)
from engine.models.location_limits import limited_to
from engine.workflows.document import Graph, walk
from engine.workflows.steps.patterns import ExitRule, Trigger


@dataclass(eq=False)
class LiveWorkflow:
    """A workflow that has been published."""

    id: UUID
    key: str
    name: str
    status: str
    version: int
    document: Json
    changes: list[tuple[datetime, str]] = field(default_factory=list)  # when it took each status
    old_graphs: dict[int, Graph] = field(default_factory=dict)

    @property
    def is_campaign(self) -> bool:
        return self.key.startswith(CAMPAIGN_PREFIX)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.document)

    def graph_of(self, db: Connection, studio_id: UUID, version: int) -> Graph:
        if version != self.version and version not in self.old_graphs:
            query = "SELECT document FROM workflow_versions WHERE studio_id = %s AND workflow_id = %s AND number = %s"
            [(document,)] = db.execute(query, [studio_id, self.id, version])
            self.old_graphs[version] = Graph(document)
        return self.graph if version == self.version else self.old_graphs[version]

    def status_for_entry(self, at: datetime) -> str:
        """Returns its status at `at`, or "deactivated" if a later deactivation would have ended the journey."""
        for changed_at, changed_to in reversed(self.changes):
            if changed_to == "deactivated":
                break
            if changed_at <= at:
                return changed_to
        return "deactivated"

    def paused_until(self, at: datetime) -> datetime | None:
        """If it was paused at `at`, returns when that pause ended, or END_OF_TIME if it goes on."""
        until = END_OF_TIME
        for changed_at, changed_to in reversed(self.changes):
            if changed_at <= at:
                return until if changed_to == "paused" else None
            until = changed_at
        return None


@dataclass(frozen=True)
class Schedule:
    """A `date.reached` of a workflow's trigger or, with `exit_index`, of its `exit_on`."""

    workflow_key: str
    exit_index: int | None
    trigger: Trigger


class Move(msgspec.Struct):
    """The journeys that a publishing takes into its version."""

    version: int
    at: datetime
    actor: str
    # By old version and step id, for the steps that go on in the new version: whether their settings changed.
    steps: dict[int, dict[str, bool]]
    # A journey that reaches one of those steps later had to stay on its own version.
    reached_by: datetime

    @classmethod
    def of(cls, rollout: Rollout) -> "Move":
        return msgspec.convert(rollout.detail, cls, str_keys=True)

    def as_json(self) -> Json:
        detail: Json = msgspec.to_builtins(self, str_keys=True)
        return detail

    def takes(self, version: int, step_id: str | None, reached_at: datetime) -> bool:
        return step_id in self.steps.get(version, ()) and reached_at <= self.reached_by


@dataclass(eq=False)
class Setup:
    """A studio's definitions and published workflows, with the indexes that a batch needs."""

    definitions: Definitions
    workflows: dict[UUID, LiveWorkflow]  # oldest first, which is the order in which one event starts them
    # Old versions that journeys are still on, as of loading.
    old_versions: list[tuple[LiveWorkflow, Json]] = field(default_factory=list)
    # By workflow: the move that had yet to reach all its journeys, as of loading.
    moves: dict[UUID, Move] = field(default_factory=dict)

    @cached_property
    def running(self) -> list[LiveWorkflow]:
        return [workflow for workflow in self.workflows.values() if workflow.status != "deactivated"]

    @cached_property
    def by_key(self) -> dict[str, LiveWorkflow]:
        return {workflow.key: workflow for workflow in self.running}

    @cached_property
    def by_trigger(self) -> dict[str, list[LiveWorkflow]]:
        index: dict[str, list[LiveWorkflow]] = defaultdict(list)
        for workflow in self.running:
            index[event := workflow.document["trigger"]["event"]].append(workflow)
            if event == "booking.created":
                index["waitlist.promoted"].append(workflow)
        return dict(index)

    @cached_property
    def documents_in_use(self) -> list[tuple[LiveWorkflow, Json]]:
        return [(workflow, workflow.document) for workflow in self.running] + self.old_versions

    @cached_property
    def watched_segments(self) -> dict[str, Json]:
        """The condition of each segment that a trigger, an exit or a wait listens to."""
        if not (segments := self.definitions.segments):
            return {}
        keys = {
            part.get("segment")
            for _, document in self.documents_in_use
            for part in (document["trigger"], *document.get("exit_on", ()), *walk(document["steps"]))
        }
        return {key: segment.condition for key, segment in segments.items() if key in keys}

    @cached_property
    def timed_segments(self) -> dict[str, Json]:
        """Those of the watched segments that time alone can move a member into or out of."""
        return {
            key: condition
            for key, condition in self.watched_segments.items()
            if compiled(condition, self.definitions).changes_with_time
        }

    @cached_property
    def dated_kinds(self) -> set[str]:
        """The kinds of record whose dates a schedule reads."""
        return {schedule.trigger.record for schedule in self.schedules if schedule.trigger.record}

    @cached_property
    def schedules(self) -> list[Schedule]:
        return [
            Schedule(workflow.key, index, ExitRule.read(raw_trigger))
            for workflow in self.running
            for index, raw_trigger in (
                (None, workflow.document["trigger"]),
                *enumerate(workflow.document.get("exit_on", ())),
            )
            if raw_trigger["event"] == "date.reached"
        ]


_cache: LRUCache[UUID, Setup] = LRUCache(maxsize=1024)
_cache_lock = ThreadLock()


def setup_of(session: Session, revision: UUID | None = None) -> Setup:
    """Returns the cached set-up, which threads share and must not change. Passing `revision` saves a query."""
    db, studio_id = raw(session), studio_id_of(session)
    revisions = {studio_id: revision} if revision else _revisions(db, [studio_id])
    if cached := _cached_at(revisions):
        return cached[studio_id]
    with limited_to(session, None):  # the cache serves everyone, so it is loaded with every member's journeys
        return _setups_at(db, revisions)[studio_id]


def _revisions(db: Connection, studio_ids: list[UUID]) -> dict[UUID, UUID]:
    return dict(db.execute("SELECT id, revision FROM studios WHERE id = ANY(%b)", [studio_ids]).fetchall())


def _cached_at(revisions: dict[UUID, UUID]) -> dict[UUID, Setup]:
    with _cache_lock:
        return {
            studio_id: setup
            for studio_id, revision in revisions.items()
            if (setup := _cache.get(studio_id)) and setup.definitions.studio.revision == revision
        }


def _setups_at(db: Connection, revisions: dict[UUID, UUID]) -> dict[UUID, Setup]:
    setups = _cached_at(revisions)
    if stale := [studio_id for studio_id in revisions if studio_id not in setups]:
        loaded = _load(db, stale)
        with _cache_lock:
            _cache.update(loaded)
        setups |= loaded
    return setups


def definitions_of(session: Session) -> Definitions:
    return setup_of(session).definitions


def lock_setup(session: Session) -> Setup:
    """Returns the set-up, with a shared lock that keeps it from changing until the transaction ends."""
    lock_studio(raw(session), Lock.SETUP, studio_id_of(session), shared=True)
    return setup_of(session)


def try_lock_setups(db: Connection, studio_ids: list[UUID]) -> dict[UUID, Setup]:
    """Locks and returns these studios' set-ups without waiting, leaving out those that are being changed."""
    return _setups_at(db, _revisions(db, try_lock_studios(db, Lock.SETUP, studio_ids)))


def _load(db: Connection, studio_ids: list[UUID]) -> dict[UUID, Setup]:
    # The studio is read first, so a change that commits meanwhile leaves this copy with the old revision.
    setups = {studio_id: Setup(own, {}) for studio_id, own in load_definitions(db, studio_ids).items()}
    for studio_id, workflow_id, key, name, status, version, document, drafted_trigger in db.execute(
        """SELECT w.studio_id, w.id, w.key, w.name, w.status, w.version, v.document, w.draft #>> '{trigger,event}'
           FROM workflows w LEFT JOIN workflow_versions v
             ON (v.studio_id, v.workflow_id, v.number) = (w.studio_id, w.id, w.version)
           WHERE w.studio_id = ANY(%b) ORDER BY w.id""",
        [studio_ids],
        binary=True,
    ):
        setup = setups[studio_id]
        setup.definitions.workflow_names[key] = name
        trigger = document["trigger"]["event"] if document else drafted_trigger
        if trigger == "workflow.started" and not key.startswith(CAMPAIGN_PREFIX):
            setup.definitions.startable = {*setup.definitions.startable, key}
        if document:
            setup.workflows[workflow_id] = LiveWorkflow(workflow_id, key, name, status, version, document)
    query = (
        "SELECT studio_id, workflow_id, at, status FROM status_changes WHERE studio_id = ANY(%b) ORDER BY id"
    )
    for studio_id, workflow_id, at, status in db.execute(query, [studio_ids], binary=True):
        if workflow := setups[studio_id].workflows.get(workflow_id):
            workflow.changes.append((at, status))
    for studio_id, workflow_id, document in db.execute(
        """SELECT v.studio_id, v.workflow_id, v.document FROM workflow_versions v
           WHERE v.studio_id = ANY(%b) AND v.lingering AND EXISTS (
               SELECT FROM journeys WHERE workflow_id = v.workflow_id AND status = ANY(%s) AND version = v.number)""",
        [studio_ids, list(UNFINISHED)],
    ):
        setups[studio_id].old_versions.append((setups[studio_id].workflows[workflow_id], document))
    for rollout in fetch(db, Rollout, "WHERE studio_id = ANY(%b) AND kind = 'move'", [studio_ids]):
        assert rollout.workflow_id
        setups[rollout.studio_id].moves[rollout.workflow_id] = Move.of(rollout)
    return setups
