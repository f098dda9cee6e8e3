"""Cached answers, beside nginx serving the same bytes from a file."""

import json
import re
import subprocess
from collections.abc import Iterator
from functools import partial

from clients.base import HOST

from .data import Bench, query, whole_days
from .figures import Figure, in_turn
from .proxy import running, wait_for
from .wire import Http, free_port, get, require

CONNECTIONS, ROUNDS, SECONDS = 32, 15, 1
NGINX = """
daemon off; worker_processes auto; pid pid; error_log stderr;
events {{}}
http {{
    access_log access.log; sendfile on; tcp_nopush on; open_file_cache max=10; keepalive_requests 1000000000;
    default_type application/json;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {host}:{port}; root .; }}
}}
"""


def requests_a_second(port: int, path: str, *options: str) -> float:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", *options, f"http://{HOST}:{port}{path}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    require("Non-2xx" not in report and "Socket errors" not in report, report)
    return float(re.findall(r"Requests/sec: *([\d.]+)", report)[0])


def hits(bench: Bench) -> Iterator[Figure]:
    days = query("cdn", *whole_days(31), granularity="1d", groups=["province"] if bench.scale > 1 else [])
    series = query("cdn", *whole_days(31), groups=["domain", "province"])
    with bench.serving() as proxy:
        port, folder = free_port(), proxy.folder / "nginx"
        folder.mkdir()
        proxy.folder.chmod(0o755)  # nginx's workers may run as another user
        (folder / "nginx.conf").write_text(NGINX.format(host=HOST, port=port))
        with running(["nginx", "-e", "stderr", "-p", str(folder), "-c", "nginx.conf"], folder) as nginx:
            wait_for(nginx, port, "/nginx.conf", folder / "log")
            for request, target in (days, 0.9), (series, 0.8):
                answer = proxy.ask(request)
                rows, script = len(answer.rows()), folder / "post.lua"
                (folder / f"{rows}.json").write_bytes(answer.body)
                script.write_text(f"wrk.method = 'POST'\nwrk.body = [==[{json.dumps(request)}]==]")
                again = proxy.ask(request)
                require(again.header("x-cache") == "hit", "the answer was not cached")
                require(again.body == Http(port).ask(get(f"/{rows}.json")).body, "nginx serves other bytes")
                ours, theirs = in_turn(
                    ROUNDS,
                    partial(requests_a_second, proxy.port, "/v1/query", "-s", str(script)),
                    partial(requests_a_second, port, f"/{rows}.json"),
                )
                yield Figure(
                    f"A cached answer of {rows:,} rows ({answer.size / 1000:.0f} kB)",
                    f"{ours:,.0f} a second; nginx {theirs:,.0f}",
                    f"{ours / theirs:.2f}×",
                    f"at least {target}×",
                    ours >= target * theirs,
                )
