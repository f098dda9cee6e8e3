"""Trino and PrestoDB."""

import base64
import hmac
import json
import urllib.request
from typing import ClassVar

import clients
from clients.base import HTTP

from ..data import TABLES, Row
from ..oracle import Json
from .base import ENDLESS, PARTITIONED, SCHEMA, Column, Server

SECURE_PORT_OFFSET = 400
ROW_END, FIELD_END, NULL = "\x1e", "\x1f", "\x1d"  # control characters that the data lacks
ROWS_AT_ONCE = 2_000  # a statement may have a million characters


class Presto(Server):
    name = "presto"
    types: ClassVar = {
        "id": ["bigint"],
        "instant": ["timestamp with time zone", "timestamp"],
        "seconds": ["bigint", "integer"],
        "millis": ["bigint"],
        "clock": ["timestamp"],
        "day_date": ["date"],
        "hour_text": ["varchar", "char(10)"],
        "second_text": ["varchar(30)"],
        "part_day": ["varchar"],
        "part_hour": ["varchar(2)"],
        "note": ["varchar"],
        "tier": ["varchar", "varchar(4)", "char(6)"],
        "site": ["varchar"],
        "status": ["integer", "tinyint", "decimal(20, 0)"],
        "ratio": ["real", "double", "decimal(9, 2)"],
        "serial_number": ["bigint"],
        "amount": ["integer"],
        "speed": ["double"],
    }
    type_with_nan = "double"
    percentiles = "approx_percentile(id, $PERCENTILE)"
    endless = "SELECT CAST(rand() * a.id + b.id + c.id AS bigint) AS seconds FROM events a, events b, events c"
    by_time: ClassVar[list[Json]] = []
    by_site: ClassVar[list[str]] = []
    sample_stride = 7

    def source(self, schema: str = SCHEMA) -> Json:
        return {"engine": self.name, "url": f"http://{self.address}", "catalog": "memory", "schema": schema}

    def secure_source(self) -> Json:
        port = clients.DEFAULT_PORTS[self.name] + SECURE_PORT_OFFSET
        url = f"jdbc:{self.name}://127.0.0.1:{port}/memory/{SCHEMA}?SSL=true"
        return {"engine": self.name, "url": url, "ca": str(self.folder / "ca.pem")}

    def login(self, password: str) -> Json:
        return self.secure_source() | {"user": "reader", "password": password}

    def spelt(self, row: Row, column: Column) -> str | None:
        text = super().spelt(row, column)
        return f"{text} UTC" if column.type.endswith("zone") else text

    def load(self) -> None:
        self.run(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
        for table in TABLES:
            self.fill(f"{SCHEMA}.{table}", TABLES[table], self.columns(table))

    def fill(self, table: str, rows: list[Row], columns: list[Column], options: str = "") -> None:
        """Sends rows as one text for the engine to split, since a long VALUES list is slow to plan."""
        self.run(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} ({self.definitions(columns)}) {options}")
        values = ", ".join(
            f"CAST(NULLIF(fields[{place}], '{NULL}') AS {column.type})"
            + " AT TIME ZONE 'Asia/Tokyo'" * column.type.endswith("zone")
            for place, column in enumerate(columns, 1)
        )
        for first in range(0, len(rows), ROWS_AT_ONCE):
            lines = ((self.spelt(row, column) for column in columns) for row in rows[first : first + ROWS_AT_ONCE])
            text = ROW_END.join(FIELD_END.join(NULL if it is None else it for it in line) for line in lines)
            batch = "(VALUES '{}') AS batch (text)".format(text.replace("'", "''"))
            self.run(
                f"INSERT INTO {table} SELECT {values} FROM (SELECT split(line, '{FIELD_END}') AS fields "
                f"FROM {batch} CROSS JOIN UNNEST(split(text, '{ROW_END}')) AS lines (line))"
            )

    def queries(self, words: str, state: str) -> list[Json]:
        """The coordinator's own list, which costs no query."""
        url = f"http://{self.address}/v1/query?state={state}"
        request = urllib.request.Request(url, headers={"X-Trino-User": "metricgate"})
        with HTTP.open(request) as reply:
            return [query for query in json.load(reply) if words in query["query"]]

    def is_running_endless(self) -> bool:
        return bool(self.queries(ENDLESS, "RUNNING"))

    def has_logged(self, request_id: str) -> bool:
        return bool(self.queries(request_id, "FINISHED"))

    def rows_read(self, request_id: str, sql: str) -> int:
        return sum(query["queryStats"]["rawInputPositions"] for query in self.queries(request_id, "FINISHED"))


class Trino(Presto):
    name = "trino"
    types: ClassVar = Presto.types | {
        "instant": ["timestamp(9) with time zone", "timestamp(3) with time zone", "timestamp(9)"]
    }
    by_time: ClassVar = [{"from": f"hive.{SCHEMA}.visits", "time": PARTITIONED}]
    by_site: ClassVar = [f"hive.{SCHEMA}.visits_by_site"]

    def variations(self) -> dict[str, Json]:
        def encoded(part: bytes) -> bytes:
            return base64.urlsafe_b64encode(part).rstrip(b"=")

        claims = encoded(b'{"alg":"HS256"}') + b"." + encoded(b'{"sub":"reader"}')
        signature = hmac.digest(base64.b64decode((self.folder / "token.key").read_bytes()), claims, "sha256")
        return {"with a token": self.secure_source() | {"token": (claims + b"." + encoded(signature)).decode()}}

    def load(self) -> None:
        super().load()
        columns = [Column("instant", "instant", "timestamp(3)"), *self.columns("visits")[1:]]
        self.fill(f"{SCHEMA}.visits", TABLES["visits"], columns)
        self.run(f"CREATE SCHEMA IF NOT EXISTS hive.{SCHEMA}")
        for table, other, partition in (("visits", "site", "part_day"), ("visits_by_site", "part_day", "site")):
            # Text files have no statistics by which rows could be skipped.
            self.run(
                f"DROP TABLE IF EXISTS hive.{SCHEMA}.{table}",
                f"CREATE TABLE hive.{SCHEMA}.{table} WITH (format = 'TEXTFILE', partitioned_by = ARRAY['{partition}']) "
                f"AS SELECT instant, {other}, {partition} FROM {SCHEMA}.visits",
            )
