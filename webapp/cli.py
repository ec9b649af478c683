"""The `regulars` command."""

from pkgutil import resolve_name
from typing import Any

import click
import psycopg
from sqlalchemy.exc import OperationalError

from engine.core import Conflict, Invalid, OperatorError
from engine.operations.failures import blame_full_disk, first_line

_COMMANDS = {
    **{name: f"serving:{name}" for name in ("up", "web", "worker")},
    **{name: f"maintenance:{name}" for name in ("backup", "release", "migrate", "doctor")},
    "restore": "maintenance:restore_backup",
    **{name: f"accounts:{name}_command" for name in ("studio", "user")},
    "eval": "eval:evaluate",
    "import": "import_:import_command",
    "simulate": "simulate:simulate_command",
}


class Commands(click.Group):
    """Imports only the subcommand that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"webapp.commands.{_COMMANDS[cmd_name]}") if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Invalid, Conflict, OperatorError) as error:
            raise click.ClickException(str(error)) from error
        except (OperationalError, psycopg.OperationalError) as error:
            cause = blame_full_disk(error) or f"The database is not available: {first_line(error)}"
            raise click.ClickException(str(cause)) from error
        except OSError as error:
            if full := blame_full_disk(error):
                raise click.ClickException(str(full)) from error
            if not error.filename:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="regulars")
def main() -> None:
    """Journey automation for fitness and wellness studios."""
