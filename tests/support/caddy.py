"""Caddy on loopback, with the Caddyfile of the manual and a certificate from its own authority."""

import re
import ssl
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support.installation import CHECKOUT, wait_until
from tests.support.system_programs import find_program

# Nothing leaves the machine or outlives the test.
_OPTIONS = """{
    admin off
    local_certs
    skip_install_trust
    ocsp_stapling off
    auto_https disable_redirects
    default_bind 127.0.0.1
}
"""


def documented_block(text):
    """The code block of docs/operating.md that holds the text."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (CHECKOUT / "docs/operating.md").read_text(), re.M | re.S)
    [block] = [block for block in blocks if text in block]
    return block


class Caddy:
    def __init__(self, directory, port):
        self.directory, self.port, self.url = directory, port, f"https://localhost:{port}"

    @contextmanager
    def in_front_of(self, port):
        site = documented_block("reverse_proxy").replace("regulars.example.com", f"localhost:{self.port}")
        (self.directory / "Caddyfile").write_text(_OPTIONS + site.replace(":8000", f":{port}"))
        homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self.directory))
        with (self.directory / "caddy.log").open("w") as log:
            process = subprocess.Popen(
                [find_program("caddy"), "run"], cwd=self.directory, env=homes, stderr=log
            )
        try:
            wait_until(lambda: process.poll() is not None or self._answers())
            assert process.poll() is None, (self.directory / "caddy.log").read_text()
            yield self
        finally:
            process.kill()
            process.wait()

    def tls(self):
        return ssl.create_default_context(cafile=self.directory / "caddy/pki/authorities/local/root.crt")

    def client(self, address="127.0.0.1", **options):
        transport = httpx.HTTPTransport(verify=self.tls(), local_address=address)
        return httpx.Client(base_url=self.url, transport=transport, trust_env=False, timeout=60, **options)

    def _answers(self):
        with suppress(OSError, httpx.TransportError), self.client() as client:
            return client.get("/healthz")
