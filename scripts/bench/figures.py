"""Timing two sides in turn, and printing what came of it."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    sides: str
    result: str
    target: str
    is_met: bool

    HEADER = "| Work | Measured | Result | Target | |\n|---|---|---|---|---|"

    def __str__(self) -> str:
        return (
            f"| {self.work} | {self.sides} | {self.result} | {self.target} | {'met' if self.is_met else '**missed**'} |"
        )


def in_turn(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """Each side's median. The first round only warms up, and the sides take turns at going first."""
    samples: list[list[float]] = [[] for _ in sides]
    for turn in range(rounds + 1):
        for own, side in list(zip(samples, sides))[:: 1 if turn % 2 else -1]:
            own.append(side())
    return [statistics.median(own[1:]) for own in samples]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
