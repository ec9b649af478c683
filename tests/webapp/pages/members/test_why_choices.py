"""The list from which staff choose what to ask "why not" about."""

from datetime import timedelta

from engine.core import utcnow
from engine.models import Workflow
from tests.support.story import email, flow


def test_workflows_come_first_and_then_the_latest_campaigns(session, desk, staff):
    member, now = desk.add(), utcnow()
    desk.publish(flow("member.created", email("Hello")) | {"name": "Welcome"})
    for age in range(22):
        saved = {"draft": {}, "draft_saved_by": "Test", "draft_saved_at": now}
        session.add(
            Workflow(key=f"campaign:{age}", name=f"News {age}", created_at=now - timedelta(age), **saved)
        )
    session.commit()

    def listed(query=""):
        return [
            link.text for link in staff.page(f"/members/{member.id}/why{query}").select("a[href*='why?']")
        ]

    news = [f"News {age}" for age in range(22)]
    assert listed() == ["Welcome", *news[:20], "Show earlier campaigns"]
    assert listed("?all=1") == ["Welcome", *news]
