"""One topic from ClickHouse, MySQL and Trino at once gives what one raw table gives."""

from . import oracle
from .answers import require_rows
from .cases import BOTH_YEARS, order, query, test
from .data import TABLES, ZONE
from .engines import ENGINES
from .engines.base import INSTANT
from .oracle import Json
from .proxy import require, serving

SOURCES = ["clickhouse", "mysql", "trino"]
RAW = {"events": "count(*)", "amount": "sum(amount)", "peak": "max(ratio)", "mean_speed": "avg(speed)"}
ROLLED_UP = {"events": "sum(n)", "amount": "sum(total)", "peak": "max(top)", "mean_speed": "sum(speeds) / sum(timed)"}
ROLLUP = "count(*) AS n, sum(amount) AS total, max(ratio) AS top, sum(speed) AS speeds, count(speed) AS timed"
# MySQL's own GROUP BY would fold `a` and `A` together.
EXACT_NOTE = "note COLLATE utf8mb4_0900_bin"

PLAIN = [
    query(metrics=list(RAW)[:3]),
    query(metrics=list(RAW)[:3], granularity="1y", groups=["note"]),
    query(metrics=list(RAW), granularity="1d", groups=["status"], where=test("regex", "note", "^a")),
    query(
        metrics=["amount"], groups=["note"], having=test("gt", "events", 30), orders=order("amount", "desc"), limit=7
    ),
]
ANALYSED = [
    query(metrics=["amount_per_event"], granularity="1q", groups=["note"], top={"n": 3, "by": "amount", "other": True}),
    query(metrics=["events", "peak"], granularity="1w", window={"rolling": 4}, totals=True),
    query(("2021-01-01T00:00-05:00", BOTH_YEARS[1]), granularity="1M", groups=["status"], compare="1y", fill="zero"),
]


def view(name: str, tables: dict[str, Json]) -> Json:
    metrics = {
        "events": {"type": "integer", "merge": "sum"},
        "amount": {"type": "integer", "merge": "sum"},
        "peak": {"merge": "max"},
        "mean_speed": {},
        "amount_per_event": {"formula": "amount / events"},
    }
    dimensions = {"note": {}, "status": {"type": "integer"}}
    tables = {name: table | {"dimensions": list(dimensions), "sparse": True} for name, table in tables.items()}
    return {"topic": name, "timezone": ZONE, "dimensions": dimensions, "metrics": metrics, "tables": tables}


def one_topic_from_three_engines() -> None:
    """Each table has all the rows, so a stretch that two of them served would be counted twice."""
    raw: Json = {"source": "clickhouse", "from": "events", "time": INSTANT, "granularity": "1s", "metrics": RAW}
    hourly = {
        "source": "mysql",
        "from": f"(SELECT seconds DIV 3600 * 3600 AS hour, {EXACT_NOTE} AS note, status, {ROLLUP} "
        "FROM events GROUP BY 1, 2, 3) hourly",
        "time": {"column": "hour", "type": "epoch_seconds"},
        "granularity": "1h",
        "since": "2020-12-01",
        "until": "2021-11-07",
        "metrics": ROLLED_UP,
    }
    daily = {
        "source": "trino",
        "from": f"(SELECT day_date, note, status, {ROLLUP} FROM events GROUP BY 1, 2, 3) daily",
        "time": {"column": "day_date", "type": "date"},
        "granularity": "1d",
        "until": "2021-01-01",
        "metrics": ROLLED_UP,
    }
    tiers: dict[str, Json] = {"raw": raw | {"since": "2021-11-01"}, "hourly": hourly, "daily": daily}
    views = [view("tiered", tiers), view("events", {"raw": raw})]
    with serving({name: ENGINES[name].source() for name in SOURCES}, views) as proxy:
        for request in PLAIN + ANALYSED:
            tiered, single = proxy.post(request | {"topic": "tiered"}), proxy.post(request)
            require_rows(tiered.rows(), single.rows())
            require(tiered.body.get("totals") == single.body.get("totals"), f"the totals differ for {request}")
            used = sorted({table["source"] for table in tiered.body["meta"]["tables"]})
            require(used == SOURCES, f"only {used} served {request}")
            if request in PLAIN:
                require_rows(tiered.rows(), oracle.answer(TABLES["events"], "instant", request))
