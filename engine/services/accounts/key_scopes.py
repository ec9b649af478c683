"""What an API key may do. `webapp.api_scopes` says which scope each call needs."""

from collections.abc import Collection
from enum import StrEnum


class KeyScope(StrEnum):
    EVENTS = "events:write"
    FIGURES = "figures:read"
    READ_MEMBERS = "members:read"
    CHANGE_MEMBERS = "members:write"
    MESSAGES = "messages:write"
    ALL = "all"


# A scope includes whatever its calls would give away anyhow, so that none is wider than it says.
_INCLUDES: dict[str, set[KeyScope]] = {
    # A change is answered with the member.
    KeyScope.CHANGE_MEMBERS: {KeyScope.READ_MEMBERS},
    # A message can hold a member's personal links, which change their answers and their consent.
    KeyScope.MESSAGES: {KeyScope.READ_MEMBERS, KeyScope.CHANGE_MEMBERS},
    KeyScope.ALL: set(KeyScope) - {KeyScope.ALL},
}


def allows(held: Collection[str], needed: KeyScope) -> bool:
    return needed in held or _is_included(needed, held)


def without_included(scopes: Collection[str]) -> list[str]:
    """The scopes that no other one of them includes, narrowest first."""
    return [scope.value for scope in KeyScope if scope in scopes and not _is_included(scope, scopes)]


def _is_included(scope: KeyScope, held: Collection[str]) -> bool:
    return any(scope in _INCLUDES.get(other, ()) for other in held)
