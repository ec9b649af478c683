"""The catalogue of fields that conditions and message text can read, and a form's answers as such fields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter, methodcaller
from typing import Any

from engine.conditions import class_times, counts, habits
from engine.conditions.facts import Facts, Scope
from engine.core import Duration, quoted, suggestion
from engine.core.text import quoted_label
from engine.core.values import KEY
from engine.events.forms import FIELD_TYPES, Content
from engine.events.reply_answers import ANSWERS
from engine.members.attributes import CUSTOM_PREFIX, MEMBER_ATTRIBUTES, RECORD_ATTRIBUTES, Attribute
from engine.models import Definitions
from engine.models.tasks import TASK_OUTCOMES

DATA_PREFIX = "event.data."
_CONSENTS = {"email_consent": "consent to emails on the form", "sms_consent": "consent to texts on the form"}


@dataclass(frozen=True)
class Field:
    path: str
    label: str
    # text, number, money, boolean, date, timestamp, address, tags, segments, or "any" for event data.
    type: str
    # Reads it from memory. Those without are answered by the database.
    read: Callable[[Facts], Any] | None = None
    # An expression over the member `m`, and the member's columns and record tables that it reads.
    # For a field with filters, an aggregate over the records that pass them.
    sql: str | None = None
    columns: tuple[str, ...] = ()
    table: str | None = None
    # The columns of the record at hand, with their types, that `sql` names in braces.
    record_columns: tuple[tuple[str, str], ...] = ()
    # The records that it reads have this state, and this is the time of theirs that it depends on.
    record_state: str | None = None
    record_time: str | None = None
    # Time alone changes its value, at each `record_time`.
    changes_with_time: bool = False
    # It also does so this long after, or else at the start of each of these days after, by the studio's clock.
    changes_after: Duration | None = None
    changes_after_days: tuple[int, ...] = ()
    # For a count that has no `state` filter: which records it takes in, and whether its period lies ahead.
    counted: str | None = None
    looks_ahead: bool = False
    # It is when something last happened, so it is never in the future.
    is_latest: bool = False
    # Periods such as "within the next week" compare its anniversary.
    yearly: bool = False
    # What must be at hand: a kind of record, "event" or "journey".
    needs: str | None = None
    choices: tuple[str, ...] = ()
    choice_labels: tuple[str, ...] = ()  # in the same order, if the choices are not plain words
    term: str | None = None
    empty_when: str | None = None  # completes "it is empty ...", for a warning about message text
    filters: tuple[str, ...] = ()
    # For a boolean: how "the member ..." goes on when it is true, and when it is false.
    phrases: tuple[str, str] | None = None

    @property
    def labels(self) -> dict[str, str]:
        """Each choice as people read it."""
        return dict(zip(self.choices, self.choice_labels or self.choices, strict=True))


def _column(name: str, label: str, type: str, column: str | None = None, **more: Any) -> Field:
    column = column or name
    more = {"sql": f"m.{column}", "columns": (column,), **more}
    return Field(f"member.{name}", label, type, attrgetter(f"member.{column}"), **more)


def _declared(attribute: Attribute) -> dict[str, Any]:
    return {
        name: getattr(attribute, name) for name in ("label", "type", "choices", "term", "yearly", "phrases")
    }


def _last_email(verb: str, past: str) -> Field:
    phrases = f"{past} the last email", f"did not {verb} the last email"
    read = attrgetter(f"last_email_{past}")
    return Field(f"last_email.{past}", phrases[0], "boolean", read, needs="journey", phrases=phrases)


def _class_time(name: str, label: str, type: str, sql: str, choices: tuple[str, ...] = ()) -> Field:
    given = (("starts_at", "timestamp"), ("location", "text"))
    return Field(
        f"booking.{name}", label, type, sql=sql, record_columns=given, needs="booking", choices=choices
    )


def _habit(name: str, label: str, sql: str, changes_after_days: tuple[int, ...], **more: Any) -> Field:
    more |= {"changes_with_time": True, "changes_after_days": changes_after_days}
    return Field(f"member.{name}", label, "number", sql=sql, **_VISITS, **more)


def _favourite(name: str, column: str) -> Field:
    more = {
        "sql": habits.favourite(column),
        "empty_when": "until a member’s first visit",
        **_VISITS,
    }
    return Field(f"member.favourite_{name}", f"favourite {name}", "text", term=column, **more)


def _count(name: str, label: str, counted: str, record_time: str, **more: Any) -> Field:
    filters = ("class_name", "instructor", "time_of_day", *_PERIOD)
    more = {"table": "bookings", "filters": filters, "changes_with_time": True, **more}
    return Field(
        f"{name}.count", label, "number", sql="count(*)", counted=counted, record_time=record_time, **more
    )


_VISITS: dict[str, Any] = {"table": "bookings", "record_state": "attended", "record_time": "checked_in_at"}
_OUTCOMES: dict[str, Any] = {"choices": tuple(TASK_OUTCOMES), "choice_labels": tuple(TASK_OUTCOMES.values())}
_PERIOD = ("location", "same_location", "within", "since_trigger")
_BOOKINGS: dict[str, Any] = {
    "table": "bookings",
    "filters": ("state", "class_name", "instructor", "time_of_day", *_PERIOD),
}
_ORDERS: dict[str, Any] = {"table": "orders", "filters": ("state", "purchase_type", *_PERIOD)}

_ALL = [
    _column("id", "member id", "text", "external_id"),
    *(_column(name, **_declared(one)) for name, one in MEMBER_ATTRIBUTES.items() if name != "status"),
    _column(
        "status",
        **_declared(MEMBER_ATTRIBUTES["status"]),
        sql="""CASE WHEN m.unsubscribed_at IS NOT NULL THEN 'unsubscribed'
                    WHEN m.bounced_at IS NOT NULL THEN 'bounced' ELSE 'subscribed' END""",
        columns=("unsubscribed_at", "bounced_at"),
    ),
    _column("tags", "tags", "tags", term="tag"),
    Field("member.segments", "segments", "segments"),
    _column("last_active_at", "last activity", "timestamp", is_latest=True),
    _column("last_opened_at", "last email open", "timestamp", is_latest=True),
    Field(
        "member.visits",
        "visits",
        "number",
        sql="(SELECT count(*) FROM bookings WHERE member_id = m.id AND state = 'attended')",
        table="bookings",
        record_state="attended",
    ),
    Field(
        "member.first_visit_at",
        "date of first class",
        "timestamp",
        sql="(SELECT min(checked_in_at) FROM bookings WHERE member_id = m.id AND state = 'attended')",
        table="bookings",
        record_state="attended",
        record_time="checked_in_at",
    ),
    Field(
        "member.last_visit_at",
        "last visit",
        "timestamp",
        sql="(SELECT max(checked_in_at) FROM bookings WHERE member_id = m.id AND state = 'attended')",
        table="bookings",
        record_state="attended",
        record_time="checked_in_at",
        is_latest=True,
    ),
    _habit(
        "usual_visits_per_week",
        "usual visits a week",
        habits.USUAL_VISITS_PER_WEEK,
        habits.USUAL_CHANGES_AFTER,
        empty_when="until four weeks after a member’s first visit",
    ),
    _habit(
        "recent_visits_per_week",
        "recent visits a week",
        habits.RECENT_VISITS_PER_WEEK,
        habits.RECENT_CHANGES_AFTER,
    ),
    _habit(
        "recent_visits_percent",
        "recent visits as a percentage of usual",
        habits.RECENT_VISITS_PERCENT,
        habits.RECENT_CHANGES_AFTER + habits.USUAL_CHANGES_AFTER,
        empty_when="for new members and for those who have long been away",
    ),
    _habit("streak_weeks", "streak in weeks", habits.STREAK_WEEKS, habits.STREAK_CHANGES_AFTER),
    _favourite("class", "class_name"),
    _favourite("instructor", "instructor"),
    _column(
        "lapse_risk", "lapse risk in percent", "number", empty_when="without a visit in the last 90 days"
    ),
    _column("at_risk", "is at risk", "boolean", phrases=("is at risk", "is not at risk")),
    Field(
        "member.credits_left",
        "credits left",
        "number",
        sql="""(SELECT coalesce(sum(credits_left), 0) FROM packages WHERE member_id = m.id
                AND state = 'active' AND (expires_at IS NULL OR expires_at > m.now))""",
        table="packages",
        record_state="active",
        record_time="expires_at",
        changes_with_time=True,
    ),
    Field(
        "member.has_membership",
        "has a membership",
        "boolean",
        sql=f"EXISTS (SELECT FROM memberships WHERE member_id = m.id AND {counts.ACTIVE_MEMBERSHIP})",
        table="memberships",
        record_state="active",
        record_time="ends_at",
        changes_with_time=True,
        phrases=("has a membership", "has no membership"),
    ),
    Field("bookings.count", "number of bookings", "number", sql="count(*)", **_BOOKINGS),
    _count("no_shows", "number of no-shows", counts.NO_SHOW, "starts_at", changes_after=counts.NO_SHOW_AFTER),
    _count(
        "late_cancels", "number of late cancels", counts.LATE_CANCEL, "cancelled_at", changes_with_time=False
    ),
    _count(
        "upcoming_bookings",
        "number of upcoming bookings",
        counts.UPCOMING,
        "starts_at",
        looks_ahead=True,
        filters=("class_name", "instructor", "time_of_day", "location", "same_location", "within"),
    ),
    _count(
        "memberships",
        "number of active memberships",
        counts.ACTIVE_MEMBERSHIP,
        "ends_at",
        table="memberships",
        filters=("name",),
    ),
    _count(
        "cancelled_memberships",
        "number of cancelled memberships",
        "state = 'cancelled'",
        "state_at",
        table="memberships",
        filters=("name", "within"),
        changes_with_time=False,
    ),
    _count(
        "packages",
        "number of active packs",
        counts.ACTIVE_PACK,
        "expires_at",
        table="packages",
        filters=("name",),
    ),
    Field("orders.count", "number of purchases", "number", sql="count(*)", **_ORDERS),
    Field("orders.sum", "amount spent", "money", sql="coalesce(sum(total), 0)", **_ORDERS),
    *(
        Field(f"{kind}.id", f"{kind} id", "text", methodcaller("of_record", "external_id"), needs=kind)
        for kind in RECORD_ATTRIBUTES
    ),
    *(
        Field(f"{kind}.{name}", read=methodcaller("of_record", name), needs=kind, **_declared(attribute))
        for kind, attributes in RECORD_ATTRIBUTES.items()
        for name, attribute in attributes.items()
    ),
    _class_time("start_hour", "class start hour (0 to 23)", "number", class_times.HOUR),
    _class_time(
        "time_of_day", "class time of day", "text", class_times.TIME_OF_DAY, class_times.TIMES_OF_DAY
    ),
    _class_time("weekday", "class weekday", "text", class_times.WEEKDAY, class_times.WEEKDAYS),
    # No earlier class was attended, or is booked and still to come.
    Field(
        "booking.is_first",
        "is their first class",
        "boolean",
        sql="""NOT EXISTS (SELECT FROM bookings WHERE member_id = m.id AND external_id <> {external_id}
               AND (state = 'attended' OR state = 'booked' AND starts_at > m.now)
               AND coalesce(starts_at, checked_in_at) < coalesce({starts_at}, {checked_in_at}, 'infinity'))""",
        table="bookings",
        record_columns=(("external_id", "text"), ("starts_at", "timestamp"), ("checked_in_at", "timestamp")),
        needs="booking",
        phrases=("has this as their first class", "has an earlier class than this"),
    ),
    _last_email("open", "opened"),
    _last_email("click", "clicked"),
    # Not for segments, since making a task is no event that would have them checked.
    Field(
        "member.has_had_task",
        "has had a task",
        "boolean",
        sql="EXISTS (SELECT FROM staff_tasks WHERE member_id = m.id)",
        table="staff_tasks",
        needs="journey",
        phrases=("has been the subject of a task", "has never been the subject of a task"),
    ),
    Field(
        "last_task.outcome",
        "the last task’s outcome",
        "text",
        attrgetter("task_outcome"),
        needs="journey",
        **_OUTCOMES,
    ),
]
FIELDS = {field.path: field for field in _ALL}
_OF_A_REPLY = (
    Field(f"{DATA_PREFIX}text", "the reply’s text", "text"),
    Field(f"{DATA_PREFIX}answer", "the reply’s answer", "text", choices=ANSWERS),
)
TASK_OUTCOME = Field(f"{DATA_PREFIX}outcome", "the task’s outcome", "text", **_OUTCOMES)

# A value stored before the field's type was changed reads as empty.
_CUSTOM_SQL = {
    "text": "(m.fields ->> '{0}')",
    "number": "CASE jsonb_typeof(m.fields -> '{0}') WHEN 'number' THEN (m.fields -> '{0}')::numeric END",
    "boolean": "CASE jsonb_typeof(m.fields -> '{0}') WHEN 'boolean' THEN (m.fields -> '{0}')::boolean END",
    "date": r"CASE WHEN m.fields ->> '{0}' ~ '^\d\d\d\d-\d\d-\d\d$' THEN (m.fields ->> '{0}')::date END",
}


def field_named(path: str, definitions: Definitions) -> Field | None:
    if path in FIELDS:
        return FIELDS[path]
    if path.startswith(DATA_PREFIX) and (name := path.removeprefix(DATA_PREFIX)):
        return Field(path, f"“{name}” in the event", "any", lambda facts: facts.data.get(name), needs="event")
    key = path.removeprefix(CUSTOM_PREFIX)
    # The key goes into SQL, which its pattern makes safe.
    if path.startswith(CUSTOM_PREFIX) and key in definitions.fields and KEY.fullmatch(key):
        custom = definitions.fields[key]
        sql = _CUSTOM_SQL[custom.type].format(key)
        return Field(
            path, custom.name, custom.type, lambda facts: facts.member.fields.get(key), sql, ("fields",)
        )
    return None


def is_at_hand(field: Field, scope: Scope) -> bool:
    at_hand = {None: True, "event": scope.has_event, "journey": scope.in_journey, scope.record: True}
    return at_hand.get(field.needs, False)


def fields_in(scope: Scope) -> list[Field]:
    """Every field on offer at a place. `event.data.NAME` is open-ended, so it is not listed."""
    paths = [*FIELDS, *(CUSTOM_PREFIX + key for key in scope.definitions.fields)]
    fields = (field_named(path, scope.definitions) for path in paths)
    return [field for field in fields if field and is_at_hand(field, scope)]


def find_field(path: Any, scope: Scope) -> Field:
    """Returns the field. Raises ValueError, with a sentence, if there is none or it cannot be used here."""
    field = field_named(path, scope.definitions) if isinstance(path, str) else None
    if field is None:
        if isinstance(path, str) and path.startswith(CUSTOM_PREFIX):
            raise ValueError(f"The studio has no custom field {quoted(path.removeprefix(CUSTOM_PREFIX))}.")
        hint = suggestion(path, (known.path for known in fields_in(scope)))
        raise ValueError(f"There is no field {quoted(path)}.{hint}")
    if not is_at_hand(field, scope):
        raise ValueError(
            f"{quoted_label(field.label)} cannot be used here: there is no {field.needs} at hand."
        )
    return field


def answers_in(scope: Scope) -> dict[str, Field]:
    """Returns the answers by path. Their types guide the editor; the engine compares them as any event data."""
    answers = {field.path: field for field in _OF_A_REPLY if scope.has_reply}
    if scope.has_task:
        answers[TASK_OUTCOME.path] = TASK_OUTCOME
    for form in scope.forms:
        for answer in _answers_of(form, scope):
            first = answers.setdefault(answer.path, answer)
            if (first.type, first.choices) != (answer.type, answer.choices):
                type = first.type if first.type == answer.type else "any"
                answers[answer.path] = replace(first, type=type, choices=(), choice_labels=())
    return answers


def _answers_of(form: str, scope: Scope) -> Iterator[Field]:
    for question in Content(**scope.definitions.forms[form].content).questions:
        label, type = f"the answer to “{question.label}”", FIELD_TYPES[question.kind]
        yield Field(DATA_PREFIX + question.key, label, type, choices=tuple(question.choices))
    if form in scope.definitions.signup_forms:
        yield from (Field(DATA_PREFIX + key, label, "boolean") for key, label in _CONSENTS.items())
