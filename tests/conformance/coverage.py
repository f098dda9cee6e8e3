"""Tables are asked where they have rows, so that a failed load is a warning or is read from another table."""

from collections.abc import Iterator

from . import oracle
from .answers import require_rows
from .cases import query
from .data import TABLES
from .engines import Engine, Server
from .engines.base import INSTANT
from .oracle import Json
from .proxy import require, serving
from .views import COUNT, topic


def midnight(day: str) -> str:
    return f"2021-{day}T00:00:00-04:00"


def tables(engine: Engine) -> Iterator[Json]:
    """The visits, which have rows from 1 to 10 June, in each of the engine's layouts whose days are the view's."""
    indexed = engine.by_time if isinstance(engine, Server) else []
    for table in indexed or [{"from": "visits", "time": INSTANT}]:
        if "timezone" not in table["time"]:
            yield table | {"sparse": False}


def without_5_june(engine: Engine, table: Json) -> Json:
    day = "day_date" if engine.name == "clickhouse" else "part_day"
    return table | {"from": f"(SELECT * FROM {table['from']} WHERE {day} <> '2021-06-05') loaded"}


def missing_days_are_named(engine: Engine) -> None:
    request = query((midnight("05-29"), midnight("06-14")), metrics=["events"])
    for table in tables(engine):
        with serving({"main": engine.source()}, [topic("events", without_5_june(engine, table), COUNT)]) as proxy:
            reply = proxy.post(request)
        require(reply.status == 200, str(reply))
        require(reply.body["rows"] == [{"events": len(TABLES["visits"]) * 9 // 10}], str(reply))
        named = [(warning["start"], warning["end"]) for warning in reply.body["meta"]["warnings"]]
        after_newest_row = midnight("06-11") if table.get("granularity") == "1d" else "2021-06-10T23:58:31-04:00"
        wanted = [
            (midnight("05-29"), midnight("06-01")),
            (midnight("06-05"), midnight("06-06")),
            (after_newest_row, midnight("06-14")),
        ]
        require(named == wanted, f"{table}: warned of {named}")


def a_missing_day_is_read_from_another_table(engine: Engine) -> None:
    whole = next(tables(engine))
    view = topic("events", whole, COUNT)
    view["tables"]["preferred"] = without_5_june(engine, view["tables"]["only"]) | {"priority": 1}
    request = query((midnight("06-02"), midnight("06-09")), metrics=["events"], granularity="1d")
    with serving({"main": engine.source()}, [view]) as proxy:
        reply = proxy.post(request)
    require_rows(reply.rows(), oracle.answer(TABLES["visits"], "instant", request))
    filled = [(read["start"], read["end"]) for read in reply.body["meta"]["tables"] if read["table"] == "only"]
    require(filled == [(midnight("06-05"), midnight("06-06"))], f"the other table served {filled}")
