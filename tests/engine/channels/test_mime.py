"""However an email's HTML is split, it arrives whole, in lines that SMTP can carry as they are."""

import random
from email import message_from_bytes, policy
from uuid import uuid4

from engine.channels.providers.mime import serialise
from engine.content.layout import Email

BITS = ["x" * 74, "y" * 250, ".", "\n", "\n.", " ", "=", "é", "\t", "<a>", ".\n", "=00\n", ""]


def test_pieces_arrive_as_their_whole():
    draw = random.Random(5)
    for _ in range(200):
        pieces = ["".join(draw.choices(BITS, k=draw.randint(0, 6))) for _ in range(6)]
        whole = "".join(pieces)
        data = serialise(
            Email("Hi", whole, whole, {}, pieces), uuid4(), "Lotus", "a@example.com", "b@example.com", None
        )
        assert all(len(line) <= 78 and not line.startswith(b".") for line in data.split(b"\r\n"))
        for part in message_from_bytes(data, policy=policy.default).iter_parts():
            assert part.get_content().replace("\r\n", "\n") == whole.removesuffix("\n") + "\n"
