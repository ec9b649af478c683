"""Who counts as at risk, and when that starts a workflow. Live scoring, backtests and pages share these."""

from datetime import time, timedelta

AT_RISK_EVENT = "member.at_risk"
RISK_COLUMNS = {"lapse_risk", "at_risk"}  # of a member

AT_RISK_PERCENT = 40
FEWEST_DAYS_AWAY = 7
# A regular came on this many days in the 12 weeks up to their last visit, and had been coming for this many days.
REGULAR_VISITS, REGULAR_FOR = 6, 28

# Someone who would already have been at risk this many days ago has not just become so.
NEWS_FOR = 7
ANNOUNCED_FROM, ANNOUNCED_UNTIL = time(9), time(19)  # on the studio's clock
ANNOUNCED_ONCE_IN = timedelta(days=60)
