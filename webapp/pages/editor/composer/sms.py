"""How many segments a text message is billed as."""

from typing import NamedTuple

# The GSM 03.38 alphabet. A character of its extension takes two places.
_BASIC = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_EXTENSION = frozenset("\f^{}\\[~]|€")


class SmsSize(NamedTuple):
    characters: int
    segments: int
    special: list[str]  # the characters that force the shorter, Unicode segments


def sms_size(text: str) -> SmsSize:
    special = [character for character in dict.fromkeys(text) if character not in _BASIC | _EXTENSION]
    alone, joined = (70, 67) if special else (160, 153)
    widths = [2 if (ord(c) > 0xFFFF if special else c in _EXTENSION) else 1 for c in text]
    if sum(widths) <= alone:
        return SmsSize(len(text), 1 if text else 0, special)
    segments, used = 1, 0
    for width in widths:  # a character is never split between two segments
        segments, used = (segments + 1, width) if used + width > joined else (segments, used + width)
    return SmsSize(len(text), segments, special)
