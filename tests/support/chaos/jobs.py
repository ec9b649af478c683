"""Imports, exports, enrolments and backfills. One that says it was interrupted too often is started again."""

import csv
import io
import time
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from threading import Event

from engine.core import utcnow
from engine.imports.jobs import confirm, lock_import, upload
from engine.services.exports import Export, file_of, start_export
from tests.support.chaos.campaigns import regulars_of
from tests.support.chaos.notices import orders_of
from tests.support.chaos.world import assert_same
from tests.support.stripe import DAY, KEY

_CUSTOMERS = 6


def has_succeeded(world, job_id):
    """Waits for the job to end. An export is gone if the clock has jumped past its hour."""
    query = "SELECT status, error FROM jobs WHERE id = %s"

    def ending():
        [(status, error)] = world.sql(query, job_id) or [("gone", None)]
        return status not in ("queued", "running") and (status, error)

    status, error = world.wait_until(ending, pause=0.2)
    assert status in ("done", "gone") or "was interrupted" in error, error
    return status == "done"


class Jobs:
    """Imports and exports have no call in the API, so they are asked for as their pages do."""

    def __init__(self, world, audience, rows):
        self.world, self.audience, self.rows = world, audience, rows
        self.each_kind, self.imports, self.enrolments = (self._enrol, self._import, self._export), [], []
        self.exports, self.started_again = [], []

    @contextmanager
    def stalling(self):
        """Stops imports and exports as they write. Yields a function that waits until one of each has stopped."""
        waiting = """SELECT DISTINCT relation FROM pg_locks
                     WHERE NOT granted AND relation IN ('import_parts'::regclass, 'export_parts'::regclass)"""
        with self.world.database.begin() as connection:
            connection.exec_driver_sql("LOCK import_parts, export_parts IN EXCLUSIVE MODE")
            yield lambda: self.world.wait_until(lambda: len(self.world.sql(waiting)) == 2)

    def _until_done(self, studio, *steps):
        """Runs each step, which takes a session and the job so far and returns the job's id, and waits for it."""

        def commit(step, job_id):
            with self.world.session(studio) as session:
                job_id = step(session, job_id)
            self.world.wake_jobs()
            return job_id

        while True:
            job_id = None
            for step in steps:
                job_id = self.world.wait_until(lambda: commit(step, job_id))  # noqa: B023
                if not has_succeeded(self.world, job_id):
                    self.started_again.append(job_id)
                    break
            else:
                return job_id

    def _imported(self, studio, number):
        ids = [f"import-{number}-{n}" for n in range(self.rows)]
        return [(id, studio.address(id), studio.name.title()) for id in ids]

    def _import(self, studio, number):
        data = "\n".join(map(",".join, [("id", "email", "first_name"), *self._imported(studio, number)]))

        def check(session, _):
            return upload(session, "members", "members.csv", data.encode(), None, "Chaos").id

        def start(session, job_id):
            if (imported := lock_import(session, job_id)).status == "ready":
                confirm(session, imported)
            return job_id

        self._until_done(studio, check, start)
        self.imports.append((studio, number))

    def _export(self, studio, _):
        def start(session, _):
            return start_export(session, Export("members", {"tag": "regular"}), "Chaos", utcnow()).id

        def download(job_id):
            with self.world.session(studio) as session:
                return [b"".join(file_of(session, job_id)).decode("utf-8-sig")]

        text = ""
        while not text:
            job_id = self._until_done(studio, start)
            [text] = self.world.wait_until(lambda: download(job_id))  # noqa: B023
        self.exports.append((studio, text))

    def _enrol(self, studio, number):
        key = f"enrol-{number}"
        self.world.publish(studio, key, "workflow.started", [{"type": "add_tag", "tag": key}])
        path = f"/workflows/{key}/enrolment?segment=regulars"
        self._until_done(studio, lambda *_: self.world.call(studio, "POST", path)["job"])
        self.enrolments.append((studio, key))

    def check(self):
        for studio, number in self.imports:
            query = "SELECT external_id, email, first_name FROM members WHERE external_id LIKE %s AND studio_id = %s"
            found = self.world.sql(query, f"import-{number}-%", studio.id)
            assert_same(found, self._imported(studio, number), "imported members")
        [(in_all,)] = self.world.sql("SELECT count(*) FROM members WHERE external_id LIKE %s", "import-%")
        assert in_all == len(self.imports) * self.rows
        for studio, text in self.exports:
            found = [(row["id"], row["email"]) for row in csv.DictReader(io.StringIO(text))]
            assert_same(found, self._regulars(studio), "exported members")
        for studio, key in self.enrolments:
            found = self.world.sql(
                """SELECT m.external_id, m.email FROM journeys j JOIN workflows w ON w.id = j.workflow_id
                   JOIN members m ON m.id = j.member_id WHERE w.key = %s AND m.tags ? w.key""",
                key,
            )
            assert_same(found, self._regulars(studio), "enrolled members")
        [(resumed,)] = self.world.sql("SELECT count(*) FROM jobs WHERE status = 'done' AND attempts > 1")
        return {
            "imports, exports and enrolments": len(self.imports + self.exports + self.enrolments),
            "jobs that went on by themselves after a crash": resumed,
            "jobs that had to be started again": len(self.started_again),
        }

    def _regulars(self, studio):
        return [(member["id"], member["email"]) for member in regulars_of(studio, self.audience)]


class Backfills:
    """Each loads the same Stripe account into a studio of its own, and waits among the invoices to be killed."""

    def __init__(self, world):
        self.world, stripe, self.studios, self.orders = world, world.stripe, [], []
        self._is_halfway, self._may_go_on = Event(), Event()
        stripe.now, self._numbers = int(time.time()) - 3 * DAY, count()
        for number in range(_CUSTOMERS):
            customer = stripe.customer(email=f"past-{number}@example.com")
            stripe.pay(stripe.invoice(customer, 100 * (number + 1)))
            self.orders.append((customer["email"], Decimal(number + 1)))
        self._answer, stripe.answer, stripe.handle_error = stripe.answer, self._answer_late, lambda *_: None
        world.callback(self._may_go_on.set)

    def _answer_late(self, path, query, authorization):
        if path == "invoices" and "starting_after" in query and not self._may_go_on.is_set():
            self._is_halfway.set()
            self._may_go_on.wait()
        return self._answer(path, query, authorization)

    def start(self):
        self._may_go_on.clear()
        self._is_halfway.clear()
        self.studios.append(studio := self.world.add_studio(f"history-{next(self._numbers)}"))
        self.world.call(studio, "PUT", "/connections/stripe", {"kind": "stripe", "api_key": KEY})
        self._sync()

    def _sync(self):
        self._job_id = self.world.call(self.studios[-1], "POST", "/connections/stripe/sync")["id"]

    def finish(self):
        while not has_succeeded(self.world, self._job_id):
            self._sync()

    @contextmanager
    def held_halfway(self):
        self.world.wait_until(self._is_halfway.is_set)
        yield
        self._may_go_on.set()

    def check(self):
        resumed = self.world.sql(
            "SELECT DISTINCT studio_id FROM jobs WHERE kind = 'backfill' AND attempts > 1"
        )
        assert len(resumed) == len(self.studios)
        for studio in self.studios:
            assert_same(orders_of(self.world, studio), self.orders, "past orders")
        return {"backfills, each killed halfway": len(self.studios)}
