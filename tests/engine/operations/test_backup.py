"""Backup, restore and release with real processes and journeys in flight."""

from base64 import b64encode

import httpx

from engine.channels.credentials import decrypt, encrypt
from engine.core import DAY, utcnow
from engine.core.settings import settings
from tests.support.installation import Installation, wait_until
from tests.support.pictures import picture

WORKFLOW = {
    "name": "Thanks",
    "entry": "once",
    "trigger": {"event": "custom.start"},
    "steps": [
        {"type": "wait_for", "event": "custom.go"},
        {"type": "send_email", "subject": "Thanks", "blocks": [{"type": "text", "text": "Thanks"}]},
    ],
}
CHASE = {
    "entry": "once",
    "trigger": {"event": "custom.owes"},
    "steps": [
        {
            "type": "wait_for",
            "event": "custom.paid",
            "max_wait": {"seconds": 1},
            "else": [{"type": "add_tag", "tag": "debtor"}],
        }
    ],
}


def post(api, kind, *names, **more):
    events = [
        {
            "id": f"{kind}-{name}",
            "type": f"custom.{kind}",
            "member": {"id": name, "email": f"{name}@example.com"},
        }
        | more
        for name in names
    ]
    return api.post("/events", json=events).raise_for_status().json()


def tell(connection, name):
    """Posts to a Segment connection, whose address and key must both survive."""
    call = {
        "messageId": name,
        "userId": name,
        "traits": {"firstName": name},
        "writeKey": connection["write_key"],
    }
    httpx.post(connection["url"] + "/v1/identify", json=call, trust_env=False).raise_for_status()


def outbox(regulars):
    return dict(
        regulars.sql("SELECT m.external_id, t.status FROM messages t JOIN members m ON m.id = t.member_id")
    )


def test_a_restored_copy_holds_its_sending_and_repeats_nothing(tmp_path, monkeypatch):
    file = tmp_path / "backup.zip"
    with Installation() as original:
        key = original.start().create_studio()
        api = original.api(key)
        api.put("/workflows/thanks", json=WORKFLOW).raise_for_status()
        api.post("/workflows/thanks/publish").raise_for_status()
        api.put("/workflows/chase", json=CHASE).raise_for_status()
        api.post("/workflows/chase/publish").raise_for_status()
        upload = {"name": "Mats.png", "data": b64encode(picture()).decode()}
        image = api.post("/images", json=upload).raise_for_status().json()["url"]
        blocks = [
            {"type": "image", "src": image, "alt": "Mats"},
            {"type": "text", "text": "We are **closed**."},
        ]
        news = {"channel": "email", "subject": "News", "blocks": blocks}
        api.put("/campaigns/news", json=news).raise_for_status()
        at = (utcnow() + DAY).isoformat()
        scheduled = api.post("/campaigns/news/send", json={"at": at}).raise_for_status().json()
        shown = api.get(image).raise_for_status().content
        post(api, "start", "ana", "ben", "cy")
        post(api, "go", "ana")
        wait_until(lambda: outbox(original) == {"ana": "sent"})
        monkeypatch.setattr(settings(), "secret_key", (original.data_dir / "secret_key").read_text())
        original.sql(
            "INSERT INTO endpoints (studio_id, key, name, encrypted_secret) SELECT id, 'crm', 'CRM', %s FROM studios",
            [encrypt("a stored credential")],
        )
        connection = api.put("/connections/app", json={"kind": "segment"}).raise_for_status().json()
        tell(connection, "di")
        wait_until(lambda: original.sql("SELECT count(first_name) FROM members") == [(1,)])
        original.run("backup", file)
        [(after_backup,)] = original.sql("SELECT to_json(now())")
        post(api, "go", "ben", occurred_at=after_backup)
        wait_until(lambda: outbox(original) == {"ana": "sent", "ben": "sent"})

    with Installation() as copy:
        assert "Sending is held" in copy.run("restore", file).stdout
        api = copy.start().api(key)
        monkeypatch.setattr(settings(), "secret_key", (copy.data_dir / "secret_key").read_text())
        assert decrypt(copy.sql("SELECT encrypted_secret FROM endpoints")[0][0]) == "a stored credential"
        assert api.get(api.get("/images").json()["items"][0]["url"]).content == shown
        assert api.get("/campaigns/news").json() == scheduled | {"recipients": 4, "remaining": 4}
        assert {message["body"].strip() for message in api.get("/messages").json()["items"]} == {"Thanks"}
        assert post(api, "go", "ana")["duplicates"] == 1
        post(api, "owes", "cy", occurred_at=after_backup)
        connection["url"] = connection["url"].replace(original.url, copy.url)
        for name in ("di", "ed"):
            tell(connection, name)
        post(api, "go", "ben", occurred_at=after_backup)
        post(api, "go", "cy", occurred_at=utcnow().isoformat())
        assert "Sending is held" in copy.output
        wait_until(lambda: copy.sql("SELECT status FROM notices") == [("translated",)] * 2)
        # Cy paid in time, but that event is the last to come back, long after its deadline.
        post(api, "paid", "cy", occurred_at=after_backup)
        assert outbox(copy) == {"ana": "sent"}

        copy.run("release")
        wait_until(lambda: copy.sql("SELECT count(first_name) FROM members") == [(2,)])
        wait_until(lambda: api.get("/workflows/chase/stats").json()["completed"] == 1)
        assert api.get("/members/cy").json()["tags"] == []
        wait_until(lambda: api.get("/workflows/thanks/stats").json()["completed"] == 3)
        assert outbox(copy) == {"ana": "sent", "ben": "unknown", "cy": "sent"}
