"""Keeps what identifies a member from the model, even where staff have typed it into a draft or a request."""

import re
from typing import Any

_IDENTIFYING = tuple(
    f"member.{name}"
    for name in ("id", "email", "phone", "first_name", "last_name", "address", "birthday", "source")
)
# An email address, or nine digits or more that are written like a phone number and not like a date.
CONTACT = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<![\w+-])(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ().-]{0,2}\d){8,}"
)
_STAND_IN = re.compile(r"\[private-\d+\]")


class Veil:
    """Swaps such values for stand-ins on the way out, and back on the way in."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._values: dict[str, str] = {}

    def hide(self, value: Any, identifying: bool = False) -> Any:
        if isinstance(value, dict):
            personal = value.get("field") in _IDENTIFYING
            return {key: self.hide(item, personal and key == "value") for key, item in value.items()}
        if isinstance(value, list):
            return [self.hide(item, identifying) for item in value]
        if not isinstance(value, str):
            return value
        if identifying:
            return self._stand_in(value)
        # The validator quotes the values that it refuses.
        value = re.sub(r"(?<=“)[^“”]+(?=”)", lambda found: self._stand_ins.get(found[0], found[0]), value)
        return CONTACT.sub(lambda found: self._stand_in(found[0]), value)

    def reveal(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.reveal(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.reveal(item) for item in value]
        if isinstance(value, str):
            return _STAND_IN.sub(lambda found: self._values.get(found[0], found[0]), value)
        return value

    def _stand_in(self, value: str) -> str:
        stand_in = self._stand_ins.setdefault(value, f"[private-{len(self._stand_ins) + 1}]")
        self._values[stand_in] = value
        return stand_in
