"""What an owner reads in place of a document's keys, and the icon of each kind of step."""

import re
from collections.abc import Callable

from engine.conditions.fields import FIELDS
from engine.content.variables import TEXT_ONLY
from engine.core import Problem, quoted
from engine.members.attributes import CUSTOM_PREFIX
from engine.workflows.differences import SETTING_LABELS
from engine.workflows.steps.catalogue import STEP_KINDS

# A setting that is not listed is labelled with its key.
_LABELS = SETTING_LABELS | {
    "if": "Condition",
    "for": "How long",
    "max_wait": "Wait for up to",
    "body": "Message",
    "time": "Time of day",
    "weekdays": "On these days",
    "percent": "Share that takes A (%)",
    "endpoint": "Webhook",
    "page": "Landing page",
    "if_late": "If that moment has already passed",
    "wait_for": "After sending",
    "same_record": "Which one counts",
    "exit_on": "Exit rules",
    "event": "When a member",
    "goal": "Count it as a goal",
}
_PROMPTS = {
    "if": "Set the condition.",
    "event": "Choose what has to happen.",
    "trigger": "Choose what starts this workflow.",
    "text": "Write the text.",
    "name": "Give it a name.",
    "percent": "Say what share takes A.",
}

_ICONS = {
    "send_email": "mail",
    "send_sms": "message-square-text",
    "send_push": "bell-ring",
    "delay": "hourglass",
    "wait_until": "alarm-clock",
    "wait_for": "radio",
    "match": "funnel",
    "reject": "funnel-x",
    "ab_split": "flask-conical",
    "add_tag": "tag",
    "remove_tag": "eraser",
    "set_field": "user-pen",
    "add_note": "sticky-note",
    "staff_task": "clipboard-check",
    "landing_page": "panels-top-left",
    "webhook": "webhook",
    "start_workflow": "workflow",
    "goal": "target",
    "unsubscribe": "bell-off",
}
_FAMILY_ICONS = {"message": "send", "wait": "clock", "branch": "split", "action": "zap", "end": "door-open"}
FAMILIES = {
    "message": "Messages",
    "wait": "Timing",
    "branch": "Decisions",
    "action": "Actions",
    "end": "Ending",
}
# A kind that is not listed is explained by its docstring.
_PURPOSES = {
    "send_email": "Write to the member, and branch on whether they open it.",
    "send_sms": "An SMS, to members who have agreed to texts.",
    "send_push": "A notification on the member’s phone.",
    "delay": "A delay, or until before or after a moment such as the class.",
    "wait_until": "Hold until, say, 9:00 on a weekday in the member’s time zone.",
    "wait_for": "Branch on whether the member checks in, books or buys in time.",
    "split": "Branch on a condition about the member or their booking.",
    "match": "Members who do not meet a condition leave the workflow.",
    "reject": "Members who meet a condition leave the workflow.",
    "ab_split": "Split members at random, to compare two approaches.",
    "add_tag": "Put the member in a group.",
    "remove_tag": "Take the member out of a group.",
    "set_field": "Change a detail on the member’s profile.",
    "add_note": "Write on the member’s page, for staff to read.",
    "staff_task": "Ask the front desk to call, and branch on how it went.",
    "landing_page": "A personal link for later messages to include.",
    "webhook": "Send the member’s details to another system.",
    "start_workflow": "Enter the member into another workflow too.",
    "goal": "Count the journey as a success in the results.",
    "unsubscribe": "Stop all marketing to the member.",
    "exit": "End the journey here.",
}


def purpose_of(step_type: str) -> str:
    return _PURPOSES.get(step_type) or STEP_KINDS[step_type].__doc__ or ""


def label_of(key: str) -> str:
    return _LABELS.get(key) or key.replace("_", " ").capitalize()


def icon_of(step_type: str) -> str:
    return _ICONS.get(step_type) or _FAMILY_ICONS[STEP_KINDS[step_type].family]


def in_owners_words(problem: Problem) -> str:
    """The validator also speaks to people who write documents, so it names keys and paths."""
    detail = problem.detail
    for pattern, replacement in _REWORDINGS:
        detail = re.sub(pattern, replacement, detail)
    return detail


def _variable_label(found: re.Match[str]) -> str:
    path = found[1]
    label = TEXT_ONLY[path][0] if path in TEXT_ONLY else FIELDS[path].label if path in FIELDS else path
    return quoted(label.removeprefix(CUSTOM_PREFIX))


_REWORDINGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"“(\w+)” is required\.", lambda key: _PROMPTS.get(key[1]) or f"Choose the {label_of(key[1]).lower()}."),
    (r"“(?:months|weeks|days|hours|minutes|seconds)” must be a whole.*", "Say how long, as a whole number."),
    (r"“([a-z_]+)”(?= must)", lambda key: quoted(label_of(key[1]))),
    (r"^“[a-z_]+” cannot be used here: .*", "The moment it counted from is not known here. Choose another."),
    (r"There is no event “custom\.”.*", "Name the event."),
    (r"There is no field “event\.data\.”.*", "Name the detail of the event."),
    (r"(between its curly braces): .*", r"\1. “Insert a detail” writes them for you."),
    (r"there is no (\w+(?: or \w+)?) at hand", r"this step is not about any \1"),
    (r" \(exit_on_cancel\)", ""),
    (r"“([a-z_]+\.[\w.-]+)”", _variable_label),
]
