"""Lets each member's run be plain sequential code while the database is queried in sets.

A run awaits a BatchedQuery and is suspended. Once every run has finished or is suspended, the queries that share
a function and a topic are answered by one call, and their runs go on. Nothing runs concurrently.
"""

from collections import defaultdict
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable, Sequence
from time import monotonic
from types import coroutine
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Topic = TypeVar("Topic", bound=Hashable)


class BatchedQuery(Generic[Answer]):
    __slots__ = ("group", "item")

    def __init__(
        self, answer_all: Callable[[Topic, list[Item]], Sequence[Answer]], topic: Topic, item: Item
    ) -> None:
        self.group: tuple[Callable[[Any, list[Any]], Sequence[Answer]], Any] = answer_all, topic
        self.item = item

    def __await__(self) -> Generator["BatchedQuery[Answer]", Answer, Answer]:
        return (yield self)


@coroutine
def let_others_catch_up() -> Generator[None, None, None]:
    """Suspends the run until the others have come as far. The same code for one member after another runs faster."""
    yield


def run_together(
    runs: Iterable[Coroutine[Any, Any, Any]], every_second: Callable[[], object] = lambda: None
) -> None:
    every, next_second = list(runs), monotonic() + 1
    ready: list[tuple[Coroutine[Any, Any, Any], Any]] = [(run, None) for run in every]
    groups = defaultdict(list)
    try:
        while ready:
            running, ready = ready, []
            for run, answer in running:
                if monotonic() > next_second:
                    every_second()
                    next_second = monotonic() + 1
                try:
                    query = run.send(answer)
                except StopIteration:
                    continue
                if query is None:
                    ready.append((run, None))
                else:
                    groups[query.group].append((run, query.item))
            if not ready:
                for (answer_all, topic), waiting in groups.items():
                    asking, items = zip(*waiting, strict=True)
                    ready += zip(asking, answer_all(topic, list(items)), strict=True)
                groups.clear()
    finally:
        for run in every:
            run.close()
