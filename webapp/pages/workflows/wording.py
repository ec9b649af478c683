"""What an owner reads in place of a document's keys, and the icon of each kind of step."""

from engine.errors import Problem
from engine.steps.catalogue import STEP_KINDS
from engine.text import quoted

ENTRY_RULES = {
    "every_time": "Every time it happens",
    "one_at_a_time": "One journey at a time",
    "once": "Only once per member",
}

# A setting that is not listed is labelled with its key.
_LABELS = {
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
    "entry": "How often a member can enter",
    "exit_on": "Exit rules",
    "exit_on_cancel": "Leave when the booking is cancelled",
    "description": "Note for staff",
    "holdout_percent": "Hold back a comparison group (%)",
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


def label_of(key: str) -> str:
    return _LABELS.get(key) or key.replace("_", " ").capitalize()


def icon_of(step_type: str) -> str:
    return _ICONS.get(step_type) or _FAMILY_ICONS[STEP_KINDS[step_type].family]


def in_owners_words(problem: Problem) -> str:
    key = problem.pointer.rpartition("/")[2]
    if problem.detail == f"{quoted(key)} is required.":
        return _PROMPTS.get(key) or f"Choose the {label_of(key).lower()}."
    if problem.detail.startswith(f"{quoted(key)} must"):
        return problem.detail.replace(quoted(key), quoted(label_of(key)), 1)
    return problem.detail
