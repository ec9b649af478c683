"""The format of a scenario: a test that a studio or a developer writes for workflows."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from engine.core import Key, Label, StrictModel, filled_text, values
from engine.core.languages import language_tag

Timestamp = Annotated[datetime, BeforeValidator(values.timestamp)]
Zone = Annotated[str, AfterValidator(values.zone)]
MemberId = Annotated[str, BeforeValidator(values.identifier)]

# What each `do` needs, and what else it may have.
_ACTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys(("pause", "resume", "deactivate"), (("workflow",), ())),
    "publish": (("workflow",), ("document", "in_flight")),
    **dict.fromkeys(
        ("pause_journey", "resume_journey", "retry_journey", "stop_journey"), (("workflow", "member"), ())
    ),
    **dict.fromkeys(("open", "click", "bounce"), (("member",), ("machine",))),
    **dict.fromkeys(("reject_sends", "accept_sends", "become_at_risk"), (("member",), ())),
    **dict.fromkeys(("release_holds", "drop_holds"), ((), ())),
    "outage": (("until",), ()),
}


class ScenarioLocation(StrictModel):
    name: Label
    address: Label | None = None
    phone: Label | None = None
    link: Label | None = None
    timezone: Zone | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)


class SavedText(StrictModel):
    name: Label | None = None
    channel: str | None = None
    subject: Annotated[str, AfterValidator(values.text)] | None = None
    body: Annotated[str, filled_text(50_000)] = ""
    preheader: Annotated[str, filled_text(500)] | None = None
    blocks: list[dict[str, Any]] | None = None
    variants: dict[str, dict[str, Any]] | None = None


class ScenarioStudio(StrictModel):
    timezone: Zone
    name: Label = "The studio"
    currency: Label = "USD"
    language: Annotated[str, AfterValidator(language_tag)] = "en"
    fields: dict[Key, Literal["text", "number", "boolean", "date"]] = {}
    locations: list[ScenarioLocation] = []
    segments: dict[Key, dict[str, Any]] = {}
    templates: dict[Key, SavedText] = {}
    pages: dict[Key, Any] = {}
    endpoints: dict[Key, Any] = {}


class TimelineEntry(StrictModel):
    at: Timestamp
    event: dict[str, Any] | None = None
    events: list[Any] | None = None
    do: Annotated[str, AfterValidator(values.one_of(*_ACTIONS))] | None = None
    workflow: Key | None = None
    member: MemberId | None = None
    document: dict[str, Any] | None = None
    in_flight: Literal["move", "keep"] = "move"
    machine: bool = False
    until: Timestamp | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = [name for name in ("event", "events", "do") if getattr(self, name) is not None]
        if len(forms) != 1:
            raise ValueError("An entry has exactly one of “event”, “events” and “do”.")
        needs, may_have = _ACTIONS.get(self.do or "", ((), ()))
        for name in needs:
            if getattr(self, name) is None:
                raise ValueError(f"“{self.do}” needs “{name}”.")
        for name in sorted(self.model_fields_set - {"at", *forms, *needs, *may_have}):
            raise ValueError(f"“{name}” does not belong in this entry.")
        if self.until and self.until < self.at:
            raise ValueError("The outage ends before it starts.")
        return self


class Expected(StrictModel):
    member: MemberId | None = None
    workflow: str | None = None


class ExpectedMessage(Expected):
    at: Timestamp | None = None
    channel: str | None = None
    subject: str | None = None
    body: str | None = None


class ExpectedSkip(Expected):
    channel: str | None = None
    reason: str | None = None


class ExpectedJourney(Expected):
    status: str | None = None
    reason: str | None = None


class ExpectedGoal(Expected):
    name: str | None = None
    amount: float | None = None


class Expectations(StrictModel):
    sent: list[ExpectedMessage] | None = None
    skipped: list[ExpectedSkip] | None = None
    journeys: list[ExpectedJourney] | None = None
    goals: list[ExpectedGoal] | None = None


class Scenario(StrictModel):
    about: str = ""
    studio: ScenarioStudio
    members: list[dict[str, Any]] = []
    history: list[dict[str, Any]] = []
    workflows: dict[Key, Any] = {}
    timeline: list[TimelineEntry] = []
    until: Timestamp
    expect: Expectations = Field(default_factory=Expectations)
