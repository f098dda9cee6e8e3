sql: |
  CREATE TABLE sales AS -- 10 units on each day from 1 January 2023 to 30 April 2024
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 486)
  SELECT date('2023-01-01', i || ' days') AS day, 'north' AS shop, 10 AS units FROM n;
  INSERT INTO sales VALUES ('2024-04-02', 'south', 70);
view: |
  topic: sales
  dimensions: { shop: {} }
  metrics: { units: { type: integer, merge: sum }, largest: { type: integer, merge: max } }
  tables:
    daily:
      { source: main, from: sales, time: { column: day, type: date }, granularity: 1d, dimensions: [shop],
        metrics: { units: sum(units), largest: max(units) } }
query: { type: query, topic: sales, metric: units, compare: 1M }
cases:
  a whole month meets a whole month:
    request: { interval: { start: 2023-02-01, end: 2023-02-28 } }
    rows: [[280, 310, -0.0967741935483871]]
  28 days of March meet all of February:
    request: { interval: { start: 2023-03-01, end: 2023-03-28 } }
    rows: [[280, 280, 0.0]]
  the last day of February meets one day:
    request: { interval: { start: 2023-02-28, end: 2023-02-28 } }
    rows: [[10, 10, 0.0]]
  a day that the earlier month lacks has no previous value:
    request: { interval: { start: 2023-03-28, end: 2023-03-29 }, granularity: 1d }
    rows: [["2023-03-28T00:00:00+00:00", 10, 10, 0.0], ["2023-03-29T00:00:00+00:00", 10, null, null]]
  weeks meet the weeks 52 earlier:
    request: { interval: { start: 2024-03-04, end: 2024-03-10 }, granularity: 1w, compare: 1y }
    rows: [["2024-03-04T00:00:00+00:00", 70, 70, 0.0]]
    tables:
      - daily 2023-03-06T00:00:00+00:00 2023-03-13T00:00:00+00:00
      - daily 2024-03-04T00:00:00+00:00 2024-03-11T00:00:00+00:00
  a shift that no bucket matches is refused:
    request: { interval: { start: 2024-03-04, end: 2024-03-05 }, granularity: 1d, compare: 1h }
    error: invalid_request
    at: /compare
  a series that vanished shows, and a sum of it has fallen by all:
    request: { interval: { start: 2024-04-08, end: 2024-04-14 }, metric: [units, largest], groups: [shop], compare: 1w }
    rows: [[north, 70, 70, 0.0, 10, 10, 0.0], [south, null, 70, -1.0, null, 70, null]]
  it is kept by top where there is room:
    request: { interval: { start: 2024-04-08, end: 2024-04-14 }, groups: [shop], top: { n: 2 }, compare: 1w }
    rows: [[north, 70, 70, 0.0], [south, null, 70, -1.0]]
  and a limit does not make others vanish:
    request:
      { interval: { start: 2024-04-01, end: 2024-04-07 }, groups: [shop], orders: [{ name: shop, sort: desc }], limit: 1, compare: 1w }
    rows: [[south, 70, null, null]]
  14 days against the 8 that are held have no change:
    request: { interval: { start: 2023-01-09, end: 2023-01-22 }, compare: 14d }
    rows: [[140, 80, null]]
    warnings: [partial_coverage 2022-12-26T00:00:00+00:00 2023-01-01T00:00:00+00:00]
  a day that was not loaded has not fallen to nothing:
    request: { interval: { start: 2024-04-30, end: 2024-05-01 }, granularity: 1d, compare: 1w }
    rows: [["2024-04-30T00:00:00+00:00", 10, 10, 0.0], ["2024-05-01T00:00:00+00:00", null, 10, null]]
    warnings: [partial_coverage 2024-05-01T00:00:00+00:00 2024-05-02T00:00:00+00:00]
