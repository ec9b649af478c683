"""A kept email outlives its journey, so it needs its own guards against repeating or coming too late."""

from datetime import datetime, timedelta

import pytest
from sqlalchemy import select, update

from engine.journeys.runner import BatchRunner
from engine.models import Member, Message, scope_to
from engine.operations.restoring import hold_sending
from engine.operations.state import release_sending
from engine.services.kept_emails import tend_kept_emails
from engine.services.merging import merge_members
from engine.simulation.scenarios.scenario import Scenario, TimelineEntry
from tests.engine.journeys.test_kept_emails import CONFIRMS, TASK, WithLeads
from tests.support.story import at, booking, compare, email, event, flow, scenario, when

GO = event("custom.go")


class Leads:
    """Ana and Ben have yet to confirm. Their journeys end at once, and leave an email behind."""

    def __init__(self, session, *events, steps=None, trigger="custom.go", **settings):
        workflow = flow(trigger, *(steps or [email("Hello"), TASK]), **settings)
        told = scenario(workflow, at("1", *events), until="1 11:00")
        self.session, self.simulation = session, WithLeads(session, Scenario.read(told))
        self.simulation.play()

    def post(self, *events):
        self.simulation.act(TimelineEntry.model_validate(at("1 11:00", *events)))

    def merge_ben_into_ana(self):
        self.session.expire_all()
        ana, ben = self.session.scalars(select(Member).order_by(Member.external_id))
        merge_members(self.session, ben, ana, "Test", self.simulation.time.now)

    @property
    def emails(self):
        return sorted(self.session.scalars(select(Message.status)))


@pytest.fixture(autouse=True)
def only_confirming_counts(request, monkeypatch):
    """Members in a scenario have ids, with which any event would stand in for a confirmation."""
    if "unticked" not in request.node.name:
        monkeypatch.setattr("engine.journeys.applying.stop_awaiting_confirmation", lambda *_: False)


@pytest.mark.parametrize("entry", ["one_at_a_time", "every_time"])
def test_a_lead_who_enters_twice_gets_it_once(session, entry):
    leads = Leads(session, GO, GO, entry=entry)
    leads.post(CONFIRMS)
    assert leads.emails == ["cancelled", "sent"]


def test_entries_whose_emails_read_differently_each_get_theirs(session):
    events = (event("custom.go", data={"friend": name}) for name in ("Cy", "Di"))
    leads = Leads(session, *events, steps=[email("Thanks for {{ event.data.friend }}"), TASK])
    leads.post(CONFIRMS)
    assert leads.emails == ["sent", "sent"]


def test_a_journey_that_starts_as_they_confirm_takes_its_place(session):
    leads = Leads(session, GO)
    leads.post(CONFIRMS, GO)
    assert leads.emails == ["cancelled", "sent"]


@pytest.mark.parametrize("has_had_it", [False, True])
def test_two_who_are_merged_get_it_once(session, has_had_it):
    leads = Leads(session, GO, event("custom.go", "ben"), *[CONFIRMS] * has_had_it, entry="once")
    leads.merge_ben_into_ana()
    leads.post(CONFIRMS)
    assert leads.emails == ["cancelled", "sent"]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({}, "cancelled"),
        ({"goal": "Bought"}, "cancelled"),
        ({"if": compare("order.total", "gt", 10)}, "cancelled"),
        ({"if": compare("order.total", "gt", 100)}, "sent"),
    ],
)
def test_an_exit_rule_withdraws_it_after_its_journey_has_ended(session, rule, status):
    leads = Leads(session, GO, exit_on=[{"event": "order.completed", **rule}])
    leads.post(event("order.completed", order={"id": "o1", "total": 50}), CONFIRMS)
    assert leads.emails == [status]


def test_an_exit_rule_withdraws_it_while_it_waits_for_the_provider(session):
    leads = Leads(session, GO, exit_on=[{"event": "custom.stop"}])
    session.execute(update(Member).values(email_consent=True))
    tend_kept_emails(session, leads.simulation.time.now)
    scope_to(session, leads.simulation.time.studio_id)
    leads.simulation.time.now += timedelta(minutes=1)
    leads.simulation.post([event("custom.stop")])
    runner = BatchRunner(session, leads.simulation.time.now)
    runner.run(runner.claim_due())
    tend_kept_emails(session, leads.simulation.time.now)
    scope_to(session, leads.simulation.time.studio_id)
    assert leads.emails == ["cancelled"]


def test_cancelling_its_booking_withdraws_it(session):
    leads = Leads(session, booking("created", starts="5"), trigger="booking.created")
    leads.post(booking("cancelled"), CONFIRMS)
    assert leads.emails == ["cancelled"]


def test_its_own_trigger_does_not_withdraw_it(session):
    leads = Leads(session, GO, exit_on=[{"event": "custom.go"}])
    leads.post(CONFIRMS)
    assert leads.emails == ["sent"]


@pytest.mark.parametrize("steps", [None, [email("Hello")]])
@pytest.mark.parametrize("confirmed", ["1 10:40", "1 11:00"])
def test_a_restored_copy_does_not_send_what_the_original_may_have(session, steps, confirmed):
    """A confirmation that was lost with the original cannot be told from none."""
    leads = Leads(session, GO, steps=steps)
    hold_sending(session, *(datetime.fromisoformat(when(time)) for time in ("1 10:30", "1 10:50")))
    release_sending(session)
    session.flush()
    leads.post(event("member.resubscribed", occurred=confirmed))
    assert leads.emails == ["unknown"]


def test_a_leads_tick_gives_no_consent_to_the_unticked_address_that_it_is_merged_into(session):
    leads = Leads(session, event("custom.other", "cy"))
    session.execute(update(Member).filter_by(external_id="ana").values(consent_state={}))
    session.query(Member).filter_by(external_id="cy").delete()
    leads.merge_ben_into_ana()
    leads.post(GO)
    assert leads.emails == ["skipped"]
