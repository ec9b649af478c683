"""What `test_routes.py` must be told about routes. Each key is one line, so add yours in place.

A name is looked up as "endpoint:argument", then "blueprint:argument", then "argument".
"""

from engine.accounts.api_keys import create_api_key, find_api_key
from engine.models.members import Member

# Put this in a sample's name or text: no other studio's page may show it.
MARK = "Zebulon"

# Blueprints or endpoints that answer without a sign-in or a key.
OPEN = {
    "health",
    "joining",
    "sign_in",
    "start",
}

# Blueprints or endpoints where staff may do more than look.
STAFF_MAY_POST = {
    "tasks",
}

# URL arguments that name no object of a studio, with a value that works.
CONSTANTS = {
    "token": "no-such-token",
}

# URL arguments that name a studio's object. Each function makes one and returns the argument's value.
# It runs once; `sample(name)` gives the value of another.
SAMPLES = {
    "api_key_id": lambda session, _: find_api_key(session, create_api_key(session, MARK, MARK))[0].id,
    "member_id": lambda session, _: saved(session, Member(external_id="m1", first_name=MARK)).id,
}


def saved(session, row):
    session.add(row)
    session.flush()
    return row
