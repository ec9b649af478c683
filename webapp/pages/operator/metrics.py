"""For monitors: the health check, and Prometheus metrics for whoever has METRICS_TOKEN.

Metrics are read from the database, so any web process gives the same answer.
"""

from collections.abc import Iterator
from hmac import compare_digest

from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from engine.core import utcnow
from engine.core.settings import settings
from engine.operations.status import database_bytes, read_status, why_no_intake, why_unavailable
from tasks.heartbeat import workers_alive
from webapp import access
from webapp.extensions import session
from webapp.http.pools import INTAKE_CHECK

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
@access.public
def metrics() -> Response:
    if not (token := settings().metrics_token):
        return Response("Set METRICS_TOKEN to turn metrics on.", 404, mimetype="text/plain")
    if not compare_digest(request.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
        return Response(
            "Send METRICS_TOKEN as a bearer token.", 401, {"WWW-Authenticate": "Bearer"}, "text/plain"
        )
    return Response(generate_latest(_Gauges()), content_type=CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    def collect(self) -> Iterator[Gauge]:
        status = read_status(session(), utcnow())
        due = Gauge("regulars_queue_due", "Items that are due and not done", labels=["queue"])
        lag = Gauge("regulars_queue_lag_seconds", "How long the oldest has waited", labels=["queue"])
        for name, queue in status.queues.items():
            due.add_metric([name], queue.count)
            lag.add_metric([name], queue.lag(status.at))
        yield from (due, lag)
        row = status.installation
        backed_up = row.backed_up_at.timestamp() if row.backed_up_at else 0
        for name, meaning, value in (
            ("workers_alive", "1 while the workers' heartbeat is fresh", workers_alive()),
            ("sending_held", "1 from a restore until it is released", bool(row.held_since)),
            ("messages_in_flight", "Messages being handed to a provider", status.sending),
            ("members_set_aside", "Members whose processing failed", status.set_aside),
            ("studios", "Studios on this installation", status.studios),
            ("last_backup_timestamp_seconds", "When the last nightly backup was made, or 0", backed_up),
            ("database_bytes", "The size of the database", database_bytes(session())),
            ("disk_free_bytes", "Free space in this machine's data directory", status.free_bytes),
        ):
            yield Gauge(f"regulars_{name}", meaning, value)


@blueprint.get("/healthz")
@access.public
def healthz() -> tuple[dict[str, str], int]:
    return _health(why_unavailable(session(), utcnow(), workers_alive))


@blueprint.get(INTAKE_CHECK)
@access.public
def intake_health() -> tuple[dict[str, str], int]:
    """Waits for the same threads and tables as an event does, but stores nothing and needs no worker."""
    return _health(why_no_intake(session()))


def _health(cause: str | None) -> tuple[dict[str, str], int]:
    return ({"status": "unavailable", "detail": cause}, 503) if cause else ({"status": "ok"}, 200)
