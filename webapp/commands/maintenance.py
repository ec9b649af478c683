"""Commands that back up, restore, migrate and check the installation."""

from datetime import datetime
from pathlib import Path

import click

from engine.core import OperatorError, utcnow
from engine.core.settings import settings
from engine.operations.archive import read_manifest, write_backup
from engine.operations.backup_check import check_backup
from engine.operations.doctor import Finding, examine
from engine.operations.installation import open_database, open_session
from engine.operations.nightly import nightly_backups
from engine.operations.restoring import restore
from engine.operations.schema import require_known
from engine.operations.state import accept_secret, check_can_back_up, release_sending
from tasks.heartbeat import workers_alive

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the whole installation to FILE, while it runs or not."""
    if not file.parent.is_dir():
        raise OperatorError(f"There is no directory {file.parent}.")
    if file.exists() and not file.is_file():
        raise OperatorError(f"{file} is not an ordinary file.")
    # No migration here: a backup made before an upgrade must suit the release that was running.
    with open_database() as database:
        check_can_back_up(database)
        write_backup(database, file)
    click.echo(f"Wrote {file}. It holds every studio's data and the secret, so keep it private.")


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--stopped-at",
    type=click.DateTime(["%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="TIME",
    help="When the original stopped sending, such as 2027-03-01T14:00Z.  [default: now]",
)
@click.option("--moved", is_flag=True, help="The original was stopped before the backup, and stayed so.")
def restore_backup(file: Path, stopped_at: datetime | None, moved: bool) -> None:
    """Put the backup FILE into an empty installation, which sends nothing until `regulars release`."""
    if stopped_at and moved:
        raise click.UsageError("Give --stopped-at or --moved, not both.")
    if stopped_at and stopped_at > utcnow():
        raise click.UsageError("--stopped-at is in the future. Stop the original first.")
    manifest = read_manifest(file)
    require_known(manifest.schema_revision, str(file))
    with open_database() as database:
        stopped_at = restore(database, file, manifest, manifest.taken_at if moved else stopped_at)
    click.echo(f"Restored the backup of {manifest.taken_at:%Y-%m-%d %H:%M %Z}.")
    if stopped_at > manifest.taken_at:
        click.echo(
            f"The original may have sent the messages due before {stopped_at:%Y-%m-%d %H:%M:%S %Z}, so they "
            "will be listed as unknown and not sent. To change that, see --stopped-at and --moved."
        )
    click.echo("Sending is held. Start Regulars, make sure the original is off, then run `regulars release`.")


@click.command("release")
def release() -> None:
    """Let a restored installation send again."""
    with open_session() as session:
        was_held = release_sending(session)
        session.commit()
    click.echo("Sending is released." if was_held else "Sending was not held.")


@click.command("migrate")
@click.option("--new-secret", is_flag=True, help="Go on with this secret, the former being lost or leaked.")
def migrate(new_secret: bool) -> None:
    """Bring the database to this release's schema."""
    with open_session() as session:
        if new_secret:
            accept_secret(session)
            session.commit()
    click.echo("The database is up to date.")


@click.command("doctor")
@click.option(
    "--backup",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Try restoring this backup.  [default: the latest nightly one]",
)
def doctor(file: Path | None) -> None:
    """Check the installation and say what to do about each fault. Exits with 1 on a problem."""
    is_private = not settings().database_url
    with open_session() as session:
        findings = examine(session, is_private, workers_alive())
        database = session.connection().engine
        session.close()
        for finding in findings:
            _show(finding)
        if latest := file or max(nightly_backups(), default=None):
            findings.append(check_backup(database, latest, is_private=is_private, asked_for=bool(file)))
            _show(findings[-1])
    if any(level == "problem" for level, _ in findings):
        raise SystemExit(1)


def _show(finding: Finding) -> None:
    level, sentence = finding
    click.echo(f"{click.style(f'{level:8}', fg=_COLOURS[level])}{sentence}")
