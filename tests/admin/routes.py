"""What `test_routes.py` must be told about routes. Each key is one line, so add yours in place.

A name is looked up as "endpoint:argument", then "blueprint:argument", then "argument".
"""

from uuid import uuid4

from engine.accounts.api_keys import create_api_key, find_api_key
from engine.accounts.invitations import find_invitation, invite
from engine.models.accounts import Teammate
from engine.models.members import Member
from engine.models.studios import CustomField
from tests.admin.fixtures import new_user

# Put this in a sample's name or text: no other studio's page may show it.
MARK = "Zebulon"

# Blueprints or endpoints that answer without a sign-in or a key.
OPEN = {
    "health",
    "joining",
    "metrics",
    "passwords",
    "sign_in",
    "start",
}

# Blueprints or endpoints where staff may do more than look.
STAFF_MAY_POST = {
    "tasks",
}

# URL arguments that name no object of a studio, with a value that works.
CONSTANTS = {
    "studio_id": uuid4(),
    "token": "no-such-token",
}

# URL arguments that name a studio's object. Each function makes one and returns the argument's value.
# It runs once; `sample(name)` gives the value of another.
SAMPLES = {
    "api_key_id": lambda session, _: find_api_key(session, create_api_key(session, MARK, MARK))[0].id,
    "field_key": lambda session, _: saved(session, CustomField(key="zeb", name=MARK, type="text")).key,
    "invitation_id": lambda session, _: find_invitation(session, invite(session, None, "staff")[-43:]).id,
    "user_id": lambda session, _: (
        saved(session, Teammate(user_id=new_user(session, MARK).id, role="staff")).user_id
    ),
    "member_id": lambda session, _: saved(session, Member(external_id="m1", first_name=MARK)).id,
}


def saved(session, row):
    session.add(row)
    session.flush()
    return row
