"""The studio's own details and its sending rules."""

from flask import g, request
from flask.typing import ResponseReturnValue
from wtforms import IntegerField, SelectField, TelField, TextAreaField, TimeField, ValidationError
from wtforms.validators import InputRequired, NumberRange

from engine.core import listed, utcnow
from engine.services.definitions import save_studio
from webapp import access
from webapp.choices import choices_from, country_choices, currency_choices, language_labels, time_zone_choices
from webapp.extensions import session
from webapp.forms import Form, link_field, text_field
from webapp.responses import done

blueprint = access.studio_blueprint("studio_settings", __name__, "/settings")


class StudioDetailsForm(Form):
    name = text_field("Name", required=True, longest=100)
    address = text_field(
        "Postal address",
        longest=500,
        kind=TextAreaField,
        description="Marketing email must show it at its foot, and waits until there is one.",
    )
    phone = text_field("Phone", longest=50, kind=TelField)
    website = link_field(
        "Website", description="Or your booking page. The buttons in ready-made emails lead there."
    )
    timezone = SelectField(
        "Time zone",
        choices=lambda: time_zone_choices(g.studio.timezone),
        description="For times shown here, and for members who have no time zone of their own.",
    )
    country = SelectField(
        "Country",
        choices=lambda: country_choices(g.studio.country),
        description="For how dates and money are written, and for phone numbers without a country code.",
    )
    language = SelectField(
        "Language",
        choices=lambda: choices_from(language_labels(g.studio.language)),
        description="The one that you write in, and that of members who have none. The admin stays in English.",
    )
    currency = SelectField(
        "Currency",
        choices=lambda: currency_choices(g.studio.currency),
        description="Changing it converts no amounts.",
    )


class SendingRulesForm(Form):
    texts_from = TimeField("Earliest, Monday to Saturday", [InputRequired()])
    texts_from_on_sunday = TimeField("Earliest on Sunday", [InputRequired()])
    texts_until = TimeField("Latest, every day", [InputRequired()])
    daily_message_cap = IntegerField(
        "Most messages in any 24 hours", [InputRequired(), NumberRange(1, 100, "Choose from 1 to 100.")]
    )

    def validate_texts_until(self, field: TimeField) -> None:
        starts = (self.texts_from.data, self.texts_from_on_sunday.data)
        if field.data is not None and any(start is not None and field.data <= start for start in starts):
            raise ValidationError("This must be later than both earliest times.")


@blueprint.route("/studio", methods=["GET", "POST"])
@access.admin
def details() -> ResponseReturnValue:
    return _edit(StudioDetailsForm(obj=g.studio), "settings/studio.html", "Changed the studio’s details")


@blueprint.route("/sending-rules", methods=["GET", "POST"])
@access.admin
def sending_rules() -> ResponseReturnValue:
    return _edit(SendingRulesForm(obj=g.studio), "settings/sending_rules.html", "Changed the sending rules")


def _edit(form: Form, template: str, summary: str) -> ResponseReturnValue:
    if form.validate_on_submit():
        changed = [field for field in form if field.data != getattr(g.studio, field.name)]
        with form.showing_refusals():
            if changed:
                save_studio(session(), g.studio, form.data, utcnow())
                access.audit(f"{summary}: {listed((f'“{field.label.text}”' for field in changed), 'and')}")
            return done("Saved.", request.path)
    return form.render(template)
