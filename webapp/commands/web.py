import click

from tasks.logs import configure_logging
from tasks.supervisor import Supervisor
from webapp.installation import open_database, servers
from webapp.server import claim_port, host_option, port_option, web_child


@click.command("web")
@port_option
@host_option
def command(port: int, host: str) -> None:
    """Run only the web server."""
    configure_logging()
    with claim_port(host, port) as listener, servers() as private:
        with open_database():
            child = web_child(listener)
        Supervisor([child], private).run()
