"""HiveServer2 over binary Thrift. The field numbers are those of Hive's TCLIService.thrift."""

import io
import os
import socket
from typing import Any

from . import thrift
from .base import HOST, TIMEOUT_SECONDS, QueryError, Rows

SASL_START, SASL_OK, SASL_COMPLETE = b"\x01", b"\x02", b"\x05"
PROTOCOL_V6 = 5  # the first that returns results by column
LAST_GOOD_STATUS = 1  # SUCCESS_WITH_INFO
FETCH_NEXT = 0
PAGE_ROWS = thrift.Long(10_000)


class Hive:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), TIMEOUT_SECONDS)
        self.stream = self.socket.makefile("rb")
        self.has_sasl = os.environ.get("HIVE_AUTHENTICATION") != "NOSASL"
        if self.has_sasl:
            self.socket.sendall(SASL_START + frame(b"PLAIN") + SASL_OK + frame(b"\0metricgate\0unchecked"))
            status, message = self.stream.read(1), self.receive_frame()
            if status != SASL_COMPLETE:
                raise QueryError(f"SASL failed: {message.decode(errors='replace')}")
        self.session = self.call("OpenSession", {1: PROTOCOL_V6, 2: b"metricgate"})[3]

    def query(self, sql: str) -> Rows:
        operation = self.call("ExecuteStatement", {1: self.session, 2: sql.encode()})[2]
        has_result = operation[3]
        rows: Rows = []
        while has_result and (page := self.fetch(operation)):  # hasMoreRows is always false
            rows += page
        self.call("CloseOperation", {1: operation})
        return rows

    def fetch(self, operation: thrift.Struct) -> Rows:
        row_set = self.call("FetchResults", {1: operation, 2: FETCH_NEXT, 3: PAGE_ROWS})[3]
        return [list(row) for row in zip(*map(decode_column, row_set.get(3, [])))]

    def call(self, method: str, request: thrift.Struct) -> thrift.Struct:
        message = thrift.encode_call(method, request)
        self.socket.sendall(frame(message) if self.has_sasl else message)
        reply = thrift.decode_reply(io.BytesIO(self.receive_frame()) if self.has_sasl else self.stream)
        if 0 not in reply:  # an exception in place of the return value
            raise QueryError(f"{method} failed: {reply}")
        response: thrift.Struct = reply[0]
        status = response[1]
        if status[1] > LAST_GOOD_STATUS:
            raise QueryError(status.get(5, b"no message").decode(errors="replace"))
        return response

    def receive_frame(self) -> bytes:
        header = self.stream.read(4)
        if not header:
            raise ConnectionError("the server closed the connection")
        return self.stream.read(int.from_bytes(header, "big"))


def frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(4, "big") + payload


def decode_column(union: thrift.Struct) -> list[Any]:
    (column,) = union.values()
    values = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in column[1]]
    null_bits = int.from_bytes(column[2], "little")
    return [None if null_bits >> index & 1 else value for index, value in enumerate(values)]
