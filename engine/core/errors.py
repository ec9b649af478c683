"""The ways a request can be refused. Pages, the API and commands all show these to people."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from engine.core.text import printable

T = TypeVar("T")

MOST_PROBLEMS = 100  # that one refusal names. The rest of a generator is not worked out


@dataclass(frozen=True)
class Problem:
    pointer: str  # JSON Pointer into the input
    detail: str


class Invalid(Exception):
    """The input is wrong; nothing was stored."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(islice(problems, MOST_PROBLEMS))
        super().__init__(" ".join(problem.detail for problem in self.problems))

    @classmethod
    def at(cls, pointer: str, detail: str) -> "Invalid":
        return cls([Problem(pointer, detail)])

    def under(self, pointer: str) -> "Invalid":
        """Returns the same problems, for an input that is nested at `pointer` in a larger one."""
        return Invalid(Problem(pointer + problem.pointer, problem.detail) for problem in self.problems)


class Conflict(Exception):
    """The request is well formed but does not fit the present state. The message says why."""


class NotFound(Exception):
    """The studio has no such thing. The message names it."""


class OperatorError(Exception):
    """The installation cannot run as it is set up. The message says what to do about it."""


def converted(pointer: str, convert: Callable[..., T], *arguments: Any) -> T:
    """Calls a function of `engine.core.values`, and raises its ValueError as Invalid at `pointer`."""
    try:
        return convert(*arguments)
    except ValueError as error:
        raise Invalid.at(pointer, str(error)) from None


def pointer_to(*parts: str | int) -> str:
    return "".join("/" + printable(part, 255).replace("~", "~0").replace("/", "~1") for part in parts)
