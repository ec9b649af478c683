from datetime import timedelta

import pytest
from sqlalchemy import update

from engine.core import DAY
from engine.models import StatusChange
from engine.operations.restoring import hold_sending
from engine.risk.announcing import announce_at_risk
from engine.risk.refresh import refresh_scores
from engine.workflows.setup_changes import changing_setup
from tests.engine.risk import test_scoring
from tests.support.attendance import add_visitors, crowd, every

NOON = test_scoring.NOON - DAY  # today's may be yet to come


@pytest.mark.parametrize(
    ("backed_up", "stopped", "status"), [(-9, 3, "unknown"), (-39, 3, "unknown"), (-9, -6, "sent")]
)
def test_a_restored_copy_does_not_write_to_those_whom_the_original_found(
    importer, session, installation_row, backed_up, stopped, status
):
    """The hours are from noon on the day of the restore, by when Ana has become at risk."""
    backed_up_at, stopped_at = (NOON + timedelta(hours=hours) for hours in (backed_up, stopped))
    add_visitors(session, {**crowd(), "ana": every(2, 90, 9)}, NOON)
    importer.publish(test_scoring.WIN_BACK)
    with changing_setup(session, NOON):
        session.execute(update(StatusChange).values(at=NOON - 3 * DAY))
    for at in (NOON - 5 * DAY, backed_up_at):
        refresh_scores(session, at)
    hold_sending(session, backed_up_at, stopped_at)
    installation_row.held_since = None
    refresh_scores(session, now := NOON + timedelta(hours=4))
    announce_at_risk(session, now)
    importer.run(24)
    assert importer.rows("messages", "status") == [status]
