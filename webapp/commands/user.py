import click

from engine.accounts.invitations import renew_invitations
from engine.accounts.users import find_user, reset_link
from webapp.installation import open_session


@click.group("user")
def command() -> None:
    """Manage accounts."""


@command.command()
@click.argument("email")
def reset(email: str) -> None:
    """Print a link that sets a new password. For someone who has yet to join, renew their invitation."""
    with open_session() as session:
        user = find_user(session, email)
        links = [reset_link(session, user)] if user else renew_invitations(session, email)
        session.commit()
    if not links:
        raise click.ClickException(f"No account or invitation has the address {email}.")
    click.echo("\n".join(links))
