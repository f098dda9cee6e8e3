#!/usr/bin/env python3
"""Streams a large raw result into a folder and into S3, and checks its rows and the server's peak memory.

Usage: scripts/with-stores scripts/jobs/large.py [ROWS]
"""

import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from deployment import ask, bucket, deployment, ended, numbers

MOST_MEGABYTES = 100


def check(name: str, jobs: dict[str, Any], rows: int) -> None:
    with deployment() as deployed:
        deployed.configure(jobs)
        gateway, began = deployed.serve("gateway"), time.monotonic()
        job_id = ask(f"{gateway}/v1/jobs", numbers(rows, "n, 'customer-' || n AS name, n / 8.0 AS share"))["jobId"]
        job = ended(f"{gateway}/v1/jobs/{job_id}", 1800)
        seconds = time.monotonic() - began
        assert (job["status"], job["rows"], job["warnings"]) == ("COMPLETED", rows, []), job
        with urllib.request.urlopen(f"{gateway}/v1/jobs/{job_id}/result?format=csv") as csv:
            csv.readline()
            for number, line in zip(range(1, rows + 1), csv, strict=True):
                assert line.startswith(b"%d,customer-%d," % (number, number)), line
        status = Path(f"/proc/{deployed.processes['gateway'].child.pid}/status").read_text()
        megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        print(f"{name}: {rows} rows in {seconds:.0f} s, with a peak of {megabytes:.0f} MB")
        assert megabytes < MOST_MEGABYTES


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    check("folder", {}, count)
    check("S3", {"s3": bucket()}, count)
