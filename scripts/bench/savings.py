"""The work that the engine is spared."""

import resource
import time
from collections.abc import Iterator
from functools import partial

from .data import Bench, all_but, query, whole_days
from .figures import Figure, in_turn, ms, timed
from .wire import Http, Reply, post, require

POLLS, POLL_SECONDS = 60, 10
CACHE_OFF = {"enabled": False}


def logged(bench: Bench, figure: str, replies: list[Reply]) -> int:
    """A figure of the replies' statements, from ClickHouse's own log."""
    ids = ", ".join(f"'{reply.header('x-request-id')}'" for reply in replies)
    bench.clickhouse.query("SYSTEM FLUSH LOGS")
    return bench.number(f"SELECT {figure} FROM system.query_log WHERE type != 'QueryStart' AND log_comment IN ({ids})")


def polling(bench: Bench) -> Iterator[Figure]:
    """The cache starts empty, and rows arrive before each poll."""
    request = query("cdn", "now-24h", "now", granularity="5m")
    request["interval"]["snap"] = True
    cached, uncached = [], []
    bench.catch_up()
    with bench.serving() as on, bench.serving(cache=CACHE_OFF) as off:
        # Between two whole seconds, so that both sides have the same `now`.
        first = int(time.time()) + 1
        for poll in range(POLLS):
            bench.write_live()
            time.sleep(max(first + poll * POLL_SECONDS - time.time(), -time.time() % 1))
            cached.append(on.ask(request))
            uncached.append(off.ask(request))
            if cached[-1].json()["meta"] == uncached[-1].json()["meta"]:
                require(cached[-1].rows() == uncached[-1].rows(), "the cached answer differs")
            time.sleep(max(0, first + (poll + 1) * POLL_SECONDS - 1 - time.time()))
    ours, theirs = (logged(bench, "sum(read_rows)", replies) for replies in (cached, uncached))
    yield Figure(
        "The last 24 hours by 5 minutes, every 10 s for ten minutes",
        f"{ours:,} rows read; cache off {theirs:,}",
        f"{theirs / ours:.1f}× fewer",
        "50× fewer",
        theirs >= 50 * ours,
    )


def rollups(bench: Bench) -> Iterator[Figure]:
    bench.catch_up()
    routed, alone = (query(topic, "now-30d", "now", groups=["isp"]) for topic in ("cdn", "fine"))
    routed["interval"]["snap"] = alone["interval"]["snap"] = True
    with bench.serving(cache=CACHE_OFF) as proxy:
        answer = proxy.ask(routed)
        # Asked before and after, in case a granule ends in between.
        require(proxy.ask(alone).rows() in (answer.rows(), proxy.ask(routed).rows()), "the rollups give other sums")
        ours, theirs = in_turn(11, *(partial(timed, partial(proxy.ask, request)) for request in (routed, alone)))
    yield Figure(
        f"30 days until now by ISP, in {len(answer.json()['meta']['tables'])} stretches",
        f"{ms(ours)}; the 5-minute table alone {ms(theirs)}",
        f"{theirs / ours:.1f}× faster",
        "10× faster",
        theirs >= 10 * ours,
    )


def crowd(bench: Bench) -> Iterator[Figure]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    request = post("/v1/query", query("fine", *whole_days(30), granularity="1d", where=all_but(999)))
    with bench.serving() as proxy:
        connections = [Http(proxy.port) for _ in range(200 * bench.scale)]
        for connection in connections:
            connection.socket.sendall(request)
        replies = [connection.receive() for connection in connections]
    require(len({reply.body for reply in replies}) == 1, "the answers differ")
    statements, waited = logged(bench, "count()", replies), sum(it.header("x-cache") == "miss" for it in replies)
    yield Figure(
        f"{len(replies):,} identical requests at once",
        f"{waited:,} came before the answer",
        f"{statements} statement{'s' * (statements != 1)}",
        "1 statement",
        statements == 1,
    )
