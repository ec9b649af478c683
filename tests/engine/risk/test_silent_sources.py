"""One source of check-ins stops, while the others keep the studio from looking closed."""

from datetime import timedelta

from engine.core import DAY, raw, utcnow
from engine.risk.refresh import refresh_scores
from tests.support.attendance import add_visitors, crowd, every

AS_EVENTS = """
    INSERT INTO events SELECT (json_populate_record(e, json_build_object(
        'id', gen_random_uuid(), 'external_id', NULL, 'member_id', b.member_id, 'type', 'booking.attended',
        'occurred_at', b.checked_in_at, 'arrived_at', b.checked_in_at))).*
    FROM events e, bookings b WHERE (e.studio_id, b.studio_id) = (%(id)s, %(id)s)
    AND starts_with(b.external_id, 'door')"""


def test_its_members_are_not_at_risk_and_those_of_other_sources_are(importer, session, studio, owner):
    now = utcnow() + timedelta(seconds=1)
    add_visitors(session, {**crowd(), **crowd("door", 3, last=20), "ana": every(2, 70, 20)}, now)

    def at_risk():
        refresh_scores(session, now + DAY, imported=True)
        return sorted(
            name for name, is_at_risk in importer.rows("members", "external_id, at_risk") if is_at_risk
        )

    assert at_risk() == ["ana", "door0", "door1", "door2"]
    importer.send({"type": "custom.hello", "member": {"id": "ana"}})
    raw(session).execute(AS_EVENTS, {"id": studio.id})
    assert at_risk() == ["ana"]
    refresh_scores(session, now)
    assert "have arrived from the API since" in owner.page("/at-risk").text
