"""Making a campaign: its audience, its message, and copies of it."""

from dataclasses import replace
from uuid import UUID

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from engine.campaigns import drafts
from engine.campaigns.audience import forecast
from engine.campaigns.drafts import CampaignSettings
from engine.channels.email import EMAIL
from engine.channels.registry import CHANNELS
from engine.conditions.facts import Scope
from engine.content.wording import WORDING_KEYS
from engine.core import Invalid, utcnow
from engine.models import Campaign, Member, get_row, rows_by_id
from engine.services import member_search
from engine.workflows.setup import definitions_of
from webapp import access
from webapp.extensions import session
from webapp.pages.campaigns.forms import AudienceForm, MessageForm
from webapp.pages.campaigns.viewing import find_campaign, page_of
from webapp.pages.editor.composer.widget import Composer
from webapp.responses import done
from webapp.stale_buttons import refuse_if_changed

blueprint = access.studio_blueprint("campaign_editing", __name__, "/campaigns")


@blueprint.route("/new", methods=["GET", "POST"])
@access.admin
def new() -> ResponseReturnValue:
    """Starts with the segment, or the ticked members, that the address names."""
    if request.method == "GET" and "HX-Request" in request.headers:
        return redirect(request.full_path)  # the list of members lacks this page's styles and scripts
    content = CampaignSettings("", picked=frozenset(request.args.getlist("member", UUID)) or None)
    if key := request.args.get("segment"):
        content = replace(content, audience={"field": "member.segments", "operator": "has", "value": key})
    form = AudienceForm.of(content)
    if form.validate_on_submit():
        with form.showing_refusals():
            campaign = drafts.create(session(), form.applied_to(content), access.actor(), utcnow())
            return _saved("Added", campaign, url_for(".message", campaign_key=campaign.key))
    return form.render("campaigns/audience.html", campaign=None, picked=_members(form.member.data))


@blueprint.route("/<campaign_key>/audience", methods=["GET", "POST"])
@access.admin
def audience(campaign_key: str) -> ResponseReturnValue:
    campaign = find_campaign(campaign_key)
    if request.method == "GET" and (campaign.started_at or campaign.has_ended):
        return redirect(page_of(campaign))
    form = AudienceForm.of(content := drafts.content_of(session(), campaign))
    if form.validate_on_submit():
        with form.showing_refusals():
            drafts.save(session(), campaign, form.applied_to(content), access.actor(), utcnow())
            return _saved("Changed", campaign, url_for(".message", campaign_key=campaign.key))
    return form.render("campaigns/audience.html", campaign=campaign, picked=_members(form.member.data))


@blueprint.post("/forecast")
@access.admin
def count() -> str:
    """Counts the audience as the form has it, saved or not."""
    follows_id = request.args.get("follows", type=UUID)
    content = CampaignSettings("", follows_id=follows_id and get_row(session(), Campaign, id=follows_id).id)
    form = AudienceForm.of(content)
    form.validate()
    if form.errors.keys() - {"name"}:
        return render_template("campaigns/forecast.html")
    content = form.applied_to(content)
    try:
        found = forecast(session(), content.apply_to(Campaign()), utcnow(), content.picked)
    except Invalid:
        found = None
    return render_template("campaigns/forecast.html", forecast=found)


@blueprint.post("/find-members")
@access.admin
def find_members() -> str:
    """The ticked members, and under them those whom the search finds."""
    ticked, typed = request.form.getlist("member", UUID), request.form.get("find", "")[:100].strip()
    found = [one for one in member_search.search(session(), typed, 10) if one not in ticked] if typed else []
    return render_template(
        "campaigns/picks.html", picked=_members(ticked), found=_members(found), typed=typed
    )


@blueprint.route("/<campaign_key>/message", methods=["GET", "POST"], defaults={"is_fallback": False})
@blueprint.route(
    "/<campaign_key>/fallback", methods=["GET", "POST"], defaults={"is_fallback": True}, endpoint="fallback"
)
@access.admin
def message(campaign_key: str, is_fallback: bool) -> ResponseReturnValue:
    campaign = find_campaign(campaign_key)
    content, channel = (
        drafts.content_of(session(), campaign),
        EMAIL if is_fallback else CHANNELS[campaign.channel],
    )
    before = content.fallback if is_fallback else content.wording
    if before is None or (request.method == "GET" and campaign.has_ended):
        return redirect(page_of(campaign), 303)
    form = MessageForm.of(before, channel, content.subject_test)
    if form.validate_on_submit():
        with form.showing_refusals():
            wording = form.stored_wording(before, channel)
            if is_fallback:
                content = replace(content, fallback=wording)
            else:
                content = replace(
                    content, wording=wording, subject_test=form.stored_test() if channel is EMAIL else None
                )
            drafts.save(session(), campaign, content, access.actor(), utcnow())
            has_more = content.fallback is not None and not is_fallback
            return _saved(
                "Changed", campaign, url_for(".fallback", campaign_key=campaign.key) if has_more else None
            )
    errors = {key: form[key].errors for key in WORDING_KEYS if form[key].errors}
    scope = Scope(definitions_of(session()), is_service=campaign.purpose == "service")
    composer = Composer(form.wording, channel, scope, errors)
    return form.render(
        "campaigns/message.html", campaign=campaign, composer=composer, is_fallback=is_fallback
    )


@blueprint.post("/<campaign_key>/<any(duplicate, 'follow-up'):kind>")
@access.admin
def copy(campaign_key: str, kind: str) -> ResponseReturnValue:
    make = drafts.duplicate if kind == "duplicate" else drafts.follow_up
    campaign = make(session(), find_campaign(campaign_key), access.actor(), utcnow())
    return _saved("Added", campaign, url_for(".audience", campaign_key=campaign.key))


@blueprint.post("/<campaign_key>/delete")
@access.admin
def delete(campaign_key: str) -> ResponseReturnValue:
    refuse_if_changed(campaign := find_campaign(campaign_key))
    drafts.remove(session(), campaign)
    access.audit(f"Deleted the campaign “{campaign.name}”")
    return done(f"Deleted “{campaign.name}”.", url_for("campaigns.index"))


def _members(ids: list[UUID] | None) -> list[Member]:
    return sorted(rows_by_id(session(), Member, ids or ()).values(), key=lambda one: one.display_name.lower())


def _saved(verb: str, campaign: Campaign, url: str | None) -> ResponseReturnValue:
    access.audit(f"{verb} the campaign “{campaign.name}”")
    if (chosen := request.form.get("next", "")).startswith(page_of(campaign)):  # another step's tab
        url = chosen
    words = "Saved. Those still to get it will get this wording." if campaign.started_at else "Saved."
    return done("Saved as a draft." if campaign.status == "draft" else words, url or page_of(campaign))
