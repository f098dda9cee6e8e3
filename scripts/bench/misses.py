"""Answers that are not cached, beside the same statement sent straight to the engine."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from clients import DEFAULT_PORTS

from .data import DAY, GRANULE, Bench, all_but, query, whole_days
from .figures import Figure, in_turn, mb, ms, timed
from .proxy import Proxy
from .wire import Http, Json, UndecodedMySql, post, require

PLACEHOLDER = 987_654
STATUSES = itertools.count(1000)


def anew(text: str) -> str:
    return text.replace(str(PLACEHOLDER), str(next(STATUSES)))


def through(proxy: Proxy, request: Json) -> Callable[[], float]:
    connection, text = Http(proxy.port), json.dumps(request)

    def miss() -> float:
        message, began = post("/v1/query", anew(text)), time.perf_counter()
        reply = connection.ask(message, keep=False)
        seconds = time.perf_counter() - began
        require(reply.header("x-cache") == "miss", "the answer was cached")
        return seconds

    return miss


def to_clickhouse(bench: Bench, sql: str, rows: int) -> Callable[[], float]:
    connection = Http(DEFAULT_PORTS["clickhouse"])

    def straight() -> float:
        message, began = post(f"/?database={bench.database}&default_format=JSON", anew(sql)), time.perf_counter()
        reply = connection.ask(message, keep=False)
        seconds = time.perf_counter() - began
        require(f'"rows": {rows},'.encode() in reply.body, f"ClickHouse did not send {rows} rows")
        return seconds

    return straight


def to_mysql(bench: Bench, sql: str, rows: int) -> Callable[[], float]:
    connection = UndecodedMySql(DEFAULT_PORTS["mysql"])
    connection.query(f"USE {bench.database}")
    connection.query("SET time_zone = '+00:00'")
    require(len(connection.query(sql)) == rows, f"MySQL did not send {rows} rows")
    return lambda: timed(partial(connection.ask, anew(sql)))


def small(bench: Bench) -> Iterator[Figure]:
    with bench.serving() as proxy:
        engines = ("ClickHouse", "days", to_clickhouse, 1.03), ("MySQL", "mart", to_mysql, 1.3)
        for engine, topic, straight, target in engines:
            request = query(topic, *whole_days(31), granularity="1d", where=all_but(PLACEHOLDER))
            rows = len(proxy.ask(request).rows())
            ours, theirs = in_turn(1000, through(proxy, request), straight(bench, proxy.sql(request), rows))
            yield Figure(
                f"A miss of {rows} rows, {engine}",
                f"{ms(ours)}; straight {ms(theirs)}",
                f"{ours / theirs:.2f}×, {(ours - theirs) * 1000:+.2f} ms",
                f"at most {target}×",
                ours <= target * theirs,
            )


def large(bench: Bench) -> Iterator[Figure]:
    start, rows = whole_days(31)[0] + DAY, 1_000_000 * bench.scale
    shape = {"granularity": "5m", "groups": ["domain", "province", "isp"], "where": all_but(PLACEHOLDER)}
    request = query("cdn", start, start + 500 * GRANULE, **shape)
    with bench.serving() as proxy:
        answer = proxy.ask(request)
        size, peak = answer.size, proxy.memory("VmHWM")
        require(answer.body.count(b'{"timeBucket"') == rows, f"the answer has not {rows} rows")
        del answer
        ours, theirs = in_turn(7, through(proxy, request), to_clickhouse(bench, proxy.sql(request), rows))
    work = f"A miss of {rows:,} rows as JSON"
    yield Figure(
        work, f"{ms(ours)}; straight {ms(theirs)}", f"{ours / theirs:.2f}×", "at most 1.2×", ours <= 1.2 * theirs
    )
    yield Figure(
        "Its peak memory", f"{mb(peak)}; the answer {mb(size)}", f"{peak / size:.2f}×", "under 3×", peak < 3 * size
    )
