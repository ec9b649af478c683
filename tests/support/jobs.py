"""Stands in for the workers that run jobs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from sqlalchemy import text
from sqlalchemy.orm import Session

from engine.core import utcnow
from engine.jobs.lifecycle import claim_jobs
from engine.jobs.running import run_job
from engine.jobs.starter import request_sockets
from engine.models import scope_to, studio_id_of
from tasks.jobs import KINDS
from tests.support.installation import CHECKOUT


@contextmanager
def job_starter():
    """Runs a starter for this process, with the present environment. Its children are the jobs' processes."""
    requests = request_sockets()[1].fileno()
    code = f"import socket, tasks.jobs, engine.jobs.starter as s; s.serve(socket.socket(fileno={requests}))"
    with subprocess.Popen([sys.executable, "-c", code], cwd=CHECKOUT, pass_fds=[requests]) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def drop_other_jobs(session):
    """Workers take any studio's jobs, and earlier tests leave some unfinished. Commits."""
    others = text("DELETE FROM jobs WHERE finished_at IS NULL AND studio_id <> :id")
    session.execute(others, {"id": studio_id_of(session)})
    session.commit()


def claim(session, now=None):
    """Marks as running the jobs that may start, and returns them."""
    with Session(session.get_bind(), expire_on_commit=False) as own:
        claimed = claim_jobs(own, KINDS, now or utcnow())
        own.commit()
    return claimed


def attempt(session, job):
    """Runs a claimed job in this process."""

    def run():
        with Session(session.get_bind(), expire_on_commit=False) as own:
            scope_to(own, job.studio_id)
            run_job(own, KINDS[job.kind], job)

    # The assistant needs an event loop, and Playwright's thread cannot start another.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(run).result()


def run_jobs(session, now=None):
    """Runs the studio's jobs until none may start, and returns their ids. Commits."""
    drop_other_jobs(session)
    ran = []
    while claimed := claim(session, now):
        for job in claimed:
            attempt(session, job)
            ran.append(job.id)
    session.expire_all()
    return ran
