import click

from webapp.installation import open_database


@click.command("migrate")
def command() -> None:
    """Bring the database to this release's schema."""
    with open_database():
        click.echo("The database is up to date.")
