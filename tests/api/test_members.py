import pytest

from tests.api.client import WELCOME, escaped, event, pointers


@pytest.mark.parametrize("name", ["a/b", "/a//", "a/journeys", "Zoë 李 ?#", "100%", "%2F", "count", "a+b"])
def test_any_id_works_in_a_path(api, name):
    api.publish("welcome", WELCOME)
    api.send(event(member=name), event(member="a"))
    assert api(f"GET /members/{escaped(name)}")["id"] == name
    [journey] = api(f"GET /members/{escaped(name)}/journeys")["items"]
    assert (journey["member"], journey["workflow"], journey["step"]) == (name, "welcome", "wait")
    assert [entry["outcome"] for entry in journey["history"]] == ["entered", "done"]


def test_paging_visits_each_member_once_and_only_this_studios(api, other_api):
    other_api.send(event(member="theirs"))
    api.send(*(event(member=f"m{number}") for number in range(5)))
    seen, cursor = [], ""
    while cursor is not None:
        page = api(f"GET /members?limit=2&cursor={cursor}")
        assert page["total"] == 5
        seen, cursor = seen + [member["id"] for member in page["items"]], page["next"]
    assert seen == ["m0", "m1", "m2", "m3", "m4"]
    api("GET /members/theirs", status=404)


def test_counting(api):
    api.send(event("tag.added", "m1", tag="VIP"), event(member="m2"))
    has_tag = {"field": "member.tags", "operator": "has", "value": "vip"}
    assert api("POST /members/count", {"if": has_tag}) == {"count": 1}
    assert pointers(api("POST /members/count", {"if": has_tag | {"field": "x"}}, 422)) == ["/if/field"]
