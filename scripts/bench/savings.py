"""The work that the engine is spared."""

import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from .data import Bench, all_but, query, whole_days
from .figures import Figure, in_turn, ms, timed
from .wire import Http, Json, Reply, post, require

POLL_SECONDS = 10
CACHE_OFF = {"enabled": False}


def logged(bench: Bench, figure: str, replies: list[Reply]) -> int:
    """A figure of the replies' statements, from ClickHouse's own log."""
    ids = ", ".join(f"'{reply.header('x-request-id')}'" for reply in replies)
    bench.clickhouse.query("SYSTEM FLUSH LOGS")
    return bench.number(f"SELECT {figure} FROM system.query_log WHERE type != 'QueryStart' AND log_comment IN ({ids})")


def polling(bench: Bench) -> Iterator[Figure]:
    """The caches start empty, and rows arrive before each poll. It goes on for one `life`, after which all repeats."""
    request = query("cdn", "now-24h", "now", granularity="5m")
    request["interval"]["snap"] = True
    caches: list[Json] = [CACHE_OFF, {}, {"recent": "1m"}, {"refresh": "15s"}]
    polls: list[list[Reply]] = []
    bench.catch_up()
    with ExitStack() as stack:
        proxies = [stack.enter_context(bench.serving(cache=cache)) for cache in caches]
        began = time.monotonic()
        for second in range(0, 15 * 60, POLL_SECONDS):
            time.sleep(max(0, began + second - time.monotonic()))
            bench.write_live(int(time.time()))
            polls.append([proxy.ask(request) for proxy in proxies])
            uncached, cached = polls[-1][:2]
            # A granule may have ended between the two.
            if cached.json()["meta"] == uncached.json()["meta"]:
                require(cached.rows() == uncached.rows(), "the cached answer differs")
    for work, side, minutes in [
        ("The last 24 hours by 5 minutes, every 10 s for ten minutes", 1, 10),
        ("The same for 15 minutes", 1, 15),
        ("Ten minutes with `recent: 1m`", 2, 10),
        ("Ten minutes with `refresh: 15s`", 3, 10),
    ]:
        counted = polls[: 60 * minutes // POLL_SECONDS]
        ours, theirs = (logged(bench, "sum(read_rows)", [poll[place] for poll in counted]) for place in (side, 0))
        sides = f"{ours:,} rows read; cache off {theirs:,}"
        yield Figure(work, sides, f"{theirs / ours:.1f}× fewer", "50× fewer", theirs >= 50 * ours)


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
