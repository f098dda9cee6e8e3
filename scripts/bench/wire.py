"""Clients that do next to nothing but wait, so that their own time does not hide a difference."""

import json
import re
import socket
from dataclasses import dataclass
from typing import Any

from clients.base import HOST, TIMEOUT_SECONDS
from clients.mysql import COM_QUERY, MySql

Json = dict[str, Any]
LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
LAST_CHUNK = b"\r\n0\r\n\r\n"


class Failure(Exception):
    """A check did not hold, so the figures would mean nothing."""


def require(holds: object, otherwise: object) -> None:
    if not holds:
        raise Failure(otherwise)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def post(path: str, body: Json | str) -> bytes:
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    return f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()


@dataclass(frozen=True)
class Reply:
    head: bytes
    body: bytes
    size: int

    @property
    def status(self) -> int:
        return int(self.head[9:12])

    def header(self, name: str) -> str:
        found = re.search(rf"\n{name}: ([^\r]*)", self.head.decode(), re.IGNORECASE)
        return found[1] if found else ""

    def json(self) -> Json:
        return dict(json.loads(self.body))

    def rows(self) -> list[Json]:
        answer = self.json()
        require(not answer["meta"]["warnings"], answer["meta"])
        return list(answer["rows"])


class Http:
    """One connection, which is kept open."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, request: bytes, keep: bool = True) -> Reply:
        self.socket.sendall(request)
        return self.receive(keep)

    def receive(self, keep: bool = True) -> Reply:
        """Chunks are not decoded. Unless the body is kept, only its end is returned."""
        start = self.more()
        while b"\r\n\r\n" not in start:
            start += self.more()
        head, _, end = start.partition(b"\r\n\r\n")
        length, size, pieces = LENGTH.search(head), len(end), [end]
        while size < int(length[1]) if length else not end.endswith(LAST_CHUNK):
            piece = self.more()
            size, end = size + len(piece), end[-1024:] + piece[-1024:]
            if keep:
                pieces.append(piece)
        reply = Reply(head, b"".join(pieces) if keep else end, size)
        if reply.status != 200:
            raise Failure(f"{reply.status} {reply.body[:1000].decode(errors='replace')}")
        return reply

    def more(self) -> bytes:
        piece = self.socket.recv(120_000)  # malloc asks the kernel for anything larger
        require(piece, "the server closed the connection")
        return piece


class UndecodedMySql(MySql):
    def ask(self, sql: str) -> None:
        """For a result so small that it comes in one piece."""
        self.send(0, COM_QUERY + sql.encode())
        reply = self.socket.recv(120_000)
        require(reply[-9:-6] == b"\x05\0\0" and reply[-5] == 0xFE, "MySQL's reply does not end as a result does")
