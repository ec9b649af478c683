"""Gives the large studio its stored figures and scores, and finds the lists that its numbers open."""

from time import monotonic
from urllib.parse import parse_qs, urlsplit

from bs4 import BeautifulSoup
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.core import connect, utcnow
from engine.models import Studio, scope_to
from engine.reports.figures.storing import recount
from engine.risk.refresh import refresh_scores


def bring_up_to_date(url, slug):
    """Otherwise the workers would do it while the pages are being timed."""
    with Session(connect(url), expire_on_commit=False) as session:
        scope_to(session, session.scalar(select(Studio.id).filter_by(slug=slug)))
        for work, label in ((refresh_scores, "score lapse risk"), (recount, "recount the figures")):
            began = monotonic()
            work(session, utcnow())
            print(f"{monotonic() - began:.1f} s to {label}", flush=True)


def figure_lists(client, home):
    """The first and the last link of each kind on Home and the Retention page."""
    kinds = {}
    for path in ("/", "/retention"):
        for link in BeautifulSoup(client.get(home + path).text, "html.parser").select("a[href*='/groups/']"):
            address = urlsplit(link["href"])
            kinds.setdefault((address.path, *parse_qs(address.query)), []).append(link["href"])
    return [address for links in kinds.values() for address in (links[0], links[-1])]
