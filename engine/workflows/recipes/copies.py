"""Recognises the workflow that does a recipe's job, whatever it has been named."""

from typing import Any

from engine.models import Json
from engine.workflows.document import walk
from engine.workflows.recipes import Recipe

_NARROWING = ("event", "tag", "field", "segment")


def is_copy_of(recipe: Recipe, document: Json) -> bool:
    """Whether it has the recipe's trigger, and either one of its messages or the same steps in other words.

    A step keeps its id through every edit, so an id shows where a message came from.
    """
    trigger, theirs = recipe.document["trigger"], document.get("trigger") or {}
    if theirs.get("event") != trigger["event"]:
        return False
    ids = {step.get("id") for step in walk(document["steps"]) if step["type"].startswith("send_")}
    if not ids.isdisjoint(recipe.pitch.steps):
        return True
    is_same_trigger = all(theirs.get(name) == trigger.get(name) for name in (*_NARROWING, "if"))
    return is_same_trigger and _outline(document) == _outline(recipe.document)


def _outline(document: Json) -> list[tuple[Any, ...]]:
    """What it waits for, checks and sends. A wait with only a goal after it changes nothing for the member."""
    steps = [step for step in walk(document["steps"]) if step["type"] != "goal"]
    while steps and steps[-1]["type"] in ("wait_for", "delay"):
        steps.pop()
    return [(step["type"].partition("_")[0], step.get("event"), "before" in step) for step in steps]
