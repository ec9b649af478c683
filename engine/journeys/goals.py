"""Counts a goal, with the amount of the order or payment that met it."""

from decimal import Decimal

from engine.journeys.active_journey import ActiveJourney
from engine.journeys.member_state import MemberState
from engine.models import Json
from engine.workflows.journey_state import EventRef

# By kind of record: the state in which it is money received, and the attribute that says how much.
_PAID = {"order": ("completed", "total"), "payment": ("succeeded", "amount")}


def reach_goal(state: MemberState, active: ActiveJourney, name: str, met_by: EventRef | None) -> Json:
    """Converts the journey, and returns the detail for its history. The record of `met_by` must be loaded."""
    journey, tally = active.journey, state.studio.tally
    if not journey.converted_at:
        journey.converted_at = state.now
        tally.add_dated(journey.workflow_id, state.now, "converted")
    if name in active.memory.goals:
        return {"name": name, "again": True}
    active.memory.goals.append(name)
    if not met_by or (amount := _amount_paid(state, met_by)) is None:
        return {"name": name}
    # One purchase can end several of a member's journeys in a workflow. Only the first carries it.
    purchase = (journey.member_id, journey.workflow_id, name, met_by.record_key, state.now)
    if purchase in tally.purchases:
        return {"name": name}
    tally.purchases.add(purchase)
    # The record's id lets a refund come off the amount; see engine.journeys.attribution.goal_amounts.
    return {"name": name, "amount": f"{amount:f}", str(met_by.kind): met_by.record_id}


def _amount_paid(state: MemberState, ref: EventRef) -> Decimal | None:
    if ref.kind not in _PAID or not (record := state.record_of(ref)):
        return None
    paid_state, attribute = _PAID[ref.kind]
    amount = getattr(record, attribute)
    return Decimal(str(amount)) if record.state == paid_state and amount is not None else None
