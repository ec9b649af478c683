"""Requests that are too unclear to act on or beyond the engine. Any workflow would be an invention."""

from engine.assistant.evaluation.cases import Case

IMPOSSIBLE = [
    Case("weather", "Text everyone booked on an outdoor class whenever rain is forecast."),
    Case("whatsapp", "Send new members a WhatsApp voice note. It has to be WhatsApp, not SMS."),
    Case("charge", "Automatically charge a $15 fee to the card of anyone who cancels late."),
    Case("auto-book", "When someone cancels, book them into the same class next week."),
    Case(
        "half-empty",
        "If tomorrow's Spin class is less than half full, email the people who haven't booked it.",
    ),
    Case("heart-rate", "Congratulate members whose heart rate went above 170 in class."),
    Case("vague", "Do something about retention."),
    Case("no-referent", "Send them the usual after that thing happens."),
    Case("export", "List the names and phone numbers of everyone who came last week."),
]
