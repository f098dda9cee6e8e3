sql: |
  CREATE TABLE calls (at INTEGER, status INTEGER, failed INTEGER, made INTEGER);
  INSERT INTO calls VALUES (1709251200, 200, 1, 1), (1709251260, 204, 2, 3), (1709254800, 503, 0, 3), (1709337600, 200, 5, 0);
view: |
  topic: calls
  dimensions: { class: { type: integer } }
  metrics: { rate: {}, halves: { type: integer }, hours: { type: integer }, per_hour: {} }
  tables:
    raw:
      source: main
      from: calls
      time: { column: at, type: epoch_seconds }
      granularity: 1s
      sparse: true
      dimensions: [class]
      columns: { class: status / 100 }
      metrics:
        rate: sum(failed) / sum(made)
        halves: sum(made) / 2
        hours: count(DISTINCT at / 3600)
        per_hour: { template: per_hour.sql }
templates:
  per_hour.sql: |
    SELECT $COLUMNS, sum(hourly) / count(*) AS $METRIC
    FROM (SELECT min(at) AS at, sum(made) AS hourly FROM calls WHERE $WHERE GROUP BY at / 3600)
    GROUP BY $GROUPS
query: { type: query, topic: calls, interval: { start: 2024-03-01, end: 2024-03-01 }, metric: rate }
cases:
  a quotient of integers keeps its fraction, and a dimension drops it:
    request: { groups: [class] }
    rows: [[2, 0.75], [5, 0.0]]
  a division by zero is null:
    request: { interval: { start: 2024-03-02, until: "2024-03-02 00:00:01" } }
    rows: [[null]]
  an integer metric drops its fraction:
    request: { metric: halves }
    rows: [[3]]
  what is counted once each is a key:
    request: { metric: hours }
    rows: [[2]]
  so is what a template groups by:
    request: { metric: per_hour }
    rows: [[3.5]]
