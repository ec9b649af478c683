"""A sender's share of the web server's threads."""

import asyncio
from threading import Event

from webapp.http.pools import ThreadPool


def test_a_request_whose_client_has_gone_keeps_its_place_until_its_thread_is_free():
    async def scenario():
        pool, started, finish = ThreadPool("test", 3, large_at_once=1), Event(), Event()
        share = pool.share_of("lotus", is_large=True)
        abandoned = asyncio.create_task(share.run(lambda: started.set() or finish.wait(10)))
        await asyncio.to_thread(started.wait, 10)
        abandoned.cancel()
        following = asyncio.create_task(share.run(finish.is_set))
        assert await pool.share_of("lotus", is_large=False).run(lambda: "small") == "small"
        await asyncio.sleep(0.02)
        finish.set()
        assert await following
        assert abandoned.cancelled()

    asyncio.run(scenario())
