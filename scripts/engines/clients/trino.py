"""Trino and PrestoDB over HTTP. They differ here only in the prefix of their headers."""

import json
import urllib.request

from .base import HOST, HTTP, TIMEOUT_SECONDS, QueryError, Rows


class Trino:
    def __init__(self, port: int, product: str) -> None:
        self.url = f"http://{HOST}:{port}/v1/statement"
        self.headers = {
            f"X-{product}-User": "metricgate",
            f"X-{product}-Catalog": "memory",
            f"X-{product}-Schema": "default",
            f"X-{product}-Time-Zone": "UTC",
            f"X-{product}-Client-Capabilities": "PARAMETRIC_DATETIME",
            "Content-Type": "text/plain; charset=utf-8",
        }

    def query(self, sql: str) -> Rows:
        rows: Rows = []
        request = urllib.request.Request(self.url, sql.encode(), self.headers)
        while True:
            with HTTP.open(request, timeout=TIMEOUT_SECONDS) as reply:
                page = json.load(reply)
            if "error" in page:
                raise QueryError(f"{page['error']['errorName']}: {page['error'].get('message')}")
            rows += page.get("data", [])
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=self.headers)
