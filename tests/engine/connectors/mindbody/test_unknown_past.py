"""Without credentials, Mindbody gives no history, so a regular's first visit on record is not their first."""

import pytest

from engine.classes.roster import roster_of
from engine.core import utcnow
from engine.models import Booking, Message, Refusal
from tests.support.classes import class_at
from tests.support.importing import in_hours
from tests.support.story import compare, email, flow

FIRST = compare("bookings.count", "eq", 1, state="attended")


@pytest.mark.parametrize("has_file", [False, True])
def test_only_someone_whose_whole_past_is_known_has_a_first_class(
    mindbody, desk, importer, session, has_file
):
    site, at = mindbody.site, mindbody.at
    unseen, edited = (site.add_client(name, joined=at(days=-400)) for name in ("Ana", "Ben"))
    mindbody.connect(looks_up=False)
    if has_file:
        importer.load("bookings", f"member_id,starts_at,state\nother,{in_hours(-900)},attended")
    desk.publish(flow({"event": "booking.attended", "if": FIRST}, email("First")), "first")
    desk.publish(
        flow({"event": "booking.attended", "if": compare("member.visits", "gte", 1)}, email("Any")), "any"
    )
    desk.publish(
        flow({"event": "booking.attended", "if": compare("booking.is_first", "eq", True)}, email("New")),
        "new",
    )
    site.edit_client(edited, LastName="Silva")
    clients, spin = (unseen, edited, site.add_client("Cy")), site.add_class(at(minutes=5))
    for client in clients:
        site.sign_in(site.book(client, spin))
    mindbody.deliver()

    sent = [
        sorted(one.subject for one in desk.all(Message, member_id=mindbody.member(c).id)) for c in clients
    ]
    regulars = ["Any", "First", "New"] if has_file else ["Any"]
    assert sent == [regulars, regulars, ["Any", "First", "New"]]
    assert [one.reason for one in session.query(Refusal)] == ([] if has_file else ["unknown_past"] * 4)
    booking = session.query(Booking).filter_by(member_id=mindbody.member(unseen).id).one()
    roster = roster_of(session, class_at(session, booking.starts_at), utcnow())
    assert sorted(one.visit_number or 0 for one in roster) == ([1, 1, 1] if has_file else [0, 0, 1])
