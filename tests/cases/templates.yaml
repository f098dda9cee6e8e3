sql: |
  CREATE TABLE hits (at TEXT, status INTEGER, bytes INTEGER);
  INSERT INTO hits VALUES ('2024-03-01 00:10:00', 200, 3600), ('2024-03-01 00:20:00', 1000, 3600), ('2024-03-01 01:10:00', 200, 900);
view: |
  topic: hits
  dimensions: { status: { type: any } }
  metrics: { rate: {}, hits: { type: integer, merge: sum }, unmerged: { type: integer } }
  tables:
    raw:
      source: main
      from: hits
      time: { column: at, type: instant }
      granularity: 1s
      dimensions: [status]
      columns: { status: status + 0 }
      metrics: { rate: { template: rate.sql }, hits: { template: split.sql }, unmerged: { template: split.sql } }
templates:
  rate.sql: SELECT $COLUMNS, sum(bytes) * 1.0 / $GAP AS $METRIC FROM hits WHERE $WHERE GROUP BY $GROUPS
  split.sql: "SELECT {{ columns }}, count(*) AS {{ metric }} FROM {{ from }} WHERE {{ where }} GROUP BY {{ groups }}, status"
query: { type: query, topic: hits, interval: { start: 2024-03-01, until: "2024-03-01 01:15" }, metric: hits }
cases:
  a rate is right in a partial bucket:
    request: { metric: rate, granularity: 1h }
    rows: [["2024-03-01T00:00:00+00:00", 2.0], ["2024-03-01T01:00:00+00:00", 1.0]]
  rows that a template gives twice are merged:
    request: { totals: true }
    rows: [[3]]
    totals: { hits: 3 }
  or refused, where they cannot be:
    request: { metric: unmerged }
    error: engine_error
  text compares as a number with an untyped number:
    request: { where: { operator: ge, name: status, value: "300" } }
    rows: [[1]]
