"""A service message to everyone in a class, and ready wording for the usual reasons."""

from sqlalchemy.orm import Session

from engine.campaigns.group_messages import GroupMessage
from engine.classes.roster import members_in
from engine.classes.schedule import ON_ROSTER, ScheduledClass
from engine.core.languages import base_of
from engine.models import Definitions, show
from engine.workflows.setup import definitions_of

_NO_BRACES = str.maketrans("{}", "()")  # so that a name is not read as a variable


def message_for(
    session: Session, scheduled: ScheduledClass, *, waitlist: bool = False, cancelled: bool = False
) -> GroupMessage:
    """The message without its body. It goes to those who have a place now, and to the others if asked."""
    states = (*ON_ROSTER, *["waitlisted"] * waitlist, *["cancelled"] * cancelled)
    definitions = definitions_of(session)
    studio, start = definitions.studio, scheduled.starts_at
    when = show(start, scheduled.zone, studio, language=studio.language)
    return GroupMessage(
        scheduled.key,
        f"To the {scheduled.title_with_day(definitions)}",
        members_in(session, scheduled, states),
        "service",
        subject=f"{(scheduled.name or studio.name)[:100]}, {when}".translate(_NO_BRACES),
        starts_at=start,
    )


def ready_wording(scheduled: ScheduledClass, definitions: Definitions) -> dict[str, str]:
    """Texts by their labels. There are none for a studio that does not write to its members in English."""
    if base_of(definitions.studio.language) != "en":
        return {}
    studio, which = definitions.studio.name, scheduled.title_with_day(definitions)
    texts = {
        "Cancelled": f"{studio}: We are sorry, the {which} is cancelled.",
        "Starting late": f"{studio}: The {which} will start 10 minutes late. Sorry for the wait.",
        "Reminder": f"{studio}: See you at the {which}. If you cannot come, please cancel your place.",
    }
    return {label: text.translate(_NO_BRACES) for label, text in texts.items()}
