"""Views kept in AnalysisQl's tables on MySQL give the right numbers, served live or imported."""

import contextlib
import json
import tempfile
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from clients.base import HOST, HTTP

from . import analysisql_tables as tables
from .analysisql_tables import FACTS, MYSQL, START, ZONE
from .answers import require_rows
from .cases import order, test
from .data import DAY, HOUR, Row, reading
from .engines import Server
from .engines.base import SCHEMA
from .first_view import metricgate
from .oracle import Json
from .proxy import Proxy, require, serving_folder, wait_until

ENGINES = ["clickhouse", "mysql", "presto"]
PASSWORDS = {f"{name}_PASSWORD": "secret" for name in ("METADATA", "CLICKHOUSE_1", "MYSQL_1")}
QUERY: Json = {
    "type": "query",
    "topic": "CDN服務質量",
    "interval": {"start": "2020-03-16 00:00:00", "end": "2020-03-17 23:59:59"},
    "metric": "hits",
}
DAILY = QUERY | {"granularity": {"data": 1, "unit": "d"}}
FILTERS: list[tuple[Json, Callable[[Row], bool]]] = [
    (test("eq", "isp", "O'Hare"), lambda fact: fact["isp"] == "O'Hare"),
    (test("eq", "status", "200"), lambda fact: fact["status"] == 200),
    (test("gt", "status", "200"), lambda fact: fact["status"] > 200),
    (test("le", "status", 200), lambda fact: fact["status"] <= 200),
    (test("gt", "isp", "5"), lambda fact: True),
    ({"operator": "in", "name": "status", "values": ["99", 404]}, lambda fact: fact["status"] in (99, 404)),
    (
        {"operator": "not", "filter": {"operator": "in", "name": "isp", "values": ["CHINA IN"]}},
        lambda fact: fact["isp"] != "CHINA IN",
    ),
    (
        {"operator": "or", "filters": [test("eq", "status", "99"), test("regex", "isp", "^中")]},
        lambda fact: fact["status"] in (99, 200),
    ),
]


def ask(proxy: Proxy, request: Json, form: str = "", key: str = "") -> Json:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    url = f"http://{HOST}:{proxy.port}/analysisql{form}"
    with HTTP.open(urllib.request.Request(url, json.dumps(request).encode(), headers)) as reply:
        body: Json = json.load(reply)
    return body


def rows(proxy: Proxy, request: Json, key: str = "") -> list[list[Any]]:
    body = ask(proxy, request, key=key)
    require(body["code"] == 200 and body["msg"] is None, f"{body} for {request}")
    return [list(row.values()) for row in body["rows"] or []]


def hits(step: int, groups: list[str], keeps: Callable[[Row], bool] = bool) -> list[list[Any]]:
    sums: dict[tuple[Any, ...], int] = defaultdict(int)
    for fact in filter(keeps, FACTS):
        if START <= fact["second"] < START + 2 * DAY:
            bucket = reading(fact["second"] - (fact["second"] - START) % step, ZONE)
            sums[(f"{bucket:%Y-%m-%d %H:%M:%S}", *(fact[group] for group in groups))] += fact["hits"]
    return [[*key, total] for key, total in sorted(sums.items())]


def require_answers(proxy: Proxy, server: Server) -> None:
    found = partial(rows, proxy)
    require_rows(found({"type": "getTopics"}), [["cdn", "CDN服務質量", "Edge: logs"]])
    require_rows(found(QUERY | {"type": "getDimentions"}), [["isp", "運營商", None], ["status", None, "HTTP's"]])
    for dimension, listed in {"isp": ["A", "a", "中國移動"], "status": ["200", "404"]}.items():
        request = {"type": "getDimentionValues", "topic": "cdn", "dimension": dimension}
        require_rows(found(request), [[value] for value in listed])

    require_rows(found(QUERY), hits(2 * DAY, []))
    require_rows(found(DAILY), hits(DAY, []))
    require_rows(found(QUERY | {"granularity": "2h", "groups": ["isp", "status"]}), hits(2 * HOUR, ["isp", "status"]))
    for where, keeps in FILTERS:
        require_rows(found(DAILY | {"where": where}), hits(DAY, [], keeps))
    require_rows(found(QUERY | {"metric": "mart_hits", "where": test("eq", "isp", 0)}), [])
    cut = {"groups": ["status"], "having": test("lt", "hits", "20000"), "orders": order("hits", "desc"), "limit": 1}
    require_rows(found(QUERY | cut), hits(2 * DAY, ["status"], lambda fact: fact["status"] == 200))
    several = {"metric": None, "metrics": ["hits", "mart_hits", "per_second", "mean"], "groups": ["status"]}
    wanted = [[day, status, total, total, 1 / HOUR, float(status)] for day, status, total in hits(DAY, ["status"])]
    require_rows(found(DAILY | several), wanted)

    typed: Json = {"metric": "mean", "groups": ["isp", "status"], "where": test("eq", "status", "404")}
    wanted = [["timeBucket", "long", START * 1000], ["isp", "string", "O'Hare"], ["status", "long", 404]]
    wanted.append(["mean", "double", 404.0])
    if "levels" in tables.templates(server.name):
        typed |= {"metric": None, "metrics": ["mean", "levels"]}
        wanted.append(["levels", "array(double)", [404.0] * 101])
    (row,) = ask(proxy, QUERY | typed, "?rows=typed")["rows"]
    require_rows([list(column.values()) for column in row["columns"]], wanted)


def require_reloads(proxy: Proxy) -> None:
    def aliases() -> list[str]:
        return [alias for _, alias, _ in rows(proxy, {"type": "getTopics"})]

    info, log = f"{SCHEMA}.aql_view_info", proxy.log.read_text
    require("broken" in log() and "must use" in log(), "the broken topic was not logged")
    MYSQL.run(f"UPDATE {info} SET avi_alias = 'Edge' WHERE avi_topic = 'cdn'")
    wait_until(lambda: aliases() == ["Edge"], "the edit is not served")
    MYSQL.run(f"RENAME TABLE {info} TO {info}_away")
    try:
        wait_until(lambda: "stay as they were" in log(), "the failed reload is not logged")
        require_rows(rows(proxy, DAILY | {"topic": "Edge"}), hits(DAY, []))
    finally:
        MYSQL.run(f"RENAME TABLE {info}_away TO {info}")
    MYSQL.run(f"UPDATE {info} SET avi_state = 0")
    wait_until(lambda: not aliases(), "a topic that is off is still served")
    require("secret" not in log(), "a password is in the log")


def require_restriction(folder: Path) -> None:
    """Templates that know nothing of callers still give each only its own rows."""
    key = {"name": "tenant", "key": "key-of-the-tenant", "attributes": {"carrier": ["china in"]}}
    additions = {
        "views/cdn.yaml": "restrict: { isp: carrier }",
        "metricgate.yaml": f"auth: {{ keys: [{json.dumps(key)}] }}",
    }
    for name, line in additions.items():
        with (folder / name).open("a") as file:
            print(line, file=file)
    with serving_folder(folder, PASSWORDS) as proxy:
        require(ask(proxy, DAILY)["code"] == 401, "no key was needed")
        require_rows(rows(proxy, DAILY, "key-of-the-tenant"), hits(DAY, [], lambda fact: fact["isp"] == "china in"))


@contextlib.contextmanager
def project() -> Iterator[Path]:
    source = MYSQL.login("${METADATA_PASSWORD}")
    config = {"sources": {"metadata": source}, "analysisql": {"source": "metadata", "reload": "1s", "timezone": ZONE}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "metricgate.yaml").write_text(json.dumps(config), encoding="utf-8")
        yield Path(folder)


def views_kept_in_mysql(server: Server) -> None:
    """MySQL must be up, and loaded."""
    tables.load(server)
    with project() as folder:
        checked = metricgate(folder, ["check", "--connect"], PASSWORDS, code=1)
        require("ok: cdn: hourly" in checked, "check did not go on past the broken topic")
        require("rows" in metricgate(folder, ["query", json.dumps(DAILY)], PASSWORDS), "query gave no rows")
        metricgate(folder, ["import", "analysisql"], PASSWORDS)
        imported = folder / "imported"
        metricgate(imported, ["check", "--connect"], PASSWORDS)
        written = "".join(file.read_text(encoding="utf-8") for file in imported.rglob("*.*"))
        require("${MYSQL_1_PASSWORD}" in written and "secret" not in written, "a password was written")
        with serving_folder(folder, PASSWORDS) as proxy:
            require_answers(proxy, server)
            require_reloads(proxy)
        with serving_folder(imported, PASSWORDS) as proxy:
            require_answers(proxy, server)
        require_restriction(imported)
