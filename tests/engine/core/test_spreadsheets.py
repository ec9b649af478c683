"""The quick CSV writer against the plain way to write the same file."""

import csv
from datetime import UTC, datetime
from io import StringIO
from zoneinfo import ZoneInfo

from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.core.spreadsheets import EMPTY, csv_chunks, guarded

TEXT = st.text("aNé=+-@ '\"\t\r\n,;0１.eZ", max_size=5) | st.sampled_from(sorted(EMPTY))
MOMENTS = [
    st.datetimes(datetime(year, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
    for year in (1850, 1974)
]
KINDS = [TEXT, st.booleans(), st.integers(), st.floats(), st.decimals(allow_nan=False), st.dates()]
KINDS += [*MOMENTS, st.lists(TEXT, max_size=2)]
COLUMN = st.sampled_from([*KINDS, st.one_of(KINDS)]).flatmap(
    lambda kind: st.lists(st.none() | kind, min_size=4, max_size=4)
)
ROWS = st.lists(COLUMN, min_size=1, max_size=4).map(lambda columns: list(zip(*columns, strict=True)))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(ROWS, st.sampled_from(["UTC", "Europe/London", "America/New_York", "Africa/Monrovia"]).map(ZoneInfo))
@example([[1, "a"], [True, "b"], [1.0, "=c"], ["shorter"], ["N/A", 'say "hi"', "longer"]], UTC)
def test_a_column_at_a_time_gives_what_a_cell_at_a_time_gives(rows, zone):
    expected = StringIO()
    for row in [["=heading"], *rows]:
        local = (cell.astimezone(zone) if isinstance(cell, datetime) else cell for cell in row)
        csv.writer(expected, quoting=csv.QUOTE_NONNUMERIC).writerow(map(guarded, local))
    assert "".join(csv_chunks(["=heading"], rows, zone)) == "\ufeff" + expected.getvalue()
