"""The codes in a journey's history and in refusals, with the words for each."""

FORGOTTEN = "forgotten"
# The reason of a journey that an exit rule completed, and of the message that this cancelled.
GOAL = "goal"

# HistoryRow.outcome. A message with a wait has two rows: "sent" or "skipped", then "then" or "else".
OUTCOMES = {
    "entered": "Entered the workflow",  # detail: saw
    "waited": "Waited",  # detail: late
    "then": "Took the first branch",  # detail: saw, or event and event_id
    "else": "Took the second branch",  # detail: saw, and the actor who released its hold
    "passed": "Met the condition",  # detail: saw
    "sent": "Sent",  # detail: message_id, unknown, after_end
    "skipped": "Not sent",  # detail: message_id, reason, after_end
    "done": "Done",
    # A late event overturns a timeout. The first two replace its "else" and the "exited" that followed.
    "timed_out": "Stopped waiting, as nothing had been reported by the deadline",
    "left_for_now": "Left the workflow, until a late report came",
    "arrived_late": "Went back, as it had happened in time after all. What had followed was withdrawn",
    "already_done": "Not repeated, as an earlier version had done it",
    "goal": "Reached a goal",  # detail: name, again, amount, and from an exit rule as for "exited"
    "exited": "Left the workflow",  # detail: reason, and saw, event, rule (its place in exit_on) or actor
    "errored": "Stopped by an error",  # detail: reason
    "kept": "Kept this email until they confirm their address, and went on",  # later "sent" or "skipped"
    "rewound": "Went back to wait, as the time had moved",
    "moved": "Moved to a new version",  # detail: actor
    "paused": "Paused",  # detail: actor
    "resumed": "Resumed",  # detail: actor
    "held": "Held",  # detail: kind, and the hold's own as about
    "retried": "Tried again",  # detail: actor
    FORGOTTEN: "The steps of this journey are no longer kept",  # detail: reason, and its counts in steps and days
}

EXIT_REASONS = {
    "not_matched": "did not meet a condition",
    "rejected": "met a condition for leaving",
    "exit_step": "reached an exit step",
    "exit_event": "did something that ends this workflow",
    GOAL: "reached the workflow’s goal",
    "not_new": "older records showed that they were not a new member",
    "history_differs": "their history, once it had loaded, showed that the trigger did not apply to them",
    "history_missing": "their history had still not loaded after 48 hours",
    "trigger_undone": "the step that had started it was undone",
    "booking_cancelled": "the booking was cancelled",
    "unsubscribed": "unsubscribed",
    "bounced": "their email address bounced",
    "deactivated": "the workflow was deactivated",
    "superseded": "a new journey replaced this errored one",
    "merged": "they were merged with a duplicate, whose journey had already covered this",
    "stopped_by_staff": "stopped by staff",
    "no_attendance": "check-ins were still missing 48 hours after the deadline, so it is not known whether they came",
    "dropped": "dropped while on hold",
}

SKIP_REASONS = {
    "no_address": "there is no working address",
    "no_consent": "they have not agreed to it",
    "country_blocked": "your provider account is not set up to reach their number’s country",
    "frequency_cap": "they had reached the daily limit of messages",
    "same_address": "someone who shares their address had been sent this campaign",
    "too_late": "it was too late",
    "empty": "its text came out empty",
    "holdout": "they are in the holdout group, which gets no messages",
}

# Refusal.reason
REFUSALS = {
    "condition": "the trigger's condition was not met",  # detail: saw
    "unknown_past": "the trigger counts their visits, and those from before the connection have not been imported",
    "already_entered": "they have been through this workflow, which runs once",
    "booking_enrolled": "staff had already enrolled this booking, from an import",
    "in_progress": "they were already in this workflow",
    "paused": "the workflow was paused",
    "unsubscribed": "they had unsubscribed",
    "bounced": "their email address had bounced",
    "loop": "the workflow would have started itself",  # detail: ancestry
    "chain_too_long": "ten workflows had already started one another",  # detail: ancestry
}
