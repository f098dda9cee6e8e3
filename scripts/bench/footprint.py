"""The time to start, and the memory at rest."""

import time
from collections.abc import Iterator

from .data import Bench, cdn_view, query, whole_days
from .figures import Figure, in_turn, mb, ms
from .wire import Json, require


def topics(count: int) -> list[Json]:
    return [cdn_view(f"cdn_{place}", "5m", "1h", "1d") for place in range(count)]


def start(bench: Bench) -> Iterator[Figure]:
    views = topics(1000 * bench.scale)

    def once() -> float:
        with bench.serving(views) as proxy:
            require(len(proxy.ask({"type": "getTopics"}).rows()) == len(views), "topics are missing")
            return proxy.start_seconds

    (seconds,) = in_turn(5, once)
    yield Figure(f"Start with {len(views):,} topics", "until `/readyz` answers", ms(seconds), "under 1 s", seconds < 1)


def idle(bench: Bench) -> Iterator[Figure]:
    views = topics(10 * bench.scale)
    with bench.serving(views) as proxy:
        for view in views:
            proxy.ask(query(view["topic"], *whole_days(31), granularity="1d"))
        time.sleep(2)
        size = proxy.memory()
    yield Figure(f"Idle memory with {len(views)} topics", "after a query on each", mb(size), "under 30 MB", size < 30e6)
