"""Account mail and sign-up confirmations in the outbox: its guarantees, and their secrets."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import event, select, text, update

from engine.core import raw, utcnow
from engine.delivery import slots
from engine.delivery.outbox import next_sending
from engine.delivery.restored import MAYBE_SENT
from engine.delivery.system_emails import account_mail_problem, forget_expired_emails
from engine.members.suppression import suppress
from engine.models import NO_STUDIO, SYSTEM_QUEUE, Base, Member, SignupForm, SystemEmail
from engine.services import signups
from engine.services.accounts.mail import queue_reset_link
from engine.services.accounts.users import set_password
from engine.services.erasure import erase_member
from tests.support.admin import new_user, unique_email
from tests.support.installation import free_port
from tests.support.outbox import deliver, deliver_system_emails, every, later, member, start
from tests.support.provider_server import connect
from tests.support.smtp_sink import DROP

pytestmark = pytest.mark.usefixtures("studio", "no_system_emails")


@pytest.fixture
def user(session):
    """Belongs to no studio, and has asked for a reset link."""
    user = new_user(session, "Sam")
    queue_reset_link(session, user.email)
    session.commit()
    return user


def send(session, seconds=0):
    return [email.status for email in deliver_system_emails(session, clock=later(seconds))]


def sign_up(session, email="ana@example.com"):
    if not (form := session.scalar(select(SignupForm))):
        session.add(form := SignupForm(key="offer", name="Offer"))
        session.flush()
    signups.take_signup(session, form, email, signups.SignupAnswers(first_name="Ana"), utcnow())
    session.commit()


def tables_holding(session, secret):
    query = "SELECT count(*) FROM {} t WHERE strpos(t::text, :secret) > 0"
    return [
        name for name in Base.metadata.tables if session.scalar(text(query.format(name)), {"secret": secret})
    ]


def test_a_reset_outlasts_an_outage_and_is_sent_once(session, user, sink, configure):
    configure(smtp_url=f"smtp://127.0.0.1:{free_port()}")
    assert send(session) == ["queued"]
    assert "Could not connect" in account_mail_problem(session)
    [(_, queue, due)] = [row for row in next_sending(raw(session)) if row[0] == NO_STUDIO]
    assert queue == SYSTEM_QUEUE and due > every(session, SystemEmail)[0].send_at  # the route is delayed
    configure(smtp_url=sink.url)
    assert send(session, -1) + send(session, 60) + send(session, 120) == ["queued", "sent", "sent"]
    assert [mail.to for mail in sink.received] == [user.email] and not account_mail_problem(session)
    assert sink.received[0].parsed["From"] == "Studios <hello@studios.example>"


def test_the_link_is_never_stored_readable_and_its_text_goes_once_settled(session, user, sink):
    links = []
    sink.after_dot = lambda mail: (
        links.append(re.search(r"http\S+", mail.text)[0]) or f"451 {links[0]} looks like spam"
    )
    [email] = deliver_system_emails(session)
    assert (email.status, "looks like spam" in email.reason, bool(email.encrypted_body)) == (
        "queued",
        True,
        True,
    )
    assert not tables_holding(session, links[0].rpartition("/")[2])
    sink.after_dot = lambda mail: None
    assert [(e.status, e.encrypted_body) for e in deliver_system_emails(session, clock=later(60))] == [
        ("sent", None)
    ]


def test_one_that_may_have_gone_is_not_sent_again(session, user, sink):
    sink.after_dot = lambda mail: DROP
    assert send(session) + send(session, 600) == ["unknown"] * 2 and len(sink.received) == 1
    assert every(session, SystemEmail)[0].encrypted_body is None


def test_it_is_marked_first_takes_a_slot_and_is_unknown_once_its_lease_ends(session, user, sink, configure):
    configure(max_in_flight=1)
    arrived, answer = Event(), Event()
    sink.after_dot = lambda mail: arrived.set() or (answer.wait(30) and DROP)
    with ThreadPoolExecutor() as threads, type(session)(session.bind) as own:
        sending = threads.submit(deliver_system_emails, own)
        assert arrived.wait(30)
        [email] = every(session, SystemEmail)
        assert email.status == "sending" and slots.usage(raw(session), utcnow()).is_full
        for renewed, given_up in (([email], 0), ([], 1)):
            raw(session).execute("UPDATE system_emails SET lease_until = now() - interval '1 minute'")
            slots.renew_leases(raw(session), renewed)
            session.execute(
                text("SELECT pg_sleep_until(pg_postmaster_start_time() + :lease)"), {"lease": slots.LEASE}
            )
            assert slots.give_up_abandoned(session, utcnow()) == given_up
        session.commit()
        answer.set()
        sending.result()
    assert [(e.status, e.encrypted_body) for e in every(session, SystemEmail)] == [("unknown", None)]


def test_an_expired_link_is_not_sent_and_its_email_is_deleted(session, user, sink):
    assert send(session, 2 * 3600) == ["skipped"] and not sink.received
    for hours, left in ((1, 1), (2, 0)):
        forget_expired_emails(session, utcnow() + timedelta(hours=hours))
        assert len(every(session, SystemEmail)) == left


def test_a_link_that_no_longer_works_is_not_sent(session, user, sink):
    set_password(session, user, "remembered after all")
    assert send(session) == [] and not sink.received


def test_a_text_that_cannot_be_decrypted_fails(session, user, sink):
    session.execute(update(SystemEmail).values(encrypted_body="under another key"))
    assert send(session) == ["failed"] and not sink.received and "SECRET_KEY" in account_mail_problem(session)


def test_an_unknown_address_costs_the_same_statements_and_is_not_kept(session, user, sink):
    def statements_for(email):
        seen = []
        event.listen(session.connection(), "before_cursor_execute", lambda *call: seen.append(call[2]))
        queue_reset_link(session, email)
        session.commit()
        return [statement.split()[:3] for statement in seen]

    assert statements_for(stranger := unique_email()) == statements_for(user.email)
    assert sorted(send(session)) == ["cancelled", "sent", "sent"] and len(sink.received) == 2
    assert not tables_holding(session, stranger)


def test_a_restored_installation_holds_it_and_never_repeats_the_originals(
    session, user, sink, installation_row
):
    installation_row.held_since = installation_row.doubtful_until = utcnow()
    queue_reset_link(session, user.email)
    assert send(session) == ["queued"] * 2 and not next_sending(raw(session))
    installation_row.held_since = None
    assert [(e.status, e.reason) for e in deliver_system_emails(session)] == [
        ("unknown", MAYBE_SENT),
        ("sent", None),
    ]
    assert len(sink.received) == 1


def test_account_mail_never_takes_a_studios_provider(session, studio, user, provider, sink, configure):
    connect(session, "sendgrid")
    configure(smtp_url=None)
    deliver_system_emails(session, studio.id)
    assert send(session) == ["queued"]
    configure(smtp_url=sink.url)
    assert send(session, 60) == ["sent"] and (len(sink.received), provider.requests) == (1, [])


def test_a_confirmation_takes_the_studios_provider_and_shares_its_limit(session, studio, provider, sink):
    connect(session, "sendgrid", per_minute=1)
    start(session, members=[member("ben")])
    sign_up(session)
    assert [(e.status, e.provider) for e in deliver_system_emails(session, studio.id)] == [
        ("sent", "sendgrid")
    ]
    assert [deliver(session, clock=later(seconds))[0].status for seconds in (0, 90)] == ["queued", "sent"]
    assert not sink.received


def test_no_system_email_shows_in_a_studios_log_inbox_or_api(session, studio, user, owner, api, sink):
    sign_up(session)
    deliver_system_emails(session, studio.id)
    assert send(session) == ["sent"] and len(sink.received) == 2
    assert (
        "No messages yet" in owner.page("/messages").text and "Nothing here yet" in owner.page("/inbox").text
    )
    assert api("GET /messages")["items"] == []


def test_a_confirmation_waits_for_a_provider_and_skips_a_blocked_address(session, studio, provider):
    sign_up(session)
    sign_up(session, "Ben@example.com")
    suppress(session, "ben@example.com", "complained", utcnow())
    assert [email.status for email in deliver_system_emails(session, studio.id)] == ["queued", "skipped"]
    connect(session, "sendgrid")
    assert [email.status for email in deliver_system_emails(session, studio.id, later(15))] == [
        "sent",
        "skipped",
    ]


@pytest.mark.parametrize("ending", ["confirmed", "erased", "expired"])
def test_a_confirmations_address_goes_with_its_sign_up(session, ending):
    sign_up(session)
    [email] = every(session, SystemEmail)
    if ending == "confirmed":
        signup = signups.find_signup(session, email.signup_id, utcnow())
        signups.confirm(session, signup, session.scalar(select(SignupForm)), utcnow())
    elif ending == "erased":
        session.add(ana := Member(email="ana@example.com"))
        session.flush()
        erase_member(session, ana, utcnow())
    else:
        signups.forget_expired(session, utcnow() + timedelta(days=7))
    assert not every(session, SystemEmail)
