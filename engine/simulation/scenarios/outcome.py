"""What a simulation led to, and how that differs from what its scenario expects."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy.orm import Session

from engine.channels.registry import CHANNELS
from engine.content.stored import StoredBody, readable_body
from engine.core import raw
from engine.journeys.history import EXIT_REASONS, REFUSALS, SKIP_REASONS
from engine.models import Json, studio_id_of
from engine.simulation.scenarios.scenario import Expected, Scenario
from engine.workflows.setup import definitions_of

_JOINS = """JOIN members m ON (m.studio_id, m.id) = (j.studio_id, j.member_id)
            JOIN workflows w ON (w.studio_id, w.id) = (j.studio_id, j.workflow_id)"""


@dataclass
class ScenarioResult:
    sent: list[Json] = field(default_factory=list)
    skipped: list[Json] = field(default_factory=list)
    journeys: list[Json] = field(default_factory=list)
    goals: list[Json] = field(default_factory=list)
    # When, to whom, in which workflow, and what.
    timeline: list[tuple[datetime, str, str, str]] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_outcome(session: Session, scenario: Scenario, warnings: list[str]) -> ScenarioResult:
    result, db, studio = ScenarioResult(warnings=warnings), raw(session), [studio_id_of(session)]
    note = result.timeline.append
    for at, member, type, subject in db.execute(
        """SELECT e.arrived_at, m.external_id, e.type, e.subject FROM events e
           JOIN members m ON (m.studio_id, m.id) = (e.studio_id, e.member_id)
           WHERE e.studio_id = %s AND NOT e.history ORDER BY e.id""",
        studio,
    ):
        note((at, member, "", type if type.startswith("message.") or not subject else f"{type} {subject}"))
    for at, member, workflow, reason in db.execute(
        f"SELECT j.at, m.external_id, w.key, j.reason FROM refusals j {_JOINS} WHERE j.studio_id = %s", studio
    ):
        note((at, member, workflow, f"did not enter: {REFUSALS[reason]}"))
    journeys = db.execute(
        f"""SELECT m.external_id, w.key, j.status, j.reason, j.started_at, j.ended_at FROM journeys j {_JOINS}
            WHERE j.studio_id = %s ORDER BY j.started_at, j.id""",
        studio,
    ).fetchall()
    for member, workflow, status, reason, started_at, _ in journeys:
        result.journeys.append({"member": member, "workflow": workflow, "status": status, "reason": reason})
        note((started_at, member, workflow, "entered"))
    definitions = definitions_of(session)
    for at, member, workflow, channel, status, reason, subject, *stored in db.execute(
        f"""SELECT t.settled_at, m.external_id, w.key, t.channel, t.status, t.reason, t.subject,
                   t.body, t.inserted, t.design_id
            FROM messages t JOIN journeys j ON (j.studio_id, j.id) = (t.studio_id, t.journey_id) {_JOINS}
            WHERE t.studio_id = %s AND t.status IN ('sent', 'skipped', 'failed') ORDER BY t.settled_at, t.id""",
        studio,
    ):
        body = readable_body(db, definitions, StoredBody(*stored))
        common = {"member": member, "workflow": workflow, "channel": channel}
        if status == "skipped":
            result.skipped.append({**common, "reason": reason})
        elif status == "sent" and CHANNELS[channel].reaches_members:
            result.sent.append({"at": _utc(at), **common, "subject": subject, "body": body})
        words = f" “{subject or body}”" if CHANNELS[channel].reaches_members else ""
        why = f": {SKIP_REASONS.get(reason, reason)}" if reason else ""
        note((at, member, workflow, f"{channel}{words} {status}{why}"))
    for at, member, workflow, name, amount in db.execute(
        f"""SELECT h.at, m.external_id, w.key, h.detail ->> 'name', (h.detail ->> 'amount')::float8
            FROM history h JOIN journeys j ON (j.studio_id, j.id) = (h.studio_id, h.journey_id) {_JOINS}
            WHERE h.studio_id = %s AND h.outcome = 'goal' AND NOT h.detail ? 'again' ORDER BY h.at, j.id""",
        studio,
    ):
        result.goals.append({"member": member, "workflow": workflow, "name": name, "amount": amount})
        note(
            (
                at,
                member,
                workflow,
                f"reached the goal “{name}”" + (f", paying {amount:.2f}" if amount else ""),
            )
        )
    for member, workflow, status, reason, _, ended_at in journeys:
        reason = EXIT_REASONS[reason] if status == "exited" else reason
        ending = f"{status}: {reason}" if reason else status
        note((ended_at or scenario.until, member, workflow, ending if ended_at else f"still {ending}"))
    result.timeline.sort(key=lambda line: line[0])
    for name in ("sent", "skipped", "journeys", "goals"):
        if (expected := getattr(scenario.expect, name)) is not None:
            result.differences += _differences(name, expected, getattr(result, name))
    return result


def _differences(name: str, expected: list[Expected], actual: list[Json]) -> list[str]:
    wanted = [item.model_dump(exclude_unset=True) for item in expected]
    wanted = [item | {"at": _utc(item["at"])} if item.get("at") else item for item in wanted]
    partner: dict[int, int] = {}  # actual -> wanted

    # Bipartite matching: an expected item with few keys may have to leave its first match to a stricter one.
    def pair(index: int, tried: set[int]) -> bool:
        for candidate, item in enumerate(actual):
            if candidate not in tried and wanted[index].items() <= item.items():
                tried.add(candidate)
                if candidate not in partner or pair(partner[candidate], tried):
                    partner[candidate] = index
                    return True
        return False

    missing = [item for index, item in enumerate(wanted) if not pair(index, set())]
    extra = [item for index, item in enumerate(actual) if index not in partner]
    return [f"{name}: expected, but missing: {_shown(item)}" for item in missing] + [
        f"{name}: not expected: {_shown(item)}" for item in extra
    ]


def _shown(item: Json) -> str:
    return ", ".join(f"{key} {value!r}" for key, value in item.items() if value is not None)


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
