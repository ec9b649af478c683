"""The parts of `writes`, each a method."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import select
from sqlalchemy.orm import Session

import tasks
from engine.core import utcnow
from engine.demo import create_demo
from engine.journeys.dispatch import dispatch
from engine.journeys.segment_sweep import sweep_segments
from engine.models import Studio, scope_to
from engine.operations.retention import delete_steps_before, forget_before
from engine.reports.figures.storing import figures_of, recount
from engine.reports.summary.content import summary_of
from engine.risk.refresh import refresh_scores
from engine.services.accounts.api_keys import create_api_key
from engine.workflows.rollouts import continue_rollout
from tasks.broker import broker, database
from tests.bench.write_calls import calls, job_starts
from tests.support.admin import join
from tests.support.installation import Installation
from tests.support.jobs import run_jobs
from webapp.app import create_app

_ROUNDS = 2  # the first compiles templates and queries


class TimedStudio:
    def __init__(self, regulars, watch):
        self.regulars, self.watch = regulars, watch
        self.session = session = Session(database(), expire_on_commit=False)
        if not session.scalar(select(Studio.id)):
            create_demo(session)
        self.studio = session.scalars(select(Studio).filter_by(slug="demo")).one()
        scope_to(session, self.studio.id)
        self.client = join(create_app(), session, self.studio, "owner", "Mara")
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_api_key(session, 'Writes', 'Mara')}"
        session.commit()

    def calls(self):
        for _ in range(_ROUNDS):
            script, response = calls(self.session, self.client.home), None
            with suppress(StopIteration):
                while True:
                    response = self._call(*script.send(response))
                    self._do_the_workers_part()

    def idle(self):
        """Every periodic task, once an earlier run has done what was due."""
        for module in iter_modules(tasks.__path__, "tasks."):
            import_module(module.name)
        for _ in range(_ROUNDS):
            for name, actor in sorted(broker.actors.items()):
                if every := actor.options.get("every"):
                    self._forget_jobs()
                    self.watch.time(f"idle: {name}, every {every:,} s", actor.fn)

    def upkeep(self):
        """What the periodic tasks do when they have the most to do."""
        session, now, studio_id = self.session, utcnow(), self.studio.id
        long_ago = now - timedelta(days=3650)
        work = {
            "recount the figures": lambda: recount(session, now),
            "write the Monday email": lambda: summary_of(session, figures_of(session), now),
            "score lapse risk": lambda: refresh_scores(session, now),
            "sweep segments": lambda: sweep_segments(session, now + timedelta(hours=1)),
            "look for old text": lambda: forget_before(session, studio_id, long_ago),
            "look for old steps": lambda: delete_steps_before(session, studio_id, long_ago),
        }
        for label, run in work.items():
            if self.watch.wants(label):
                self.watch.time(f"upkeep: {label}", run)
                session.commit()

    def jobs(self):
        self._forget_jobs()
        for label, *request in job_starts(self.client.home):
            if self.watch.wants(label):
                self._call(f"ask to {label}", *request)
                [job_id] = self.watch.time(f"job: {label}", partial(run_jobs, self.session))
                [(status, error)] = self.regulars.sql(
                    "SELECT status, error FROM jobs WHERE id = %s", [job_id]
                )
                assert status == "done", error

    def commands(self):
        """Each includes about a second of starting Python."""
        file, run = self.regulars.directory / "backup.zip", self.regulars.run
        with Installation() as empty:
            commands = {
                "migrate": partial(run, "migrate"),
                "doctor": partial(run, "doctor", check=False),  # it finds no workers
                "backup": partial(run, "backup", file),
                "doctor --backup": partial(run, "doctor", "--backup", file, check=False),
                "restore a backup": partial(empty.run, "restore", file),
            }
            for label, command in commands.items():
                if self.watch.wants(label):
                    self.watch.time(f"command: {label}", command)

    def _call(self, label, method, path, options):
        request = partial(self.client.open, path, method=method, **options)
        response = self.watch.time(f"call: {label}", request) if label else request()
        assert response.status_code < 400, f"{label} answered {response.status}: {response.text[:300]}"
        return response

    def _do_the_workers_part(self):
        while continue_rollout(self.session, utcnow()) or dispatch(self.session, utcnow):
            self.session.commit()
        self.session.commit()

    def _forget_jobs(self):
        """Otherwise what a periodic task has queued would run beside what is being timed."""
        self.regulars.sql("DELETE FROM jobs WHERE finished_at IS NULL")
