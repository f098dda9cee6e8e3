"""SQLite, the embedded engine. It needs no server, so it is the quickest way to try a new case."""

import contextlib
import sqlite3
from typing import ClassVar

from ..data import TABLES
from ..oracle import Json
from .base import FOLDER, SCHEMA, Engine


class Sqlite(Engine):
    name = "sqlite"
    types: ClassVar = {
        **{name: ["INTEGER"] for name in ("id", "seconds", "millis", "status", "serial_number", "amount")},
        **{name: ["TEXT"] for name in ("instant", "clock", "day_date", "hour_text", "second_text", "note")},
        **{name: ["TEXT"] for name in ("part_day", "part_hour")},
        **{name: ["REAL"] for name in ("ratio", "speed")},
        "tier": ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    }

    def source(self, schema: str = SCHEMA) -> Json:
        return {"engine": "sqlite", "path": str(FOLDER / f"{schema}.sqlite")}

    def load(self) -> None:
        FOLDER.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.source()["path"])) as database, database:
            for table in TABLES:
                columns = self.columns(table)
                database.execute(f"DROP TABLE IF EXISTS {table}")
                database.execute(f"CREATE TABLE {table} ({self.definitions(columns)})")
                rows = ([self.spelt(row, column) for column in columns] for row in TABLES[table])
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
