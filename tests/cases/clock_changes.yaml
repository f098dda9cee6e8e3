sql: |
  CREATE TABLE ticks AS -- one row for each half hour of 2024
  WITH RECURSIVE n(at) AS (SELECT 1704067200 UNION ALL SELECT at + 1800 FROM n LIMIT 366 * 48) SELECT at FROM n;
  INSERT INTO ticks VALUES (unixepoch('2011-12-30 09:00')), (unixepoch('2011-12-30 11:00'));
view: |
  topic: ticks
  timezone: Europe/Oslo
  metrics: { ticks: { type: integer, merge: sum } }
  tables:
    raw: { source: main, from: ticks, time: { column: at, type: epoch_seconds }, granularity: 1s, sparse: true, metrics: { ticks: count(*) } }
query: { type: query, topic: ticks, metric: ticks }
cases:
  a day of 23 hours:
    request: { interval: { start: 2024-03-30, end: 2024-04-01 }, granularity: 1d }
    rows: [["2024-03-30T00:00:00+01:00", 48], ["2024-03-31T00:00:00+01:00", 46], ["2024-04-01T00:00:00+02:00", 48]]
  an hour that occurs twice:
    request: { interval: { start: "2024-10-27 02:00", end: "2024-10-27 02:59:59" }, granularity: 1h }
    rows: [["2024-10-27T02:00:00+02:00", 2], ["2024-10-27T02:00:00+01:00", 2]]
  a skipped time moves forward:
    request: { interval: { start: "2024-03-31 02:30", until: "2024-03-31 04:00" } }
    rows: [[1]]
  hours in a zone that is half an hour off:
    request: { interval: { start: "2024-06-01T00:00:00Z", until: "2024-06-01T01:30:00Z" }, granularity: 1h, timezone: Asia/Kolkata }
    rows: [["2024-06-01T05:00:00+05:30", 1], ["2024-06-01T06:00:00+05:30", 2]]
    partial: ["2024-06-01T05:00:00+05:30"]
  snap widens to weeks that begin on Sunday:
    request: { interval: { start: 2024-10-29, end: 2024-10-29, snap: true }, granularity: 1w, weekStart: sunday }
    rows: [["2024-10-27T00:00:00+02:00", 338]]
  April meets all of March:
    request: { interval: { start: 2024-04-01, end: 2024-04-30 }, timezone: UTC, compare: 1M }
    rows: [[1440, 1488, -0.03225806451612903]]
  an end on a day that the earlier month lacks cuts no other day's pair short:
    request: { interval: { start: 2024-03-29, until: "2024-03-30 10:00" }, granularity: 1d, compare: 1M }
    rows: [["2024-03-29T00:00:00+01:00", 48, 48, 0.0], ["2024-03-30T00:00:00+01:00", 20, null, null]]
    partial: ["2024-03-30T00:00:00+01:00"]
  24 hours earlier is the same local time:
    request: { interval: { start: "2024-03-31 00:00", until: "2024-03-31 12:00" }, compare: 24h }
    rows: [[22, 24, -0.08333333333333333]]
  a day that the zone skipped is not filled:
    request: { interval: { start: 2011-12-29, end: 2011-12-31 }, granularity: 1d, timezone: Pacific/Apia, fill: zero }
    rows: [["2011-12-29T00:00:00-10:00", 1], ["2011-12-31T00:00:00+14:00", 1]]
  nor counted in a window:
    request: { interval: { start: 2011-12-31, end: 2011-12-31 }, granularity: 1d, timezone: Pacific/Apia, window: { rolling: 2 } }
    rows: [["2011-12-31T00:00:00+14:00", 2]]
  nor compared with:
    request: { interval: { start: 2011-12-31, end: 2012-01-01 }, granularity: 1d, timezone: Pacific/Apia, compare: 1d }
    rows: [["2011-12-31T00:00:00+14:00", 1, null, null], ["2012-01-01T00:00:00+14:00", null, 1, -1.0]]
