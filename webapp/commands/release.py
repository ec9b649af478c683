import click

from engine.operations.state import installation
from webapp.installation import open_session


@click.command("release")
def command() -> None:
    """Let a restored installation send again."""
    with open_session() as session:
        row = installation(session)
        was_held, row.held_since = row.held_since, None
        session.commit()
    click.echo("Sending is released." if was_held else "Sending was not held.")
