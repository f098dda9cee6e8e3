#!/usr/bin/env python3
"""Gives the job folder a disk of 2 MB, and then a read-only one. Mounting them takes a namespace.

Usage: unshare -rm scripts/jobs/full_disk.py
"""

import json
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deployment import ask, deployment, ended, numbers, until


@contextmanager
def gateway_on_disk(options: str) -> Iterator[tuple[str, Path]]:
    with deployment() as deployed:
        disk = deployed.folder / "disk"
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
        try:
            deployed.configure({"folder": "disk/jobs"})
            yield deployed.serve("gateway"), disk
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


def main() -> None:
    with gateway_on_disk("size=2m") as (gateway, disk):
        jobs = f"{gateway}/v1/jobs"
        job = ended(f"{jobs}/{ask(jobs, numbers(1_000_000, 'n'))['jobId']}")
        assert (job["status"], job["attempts"]) == ("FAILED", 1), job
        assert "No space left on device" in job["error"]["detail"], job
        until(lambda: None if list(disk.rglob("result.*")) else True, 10)
        assert ended(f"{jobs}/{ask(jobs, numbers(10, 'n'))['jobId']}")["status"] == "COMPLETED"
        print(f"a full disk: {job['error']['detail']}")

    with gateway_on_disk("ro") as (gateway, _):
        query = {"type": "query", "topic": "sales", "metric": "amount", "interval": {"start": 0, "end": 4}}
        assert ask(f"{gateway}/v1/query", query)["rows"] == [{"amount": 10}]
        try:
            urllib.request.urlopen(f"{gateway}/v1/jobs", json.dumps(query).encode())
        except urllib.error.HTTPError as error:
            detail = json.load(error)["detail"]
            assert error.code == 503 and "Read-only file system" in detail, detail
            print(f"a read-only disk: {detail}")
        else:
            raise AssertionError("a job was accepted with nowhere to keep it")


if __name__ == "__main__":
    main()
