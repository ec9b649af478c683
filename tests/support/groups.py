"""Reads a group of members as its users do."""

import csv
from io import StringIO

from tests.support.jobs import run_jobs


def exported(client, session, address):
    """Posts to an export's address, and returns the file's rows."""
    job_id = client.post(address).location.rpartition("/")[2]
    run_jobs(session)
    with client.get(f"{client.home}/exports/{job_id}") as response:
        return list(csv.DictReader(StringIO(response.data.decode("utf-8-sig"))))
