"""MySQL."""

from typing import ClassVar

from ..data import TABLES
from ..oracle import Json
from .base import ENDLESS, INSTANT, SCHEMA, Server

ODD_MODES = "ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE,PAD_CHAR_TO_FULL_LENGTH,NO_UNSIGNED_SUBTRACTION"


class MySql(Server):
    name = "mysql"
    types: ClassVar = {
        "id": ["INT"],
        "instant": ["DATETIME(6)", "TIMESTAMP(6)", "TIMESTAMP(0)"],
        "seconds": ["BIGINT", "INT UNSIGNED"],
        "millis": ["BIGINT", "BIGINT UNSIGNED"],
        "clock": ["DATETIME"],
        "day_date": ["DATE"],
        "hour_text": ["CHAR(10) CHARACTER SET ascii", "INT"],
        "second_text": ["VARCHAR(30)"],
        "part_day": ["DATE"],
        "part_hour": ["TINYINT"],
        "note": ["TEXT"],
        "tier": [
            "VARCHAR(9)",
            "CHAR(6) COLLATE utf8mb4_bin",
            "VARCHAR(9) COLLATE utf8mb3_general_ci",
            "VARCHAR(9) CHARACTER SET latin1",
            "VARCHAR(9) CHARACTER SET gbk",
            "VARBINARY(9)",
            "ENUM('gold', 'é', 'Gold', 'b') COLLATE utf8mb4_bin",
        ],
        "site": ["VARCHAR(9)"],
        "status": ["INT", "TINYINT UNSIGNED", "BIGINT UNSIGNED", "DECIMAL(20)"],
        "ratio": ["FLOAT", "DOUBLE", "DECIMAL(9, 2)"],
        "serial_number": ["BIGINT", "DECIMAL(30)"],
        "amount": ["INT"],
        "speed": ["DOUBLE"],
    }
    endless = "SELECT id + SLEEP(1) AS seconds FROM events LIMIT 1000"
    by_time: ClassVar = [{"from": "visits", "time": INSTANT}]
    by_site: ClassVar = ["visits_by_site"]

    def source(self, schema: str = SCHEMA) -> Json:
        return {"engine": "mysql", "url": f"mysql://root@{self.address}/{schema}"}

    def login(self, password: str) -> Json:
        url = f"jdbc:mysql://{self.address}/{SCHEMA}?user=reader&serverTimezone=Asia/Shanghai"
        return {"engine": "mysql", "url": url, "password": password}

    def variations(self) -> dict[str, Json]:
        return {"read-only, in an odd sql_mode": self.login("secret") | {"settings": {"sql_mode": ODD_MODES}}}

    def load(self) -> None:
        statements = [f"DROP DATABASE IF EXISTS {SCHEMA}", f"CREATE DATABASE {SCHEMA}", f"USE {SCHEMA}"]
        statements.append("SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'")
        for table, rows in TABLES.items():
            columns = self.columns(table)
            values = (f"({', '.join(literal(self.spelt(row, column)) for column in columns)})" for row in rows)
            indexes = "".join(f", INDEX ({column.name})" for column in columns if "TIME" in column.type)
            statements.append(f"CREATE TABLE {table} ({self.definitions(columns)}{indexes})")
            statements.append(f"INSERT INTO {table} VALUES {', '.join(values)}")
        self.run(
            *statements,
            "CREATE TABLE visits_by_site (INDEX (site)) SELECT * FROM visits",
            "ANALYZE TABLE visits, visits_by_site",
            "CREATE USER IF NOT EXISTS reader IDENTIFIED BY 'secret'",
            f"GRANT SELECT ON {SCHEMA}.* TO reader",
            "SET GLOBAL log_output = 'TABLE', GLOBAL long_query_time = 0, GLOBAL slow_query_log = ON",
            "TRUNCATE mysql.slow_log",
        )

    def is_running_endless(self) -> bool:
        others = "information_schema.processlist WHERE id <> CONNECTION_ID()"
        return self.count(f"SELECT count(*) FROM {others} AND info LIKE '%{ENDLESS}%'") > 0

    def has_logged(self, request_id: str) -> bool:
        return self.logged("count(*)", request_id) > 0

    def rows_read(self, request_id: str, sql: str) -> int:
        return self.logged("sum(rows_examined)", request_id)

    def logged(self, value: str, request_id: str) -> int:
        return self.count(f"SELECT {value} FROM mysql.slow_log WHERE sql_text LIKE '/* metricgate % {request_id} %'")


def literal(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"
