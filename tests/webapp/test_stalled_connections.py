"""Which connections the web server gives up on."""

import time
from types import SimpleNamespace

from webapp.http.worker import IDLE_SECONDS, ClientConnection, close_stalled

CADDY_IDLE_SECONDS = 120  # its default `keepalive`


class Transport:
    def __init__(self, unsent):
        self.unsent, self.closed = unsent, False

    def get_write_buffer_size(self):
        return self.unsent

    def abort(self):
        self.closed = True


def connection(idle, unsent=0, **state):
    made = ClientConnection(SimpleNamespace(cfg=None, log=None, asgi=None))
    made.transport = Transport(unsent)
    made.buffered_bytes()
    vars(made).update(state, active_at=time.monotonic() - idle)
    return made


def closed_among(connections, most=100):
    close_stalled(set(connections), IDLE_SECONDS, most)
    return [each.transport.closed for each in connections]


def test_a_proxy_closes_an_idle_connection_before_we_do():
    assert closed_among([connection(CADDY_IDLE_SECONDS + 10), connection(IDLE_SECONDS + 1)]) == [False, True]


def test_a_client_that_waits_for_us_or_reads_slowly_is_kept():
    waits, reads, stalled = connection(999, working=True), connection(999, 5000), connection(999, 5000)
    reads.transport.unsent -= 1
    assert closed_among([waits, reads, stalled]) == [False, False, True]


def test_those_idle_the_longest_make_room():
    assert closed_among([connection(idle) for idle in (3, 9, 1, 7)], most=2) == [False, True, False, True]
    uploads = [connection(idle, received=400 * 2**20) for idle in (3, 9, 1)]
    assert closed_among([*uploads, connection(60)]) == [False, True, False, False]
