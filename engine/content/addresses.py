"""A link's address as people write it, turned into one that opens."""

import re
from urllib.parse import quote, unquote, urlsplit

from engine.core import quoted, values
from engine.core.settings import settings

_SCHEME = re.compile(r"(?i)(https?)://|(mailto|tel|sms):/*")
_DOMAIN = re.compile(r"([^\W_][\w-]*\.)+[^\W\d_][\w-]+\.?")
_HOST = re.compile(rf"{_DOMAIN.pattern}|localhost|\d+(\.\d+){{3}}|[\da-f]*:[\da-f:]+")
_AFTER_HOST = re.compile(r"[/?#]")
_LOCAL_NAME = re.compile(r"(?!https?$)[a-z][\w-]*")
_FILE_NAME = re.compile(r"(?i).*\.(html?|php|pdf|jpe?g|png|gif|docx?|xlsx?)")
_NUMBER = re.compile(r"\+?\d{3,}([,;].*)?")
_NUMBER_SPACING = re.compile(r"[\s().-]")
_TO_ENCODE = re.compile(r"[^\w.~%/:?#\[\]@!$&'()*+,;=-]")


def link_address(written: str) -> str:
    """Completes and encodes the address of a page, a mailbox or a phone. Raises ValueError with a sentence."""
    written = written.strip()
    if found := _SCHEME.match(written):
        scheme, rest = (found[1] or found[2]).lower(), written[found.end() :]
    else:
        scheme, rest = _likely_scheme(written), written.removeprefix("//")
    if not rest:
        raise ValueError("A link has no address yet.")
    target, mark, query = rest.partition("?")
    if scheme in ("tel", "sms"):
        number = _NUMBER_SPACING.sub("", unquote(target))
        address = f"{scheme}:{number}{mark}{query}" if _NUMBER.fullmatch(number.removesuffix("&")) else None
    elif scheme == "mailto":
        # A link that shares something has a subject and no recipient.
        address = f"mailto:{rest}" if not target or all(map(_is_email, unquote(target).split(","))) else None
    else:
        address = f"{scheme}://{rest}" if _has_host(scheme, rest, is_guess=not found) else None
    if address is None:
        raise ValueError(
            f"The link to {quoted(written)} would not open. "
            "Give a full web address, such as https://example.com/book, an email address or a phone number."
        )
    # Letters outside ASCII stay, since a domain cannot be percent-encoded.
    return _TO_ENCODE.sub(lambda found: quote(found[0]), address)


def _likely_scheme(written: str) -> str:
    if _is_email(written.partition("?")[0]) and "/" not in written:
        return "mailto"
    return "tel" if re.fullmatch(r"\+?\d{7,15}", _NUMBER_SPACING.sub("", written)) else "https"


def _is_email(text: str) -> bool:
    try:
        return bool(values.email(text))
    except ValueError:
        return False


def _has_host(scheme: str, rest: str, *, is_guess: bool) -> bool:
    try:
        # Without a member's own path or query, it is one that `urlsplit` remembers.
        parts = urlsplit(f"//{_AFTER_HOST.split(rest, 1)[0]}")
        host, _ = parts.hostname or "", parts.port  # reading the port checks it
    except ValueError:
        return False
    if is_guess:
        return bool(_DOMAIN.fullmatch(host) and not _FILE_NAME.fullmatch(host) and not parts.username)
    # A name without a dot is a slip, unless it is on the studio's own network.
    is_local = scheme == "http" or f"{scheme}://{rest}".startswith(f"{settings().public_url}/")
    return bool(_HOST.fullmatch(host) or (is_local and _LOCAL_NAME.fullmatch(host)))
