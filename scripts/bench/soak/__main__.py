"""Sends metricgate ten times what its engine can answer, while that engine is killed and the view is reloaded.

It fails on a wrong answer, a hang, an error with no cause, a statement left running, growth in memory, or no recovery.
The engine is a ClickHouse of its own, on a free port.
"""

import argparse
import asyncio
import itertools
import json
import math
import re
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from clients.base import HOST

from ..figures import mb, ms
from ..proxy import Proxy, serving, write_view
from ..wire import Failure, Http, get, require
from .engine import Engine, own_engine
from .load import LONGEST_PATIENCE_SECONDS, TIMEOUT_SECONDS, Load
from .questions import BROKEN_VIEW, TABLE, Question, view_text

OVERLOAD, KILLS, RELOAD_SECONDS = 10, 5, 10
MAX_STATEMENTS, MAX_QUEUED = 8, 32
RECOVERY_SECONDS = 15
MAX_GROWTH = 1.1


async def until(holds: Callable[[], object], otherwise: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not await asyncio.to_thread(holds):
        require(time.monotonic() < deadline, f"{otherwise} after {seconds} s")
        await asyncio.sleep(0.1)


@dataclass
class Soak:
    engine: Engine
    proxy: Proxy
    load: Load
    seconds: float
    recoveries: list[float] = field(default_factory=list)
    memory: list[int] = field(default_factory=list)

    def metric(self, name: str) -> int:
        text = Http(self.proxy.port).ask(get("/metrics")).body.decode()
        return sum(map(int, re.findall(rf"^metricgate_{name}\S* (\d+)$", text, re.MULTILINE)))

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.proxy.process.pid}/fd").iterdir()))

    async def kill_now_and_then(self) -> None:
        began, pause = time.monotonic(), self.seconds / (KILLS + 1)
        for kill in range(1, KILLS + 1):
            await asyncio.sleep(began + kill * pause - time.monotonic())
            # A kill would hide these.
            oldest = max(await asyncio.to_thread(self.engine.running), default=0)
            require(oldest < LONGEST_PATIENCE_SECONDS + 10, f"a statement has been running for {oldest:.0f} s")
            self.load.outage_until = math.inf
            await asyncio.to_thread(self.engine.kill)
            await asyncio.sleep(pause / 10)
            await asyncio.to_thread(self.engine.start)
            await self.recover(time.monotonic())

    async def recover(self, back: float) -> None:
        await until(lambda: self.load.last_miss > back, "the engine is back, but nothing is answered", RECOVERY_SECONDS)
        self.load.outage_until = time.monotonic()
        self.recoveries.append(self.load.outage_until - back)

    async def reload_for_ever(self) -> None:
        def is_served() -> bool:
            rules = self.proxy.ask({"type": "getMetrics", "topic": "soak"}).body
            return f"toUInt64({self.load.written_edition})".encode() in rules

        for way in itertools.cycle(["watch", "signal", "route", "broken"]):
            await asyncio.sleep(RELOAD_SECONDS)
            if way == "broken":
                write_view(self.proxy.folder, "soak", BROKEN_VIEW)
                continue
            self.load.written_edition += 1
            write_view(self.proxy.folder, "soak", view_text(self.load.written_edition))
            if way == "signal":
                self.proxy.process.send_signal(signal.SIGHUP)
            elif way == "route":
                await asyncio.to_thread(self.proxy.ask, {}, "reload")
            await until(is_served, "the view was not reloaded", RECOVERY_SECONDS)
            self.load.served_edition = self.load.written_edition

    async def watch_memory(self) -> None:
        while True:
            self.memory.append(self.proxy.memory())
            await asyncio.sleep(1)

    async def run(self) -> None:
        capacity = await self.load.capacity(MAX_STATEMENTS, 10)
        print(f"The engine answers {capacity:.0f} a second. Sending {OVERLOAD} times that for {self.seconds:.0f} s…")
        files = self.open_files()
        async with asyncio.TaskGroup() as group:
            endless = [group.create_task(work) for work in (self.reload_for_ever(), self.watch_memory())]
            group.create_task(self.kill_now_and_then())
            sent = await self.load.hold(OVERLOAD * capacity, self.seconds)
            for task in endless:
                task.cancel()
        await until(lambda: not self.engine.running(), "statements are left running", 5)
        for gauge in "statements_running", "statements_waiting", "in_flight_bytes":
            require(self.metric(gauge) == 0, f"{gauge} is not back at 0")
        await until(lambda: self.open_files() <= files + 4 * MAX_STATEMENTS, "connections are left open", 30)
        self.load.outage_until, calm = 0, time.monotonic()
        await self.load.ask(Question.new(self.load.random))
        require(self.load.last_miss >= calm, "a request after the load was not answered")
        self.report(sent)

    def report(self, sent: int) -> None:
        print("\n| Outcome | Requests | Median | Slowest |\n|---|---|---|---|")
        for outcome, seconds in sorted(self.load.seconds.items()):
            print(f"| {outcome} | {len(seconds):,} | {ms(statistics.median(seconds))} | {ms(max(seconds))} |")
        fifth = len(self.memory) // 5
        fifths = [statistics.median(self.memory[place * fifth :][:fifth]) for place in range(5)]
        print(f"\nNew questions: {sent / self.seconds:.0f} a second.")
        print(f"Kills: {len(self.recoveries)}. Answering again within {max(self.recoveries):.1f} s of each restart.")
        print(f"Views served: {self.load.served_edition}. No statement was left running.")
        print(f"Memory in each fifth of the time: {', '.join(map(mb, fifths))}.")
        # The first fifth is for the cache to fill.
        require(fifths[-1] <= MAX_GROWTH * max(fifths[1:3]), "the memory grew")
        require(not self.load.faults, "".join(f"\n{count} × {it}" for it, count in self.load.faults.most_common(10)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("binary", type=Path, help="such as target/release/metricgate")
    parser.add_argument("--minutes", type=float, default=10, help="the default is 10")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is not a file; build it with `cargo build --release`")
    if arguments.minutes < 1:
        parser.error(f"{KILLS} restarts need at least a minute")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with own_engine() as engine:
        engine.query(TABLE)
        source = {"engine": "clickhouse", "url": f"http://{HOST}:{engine.port}"}
        config = {
            "sources": {"clickhouse": source | {"max_statements": MAX_STATEMENTS, "max_queued": MAX_QUEUED}},
            "limits": {"timeout": f"{TIMEOUT_SECONDS}s"},
            "cache": {"size": "8MB"},  # so that it is soon full, and cannot hide a leak
        }
        with serving(arguments.binary.resolve(), config, [json.loads(view_text(1))]) as proxy:
            asyncio.run(Soak(engine, proxy, Load(proxy.port, Random(arguments.seed)), 60 * arguments.minutes).run())
    print("The soak passed.")


try:
    main()
except* Failure as failures:
    print(f"failed: {'; '.join(map(str, failures.exceptions))}", file=sys.stderr)
    sys.exit(1)
