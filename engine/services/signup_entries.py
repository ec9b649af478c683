"""What a visitor typed into a sign-up form, and the member and events that come of it."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, ConfigDict
from sqlalchemy.orm import Session

from engine.core import fold, raw
from engine.core.translations import translated_language
from engine.events.forms import SignupContent, member_details
from engine.events.intake import new_member
from engine.events.parsing import NewEvent
from engine.members.decisions import UNTICKED_AT, Author, decide, history_of, withhold_email
from engine.members.names import Name
from engine.models import SIGNUP_LIFETIME, Consent, Json, Member, SignupForm, insert_all, studio_id_of
from engine.models.members import CONFIRM_BY
from engine.workflows.setup import definitions_of


class SignupAnswers(BaseModel):
    """What was typed, and the words of each consent box that was ticked."""

    model_config = ConfigDict(defer_build=True)

    first_name: str
    last_name: str | None = None
    phone: str | None = None
    email_wording: str | None = None
    sms_wording: str | None = None
    answers: Json = {}
    language: str | None = None  # that of the page
    source: str | None = None  # from the form's address

    @property
    def name(self) -> Name:
        return Name.of(self.first_name, self.last_name)

    @property
    def submitted(self) -> Json:
        """The answers and the boxes, as the data of `form.submitted`."""
        return {
            **self.answers,
            **self.model_dump(include={"email_wording", "sms_wording"}, exclude_none=True),
            "email_consent": bool(self.email_wording),
            "sms_consent": bool(self.sms_wording),
        }


def details_of(session: Session, entry: SignupAnswers, form: SignupForm) -> Json:
    """The `member` object that the entry states."""
    definitions = definitions_of(session)
    details = member_details(SignupContent(**form.content).questions, entry.answers, definitions)
    details |= entry.model_dump(include={"first_name", "last_name", "phone"}, exclude_none=True)
    if entry.language and entry.language != translated_language(definitions.studio.language):
        details["language"] = entry.language
    return details


def add_newcomer(
    session: Session, email: str, entry: SignupAnswers, form: SignupForm, now: datetime, *, is_confirmed: bool
) -> tuple[Member, NewEvent]:
    """Stores them at once, so that the next sign-up or event finds them. Returns them with their `member.created`."""
    details = details_of(session, entry, form)
    row, decided = new_member(studio_id_of(session), None, now), list[Consent]()
    row.email, row.home_location = email, details.get("home_location")
    # Dated now, so that it outranks the opt-out of an erased member with this address.
    by = Author("member", now, _ticked(form, None)["means"], words=entry.email_wording)
    history = history_of(row, now, decided.append)
    if not entry.email_wording:
        withhold_email(row, by, history, has_texts=bool(entry.sms_wording))
        if not is_confirmed:
            row.consent_state[UNTICKED_AT] = now.timestamp()
    elif is_confirmed:
        decide(row, "email", True, by, history)
    else:
        # They stay subscribed, so that they enter workflows, whose marketing email then waits.
        by = by._replace(words="The box was ticked, but the address is not yet confirmed.")
        withhold_email(row, by, history, has_texts=True)
        row.consent_state[CONFIRM_BY] = (now + SIGNUP_LIFETIME).timestamp()
    insert_all(raw(session), [row])
    insert_all(raw(session), decided)
    details |= {"email": email, "source": entry.source or form.name, "sms_consent": bool(entry.sms_wording)}
    payload = {"member": details, "consent": _ticked(form, entry.sms_wording)}
    return row, NewEvent("member.created", row.id, payload)


def confirmed_changes(
    member: Member, details: Json, entry: SignupAnswers, form: SignupForm, *, replaces: bool
) -> list[NewEvent]:
    """Fills the member's gaps, and overrules their details only with `replaces`. An unticked box withdraws nothing."""
    stated = {
        name: value
        for name, value in details.items()
        if replaces or name == "fields" or not getattr(member, name)
    }
    payload = {"member": stated}
    if entry.sms_wording and (replaces or member.phone in (None, entry.phone)):
        stated["sms_consent"] = True
        payload["consent"] = _ticked(form, entry.sms_wording, address=entry.phone)
    events = [NewEvent("member.updated", member.id, payload)] if stated else []
    if entry.email_wording:
        payload = {"consent": _ticked(form, entry.email_wording, topic="email")}
        if member.unsubscribed_at:
            payload["data"] = {"reason": f"Confirmed a sign-up through the form “{form.name}”"}
        kind = "member.resubscribed" if member.unsubscribed_at else "member.updated"
        events.insert(0, NewEvent(kind, member.id, payload))
    return events


def submission_events(member_id: UUID, entry: SignupAnswers, form: SignupForm) -> list[NewEvent]:
    data, tag = entry.submitted | {"page": form.key}, form.content.get("tag")
    tagged = [NewEvent("tag.added", member_id, {"tag": tag}, fold(tag))] if tag else []
    return [*tagged, NewEvent("form.submitted", member_id, {"data": data}, form.key)]


def _ticked(form: SignupForm, wording: str | None, **more: str | None) -> Json:
    return {"means": f"the sign-up form “{form.name}”", "words": wording, **more}
