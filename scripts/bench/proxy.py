"""A `metricgate serve` on a project of its own."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from clients.base import HOST

from .wire import Http, Json, Reply, free_port, get, post, require

SCRIPTS = Path(__file__).resolve().parent.parent
START_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Proxy:
    process: "subprocess.Popen[bytes]"
    folder: Path
    port: int
    start_seconds: float

    def ask(self, request: Json, route: str = "query") -> Reply:
        return Http(self.port).ask(post(f"/v1/{route}", request))

    def sql(self, request: Json) -> str:
        """The statement of a request that takes only one."""
        steps = self.ask(request, "explain").json()["steps"]
        statements = [statement["sql"] for step in steps for statement in step["statements"]]
        require(len(statements) == 1, statements)
        return str(statements[0])

    def memory(self, kind: str = "VmRSS") -> int:
        """In bytes. VmHWM is the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{kind}:")[2].split()[0]) * 1024

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def write_view(folder: Path, topic: str, text: str) -> None:
    draft = folder / "draft"
    draft.write_text(text)
    draft.replace(folder / "views" / f"{topic}.yaml")


def wait_for(server: "subprocess.Popen[bytes]", port: int, path: str, log: Path) -> None:
    deadline = time.monotonic() + START_LIMIT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError):
            Http(port).ask(get(path))
            return
        time.sleep(0.005)
    require(False, f"the server did not start: {log.read_text()}")


@contextlib.contextmanager
def running(command: list[str], folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def serving(binary: Path, config: Json, views: list[Json]) -> Iterator[Proxy]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "views").mkdir()
        (folder / "metricgate.yaml").write_text(json.dumps(config | {"listen": f"{HOST}:{port}"}, indent=1))
        for view in views:
            write_view(folder, view["topic"], json.dumps(view, indent=1))
        began = time.perf_counter()
        with running([str(binary), "serve", "--config", "metricgate.yaml"], folder) as process:
            wait_for(process, port, "/readyz", folder / "log")
            yield Proxy(process, folder, port, time.perf_counter() - began)
