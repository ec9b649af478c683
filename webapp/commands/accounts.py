"""Commands for studios and their users."""

import json

import click

from engine.models import AuditEntry, User
from engine.operations.installation import enter_studio, open_session
from engine.services.accounts.api_keys import create_api_key
from engine.services.accounts.invitations import LIFETIME, invite
from engine.services.accounts.second_factor import remove_factor
from engine.services.accounts.studios import create_studio
from engine.services.accounts.users import find_user, reset_link

ACTOR = "Command line"
owner_option = click.option(
    "--owner", metavar="EMAIL", help="The only address that may accept the invitation."
)


@click.group("studio")
def studio_command() -> None:
    """Manage studios."""


@studio_command.command()
@click.argument("slug")
@click.option("--timezone", required=True, metavar="ZONE", help="Such as America/New_York.")
@click.option("--name", help="What members and staff see. Made from SLUG by default.")
@click.option("--address", help="The postal address. Marketing email waits until there is one.")
@click.option("--currency", default="USD", show_default=True)
@click.option(
    "--language", default="en", show_default=True, help="That of members who have none of their own."
)
@owner_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def create(
    slug: str,
    timezone: str,
    name: str | None,
    address: str | None,
    currency: str,
    language: str,
    owner: str | None,
    as_json: bool,
) -> None:
    """Create a studio, with an API key and an invitation for its owner. Mails nothing."""
    with open_session() as session:
        studio = create_studio(
            session, slug, timezone, name=name, address=address, currency=currency, language=language
        )
        api_key = create_api_key(session, "First key", ACTOR)
        invite_url = invite(session, owner, "owner")
        session.commit()
    if as_json:
        click.echo(json.dumps({"studio": studio.slug, "api_key": api_key, "invite_url": invite_url}))
    else:
        click.echo(f"Created {studio.name}.")
        click.echo(f"API key, shown only now: {api_key}")
        click.echo(f"Its owner joins within {LIFETIME.days} days at: {invite_url}")
        if not studio.address:
            click.echo("Its marketing email will wait until it has a postal address (Settings → Studio).")


@studio_command.command("invite")
@click.argument("slug")
@owner_option
def invite_owner(slug: str, owner: str | None) -> None:
    """Print a new link that makes someone an owner of a studio. Mails nothing."""
    with open_session() as session:
        enter_studio(session, slug)
        link = invite(session, owner, "owner")
        session.add(AuditEntry(actor=ACTOR, summary=f"Invited {owner or 'whoever has the link'} as owner"))
        session.commit()
    click.echo(link)


@click.group("user")
def user_command() -> None:
    """Manage accounts."""


@user_command.command()
@click.argument("email")
def reset(email: str) -> None:
    """Print a link that sets a new password."""
    with open_session() as session:
        link = reset_link(session, _existing(find_user(session, email), email))
        session.commit()
    click.echo(link)


@user_command.command("reset-two-step")
@click.argument("email")
def reset_two_step(email: str) -> None:
    """Remove an account's second factor, and sign it out everywhere."""
    with open_session() as session:
        remove_factor(session, _existing(find_user(session, email), email), ACTOR)
        session.commit()
    click.echo(f"{email} is signed out everywhere, and can sign in with their password alone.")


def _existing(user: User | None, email: str) -> User:
    if user is None:
        raise click.ClickException(
            f"No account has the address {email}. For an owner who has not joined yet, "
            "`regulars studio invite SLUG` prints a new invitation."
        )
    return user
