"""An event that names a member by id alone may overtake the one that gives their address."""

from datetime import timedelta

from engine.channels.registry import CHANNELS
from engine.core import utcnow
from engine.delivery.outbox import deliver_to_preview
from tests.support.story import email, event, flow, person


def test_a_message_waits_a_moment_for_the_address_of_someone_who_is_only_an_id(importer, session):
    importer.publish(flow("custom.paid", email("Receipt"), purpose="service"))
    importer.send(*(event("custom.paid", who) for who in ("ana", "ben", {"id": "cy", "first_name": "Cy"})))
    assert importer.rows("messages", "reason") == ["awaiting_details", "awaiting_details", "no_address"]
    importer.send(event("member.created", person("ana")))
    assert importer.sent == ["Receipt"]
    deliver_to_preview(session, CHANNELS, utcnow() + timedelta(minutes=5))
    assert importer.rows("messages", "status") == ["sent", "skipped", "skipped"]
