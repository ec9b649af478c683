"""The scope that each API call needs. A call that is not listed here needs `all`."""

from flask import abort, g, request

from engine.services.accounts.key_scopes import KeyScope, allows

# By operation id, which is the view's name. Before listing a call, look at what it answers and what it can set off.
_CALLS = {
    KeyScope.EVENTS: "send_events",
    # No count that the caller can narrow down to one member belongs here.
    KeyScope.FIGURES: "get_figures get_intro_offer get_money get_risk_score get_stats",
    KeyScope.READ_MEMBERS: """
        list_members get_member count_matching_members list_tags list_consent list_identities list_duplicates
        get_event list_member_events list_unmatched_events list_answers
        list_member_journeys list_workflow_journeys get_journey list_holds
        list_classes get_class list_at_risk list_group list_leads list_tasks get_task
        list_workflows list_campaigns list_segments get_segment list_fields list_locations""",
    KeyScope.CHANGE_MEMBERS: """
        create_member update_member add_tag remove_tag
        unsubscribe_member resubscribe_member stop_texts allow_texts
        trigger_workflow intervene_in_journey take_class_attendance
        create_task update_task finish_task reopen_task""",
    # A campaign's report lists the links that were clicked, and a link can be one member's own.
    KeyScope.MESSAGES: "list_messages get_message get_conversation report_campaign write_to_member message_class",
}
SCOPES = {call: scope for scope, calls in _CALLS.items() for call in calls.split()}


def scope_for(operation_id: str) -> KeyScope:
    return SCOPES.get(operation_id, KeyScope.ALL)


def enforce_scope() -> None:
    needed = scope_for(str(request.endpoint).rpartition(".")[2])
    if not allows(g.api_key.scopes, needed):
        abort(
            403,
            f"This call needs a key with the scope “{needed}”, and this one has {', '.join(g.api_key.scopes)}. "
            "Make another under Settings → API keys.",
        )
