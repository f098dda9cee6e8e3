"""Real processes of metricgate on loopback, for the checks beside this file."""

import http.client
import json
import os
import socket
import sqlite3
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("METRICGATE_BIN", ROOT / "target/debug/metricgate")).resolve())
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("METRICGATE_CACHE") or USER_CACHE / "metricgate")
SALES = 1000
VIEW = {
    "topic": "sales",
    "dimensions": {},
    "metrics": {"amount": {"type": "integer", "merge": "sum"}},
    "tables": {
        "sales": {
            "source": "local",
            "from": "sales",
            "time": {"column": "at", "type": "epoch_seconds"},
            "granularity": "1s",
            "metrics": {"amount": "sum(amount)"},
        }
    },
}


class Process:
    """A program that can be killed and started again. Its output goes to one log."""

    def __init__(self, command: list[str], log: Path) -> None:
        self.command, self.log = command, log
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.log.parent)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()


class Deployment:
    """A folder with a topic whose second `n` has the amount `n`, and the processes that run in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, Process] = {}
        (folder / "views").mkdir()
        (folder / "views/sales.yaml").write_text(json.dumps(VIEW))
        with closing(sqlite3.connect(folder / "data.sqlite")) as data, data:
            data.execute("CREATE TABLE sales (at INTEGER, amount INTEGER)")
            data.executemany("INSERT INTO sales VALUES (?, ?)", [(n, n) for n in range(SALES)])

    def configure(self, jobs: dict[str, Any], **settings: Any) -> None:
        sources = {"local": {"engine": "sqlite", "path": "data.sqlite", "raw_sql": True}}
        config = {"sources": sources, "jobs": jobs, "log": "json", **settings}
        (self.folder / "metricgate.yaml").write_text(json.dumps(config))

    def run(self, name: str, *command: str) -> Process:
        self.processes[name] = Process(list(command), self.folder / f"{name}.log")
        return self.processes[name]

    def serve(self, name: str) -> str:
        """Starts a gateway and returns its URL."""
        address = f"127.0.0.1:{free_port()}"
        self.run(name, BINARY, "serve", "--listen", address)
        call(f"http://{address}/healthz")
        return f"http://{address}"


@contextmanager
def deployment() -> Iterator[Deployment]:
    with tempfile.TemporaryDirectory() as folder:
        deployed = Deployment(Path(folder))
        try:
            yield deployed
        except BaseException:
            for name, process in deployed.processes.items():
                print(f"--- {name}", *process.log.read_text().splitlines()[-10:], sep="\n")
            raise
        finally:
            for process in deployed.processes.values():
                process.kill()


def bucket() -> dict[str, str]:
    """The settings of the S3 server that scripts/with-stores has started."""
    keys = {"access_key": "tester", "secret_key": "not-a-secret"}
    return {"bucket": "results", "endpoint": os.environ["METRICGATE_TEST_S3"], **keys}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def numbers(count: int, columns: str) -> dict[str, str]:
    """A request for raw SQL over the numbers `n` from 1 to `count`."""
    table = f"WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < {count})"
    return {"type": "sql", "source": "local", "sql": f"{table} SELECT {columns} FROM t"}


def until(look: Callable[[], T | None], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while (found := look()) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing came of {seconds} s")
        time.sleep(0.1)
    return found


def call(url: str, body: object = None, key: str | None = None) -> bytes:
    """Asks again, as a careful client does, until neither the gateway nor its store is away."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Idempotency-Key": key} if key else {})

    def attempt() -> bytes | None:
        try:
            with urllib.request.urlopen(request, timeout=30) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            if error.code != 503:
                raise RuntimeError(f"{url}: {error.read()!r}") from error
        except (OSError, http.client.HTTPException):
            pass
        return None

    return until(attempt)


def ask(url: str, body: object = None, key: str | None = None) -> dict[str, Any]:
    return dict(json.loads(call(url, body, key)))


def ended(url: str, seconds: float = 120) -> dict[str, Any]:
    """Waits for the job at `url` to end."""
    return until(lambda: job if (job := ask(url))["completedAt"] else None, seconds)
