"""The work that the engine is spared."""

import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from .data import Bench, all_but, panel_view, query, whole_days
from .figures import Figure, in_turn, ms, timed
from .wire import Http, Json, Reply, post, require

POLL_SECONDS = 10
CACHE_OFF = {"enabled": False}
# What follows a request's id in the tag of its own statements, and of those that ask what a table holds.
OWN, SURVEY = "", ":survey"
PANELS = 20


def logged(bench: Bench, figure: str, replies: list[Reply], suffixes: tuple[str, ...] = (OWN, SURVEY)) -> int:
    """A figure of the replies' statements, from ClickHouse's own log."""
    ids = ", ".join(f"'{reply.header('x-request-id')}{suffix}'" for reply in replies for suffix in suffixes)
    bench.clickhouse.query("SYSTEM FLUSH LOGS")
    return bench.number(f"SELECT {figure} FROM system.query_log WHERE type != 'QueryStart' AND log_comment IN ({ids})")


def polling(bench: Bench) -> Iterator[Figure]:
    """The caches start empty, and rows arrive before each poll."""
    request = query("cdn", "now-24h", "now", granularity="5m")
    request["interval"]["snap"] = True
    caches: list[Json] = [CACHE_OFF, {}, {"refresh": "15s"}]
    polls: list[list[Reply]] = []
    bench.catch_up()
    with ExitStack() as stack:
        proxies = [stack.enter_context(bench.serving(cache=cache)) for cache in caches]
        began = time.monotonic()
        for second in range(0, 10 * 60, POLL_SECONDS):
            time.sleep(max(0, began + second - time.monotonic()))
            bench.write_live(int(time.time()))
            polls.append([proxy.ask(request) for proxy in proxies])
            uncached, cached = polls[-1][:2]
            # A granule may have ended between the two.
            if cached.json()["meta"] == uncached.json()["meta"]:
                require(cached.rows() == uncached.rows(), "the cached answer differs")
    theirs = logged(bench, "sum(read_rows)", [poll[0] for poll in polls], (OWN,))
    for work, side in ("The last 24 hours by 5 minutes, every 10 s for ten minutes", 1), ("With `refresh: 15s`", 2):
        ours = logged(bench, "sum(read_rows)", [poll[side] for poll in polls])
        first = logged(bench, "sum(read_rows)", [polls[0][side]])
        sides = f"{ours:,} rows read, {first:,} of them by the first poll; cache off {theirs:,}"
        yield Figure(work, sides, f"{theirs / ours:.1f}× fewer", "55× fewer", theirs >= 55 * ours)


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
    statements = logged(bench, "count()", replies, (OWN,))
    waited = sum(reply.header("x-cache") == "miss" for reply in replies)
    yield Figure(
        f"{len(replies):,} identical requests at once",
        f"{waited:,} came before the answer",
        f"{statements} statement{'s' * (statements != 1)}",
        "1 statement",
        statements == 1,
    )


def dashboard(bench: Bench) -> Iterator[Figure]:
    """The panels are sent at once, and then one after another, each time with a filter that is new."""

    def panels(status: int) -> list[bytes]:
        request = query("panels", *whole_days(2), granularity="1h", where=all_but(status))
        return [post("/v1/query", request | {"metrics": [f"panel_{number}"]}) for number in range(PANELS)]

    at_once: list[list[Reply]] = []
    in_a_row: list[list[Reply]] = []
    with bench.serving([panel_view(PANELS)]) as proxy:
        connections = [Http(proxy.port) for _ in range(PANELS)]
        connections[0].ask(panels(999)[0])
        for status in range(1000, 1010, 2):
            for connection, request in zip(connections, panels(status)):
                connection.socket.sendall(request)
            at_once.append([connection.receive() for connection in connections])
            in_a_row.append([connections[0].ask(request) for request in panels(status + 1)])
            require([it.rows() for it in at_once[-1]] == [it.rows() for it in in_a_row[-1]], "the panels differ")
    statements = max(logged(bench, "count()", replies) for replies in at_once)
    work = "sum(ProfileEvents['UserTimeMicroseconds'] + ProfileEvents['SystemTimeMicroseconds'])"
    ours, theirs = (median(logged(bench, work, replies) for replies in side) / 1e6 for side in (at_once, in_a_row))
    yield Figure(
        f"{PANELS} panels that differ in their metric, at once",
        f"{ms(ours)} of the engine's time; one by one {ms(theirs)}",
        f"{statements} statements, {ours / theirs:.2f}×",
        "at most 3, and 0.33×",
        statements <= 3 and 3 * ours <= theirs,
    )


def survey(bench: Bench) -> Iterator[Figure]:
    """What it takes to find out which time the 5-minute table holds, and that a second request adds nothing."""
    bench.catch_up()
    first, second = (query("fine", "now-30d/d", "now", where=all_but(status)) for status in (998, 999))
    with bench.serving() as proxy:
        cold, warm = [proxy.ask(first)], [proxy.ask(second)]
    statements, rows, milliseconds = (
        logged(bench, figure, cold, (SURVEY,)) for figure in ("count()", "sum(read_rows)", "sum(query_duration_ms)")
    )
    own_rows, again = logged(bench, "sum(read_rows)", cold, (OWN,)), logged(bench, "count()", warm, (SURVEY,))
    yield Figure(
        "Finding which of 30 days a table has rows on",
        f"{statements} statements, {milliseconds} ms, {rows:,} rows; the query {own_rows:,}",
        f"{rows / own_rows:.1%} of the rows; {again} statements when warm",
        "no scan; none when warm",
        20 * rows <= own_rows and again == 0,
    )
