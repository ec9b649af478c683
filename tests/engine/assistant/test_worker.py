import subprocess
import sys

import pytest

from engine.assistant import jobs
from engine.assistant.answering import AssistantRequest
from engine.core import utcnow
from engine.jobs.lifecycle import cancel
from tasks.jobs import start_jobs
from tests.support.assistant import INTERRUPTED
from tests.support.installation import CHECKOUT, wait_until
from tests.support.jobs import drop_other_jobs, job_starter
from tests.support.model_server import HANG


@pytest.fixture
def asked(session, studio, model):
    """A request whose model never answers."""
    model.replies = [HANG]
    job = jobs.ask(session, "Nudge them", "Olivia", utcnow())
    drop_other_jobs(session)
    return job


@pytest.fixture
def process(asked):
    with job_starter() as starter:
        start_jobs()
        yield wait_until(starter.children)[0]


def test_a_killed_process_ends_its_request(session, asked, process):
    process.kill()
    wait_until(lambda: session.refresh(asked) or asked.status != "running")
    assert (asked.status, asked.error) == ("failed", INTERRUPTED)


def test_stopping_a_request_ends_its_process(session, asked, process):
    cancel(session, AssistantRequest, asked)
    session.commit()
    wait_until(lambda: not process.is_running())
    session.refresh(asked)
    assert asked.status == "cancelled"


def test_the_sdks_are_not_loaded_until_they_are_used():
    code = "import sys, tasks.jobs, webapp.pages.assistant; print({'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True) == "set()\n"
