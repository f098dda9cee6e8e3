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

# The promise is 100 MB. This leaves a release build room for its code; a debug build's is several times as large.
MAX_MEGABYTES_OF_DATA = 70
NARROW = "n, 'customer-' || n AS name, n / 8.0 AS share"
WIDE = f"{NARROW}, hex(zeroblob(4000)) AS padding"


def megabytes(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def check(name: str, jobs: dict[str, Any], rows: int, columns: str) -> None:
    with deployment() as deployed:
        deployed.configure(jobs)
        gateway, began = deployed.serve("gateway"), time.monotonic()
        job_id = ask(f"{gateway}/v1/jobs", numbers(rows, columns))["jobId"]
        job = ended(f"{gateway}/v1/jobs/{job_id}", 1800)
        seconds = time.monotonic() - began
        assert (job["status"], job["rows"], job["warnings"]) == ("COMPLETED", rows, []), job
        with urllib.request.urlopen(f"{gateway}/v1/jobs/{job_id}/result?format=csv") as csv:
            csv.readline()
            for number, line in zip(range(1, rows + 1), csv, strict=True):
                assert line.startswith(b"%d,customer-%d," % (number, number)), line
        peak, code = (megabytes(deployed.processes["gateway"].child.pid, field) for field in ("VmHWM", "RssFile"))
        print(f"{name}: {rows} rows in {seconds:.0f} s, with a peak of {peak:.0f} MB, of which {code:.0f} MB is code")
        assert peak - code < MAX_MEGABYTES_OF_DATA


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    check("folder", {}, count, NARROW)
    check("S3", {"s3": bucket()}, count, NARROW)
    check("folder, rows of 8 kB", {}, count // 200, WIDE)
