"""Holds the JSON Schemas to the files and requests that metricgate reads, and the server to /openapi.json.

scripts/test-openapi runs this beside the demo.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

import jsonschema_rs
import yaml  # type: ignore[import-untyped]

DEMO = os.environ["METRICGATE_URL"]
ROOT = Path(__file__).parent.parent

EVERY_KEY = {
    "type": "query",
    "sessionId": "a",
    "topic": "cdn",
    "interval": {"start": "2020-03-15", "end": "2020-03-17", "snap": True},
    "timezone": "+08:00",
    "weekStart": "sunday",
    "granularity": {"data": 6, "unit": "h"},
    "maxPoints": 100,
    "metrics": ["requests", "error_rate"],
    "where": {
        "operator": "and",
        "filters": [
            {"operator": "in", "name": "status", "values": [200, None]},
            {"operator": "not", "filter": {"operator": "regex", "name": "domain", "pattern": "^x"}},
        ],
    },
    "groups": ["isp"],
    "top": {"n": 2, "by": "bytes", "other": True},
    "window": {"rolling": 2},
    "fill": "null",
    "compare": "1d",
    "totals": True,
    "having": {"operator": "gt", "name": "requests", "value": 0},
    "orders": [{"name": "requests", "sort": "desc"}],
    "offset": 1,
    "limit": 10,
    "strict": False,
}

VIEW = """
topic: 7
weekStart: sunday
dimensions: { isp: , status: { type: Integer, values: [200, "404"] }, share: { type: float, values: 0.5 } }
metrics: { requests: { merge: SUM } }
tables:
  daily:
    source: demo
    from: cdn_1d
    time: { column: time, type: epoch_seconds }
    granularity: 1d
    priority: "-1"
    dimensions: isp
    metrics: { requests: { sql: sum(requests), whole: "false" } }
"""

CONFIG = """
sources: { a: { engine: MySQL, url: "mysql://db/a", password: 1234, max_jobs: "${JOBS}", settings: { threads: 4 } } }
limits: { rows: 1_000, body: 4096, timeout: 30s }
cache:
auth: { keys: [{ name: a, key: "${KEY}", topics: cdn, attributes: { tenant: [1, 2] }, allow: [admin] }] }
log: "${LOG}"
"""

SETTINGS = """
# No schema can say which names a topic has or which times are in order, so a 400 is no fault.
checks.positive_data_acceptance.enabled = false
# DELETE cancels a job, whose record stays.
checks.use_after_free.enabled = false

# AnalysisQl's protocol tells of a bad request in the body of a 200.
[[operations]]
include-path = "/analysisql"
checks.negative_data_rejection.enabled = false
phases.coverage.enabled = false

# The slowest phase tries each edge of the request's schema. On /v1/query, it does so for this route and the last.
[[operations]]
include-path = "/v1/explain"
phases.coverage.enabled = false
"""


def fetch(path: str, body: Any = None) -> Any:
    try:
        with urlopen(DEMO + path, None if body is None else json.dumps(body).encode()) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        return json.load(refusal)


def validator(subject: str) -> Any:
    schema = fetch(f"/schemas/{subject}.json")
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.validator_for(schema)


def read_yaml(text: str) -> Any:
    """Dates stay text, as they do in YAML 1.2."""
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def variants(value: Any) -> Iterator[Any]:
    """The value with one of its parts left out, added, or written in another way."""
    yield from [None, [], {}, True, "TRUE", 0, -1, 2.0, 2.5, "3", "x", [value]]
    if isinstance(value, str):
        yield from [value.upper(), f" {value} "]
    if isinstance(value, list):
        yield value[0]
        yield from ([*value[:at], new, *value[at + 1 :]] for at, item in enumerate(value) for new in variants(item))
    if isinstance(value, dict):
        yield {**value, "unknown": 1}
        for key, item in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from ({**value, key: new} for new in variants(item))


def closed(schema: Any) -> Any:
    """Answers may gain keys, so the document allows others. Here it must name them all."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    more = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return {key: value if key == "requestBody" else closed(value) for key, value in schema.items()} | more


class Schemas(unittest.TestCase):
    def test_the_request_schema_takes_what_the_server_takes_and_knows_its_keys(self) -> None:
        schema, taken, caught = validator("request"), 0, 0
        for request in variants(EVERY_KEY):
            problem = fetch("/v1/explain", [] if request is None else request)
            with self.subTest(request=request, problem=problem.get("detail")):
                if "code" not in problem:
                    schema.validate(request)
                    taken += 1
                elif problem["detail"].startswith(("unknown key", "unknown operator", "unknown type", "unknown sort")):
                    self.assertFalse(schema.is_valid(request))
                    caught += 1
        self.assertGreater(min(taken, caught), 15)

    def test_views(self) -> None:
        schema, views = validator("view"), sorted((ROOT / "views").glob("*.yaml"))
        self.assertTrue(views)
        for text in [VIEW, *(view.read_text() for view in views)]:
            schema.validate(read_yaml(text))
        for right, wrong in [("granularity", "granularty"), ("epoch_seconds", "epoch"), ('"-1"', "low")]:
            self.assertFalse(schema.is_valid(read_yaml(VIEW.replace(right, wrong))), wrong)
        view = Path(os.environ["METRICGATE_CONFIG"]).parent / "views/lenient.yaml"
        view.write_text(VIEW)
        self.assertEqual(fetch("/v1/reload", {}), {"topics": len(views) + 1})
        view.unlink()

    def test_configs(self) -> None:
        schema = validator("config")
        for text in [CONFIG, Path(os.environ["METRICGATE_CONFIG"]).read_text()]:
            schema.validate(read_yaml(text))
        for right, wrong in [("limits", "limit"), ("MySQL", "oracle"), ("1_000", "many"), ("admin", "root")]:
            self.assertFalse(schema.is_valid(read_yaml(CONFIG.replace(right, wrong))), wrong)


class Document(unittest.TestCase):
    def schemathesis(self, document: Any, *arguments: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "openapi.json").write_text(json.dumps(document))
            Path(folder, "schemathesis.toml").write_text(SETTINGS)
            command = ["schemathesis", "run", "openapi.json", f"--url={DEMO}", "--seed=1", "--max-examples=15"]
            quiet = ["--suppress-health-check=all", "--warnings=off"]
            ran = subprocess.run([*command, *quiet, *arguments, *sys.argv[1:]], cwd=folder, check=False)
            self.assertEqual(ran.returncode, 0)

    def test_every_route(self) -> None:
        self.schemathesis(closed(fetch("/openapi.json")))

    def test_requests_with_the_demos_own_names(self) -> None:
        """These get past the checks, to the planner and the engine."""
        document = closed(fetch("/openapi.json"))
        metrics, dimensions = (
            [row["name"] for row in fetch("/v1/query", {"type": kind, "topic": "cdn"})["rows"]]
            for kind in ["getMetrics", "getDimensions"]
        )
        times = ["2020-03-15", "2020-03-16 08:03", "latest-1h", "now-3d/d", "latest", "now", "0001-01-01", "7999-12-31"]
        names = {"TopicName": ["cdn"], "MetricName": metrics, "DimensionName": dimensions, "Time": times}
        for name, values in {**names, "ColumnName": [*dimensions, "requests", "timeBucket"]}.items():
            document["components"]["schemas"][name] = {"enum": values}
        document["paths"]["/v1/query"]["post"]["parameters"] = []
        chosen = ["--include-operation-id=query", "--include-operation-id=explain"]
        self.schemathesis(document, "--mode=positive", "--phases=fuzzing", "--max-examples=150", *chosen)

    def test_the_answers_to_a_request_with_every_key(self) -> None:
        components = closed(fetch("/openapi.json")["components"])
        for path, name in [("/v1/query", "Answer"), ("/v1/explain", "Plan"), ("/v1/jobs", "JobWithLink")]:
            schema = {"$ref": f"#/components/schemas/{name}", "components": components}
            jsonschema_rs.validate(schema, fetch(path, EVERY_KEY), validate_formats=True)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
