"""Limited staff page through just their members' events, wherever in the log those lie."""

from random import Random

import pytest
from sqlalchemy import select

from engine.core import utcnow
from engine.models import Event, matching
from engine.models.location_limits import limited_to
from engine.reports import limited_logs
from tests.support.locations import add_member


@pytest.mark.parametrize(("read_in_order", "most_sorted"), [(1, 100), (6, 100), (6, 5), (1000, 5)])
def test_a_shortlist_is_the_next_page(session, studio, monkeypatch, read_in_order, most_sorted):
    monkeypatch.setattr(limited_logs, "READ_IN_ORDER", read_in_order)
    monkeypatch.setattr(limited_logs, "MOST_SORTED", most_sorted)
    random, now = Random(18), utcnow()
    members = [
        add_member(session, "Ana", home) for home in ("Downtown", "Downtown", "Uptown", "Uptown", "New")
    ]
    for member in random.choices(members[:4], k=40):
        session.add(Event(member_id=member.id, type=random.choice("aab"), occurred_at=now, arrived_at=now))
    log = session.scalars(select(Event).order_by(Event.id)).all()
    homes, rows = {member.id: member.home_location.lower() for member in members}, matching(Event, type="a")
    for _ in range(12):
        limit, falling = random.choice(["downtown", "uptown", "new"]), random.random() < 0.5
        start = random.randrange(len(log))
        ahead = log[:start][::-1] if falling else log[start + 1 :]
        expected = [event for event in ahead if event.type == "a" and homes[event.member_id] == limit]
        with limited_to(session, [limit]):
            shortlist = limited_logs.log_shortlist(session, Event, rows)([log[start].id], falling, 3)
            latest = limited_logs.latest_rows(session, Event, 2)
            kept = session.scalars(select(Event).where(shortlist)).all()
        assert set(kept) == set(expected[:3]) or (most_sorted < len(kept) and set(kept) >= set(expected))
        assert latest == [event for event in log[::-1] if homes[event.member_id] == limit][:2]
