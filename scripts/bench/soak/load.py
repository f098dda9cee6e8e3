"""Sends requests, and judges each reply."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from random import Random

from clients.base import HOST

from ..wire import LENGTH, Reply, post
from .questions import Question

TIMEOUT_SECONDS = 20
HANG_SECONDS = TIMEOUT_SECONDS + 10
LONGEST_PATIENCE_SECONDS = 3


@dataclass
class Load:
    port: int
    random: Random
    # An answer must be of an edition from the one that was served when it was asked, to the newest that is written.
    served_edition: int = 1
    written_edition: int = 1
    # A request that began before this may find the engine away.
    outage_until: float = 0
    # When the latest request began that the engine has answered.
    last_miss: float = 0
    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    faults: Counter[str] = field(default_factory=Counter)

    async def capacity(self, callers: int, seconds: float) -> float:
        """The misses a second of callers who each wait for their answer."""
        began = time.monotonic()

        async def call() -> None:
            while time.monotonic() < began + seconds:
                await self.ask(Question.new(self.random))

        await asyncio.gather(*(call() for _ in range(callers)))
        answers = sum(map(len, self.seconds.values()))
        self.seconds.clear()
        return answers / (time.monotonic() - began)

    async def hold(self, rate: float, seconds: float) -> int:
        """Sends `rate` new questions a second, whatever comes back, and a quarter as many others. Counts the new."""
        began, sent = time.monotonic(), 0
        async with asyncio.TaskGroup() as group:
            while (elapsed := time.monotonic() - began) < seconds:
                while sent < rate * elapsed:
                    sent += 1
                    group.create_task(self.ask(Question.new(self.random)))
                    if sent % 5 == 0:
                        group.create_task(self.ask(Question.popular(self.random)))
                    if sent % 20 == 0:
                        group.create_task(
                            self.walk_away(replace(Question.new(self.random), is_endless=sent % 100 == 0))
                        )
                await asyncio.sleep(0.01)
        return sent

    async def walk_away(self, question: Question) -> None:
        await self.ask(question, patience=self.random.uniform(0, LONGEST_PATIENCE_SECONDS))

    async def ask(self, question: Question, patience: float | None = None) -> None:
        began, oldest = time.monotonic(), self.served_edition
        try:
            reply = await asyncio.wait_for(self.exchange(question), HANG_SECONDS if patience is None else patience)
        except TimeoutError:
            outcome = self.fault("a hang") if patience is None else "left by its caller"
        except (OSError, EOFError) as error:
            outcome = self.fault(f"a broken connection: {error!r}")
        else:
            outcome = self.judge(question, reply, began, oldest)
        self.seconds[outcome].append(time.monotonic() - began)

    async def exchange(self, question: Question) -> Reply:
        reader, writer = await asyncio.open_connection(HOST, self.port)
        try:
            writer.write(post("/v1/query", question.request()))
            head = await reader.readuntil(b"\r\n\r\n")
            size = int(LENGTH.findall(head)[0])
            return Reply(head, await reader.readexactly(size), size)
        finally:
            writer.close()

    def judge(self, question: Question, reply: Reply, began: float, oldest: int) -> str:
        answer = reply.json()
        if reply.status != 200:
            is_due = reply.status == 429 or (reply.status == 503 and began < self.outage_until)
            outcome = f"{reply.status} {answer['code']}"
            return outcome if is_due else self.fault(f"{outcome}: {answer['detail'][:200]}")
        edition = answer["rows"][0]["edition"] if answer["rows"] else 0
        if answer["meta"]["warnings"] or answer["rows"] != question.rows(edition):
            return self.fault(f"a wrong answer to {json.dumps(question.request())}")
        if not oldest <= edition <= self.written_edition:
            return self.fault("an answer from a view that had been replaced")
        if reply.header("x-cache") == "miss":
            self.last_miss = max(self.last_miss, began)
        return f"200, cache {reply.header('x-cache')}"

    def fault(self, what: str) -> str:
        self.faults[what] += 1
        return "fault"
