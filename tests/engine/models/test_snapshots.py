"""A batch writes the columns that changed, and only those."""

import pytest

from engine.models import Member, Snapshots, plain


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        (lambda member: None, []),
        (lambda member: setattr(member, "email", "ana@example.com"), ["email"]),
        (lambda member: setattr(member, "segments", []), ["segments"]),
        (lambda member: setattr(member, "segments", ["a"]), []),
        (lambda member: member.segments.append("b"), ["segments"]),
        (lambda member: member.fields.update(level=True), ["fields"]),
        (lambda member: member.fields["nested"].append(2), ["fields"]),
    ],
)
def test_a_change_is_seen_even_in_place(change, columns):
    members = [plain(Member)(segments=["a"], fields={"level": 1, "nested": [1]}) for _ in range(2)]
    (snapshots := Snapshots()).take(members)
    change(members[1])
    assert snapshots.changed_columns(members) == columns
    assert snapshots.changed_columns(members) is None
