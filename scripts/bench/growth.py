"""How the time grows with ten times the work."""

from collections.abc import Iterator
from functools import partial

from .data import DAY, HOUR, URL_DAY, Bench, query, whole_days
from .figures import Figure, in_turn, ms, timed
from .savings import CACHE_OFF
from .wire import Http, Json, post, require

ROUNDS = 5
ABOUT_TENFOLD = 13


def compare(bench: Bench, work: str, less: Json, more: Json, rows: tuple[int, int], tables: int) -> Figure:
    with bench.serving(cache=CACHE_OFF) as proxy:
        for request, count in zip((less, more), rows):
            body = proxy.ask(request).body
            require(body.count(b'"requests":') == count, f"{work}: the answer has not {count} rows")
            require(body.count(b'{"table":') == tables and b'"warnings":[]' in body, f"{work}: {body[-600:]!r}")

        def ask(message: bytes) -> float:
            return timed(partial(Http(proxy.port).ask, message, keep=False))

        short, long = in_turn(ROUNDS, *(partial(ask, post("/v1/query", request)) for request in (less, more)))
    target = f"at most {ABOUT_TENFOLD}×"
    return Figure(work, f"{ms(short)}; {ms(long)}", f"{long / short:.1f}×", target, long <= ABOUT_TENFOLD * short)


def of_urls(bench: Bench, work: str, until: int, metrics: list[str]) -> Figure:
    every = query("urls", URL_DAY, until, groups=["url"], metrics=metrics)
    tenth, rows = every | {"where": {"operator": "eq", "name": "site", "value": 0}}, 100_000 * bench.scale
    return compare(bench, f"{work} of {rows:,} and of {10 * rows:,} URLs", tenth, every, (rows, 10 * rows), 2)


def join(bench: Bench) -> Iterator[Figure]:
    yield of_urls(bench, "A join", URL_DAY + DAY, ["requests", "bytes"])


def merge(bench: Bench) -> Iterator[Figure]:
    yield of_urls(bench, "A merge", URL_DAY + DAY + HOUR, ["requests"])


def filters(bench: Bench) -> Iterator[Figure]:
    def among(count: int) -> Json:
        values = ["www.site-0.example", *(f"{place}.example" for place in range(1, count))]
        return query("cdn", *whole_days(1), where={"operator": "in", "name": "domain", "values": values})

    count = 5000 * bench.scale
    yield compare(
        bench, f"A filter of {count:,} and of {10 * count:,} values", among(count), among(10 * count), (1, 1), 1
    )
