"""Requests whose answers arithmetic gives. Each edition of the view gives other numbers."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from ..data import query, table, view
from ..wire import Json

START, MINUTES, KEYS = 1_700_006_400, 2880, 1000
TABLE = f"""
    CREATE TABLE soak ENGINE = MergeTree ORDER BY time AS
    SELECT toDateTime({START} + 60 * intDiv(number, {KEYS}), 'UTC') AS time, number % {KEYS} AS key, number AS value
    FROM numbers({MINUTES * KEYS})"""
BROKEN_VIEW = "topic: soak\nmetrics: ["


def view_text(edition: int) -> str:
    metrics = {
        "edition": f"toUInt64({edition})",
        "total": f"sum(value) * {edition}",
        "endless": "count() + (SELECT count() FROM system.numbers WHERE sleep(0.1) = 0 SETTINGS max_block_size = 1)",
    }
    return json.dumps(view("soak", {"key": {"type": "integer"}}, {"soak": table("soak", "1m", ["key"], metrics)}))


@dataclass(frozen=True)
class Question:
    """The hourly totals of some minutes, for a range of keys."""

    minutes: range
    keys: range
    by_key: bool = False
    is_endless: bool = False

    @classmethod
    def new(cls, random: Random) -> "Question":
        """No cache is likely to have any of it. One in fifty has thousands of rows, so that a kill can cut it."""
        minutes = range(random.randrange(600), MINUTES - random.randrange(600))
        keys = range(random.randrange(KEYS // 2), KEYS - random.randrange(KEYS // 2))
        return cls(minutes, keys, by_key=random.random() < 0.02)

    @classmethod
    def popular(cls, random: Random) -> "Question":
        """These overlap, and repeat."""
        return cls(range(30 * random.randrange(6), MINUTES - 30 * random.randrange(6)), range(KEYS))

    def request(self) -> Json:
        bounds = ("ge", self.keys.start), ("lt", self.keys.stop)
        where = {
            "operator": "and",
            "filters": [{"operator": sign, "name": "key", "value": key} for sign, key in bounds],
        }
        metrics = ["endless"] if self.is_endless else ["edition", "total"]
        start, until = START + 60 * self.minutes.start, START + 60 * self.minutes.stop
        return query("soak", start, until, granularity="1h", where=where, groups=["key"] * self.by_key, metrics=metrics)

    def rows(self, edition: int) -> list[Json]:
        rows = []
        for hour in range(self.minutes.start // 60, (self.minutes.stop + 59) // 60):
            minutes = range(max(self.minutes.start, 60 * hour), min(self.minutes.stop, 60 * hour + 60))
            shared = {"timeBucket": datetime.fromtimestamp(START + 3600 * hour, UTC).isoformat(), "edition": edition}
            for keys in [range(key, key + 1) for key in self.keys] if self.by_key else [self.keys]:
                total = KEYS * sum_of(minutes) * len(keys) + sum_of(keys) * len(minutes)
                rows.append(shared | {"total": total * edition} | ({"key": keys.start} if self.by_key else {}))
        return rows


def sum_of(numbers: range) -> int:
    return (numbers[0] + numbers[-1]) * len(numbers) // 2
