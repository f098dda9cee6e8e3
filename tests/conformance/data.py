"""The generated rows. Each holds its time in every spelling that a view can declare."""

import random
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

Row = dict[str, Any]

ZONE = "America/New_York"
HOUR, DAY = 3_600, 86_400
HOUR_FORMAT, SECOND_FORMAT = "%Y%m%d%H", "%Y年%m月%d日 %H:%M:%S"
VISIT_DAYS, SITES = 10, 10

# fmt: off
NOTES = [
    None, "", " ", "a", "A", "a ", "á", "a\u0301", "ß", "ss", "İ", "K", "\u212a", "k", "200", "0200", "2e2", "7", "٧",
    "O'Hare", "''", '"', "`", "\\", "\\\\", "\\'", "\\N", "\\u0041", "\\101", "a\\%", "%", "_", "?", ":name", ";",
    "-- a", "/* a */", "${hiveconf:x}", "$WHERE", "{{ from }}", "{a:String}", "NULL", "a\0b", "\t", "a\n", "a\nb",
    "a\r\nb", "a\n-- b\nc", "a\u2028b", "a b", "a\x0bb", "a\xa0b", "éa", "運營商", "\uff5e", "🚀",
    "long " * 500 + "a", "long " * 500 + "b",  # MySQL sorts by the first 1,024 bytes unless it is told otherwise
]
# fmt: on
TIERS = ["gold", "Gold", "é", "b"]
STATUSES = [None, 0, 7, 99, 100]
RATIOS = [None, -2.5, 0.0, 0.1, 0.7, 12345.67]
SERIALS = [None, -(2**63), -1, 2**31, 2**53, 2**53 + 1, 2**63 - 1]


def epoch(utc: str) -> int:
    return int(datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp())


def reading(second: int, zone: str = ZONE) -> datetime:
    return datetime.fromtimestamp(second, ZoneInfo(zone))


def events(seconds: list[int], dice: random.Random) -> list[Row]:
    return [
        {
            "id": place,
            "instant": second,
            "nanosecond": (nanosecond := dice.choice([0, 500_000_000, 999_999_999])),
            "seconds": second,
            "millis": second * 1000 + nanosecond // 1_000_000,
            "clock": f"{reading(second):%Y-%m-%d %H:%M:%S}",
            "day_date": f"{reading(second):%Y-%m-%d}",
            "hour_text": reading(second).strftime(HOUR_FORMAT),
            "second_text": reading(second).strftime(SECOND_FORMAT),
            "part_day": f"{reading(second):%Y-%m-%d}",
            "part_hour": f"{reading(second):%H}",
            "note": dice.choice(NOTES),
            "tier": dice.choice(TIERS),
            "status": (status := dice.choice(STATUSES)),
            "ratio": dice.choice(RATIOS),
            "serial_number": dice.choice(SERIALS),
            "amount": dice.randrange(-1_000, 1_000_000),
            "speed": None if status is None else dice.randrange(4_000) / 8,
        }
        for place, second in enumerate(seconds)
    ]


def around(utc: str, dice: random.Random) -> list[int]:
    """The first and last second of each hour within a day and a half, and as many at random."""
    hours = range(epoch(utc) - 36 * HOUR, epoch(utc) + 36 * HOUR, HOUR)
    return [hour + past for hour in hours for past in (-1, 0, dice.randrange(HOUR), dice.randrange(HOUR))]


def generate() -> dict[str, list[Row]]:
    dice = random.Random(3)
    # A leap day, a year's end, and New York's two clock changes.
    recent = ["2020-03-01 05:00", "2021-01-01 05:00", "2021-03-14 07:00", "2021-11-07 06:00"]
    scattered = [dice.randrange(epoch("2020-01-01"), epoch("2022-01-01")) for _ in range(800)]
    # Where 32 bits, signed or not, begin and end.
    distant = ["1970-01-01 00:00", "2038-01-19 03:00", "2106-02-07 06:00"]
    far_apart = [dice.randrange(epoch("1930-01-01"), epoch("2200-01-01")) for _ in range(300)]
    first_visit = epoch("2021-06-01 04:00")
    return {
        "events": events([second for utc in recent for second in around(utc, dice)] + scattered, dice),
        "history": events([second for utc in distant for second in around(utc, dice)] + far_apart, dice),
        "visits": [
            {
                "instant": second,
                "nanosecond": 0,
                "site": f"site {place % SITES}",
                "part_day": f"{reading(second):%Y-%m-%d}",
            }
            for place, second in enumerate(range(first_visit, first_visit + VISIT_DAYS * DAY, 90))
        ],
    }


TABLES = generate()
