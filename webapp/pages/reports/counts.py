"""The numbers on a workflow's tree."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from engine.journeys.counters.results import Results
from engine.models import WHOLE
from engine.reports.drilldown import BRANCHED
from webapp.formatting import number
from webapp.pages.workflows.tree import TRIGGER, Tree

# A step's measures in the order shown: the words after the number, and its tone.
MEASURES = {
    **dict.fromkeys(("waited", "passed", "done"), ("passed", None)),
    "goal": ("reached a goal here", "success"),
    "sent": ("sent", None),
    "opened": ("opened", None),
    "clicked": ("clicked", None),
    "skipped": ("not sent", None),
    "now:waiting": ("waiting here", "info"),
    "now:paused": ("paused here", "warning"),
    "exited": ("left here", None),
    "now:errored": ("failed", "danger"),
}


def notes_for(
    tree: Tree, results: Results, link: Callable[[str, str], str] | None = None
) -> dict[Any, Markup]:
    """For the tree's `notes`. `link` gives the address of the members behind a place's measure."""

    def shown(place: str, measure: str, amount: int, words: str = "", tone: str | None = None) -> Markup:
        text = Markup("<strong>{}</strong> {}").format(number(amount), words)
        classes = f"count tone-{tone}" if tone else "count"
        if link and amount:
            return Markup('<a class="{}" href="{}">{}</a>').format(classes, link(place, measure), text)
        return Markup('<span class="{}">{}</span>').format(classes, text)

    if not results.whole["entered"]:
        return {}
    notes: dict[Any, Markup] = {TRIGGER: shown(WHOLE, "entered", results.whole["entered"], "entered")}
    for card in tree.steps:
        if counts := results.steps.get(card.id):
            parts = [
                shown(card.id, name, counts[name], *how) for name, how in MEASURES.items() if counts[name]
            ]
            if (
                card.arms
                and (passed := counts["then"] + counts["else"])
                and not (counts["sent"] or counts["done"])
            ):
                parts.insert(0, shown(card.id, BRANCHED, passed, "passed"))
            if parts:
                notes[card.id] = Markup(" ").join(parts)
            notes |= {
                (card.id, arm.branch): shown(card.id, arm.branch, counts[arm.branch]) for arm in card.arms
            }
    return notes
