"""Shows, by an engine's own counters or plan, that bucketing and exact text do not cost the index."""

from collections.abc import Iterator
from typing import Any

from . import oracle
from .answers import require_rows
from .cases import query, test
from .data import TABLES
from .engines import Server
from .oracle import Json
from .proxy import require, serving
from .views import COUNT, topic

ONE_DAY = ("2021-06-03T00:00-04:00", "2021-06-04T00:00-04:00")
# An index finds blocks of rows, so it reads a few beyond each end.
SLACK = 1.25


def requests(server: Server) -> Iterator[tuple[str, Json, Json]]:
    """A name, a table and a request that needs a tenth of its rows."""
    for table in server.by_time:
        name = f"one day of {table['from']}, as {table['time']['type']}"
        yield name, table, query(ONE_DAY, metrics=["events"], granularity="1d")
    for name in server.by_site:
        where = test("eq", "site", "site 3")
        yield f"one site of {name}", {"from": name}, query(metrics=["events"], granularity="1d", where=where)


def reads_only_what_it_needs(server: Server, table: Json, request: Json) -> str:
    view = topic("events", table, COUNT, {"site": ("string", "site")})
    with serving({"main": server.source()}, [view]) as proxy:
        reply, wanted = proxy.post(request), oracle.answer(TABLES["visits"], "instant", request)
        require_rows(reply.rows(), wanted)
        (sql,) = statements(proxy.post(request, "explain").body["steps"])
    read, needed = server.rows_read(reply.request_id, sql), sum(count for _, count in wanted)
    summary = f"read {read} of {len(TABLES['visits'])} rows, for {needed}"
    require(needed <= read <= needed * SLACK, summary)
    return summary


def statements(plan: Any) -> list[str]:
    if isinstance(plan, dict):
        return [plan["sql"]] if "sql" in plan else statements(list(plan.values()))
    return [sql for part in plan for sql in statements(part)] if isinstance(plan, list) else []
