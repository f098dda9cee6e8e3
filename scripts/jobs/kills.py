#!/usr/bin/env python3
"""Runs 200 jobs on two gateways and two workers, while SIGKILL ends each of them, and Redis, in turn.

Every accepted job must end once, with the right result. Usage: scripts/with-stores scripts/jobs/kills.py
"""

import itertools
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from deployment import BINARY, ask, bucket, call, deployment, ended, free_port, numbers

JOBS = 200
CLIENTS = 12


def request_and_sum(number: int) -> tuple[dict[str, Any], int]:
    """Three in four are raw SQL that runs long enough to be interrupted. `random()` tells one run from another."""
    if number % 4:
        last = 200_000 + number
        return numbers(last, "sum(n) AS amount, random() AS run"), last * (last + 1) // 2
    interval = {"start": 0, "end": number}
    return {"type": "query", "topic": "sales", "metric": "amount", "interval": interval}, number * (number + 1) // 2


def outcome(gateway: str, job_id: str) -> tuple[dict[str, Any], bytes]:
    job = ended(f"{gateway}/v1/jobs/{job_id}")
    assert job["status"] == "COMPLETED", job
    return job, call(job.pop("resultUrl"))


def run_job(number: int, gateways: list[str]) -> tuple[dict[str, Any], bytes]:
    """Submits to one gateway, and follows the job on the other."""
    request, amount = request_and_sum(number)
    job_id = ask(f"{gateways[number % 2]}/v1/jobs", request, key=f"job-{number}")["jobId"]
    other = gateways[1 - number % 2]
    job, csv = outcome(other, job_id)
    assert [line.split(",")[0] for line in csv.decode("utf-8-sig").splitlines()] == ["amount", str(amount)], csv
    assert [row["amount"] for row in ask(f"{other}/v1/jobs/{job_id}/result")["rows"]] == [amount]
    return job, csv


def main() -> None:
    with deployment() as deployed, ThreadPoolExecutor(CLIENTS) as clients:
        port = str(free_port())
        deployed.run("redis", "redis-server", "--bind", "127.0.0.1", "--port", port, "--appendonly", "yes")
        redis = f"redis://127.0.0.1:{port}"
        deployed.configure({"redis": redis, "s3": bucket(), "lease": "2s", "attempts": 10, "sql_per_caller": JOBS})
        gateways = [deployed.serve(f"gateway-{number}") for number in (1, 2)]
        for number in (1, 2):
            deployed.run(f"worker-{number}", BINARY, "worker")

        began, kills = time.monotonic(), Counter[str]()
        runs = [clients.submit(run_job, number, gateways) for number in range(JOBS)]
        for name, process in itertools.cycle(deployed.processes.items()):
            # Paced by the jobs, so that a fast machine sees as many kills as a slow one.
            goal = min(JOBS, sum(run.done() for run in runs) + 8)
            while sum(run.done() for run in runs) < goal:
                time.sleep(0.02)
            if goal == JOBS:
                break
            process.kill()
            kills[name] += 1
            time.sleep(0.3)
            process.start()
        first_seen = [run.result() for run in runs]
        seconds = time.monotonic() - began

        for job, csv in first_seen:
            assert outcome(gateways[0], job["jobId"]) == (job, csv), f"{job} ended again"
        listed = ask(f"{gateways[1]}/v1/jobs?limit=1000")["jobs"]
        assert sorted(job["jobId"] for job in listed) == sorted(job["jobId"] for job, _ in first_seen)
        logs = [process.log.read_text() for name, process in deployed.processes.items() if name != "redis"]
        events = [json.loads(line) for log in logs for line in log.splitlines() if '"published":true' in line]
        publishers = Counter(event["job"] for event in events)
        assert set(publishers.values()) == {1}, publishers.most_common(1)
        rerun = sum(job["attempts"] > 1 for job in listed)
        assert rerun > 0 and len(kills) == len(deployed.processes), "the kills missed"
        print(f"{JOBS} jobs ended once and right in {seconds:.0f} s; {rerun} ran again; kills: {dict(kills)}")


if __name__ == "__main__":
    main()
