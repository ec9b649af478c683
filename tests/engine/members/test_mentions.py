import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core import raw
from engine.members.mentions import hashes_in, hashes_of, mentions
from engine.models import as_json

IDS = ["41", "cus_Qz-9", "Zoë 7", "(x)"]
ADDRESSES = ["o'brien+gym@example.com", "josé@example.com", "+12025550142"]
WRITTEN = ["O'Brien+gym@Example.com", "JOSÉ@example.com", "(202) 555-0142", "202.555.01.42", "12025550142"]
AROUND = st.text(" a1@.-<\n", max_size=3)
BODIES = st.one_of(
    st.builds(lambda *parts: {"text": "".join(parts)}, AROUND, st.sampled_from(WRITTEN), AROUND),
    st.builds(
        lambda key, id, is_nested: {"a": 1, key: {"name": "A", "id": id} if is_nested else id},
        st.sampled_from(["clientUniqueId", "customer", "USER_ID", "previousId"]),
        st.sampled_from([*IDS, 41, "CUS_qz-9"]),
        st.booleans(),
    ),
)


def test_the_hashes_rule_out_no_body_that_the_pattern_matches(session):
    matched = []

    @settings(max_examples=100, derandomize=True, deadline=None)
    @given(BODIES)
    def check(body):
        params = [as_json(body), mentions(IDS, ADDRESSES)]
        [(matches,)] = raw(session).execute("SELECT %s::jsonb::text ~* %s", params)
        matched.append(matches)
        assert not matches or set(hashes_in(body)) & set(hashes_of(IDS, ADDRESSES))

    check()
    assert sum(matched) > 25


@pytest.mark.parametrize("body", [{"clientId": 411}, {"email": "ana@example.com"}, {"phone": "202 555 0143"}])
def test_they_rule_out_other_people(body):
    assert not set(hashes_in(body)) & set(hashes_of(IDS, ADDRESSES))
