"""The tables and their views. Each row follows from its number, so a later run only adds the time that has passed."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import clients
from clients.base import HOST

from .proxy import Proxy, serving
from .wire import Json

GRANULE, HOUR, DAY = 300, 3600, 86_400
DAYS = 32
PROVINCES, ISPS, STATUSES = 10, 4, 3
KEYS = "domain, province, isp, status"
SUMS = {"requests": "sum(requests)", "errors": "sum(errors)", "bytes": "sum(bytes)"}
URL_DAY = 1_700_006_400  # a midnight in UTC


def table(name: str, granularity: str, dimensions: list[str], metrics: Json, **more: object) -> Json:
    place = {"source": "clickhouse", "from": name, "time": {"column": "time", "type": "instant"}}
    return place | {"granularity": granularity, "dimensions": dimensions, "metrics": metrics} | more


def view(topic: str, dimensions: Json, tables: Json) -> Json:
    metrics = {name: {"type": "integer", "merge": "sum"} for table in tables.values() for name in table["metrics"]}
    return {"topic": topic, "dimensions": dimensions, "metrics": metrics, "tables": tables}


def cdn_view(topic: str, *granularities: str, source: str = "clickhouse") -> Json:
    dimensions: Json = {"domain": {}, "province": {}, "isp": {}, "status": {"type": "integer"}}
    tables = {
        f"cdn_{step}": table(f"cdn_{step}", step, [*dimensions], SUMS, source=source, delay=0 if step == "5m" else "5m")
        for step in granularities
    }
    return view(topic, dimensions, tables)


def panel_view(panels: int) -> Json:
    """A metric for each panel of a dashboard, as they are made from a few columns."""
    forms = ["sum({})", "sumIf({}, status = 200)", "sumIf({}, status = 404)", "sumIf({}, status = 502)"]
    forms += ["countIf({} > 0)", "sumIf({}, isp = 'isp-0')", "sumIf({}, province = 'province-0')"]
    aggregates = [form.format(column) for form in forms for column in SUMS][:panels]
    metrics = {f"panel_{number}": aggregate for number, aggregate in enumerate(aggregates)}
    dimensions: Json = {"status": {"type": "integer"}}
    return view("panels", dimensions, {"cdn_5m": table("cdn_5m", "5m", [*dimensions], metrics)})


def url_view() -> Json:
    """`requests` must be merged from two tables. `bytes` is in a third, and must be joined to it."""
    dimensions: Json = {"url": {}, "site": {"type": "integer"}}
    requests, midnight = {"requests": SUMS["requests"]}, URL_DAY + DAY
    tables = {
        "daily": table("urls", "1d", [*dimensions], requests, until=midnight),
        "hourly": table("urls", "1h", [*dimensions], requests, since=midnight),
        "traffic": table("urls", "1d", [*dimensions], {"bytes": SUMS["bytes"]}, until=midnight),
    }
    return view("urls", dimensions, tables)


@dataclass(frozen=True)
class Bench:
    binary: Path
    scale: int

    @property
    def database(self) -> str:
        return f"metricgate_bench_{self.scale}"

    @property
    def domains(self) -> int:
        return 50 * self.scale

    @cached_property
    def clickhouse(self) -> clients.Client:
        return clients.connect("clickhouse")

    def number(self, sql: str) -> int:
        return int(self.clickhouse.query(sql)[0][0])

    def serving(self, views: list[Json] | None = None, **settings: object) -> AbstractContextManager[Proxy]:
        """Every setting has its default, but for the limits that a larger scale would pass."""
        urls = {"clickhouse": f"http://{HOST}:", "mysql": f"mysql://root@{HOST}:"}
        sources = {
            engine: {"engine": engine, "url": f"{url}{clients.DEFAULT_PORTS[engine]}", "database": self.database}
            for engine, url in urls.items()
        }
        config: Json = {"sources": sources} | settings
        if self.scale > 1:
            counts = {"rows": 1_000_000, "fetched_rows": 10_000_000, "filter_values": 50_000}
            sizes = {"body": f"{self.scale}MiB", "memory": f"{2 * self.scale}GB", "timeout": "5m"}
            config["limits"] = sizes | {name: self.scale * count for name, count in counts.items()}
        usual = [cdn_view("cdn", "5m", "1h", "1d"), cdn_view("fine", "5m"), cdn_view("mart", "1d", source="mysql")]
        return serving(self.binary, config, views or [*usual, cdn_view("days", "1d"), url_view()])

    def prepare(self) -> int:
        """Returns the number of rows in the 5-minute table."""
        self.clickhouse.query(f"CREATE DATABASE IF NOT EXISTS {self.database}")
        for step in "5m", "1h", "1d":
            self.clickhouse.query(f"""
                CREATE TABLE IF NOT EXISTS {self.database}.cdn_{step} (
                    time DateTime('UTC'), domain LowCardinality(String), province LowCardinality(String),
                    isp LowCardinality(String), status UInt16, requests UInt32, errors UInt32, bytes UInt64
                ) ENGINE = MergeTree PARTITION BY toMonday(time) ORDER BY time""")
        self.catch_up()
        self.fill_urls()
        self.fill_mysql()
        return self.number(f"SELECT count() FROM {self.database}.cdn_5m")

    def catch_up(self) -> None:
        now = int(time.time())
        self.write_live(now)
        self.roll_up("cdn_5m", "cdn_1h", HOUR, now)
        self.roll_up("cdn_1h", "cdn_1d", DAY, now)

    def write_live(self, now: int) -> None:
        """A granule's rows arrive evenly while it runs."""
        per_granule = self.domains * PROVINCES * ISPS * STATUSES
        ((have, first),) = self.clickhouse.query(f"SELECT count(), toUInt32(min(time)) FROM {self.database}.cdn_5m")
        first = first or now - now % DAY - DAYS * DAY
        due, at_once = (now - first) * per_granule // GRANULE, 10_000_000

        def name(pattern: str, count: int, every: int) -> str:
            names = ", ".join(f"'{pattern.format(place)}'" for place in range(count))
            return f"[{names}][intDiv(number, {every}) % {count} + 1]"

        for start in range(int(have), due, at_once):
            self.clickhouse.query(f"""
                INSERT INTO {self.database}.cdn_5m
                SELECT {first} + intDiv(number, {per_granule}) * {GRANULE},
                    {name("www.site-{}.example", self.domains, PROVINCES * ISPS * STATUSES)},
                    {name("province-{}", PROVINCES, ISPS * STATUSES)}, {name("isp-{}", ISPS, STATUSES)},
                    [200, 404, 502][number % 3 + 1] AS status, intHash32(number) % 1000 + 1 AS requests,
                    if(status = 502, requests, 0), requests * (intHash64(number) % 50000)
                FROM numbers({start}, {min(at_once, due - start)})
                SETTINGS max_threads = 1, max_insert_threads = 1, async_insert = 0""")

    def roll_up(self, fine: str, coarse: str, step: int, now: int) -> None:
        fine, coarse = f"{self.database}.{fine}", f"{self.database}.{coarse}"
        first = self.number(f"SELECT toUInt32(min(time)) FROM {fine}")
        end = now - now % step
        for start in range(max(first, self.number(f"SELECT toUInt32(max(time)) FROM {coarse}") + step), end, 12 * step):
            self.clickhouse.query(f"""
                INSERT INTO {coarse}
                SELECT intDiv(toUInt32(time), {step}) * {step} AS bucket, {KEYS}, {", ".join(SUMS.values())}
                FROM {fine} WHERE time >= {start} AND time < {min(end, start + 12 * step)}
                GROUP BY bucket, {KEYS} ORDER BY bucket, {KEYS}""")

    def fill_urls(self) -> None:
        """Each of ten sites has a tenth of the URLs, on each of two days."""
        urls = 1_000_000 * self.scale
        self.clickhouse.query(f"""
            CREATE TABLE IF NOT EXISTS {self.database}.urls ENGINE = MergeTree ORDER BY (time, site) AS
            SELECT toDateTime({URL_DAY} + intDiv(number, {urls}) * {DAY}, 'UTC') AS time, number % 10 AS site,
                '/video/' || hex(intHash64(number % {urls})) AS url, intHash32(number) % 1000 AS requests,
                intHash32(number + 1) AS bytes
            FROM numbers({2 * urls})""")

    def fill_mysql(self) -> None:
        """One domain of the daily table, so that the engine's own time is short and the proxy's shows."""
        rows = self.clickhouse.query(
            f"SELECT toString(time), {KEYS}, requests, errors, bytes FROM {self.database}.cdn_1d "
            "WHERE domain = 'www.site-0.example' AND province = 'province-0'"
        )
        mysql = clients.connect("mysql")
        mysql.query(f"CREATE DATABASE IF NOT EXISTS {self.database}")
        mysql.query(f"""
            CREATE TABLE IF NOT EXISTS {self.database}.cdn_1d (
                time TIMESTAMP, domain VARCHAR(64), province VARCHAR(32), isp VARCHAR(32), status INT,
                requests BIGINT, errors BIGINT, bytes BIGINT, PRIMARY KEY (time, {KEYS}))""")
        mysql.query("SET time_zone = '+00:00'")
        mysql.query(f"REPLACE INTO {self.database}.cdn_1d VALUES {', '.join(str(tuple(row)) for row in rows)}")


def query(topic: str, start: int | str, until: int | str, **more: object) -> Json:
    interval = {"start": start, "until": until}
    return {"type": "query", "topic": topic, "interval": interval, "metrics": ["requests", "bytes"]} | more


def whole_days(count: int) -> tuple[int, int]:
    """They end at a midnight that every table has passed."""
    end = (int(time.time()) - HOUR) // DAY * DAY
    return end - count * DAY, end


def all_but(status: int) -> Json:
    """No row has this status, so the answer is the same, but no cache has it."""
    return {"operator": "ne", "name": "status", "value": status}
