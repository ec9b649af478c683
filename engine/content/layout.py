"""A message on its way out, and an email in its studio's frame, with the footer that the law asks of marketing."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from uuid import UUID

from engine.content import links
from engine.content.design import markdown_design
from engine.content.frame import Frame, compiled_email
from engine.content.own_links import is_own_link
from engine.content.placeholders import values_of, without_values
from engine.content.text import Design, Rendered, one_line
from engine.core import utcnow
from engine.core.translations import translations
from engine.models import Definitions, new_id
from engine.models.brand import brand_of

# For the page that shows an email inside the admin.
PREVIEW_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' https: http: data:; frame-ancestors 'self'; "
    "sandbox allow-same-origin allow-popups allow-popups-to-escape-sandbox"
)
_TIME_TO_DELIVER = 10


@dataclass(frozen=True)
class OutgoingMessage:
    definitions: Definitions
    address: str
    subject: str | None
    body: Rendered
    id: UUID = field(default_factory=new_id)
    marketing: bool = False
    # Empty for a test or a confirmation, which is not tracked.
    member_id: UUID | None = None
    # The end of the sending hours, or when it becomes too late.
    useless_after: datetime | None = None
    # The member's own, which the footer is in even if the message is not.
    reader_language: str | None = None
    # Its location's own, which comes before the provider's.
    sender_name: str | None = None

    def from_name(self, providers: str | None) -> str:
        """The name that an email goes under, given the one in its provider's settings."""
        return one_line(self.sender_name or providers or self.definitions.studio.name)

    def seconds_of_use(self, most: int) -> int:
        """How long a provider may keep it waiting."""
        left = (self.useless_after - utcnow()).total_seconds() if self.useless_after else most
        return int(max(_TIME_TO_DELIVER, min(left, most)))


@dataclass(frozen=True)
class Email:
    subject: str
    text: str
    html: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    # `html` again, as what members share and a member's own in turn, so that the first are encoded only once.
    html_pieces: list[str] = field(default_factory=list)


def email_html(
    definitions: Definitions,
    subject: str | None,
    body: Rendered,
    marketing: bool = True,
    reader_language: str | None = None,
) -> str:
    """For previews, served under `PREVIEW_POLICY`: nothing is tracked, and its unsubscribe link does nothing."""
    message = OutgoingMessage(
        definitions, "", subject, body, marketing=marketing, reader_language=reader_language
    )
    return compose(message, tracked=False).html or ""


def email_text(definitions: Definitions, body: Rendered) -> str:
    """The body as plain text, without the footer."""
    studio, values = definitions.studio, values_of(body)
    frame = Frame(brand_of(studio), studio.address)
    return compiled_email(_design_of(body, definitions), len(values), frame).text.fill(values)


def compose(message: OutgoingMessage, *, tracked: bool) -> Email:
    studio, subject = message.definitions.studio, one_line(message.subject or "")
    values, headers = values_of(message.body), {}
    language = message.body.language or studio.language
    unsubscribe = translations(message.reader_language, language, studio.language).gettext("Unsubscribe")
    frame = Frame(brand_of(studio), studio.address, message.marketing, tracked, language, unsubscribe)
    compiled = compiled_email(_design_of(message.body, message.definitions), len(values), frame)
    addresses: dict[str, str] = {}
    text, leave = f"{compiled.text.fill(values, None, addresses)}\n\n-- \n{compiled.footer}\n", "#"
    if message.marketing and message.member_id:
        leave = links.preferences_url(studio.id, message.member_id)
        text += f"{unsubscribe}: {leave}\n"
        headers = {"List-Unsubscribe": f"<{leave}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    pixel = links.pixel_url(studio.id, message.id) if tracked else ""
    track = partial(links.click_url, studio.id, message.id) if tracked else None
    pieces = compiled.html.pieces([*values, subject, leave, pixel], track, addresses)
    return Email(subject, text, "".join(pieces), headers, pieces)


def _design_of(body: Rendered, definitions: Definitions) -> Design:
    return body.design or markdown_design(without_values(body, partial(is_own_link, definitions)))
