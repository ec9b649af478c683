"""How far a campaign has got, from its workflow's counters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from engine.campaigns.document import step_ids
from engine.core import Connection
from engine.journeys.counters.results import Results, results_of, results_of_each
from engine.models import Campaign, Json

# Why a member of the audience does not get it, before or after it is sent. Each reads after a number.
NOT_SENT = {
    "unsubscribed": "unsubscribed",
    "bounced": "with an email address that has bounced",
    "no_address": "without a working address or number",
    "no_consent": "without consent to this kind of message",
    "same_address": "sharing an address with someone who gets it",
    "frequency_cap": "at the daily limit of marketing messages",
    "country_blocked": "in a country that your provider account does not reach",
    "too_late": "for whom it could not go in time",
    "empty": "for whom its text came out empty",
    "already_entered": "merged with a member who had it",
}


@dataclass(frozen=True)
class Progress:
    """Numbers of members. `sent`, `skipped`, `failed` and `remaining` add up to `recipients`."""

    recipients: int
    sent: int  # handed to the provider
    not_sent: Counter[str]  # by key of NOT_SENT
    failed: int  # the provider refused, and staff can retry
    in_outbox: int
    opened: int
    clicked: int

    @property
    def skipped(self) -> int:
        return self.not_sent.total()

    @property
    def remaining(self) -> int:
        """Still to go or, once the campaign has ended, stopped or erased."""
        return max(0, self.recipients - self.sent - self.skipped - self.failed)


def progress_of(db: Connection, campaign: Campaign) -> Progress:
    return _progress(campaign, results_of(db, campaign.id))


def progress_of_each(db: Connection, campaigns: Sequence[Campaign]) -> dict[UUID, Progress]:
    results = results_of_each(db, [campaign.id for campaign in campaigns])
    return {campaign.id: _progress(campaign, results[campaign.id]) for campaign in campaigns}


def subject_counts(db: Connection, campaign: Campaign) -> Json:
    """For "A" and "B", how many were sent, opened and clicked. After a test, the winner's include the rest."""
    steps = results_of(db, campaign.id).steps
    return {
        subject: {measure: steps[step_id][measure] for measure in ("sent", "opened", "clicked")}
        for subject, step_id in zip("AB", step_ids(campaign), strict=True)
    }


def _progress(campaign: Campaign, results: Results) -> Progress:
    reasons = results.under("refused") + results.under("skipped") + results.under("exited")
    summary = results.summary
    return Progress(
        campaign.recipients,
        sent=results.under("sent").total(),
        not_sent=Counter({reason: reasons[reason] for reason in NOT_SENT if reasons[reason]}),
        failed=summary["errored"],
        in_outbox=summary["waiting"] + summary["paused"],
        opened=results.whole["opened"],
        clicked=results.whole["clicked"],
    )
