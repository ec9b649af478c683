"""Sees to the emails that wait for a lead's confirmation after their journeys have gone on."""

from engine.core import utcnow
from engine.services.kept_emails import tend_kept_emails
from tasks.broker import session_for
from tasks.heartbeat import periodic


@periodic(5)
def release_kept_emails() -> None:
    with session_for() as session:
        has_more = tend_kept_emails(session, utcnow())
    if has_more:
        release_kept_emails.send()
