"""Strict pydantic models whose errors read as sentences for an owner."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from engine.core import values
from engine.core.errors import Invalid, Problem, pointer_to
from engine.core.text import quoted, suggestion

_MOST_LISTED = 10_000  # pydantic lists all of its errors or none
_SENTENCES = {
    "missing": "{name} is required.",
    "string_type": "{name} must be text.",
    "string_unicode": "{name} must be text.",
    "int_type": "{name} must be a whole number.",
    "float_type": "{name} must be a number.",
    "bool_type": "{name} must be true or false.",
    "list_type": "{name} must be a list.",
    "dict_type": "{name} must be an object.",
    "model_type": "{name} must be an object.",
    "literal_error": "{name} must be {expected}.",
    "greater_than_equal": "{name} must be at least {ge}.",
    "less_than_equal": "{name} must be at most {le}.",
    "too_short": "{name} cannot be empty.",
    "value_error": "{error}",
}


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def read(cls, raw: Any) -> Self:
        try:
            return super().model_validate(raw)
        except ValidationError as error:
            if error.error_count() > _MOST_LISTED:
                raise Invalid.at("", f"This has {error.error_count():,} faults, too many to list.") from None
            raise Invalid(
                Problem(pointer_to(*item["loc"]), cls._sentence(item)) for item in error.errors()
            ) from None

    @classmethod
    def _sentence(cls, error: Mapping[str, Any]) -> str:
        key = next((part for part in reversed(error["loc"]) if isinstance(part, str)), None)
        if error["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            return f"{quoted(key)} is not a setting here.{suggestion(key, known)}"
        sentence = _SENTENCES.get(error["type"], "{name}: {message}.")
        name = quoted(key) if key else "This"
        return sentence.format(name=name, message=error["msg"], **error.get("ctx", {}))


def filled_text(longest: int) -> AfterValidator:
    def check(value: str) -> str:
        if values.text(value, longest) is None:
            raise ValueError("This cannot be empty.")
        return value

    return AfterValidator(check)


Key = Annotated[str, AfterValidator(values.key)]
Label = Annotated[str, filled_text(values.MAX_ID)]
