"""A ClickHouse of the soak's own, which it may kill."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import clients

from ..proxy import SCRIPTS
from ..wire import free_port


@dataclass(frozen=True)
class Engine:
    folder: Path
    port: int

    def query(self, sql: str) -> clients.Rows:
        return clients.connect("clickhouse", self.port).query(sql)

    def script(self, name: str, *options: str) -> None:
        # Else it starves the clients, and their times are not the proxy's.
        command = ["nice", "-n19", str(SCRIPTS / "engines" / name), "clickhouse", "--dir", str(self.folder), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        self.script("up", "--port", str(self.port))

    def kill(self) -> None:
        os.kill(int((self.folder / "run/clickhouse/pid").read_text()), signal.SIGKILL)
        self.script("down")

    def running(self) -> list[float]:
        """For how many seconds each of the proxy's statements has run."""
        sql = "SELECT elapsed FROM system.processes WHERE http_user_agent LIKE 'metricgate%'"
        return [elapsed for (elapsed,) in self.query(sql)]


@contextlib.contextmanager
def own_engine() -> Iterator[Engine]:
    subprocess.run([SCRIPTS / "engines/up", "clickhouse", "--install-only"], check=True)
    installed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "metricgate-engines/install")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "install").symlink_to(installed)
        engine = Engine(Path(folder), free_port())
        try:
            engine.start()
            yield engine
        finally:
            engine.script("down")
