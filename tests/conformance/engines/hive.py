"""Hive."""

import json
import os
import tempfile
from pathlib import Path
from typing import ClassVar

from ..data import TABLES, Row
from ..oracle import Json
from .base import PARTITIONED, SCHEMA, Column, Server

TEXT_FILE = r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\'"
PARTITIONS = {"visits": "part_day", "visits_by_site": "site"}


class Hive(Server):
    name = "hive"
    types: ClassVar = {
        "id": ["BIGINT"],
        "instant": ["TIMESTAMP"],
        "seconds": ["BIGINT", "INT"],
        "millis": ["BIGINT"],
        "clock": ["TIMESTAMP"],
        "day_date": ["DATE"],
        "hour_text": ["STRING", "INT"],
        "second_text": ["VARCHAR(30)"],
        "part_day": ["STRING"],
        "part_hour": ["INT"],
        "note": ["STRING"],
        "tier": ["STRING", "VARCHAR(4)", "CHAR(6)"],
        "site": ["STRING"],
        "status": ["INT", "TINYINT", "DECIMAL(20, 0)"],
        "ratio": ["FLOAT", "DOUBLE", "DECIMAL(9, 2)"],
        "serial_number": ["BIGINT"],
        "amount": ["INT"],
        "speed": ["DOUBLE"],
    }
    type_with_nan = "DOUBLE"
    percentiles = "percentile(id, $PERCENTILE)"
    # It sleeps, since a local MapReduce task outlives its cancelled statement and would keep a core busy.
    endless = "SELECT length(reflect('java.lang.Thread', 'sleep', id + 300000)) AS seconds FROM events"
    by_time: ClassVar = [{"from": "visits", "time": PARTITIONED}]
    by_site: ClassVar = ["visits_by_site"]
    sample_stride = 17

    def source(self, schema: str = SCHEMA) -> Json:
        return {"engine": "hive", "url": f"hive2://{self.address}/{schema}", "user": "metricgate"}

    def login(self, password: str) -> Json:
        return {"engine": "hive", "url": f"jdbc:hive2://{self.address}/{SCHEMA};user=reader", "password": password}

    def load(self) -> None:
        """The tables are files on this machine, which takes no MapReduce job."""
        statements = [f"DROP DATABASE IF EXISTS {SCHEMA} CASCADE", f"CREATE DATABASE {SCHEMA}", f"USE {SCHEMA}"]
        with tempfile.TemporaryDirectory() as folder:

            def fill(target: str, rows: list[Row], columns: list[Column]) -> None:
                file = Path(folder, f"{len(statements)}.tsv")
                file.write_text(self.tab_separated(rows, columns), encoding="utf-8")
                statements.append(f"LOAD DATA LOCAL INPATH '{file}' INTO TABLE {target}")

            for table in ("events", "history"):
                layout = f"{TEXT_FILE} TBLPROPERTIES ('serialization.escape.crlf' = 'true')"
                statements.append(f"CREATE TABLE {table} ({self.definitions(self.columns(table))}) {layout}")
                fill(table, TABLES[table], self.columns(table))
            for table, key in PARTITIONS.items():
                columns = [column for column in self.columns("visits") if column.name != key]
                layout = f"PARTITIONED BY ({key} STRING) {TEXT_FILE}"
                statements.append(f"CREATE TABLE {table} ({self.definitions(columns)}) {layout}")
                for value in {row[key] for row in TABLES["visits"]}:
                    rows = [row for row in TABLES["visits"] if row[key] == value]
                    fill(f"{table} PARTITION ({key} = '{value}')", rows, columns)
            self.run(*statements)

    def is_running_endless(self) -> bool:
        """The server keeps a log file for each operation, until it is closed. It does not hold the statement."""
        return any(files for _, _, files in os.walk(self.folder / "operation-logs"))

    def has_logged(self, request_id: str) -> bool:
        return request_id.encode() in (self.folder / "log").read_bytes()

    def rows_read(self, request_id: str, sql: str) -> int:
        """The rows of the partitions in its plan."""
        plan = json.loads(self.run(f"USE {SCHEMA}", f"EXPLAIN DEPENDENCY {sql}")[0][0])
        read = [partition["partitionName"].rsplit("@")[-1].split("=") for partition in plan["input_partitions"]]
        return sum(row[key] == value for key, value in read for row in TABLES["visits"])
