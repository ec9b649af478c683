import json
import logging
import sys

import pytest

from engine.core.logs import JsonFormatter
from engine.jobs.starter import started
from tests.support.jobs import job_starter


@pytest.mark.parametrize(
    "text",
    [
        "could not reach smtp+starttls://me:hunter2@mail.example.com:587",
        "401 for url 'https://hooks.example.com/services/hunter2?key=hunter2'",
        "Max retries exceeded with url: /hooks/hunter2 (Caused by a time-out)",
        "Error handling request GET /setup/hunter2",
        "Illegal header value b'Bearer hunter2hunter2'",
        "duplicate key\nDETAIL:  Key (email)=(hunter2@example.com) already exists.",
        "[SQL: INSERT]\n[parameters: {'password': 'hunter2'}]",
    ],
)
def test_a_log_line_is_json_without_secrets(text):
    try:
        raise ValueError(text)
    except ValueError:
        fields = {"msg": "%s", "args": (text,), "exc_info": sys.exc_info(), "levelname": "ERROR"}
        line = JsonFormatter().format(logging.makeLogRecord(fields | {"cause": text, "count": 3}))
    entry = json.loads(line)
    assert "hunter2" not in line
    assert "\n" not in line
    assert entry["message"][:8] == entry["cause"][:8] == text[:8]
    assert (entry["level"], entry["count"]) == ("error", 3)
    assert "ValueError" in entry["exception"]


def fail_with_a_secret():
    raise ValueError("[parameters: " + "hunter2".upper() + "]")


def test_a_jobs_process_logs_its_fault_in_the_same_way(capfd):
    with job_starter(), started(fail_with_a_secret) as process:
        process.wait()
    logged = capfd.readouterr().err
    assert "ValueError" in json.loads(logged)["exception"] and "HUNTER2" not in logged
