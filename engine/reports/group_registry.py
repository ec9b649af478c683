"""Every group of members that a number can open."""

from collections.abc import Mapping

from engine.core import NotFound, quoted
from engine.reports.at_risk import AtRiskGroup
from engine.reports.figures.groups import ActiveMembers, Cohort, IntroBuyers, SecondVisits, Visitors
from engine.reports.followed_group import Followed
from engine.reports.lead_group import Leads
from engine.reports.member_groups import MemberGroup
from engine.reports.suggested_group import Suggested

GROUPS: dict[str, type[MemberGroup]] = {
    group.name: group
    for group in (
        Leads,
        AtRiskGroup,
        Followed,
        *(ActiveMembers, Visitors, Cohort, SecondVisits, IntroBuyers),
        Suggested,
        # Add a group above this line.
    )
}


def read_group(name: str, arguments: Mapping[str, str]) -> MemberGroup:
    """Raises NotFound for the name, and Invalid for an argument. An empty argument is left out."""
    if name not in GROUPS:
        raise NotFound(f"There is no group {quoted(name)}.")
    return GROUPS[name].read({key: value for key, value in arguments.items() if value.strip()})
