"""Checks of how statements begin and end on a server."""

import json
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from clients.base import HOST

from .cases import query
from .data import TABLES
from .engines import ENDLESS, Server
from .oracle import Json
from .proxy import Proxy, require, serving, wait_until
from .views import COUNT, topic

CANCEL_SECONDS = 2
TIME_LIMIT_SECONDS = 4
# The breaker rests a source that was down for at most 10 s.
RECOVERY_SECONDS = 15
EPOCH = {"column": "seconds", "type": "epoch_seconds"}
ENDLESS_QUERY = query(("1970-01-01T00:00Z", "2020-01-01T00:00Z"), topic="endless", metrics=["events"])
TABLELESS_QUERY = query(topic="tableless", metrics=["events"])


@contextmanager
def proxy_of(server: Server, source: Json | None = None, timeout: int = 120) -> Iterator[Proxy]:
    views = [
        topic("endless", {"from": f"({server.endless}) {ENDLESS}", "time": EPOCH}, COUNT),
        # Trino's tables are in its memory, and do not outlast a restart.
        topic("tableless", {"from": "(SELECT 1600000000 AS seconds) one", "time": EPOCH}, COUNT),
        topic("events", {"from": "events"}, COUNT),
    ]
    with serving({"main": source or server.source()}, views, timeout=timeout) as proxy:
        yield proxy


def wait_for_recovery(proxy: Proxy) -> None:
    wait_until(lambda: proxy.post(TABLELESS_QUERY).status != 503, "the source is unavailable", RECOVERY_SECONDS)
    require(proxy.post(TABLELESS_QUERY).rows() == [[1]], "the answer is wrong")


def wait_for_cancel(server: Server) -> None:
    wait_until(lambda: not server.is_running_endless(), "the statement still runs", CANCEL_SECONDS)


def a_source_that_is_down_at_start_comes_back(server: Server) -> None:
    """It leaves the server started and loaded."""
    with proxy_of(server) as proxy:
        while_down = proxy.post(TABLELESS_QUERY)
        server.start()
        server.load()
        while_down.require_error("engine_unavailable")
        wait_for_recovery(proxy)


def a_disconnect_cancels(server: Server) -> None:
    body = json.dumps(ENDLESS_QUERY)
    with proxy_of(server, server.login("secret")) as proxy:
        with socket.create_connection((HOST, proxy.port)) as caller:
            caller.sendall(
                f"POST /v1/query HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            wait_until(server.is_running_endless, "the statement has not begun")
        wait_for_cancel(server)


def a_timeout_cancels(server: Server) -> None:
    for source, timeout in (({}, TIME_LIMIT_SECONDS), ({"query_timeout": f"{TIME_LIMIT_SECONDS}s"}, 120)):
        with proxy_of(server, server.source() | source, timeout) as proxy, ThreadPoolExecutor() as pool:
            reply = pool.submit(proxy.post, ENDLESS_QUERY)
            wait_until(server.is_running_endless, "the statement has not begun", TIME_LIMIT_SECONDS)
            reply.result().require_error("timeout")
            wait_for_cancel(server)


def a_restart_fails_its_query_and_no_later_one(server: Server) -> None:
    with proxy_of(server) as proxy, ThreadPoolExecutor() as pool:
        reply = pool.submit(proxy.post, ENDLESS_QUERY)
        wait_until(server.is_running_endless, "the statement has not begun")
        # This leaves an idle connection for the restart to break.
        wait_for_recovery(proxy)
        server.stop()
        server.start()
        reply.result().require_error("engine_unavailable")
        wait_for_recovery(proxy)


def only_the_right_password_works(server: Server) -> None:
    request, wrong = query(metrics=["events"]), "hunter2"
    with proxy_of(server, server.login("secret")) as proxy:
        require(proxy.post(request).rows() == [[len(TABLES["events"])]], "the answer is wrong")
    with proxy_of(server, server.login(wrong)) as proxy:
        reply = proxy.post(request)
        reply.require_error("engine_error")
        require(wrong not in json.dumps(reply.body) + proxy.log.read_text(), "the password is shown")


def the_engine_logs_the_request_id(server: Server) -> None:
    with proxy_of(server) as proxy:
        reply = proxy.post(TABLELESS_QUERY)
        require(reply.rows() and server.has_logged(reply.request_id), f"{reply.request_id} is not in the log")


def hive_passes_over_a_host_that_is_down(server: Server) -> None:
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        url = f"jdbc:hive2://{HOST}:{deaf.getsockname()[1]},{server.address}/"
        with proxy_of(server, server.source() | {"url": url}) as proxy:
            require(proxy.post(TABLELESS_QUERY).rows() == [[1]], "the answer is wrong")


def hive_answers_without_sasl(server: Server) -> None:
    server.stop()
    server.start(HIVE_AUTHENTICATION="NOSASL")
    source = server.source()
    with proxy_of(server, source | {"url": source["url"] + ";auth=noSasl"}) as proxy:
        require(proxy.post(query(metrics=["events"])).rows() == [[len(TABLES["events"])]], "the answer is wrong")
    with proxy_of(server, source | {"connect_timeout": "2s"}) as proxy:
        reply = proxy.post(TABLELESS_QUERY)
        require("noSasl" in reply.body.get("detail", ""), f"the error does not say what to write: {reply}")
