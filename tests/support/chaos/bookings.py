"""A booking system's events, and the no-show workflow that they drive."""

import time
from random import Random

WAIT_SECONDS = 4
_WAIT = {"type": "wait_for", "event": "booking.attended", "same_record": True}


def probe(world, studio, number):
    """Posts a few events that each ask for an email at once."""
    members = [studio.member(f"probe-{number}-{n}") for n in range(3)]
    for member in members:
        world.expect(studio, member["email"], "Probe")
    world.call(
        studio, "POST", "/events", [{"id": m["id"], "type": "custom.probe", "member": m} for m in members]
    )


def checks_in(number):
    return number % 10 < 7


class Bookings:
    def __init__(self, world, count):
        self.world, self.count = world, count
        # Those whose check-in a fault delayed for as long as the wait lasts. Either branch is right for them.
        self.late = set()

    def set_up(self, studio):
        branches = {"then": [{"type": "add_tag", "tag": "came"}], "else": [studio.email("Missed")]}
        steps = [studio.email("Booked"), _WAIT | branches | {"max_wait": {"seconds": WAIT_SECONDS}}]
        self.world.publish(studio, "no-show", "booking.created", steps)
        self.world.publish(studio, "probe", "custom.probe", [studio.email("Probe")])

    def run(self, studio, faults):
        random = Random(studio.name)
        for numbers in self.world.paced(self.count, faults):
            began = time.monotonic()
            for type, who in (("created", numbers), ("attended", filter(checks_in, numbers))):
                about = {"type": f"booking.{type}", "booking": {"id": 1}}
                events = [{"id": f"{type}-{n}", "member": studio.member(f"booker-{n}"), **about} for n in who]
                for _ in range(random.choice([1, 1, 2]) if events else 0):
                    self.world.call(studio, "POST", "/events", events)
                time.sleep(0.15 * (type == "created"))  # so that faults come between the two
            if time.monotonic() - began >= WAIT_SECONDS:
                self.late.update((studio.name, n) for n in numbers if checks_in(n))

    def check(self):
        for studio in self.world.studios:
            query = "SELECT email, tags ? 'came' FROM members WHERE studio_id = %s AND external_id LIKE %s"
            tagged = dict(self.world.sql(query, studio.id, "booker-%"))
            assert len(tagged) == self.count
            for number in range(self.count):
                came = tagged[address := studio.address(f"booker-{number}")]
                assert came == checks_in(number) or (studio.name, number) in self.late, address
                self.world.expect(studio, address, "Booked")
                if not came:
                    self.world.expect(studio, address, "Missed")
        return {
            "no-show journeys": self.count * len(self.world.studios),
            "check-ins that a fault delayed for the whole wait": len(self.late),
        }
