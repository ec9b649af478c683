"""Dramatiq workers, and the starter of their jobs' processes, as children of the supervisor."""

import gc
import signal
import socket
import threading
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from uuid import uuid4

import dramatiq
from setproctitle import setproctitle

import tasks
from engine.core.settings import settings
from engine.jobs.starter import request_sockets, serve
from engine.operations.supervisor import GRACE_SECONDS, Child
from tasks.broker import broker

# How often an idle thread looks whether it should stop. Work wakes it at once.
_IDLE_MS = 500


def worker_children() -> list[Child]:
    for module in iter_modules(tasks.__path__, "tasks."):
        import_module(module.name)  # declares its actors
    starter = Child("job starter", partial(_start_jobs, request_sockets()[1]))
    return [starter, *(Child("worker", _work) for _ in range(settings().workers))]


def _start_jobs(requests: socket.socket) -> None:
    setproctitle("regulars: job starter")
    serve(requests)


def _work() -> None:
    setproctitle("regulars: dramatiq worker")
    # A batch allocates many objects that live until its end; looking through them often costs a quarter.
    gc.set_threshold(100_000)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    # Redis tells workers apart by this, and it was chosen before the fork.
    broker.broker_id = str(uuid4())
    broker.emit_after("process_boot")
    worker = dramatiq.Worker(broker, worker_timeout=_IDLE_MS, worker_threads=settings().worker_threads)
    worker.start()
    stopping.wait()
    worker.stop(timeout=(GRACE_SECONDS - 5) * 1000)
