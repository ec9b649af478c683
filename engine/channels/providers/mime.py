"""An email as the bytes that SMTP carries, from the standard library's encoders.

The parts are joined by hand, which takes 0.03 ms. `email.message.Message` takes 0.11 ms at best (with a policy
that folds no header), `email.mime` 0.3 ms and `EmailMessage` 1.5 ms. The first already slows
`tests.bench.sending` from 940 emails a second to 835.

No line starts with a dot, so SMTP can carry the bytes as they are.
"""

import re
from binascii import b2a_qp
from collections.abc import Sequence
from email.header import Header
from email.utils import formatdate, quote
from functools import lru_cache
from time import time
from uuid import UUID

import idna

from engine.channels.providers.base import SendOutcome
from engine.content.layout import Email
from engine.content.text import one_line

IMPOSSIBLE_DOMAIN = SendOutcome("refused", "One of its addresses has a domain that cannot exist.")
# Quoted-printable text cannot hold "=_".
_BOUNDARY = "=_regulars"
_LEADING_DOTS = re.compile(rb"\n(\.+)")
_PART = "Content-Type: text/{}; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"


def serialise(email: Email, message_id: UUID, name: str, sender: str, to: str, reply_to: str | None) -> bytes:
    name = one_line(name)
    headers = {
        "From": f'"{quote(name)}" <{sender}>' if _is_plain(name) else f"{_encoded(name)} <{sender}>",
        "To": to,
        **({"Reply-To": reply_to} if reply_to else {}),
        "Subject": subject if _is_plain(subject := one_line(email.subject)) else _encoded(subject),
        "Date": _date(int(time())),
        "Message-ID": f"<{message_id}@{sender.rpartition('@')[2]}>",
        **email.headers,
        "MIME-Version": "1.0",
    }
    head = "".join(f"{header}: {value}\r\n" for header, value in headers.items())
    if email.html is None:
        return head.encode() + _part("plain", email.text)
    head += f'Content-Type: multipart/alternative; boundary="{_BOUNDARY}"\r\n'
    parts = (
        head.encode(),
        b"\r\n" + _part("plain", email.text),
        b"\r\n" + _part("html", email.html, email.html_pieces),
        b"--\r\n",
    )
    return f"\r\n--{_BOUNDARY}".encode().join(parts)


def ascii_domain(address: str) -> str:
    """Encodes the domain by IDNA 2008. Raises UnicodeError for one that cannot exist.

    The standard library's codec is IDNA 2003, which turns straße.example into another domain, strasse.example.
    """
    mailbox, _, domain = address.rpartition("@")
    if domain.isascii():
        return address
    return f"{mailbox}@{idna.encode(domain, uts46=True).decode()}"


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) < 900


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")


def _part(subtype: str, text: str, pieces: Sequence[str] = ()) -> bytes:
    """Encodes a text or, with soft line breaks between them, its pieces. Every other one is a design's, and cached."""
    if pieces:
        each = [b""] * len(pieces)
        each[::2], each[1::2] = _quoted_once(tuple(pieces[::2])), _quoted(pieces[1::2])
    else:
        each = _quoted([text])
    encoded = b"=\r\n".join(filter(None, each))
    return b"".join((_PART.format(subtype).encode(), encoded, b"" if text.endswith("\n") else b"=\r\n\r\n"))


def _quoted(texts: Sequence[str]) -> list[bytes]:
    """Each as quoted-printable, with room on its last line for a soft break, and no dot at the start of a line.

    They are encoded in one call, each ended by a NUL and a new line. A NUL of their own is dropped.
    """
    lines = "".join([text.replace("\0", "") + "\0\n" for text in texts])
    encoded = b"\n" + b2a_qp(lines.replace("\r\n", "\n").replace("\r", "\n").encode())
    # An escaped dot gets a line of its own, as it would make a full line too long.
    encoded = _LEADING_DOTS.sub(lambda dots: b"\n" + b"=2E=\n" * len(dots[1]), encoded)
    return encoded[1:].replace(b"\n", b"\r\n").split(b"=00\r\n")[:-1]


_quoted_once = lru_cache(maxsize=256)(_quoted)
