import warnings

from tests.support import chaos, shifted_clock


def test_every_accepted_event_has_its_effect_once_whatever_breaks():
    if not shifted_clock.IS_POSSIBLE:
        warnings.warn("The clock will not jump: that needs Linux and a C compiler.", stacklevel=1)
    size = chaos.Size(rounds=1, bookings=150, invoices=20, replies=20, audience=100, rows=200)
    report = chaos.run(size, seed=1)
    assert sorted(fault for fault, _ in report.recoveries) == sorted(chaos.FAULTS)
