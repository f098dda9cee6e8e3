sql: |
  CREATE TABLE ticks AS -- one row for each hour from 1 to 10 March 2024
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 240) SELECT 1709251200 + i * 3600 AS at, i % 5 AS who FROM n;
  -- The nightly load has failed since 7 March.
  CREATE TABLE daily AS SELECT date(at, 'unixepoch') AS day, count(*) AS n FROM ticks WHERE day < '2024-03-07' GROUP BY day;
  DELETE FROM ticks WHERE at < unixepoch('2024-03-04');
view: |
  topic: ticks
  metrics: { ticks: { type: integer, merge: sum }, people: { type: integer }, each: { formula: ticks / people } }
  tables:
    hourly:
      source: main
      from: ticks
      time: { column: at, type: epoch_seconds }
      granularity: 1h
      since: 2024-03-04
      until: 2024-03-11
      metrics: { ticks: count(*), people: count(DISTINCT who) }
    daily:
      source: main
      from: daily
      time: { column: day, type: date }
      granularity: 1d
      since: 2024-03-01
      watermark: { every: 1m }
      metrics: { ticks: sum(n) }
query: { type: query, topic: ticks, metrics: [ticks] }
cases:
  a finer table answers for the days that the rollup has not reached, and for its newest:
    request: { interval: { start: 2024-03-01, end: 2024-03-10 } }
    rows: [[240]]
    tables:
      - daily 2024-03-01T00:00:00+00:00 2024-03-06T00:00:00+00:00
      - hourly 2024-03-06T00:00:00+00:00 2024-03-11T00:00:00+00:00
  only the ragged ends come from the finer table:
    request: { interval: { start: "2024-03-04 22:00", until: "2024-03-06 03:00" } }
    rows: [[29]]
    tables:
      - hourly 2024-03-04T22:00:00+00:00 2024-03-05T00:00:00+00:00
      - daily 2024-03-05T00:00:00+00:00 2024-03-06T00:00:00+00:00
      - hourly 2024-03-06T00:00:00+00:00 2024-03-06T03:00:00+00:00
  a formula's parts are read over the same time:
    request: { interval: { start: 2024-03-01, end: 2024-03-05 }, metrics: [each] }
    rows: [[9.6]]
    warnings: [partial_coverage 2024-03-01T00:00:00+00:00 2024-03-04T00:00:00+00:00]
  time that no table holds is not filled with zero:
    request: { interval: { start: 2024-03-10, end: 2024-03-11 }, granularity: 1d, fill: zero }
    rows: [["2024-03-10T00:00:00+00:00", 24], ["2024-03-11T00:00:00+00:00", null]]
    warnings: [partial_coverage 2024-03-11T00:00:00+00:00 2024-03-12T00:00:00+00:00]
  an end inside a granule is reported:
    request: { interval: { start: 2024-03-01, until: "2024-03-02 12:00" } }
    rows: [[48]]
    warnings: [inexact_interval 2024-03-02T12:00:00+00:00 2024-03-03T00:00:00+00:00]
  strict refuses it:
    request: { interval: { start: 2024-03-01, until: "2024-03-02 12:00" }, strict: true }
    error: inexact_interval
  latest is the end of what is loaded:
    request: { interval: { start: latest-1h, until: latest }, granularity: 1h }
    rows: [["2024-03-10T23:00:00+00:00", 1]]
  a rolling window reads back across tables:
    request: { interval: { start: 2024-03-08, end: 2024-03-08 }, granularity: 1d, window: { rolling: 7 } }
    rows: [["2024-03-08T00:00:00+00:00", 168]]
