"""Rows are written in sets, with every type of column."""

from datetime import date

from msgspec.structs import asdict

from engine.core import raw, utcnow
from engine.events.intake import new_member
from engine.models import Member, fetch, insert_all, update_all


def test_an_update_writes_each_rows_own_values_and_nulls(session, studio):
    db, now = raw(session), utcnow()
    members = [new_member(studio.id, name, now) for name in "abc"]
    members[2].first_name, members[2].joined_at, members[2].segments = "Cy", now, ["old"]
    insert_all(db, members)
    members[0].first_name, members[0].birthday, members[0].latitude = 'Zoë "\\{,', date(1990, 2, 28), 1.5
    members[0].segments, members[0].fields = ['a,"b"', "NULL", ""], {"level": [1, None, "é"]}
    members[1].first_name, members[1].joined_at, members[1].seed, members[1].known = "", now, 2**40, True
    members[2].first_name, members[2].joined_at, members[2].segments = None, None, []
    update_all(db, members)
    stored = fetch(db, Member, "WHERE studio_id = %s ORDER BY external_id", [studio.id])
    assert list(map(asdict, stored)) == list(map(asdict, members))
