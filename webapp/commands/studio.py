import json

import click

from engine.accounts.api_keys import create_api_key
from engine.accounts.invitations import LIFETIME, invite
from engine.accounts.studios import create_studio
from webapp.installation import open_session


@click.group("studio")
def command() -> None:
    """Manage studios."""


@command.command()
@click.argument("slug")
@click.option("--timezone", required=True, metavar="ZONE", help="Such as America/New_York.")
@click.option("--name", help="What members and staff see. Made from SLUG by default.")
@click.option("--currency", default="USD", show_default=True)
@click.option("--owner", metavar="EMAIL", help="The only address that may accept the invitation.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def create(
    slug: str, timezone: str, name: str | None, currency: str, owner: str | None, as_json: bool
) -> None:
    """Create a studio, with an API key and an invitation for its owner. Mails nothing."""
    with open_session() as session:
        studio = create_studio(session, slug, timezone, name=name, currency=currency)
        api_key = create_api_key(session, "First key", "Command line")
        invite_url = invite(session, owner, "owner")
        session.commit()
    if as_json:
        click.echo(json.dumps({"studio": studio.slug, "api_key": api_key, "invite_url": invite_url}))
    else:
        click.echo(f"Created {studio.name}.")
        click.echo(f"API key, shown only now: {api_key}")
        click.echo(f"Its owner joins within {LIFETIME.days} days at: {invite_url}")
