"""The experiments of a workflow's version: its A/B tests and its holdout."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from hashlib import blake2b
from zoneinfo import ZoneInfo

from engine.core import DAY, Duration
from engine.models import WHOLE, Template
from engine.workflows.document import Graph, Node, walk
from engine.workflows.steps.delays import Delay, WaitUntil
from engine.workflows.steps.sending import Send
from engine.workflows.steps.staff_task import AssignTask
from engine.workflows.steps.wait_for import WaitFor

HOLDOUT = "holdout"
_HOLDOUT_WINDOW = 30 * DAY
_TIME_TO_READ = 3 * DAY
_MAX_WINDOW = 90 * DAY
# The lengths assumed for waits whose real length the document does not give.
_ANCHORED_WAIT, _ENDLESS_WAIT = 7 * DAY, 30 * DAY
_ANY_MOMENT = datetime(2001, 7, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Experiment:
    """An A/B test or a holdout. Editing it changes its key, so results of unlike versions are never pooled."""

    key: str  # "holdout:SHARE", or "ab:STEP:DAYS:FINGERPRINT" and perhaps ":REWORDINGS"
    # The templates that its branches send.
    template_keys: frozenset[str] = field(default=frozenset(), compare=False)

    def with_templates(self, templates: Mapping[str, Template]) -> "Experiment":
        """Returns the experiment that is running now. Rewording a template changes it without a new version."""
        rewordings = sum(templates[key].rewordings for key in self.template_keys if key in templates)
        return Experiment(f"{self.key}:{rewordings}") if rewordings else self

    @property
    def step_id(self) -> str | None:
        return None if self.key.startswith(f"{HOLDOUT}:") else self.key.split(":")[1]

    @property
    def held_out_percent(self) -> str:
        return self.key.removeprefix(f"{HOLDOUT}:")

    @cached_property
    def window(self) -> timedelta:
        """How long each member is observed. It is the same in both arms, or the quicker one would seem to win."""
        return int(self.key.split(":")[2]) * DAY if self.step_id else _HOLDOUT_WINDOW


@lru_cache(maxsize=1024)
def experiments_of(graph: Graph) -> dict[str, Experiment]:
    """Returns the experiments by the id of their A/B step. The holdout is under WHOLE."""
    experiments = {}
    if share := graph.settings.holdout_percent:
        experiments[WHOLE] = Experiment(f"{HOLDOUT}:{share:g}")
    longest: dict[Node | None, timedelta] = {None: timedelta()}
    for raw in reversed(list(walk(graph.settings.steps))):
        node = graph.nodes[raw["id"]]
        longest[node] = _longest_wait(node) + max(longest[node.next], longest[node.fail])
        if raw["type"] == "ab_split":
            days = -(-min(longest[node] + _TIME_TO_READ, _MAX_WINDOW) // DAY)
            fingerprint = blake2b(json.dumps(raw, sort_keys=True).encode(), digest_size=6).hexdigest()
            templates = frozenset(step["template"] for step in walk([raw]) if step.get("template"))
            experiments[node.id] = Experiment(f"ab:{node.id}:{days}:{fingerprint}", templates)
    return experiments


def _longest_wait(node: Node) -> timedelta:
    match step := node.step:
        case Delay():
            return _length(step.length or step.after) + _ANCHORED_WAIT * bool(step.anchor)
        case WaitUntil():
            return 7 * DAY if step.weekdays else DAY
        case WaitFor() if step.anchor is None and step.max_wait is None:
            return _ENDLESS_WAIT
        case WaitFor():
            return _length(step.max_wait) + _ANCHORED_WAIT * bool(step.anchor)
        case Send() | AssignTask():
            return _length(step.max_wait)
    return timedelta()


def _length(duration: Duration | None) -> timedelta:
    return duration.after(_ANY_MOMENT, ZoneInfo("UTC")) - _ANY_MOMENT if duration else timedelta()
