sql: |
  CREATE TABLE sales (day TEXT, product TEXT, buyer TEXT, amount INTEGER);
  INSERT INTO sales VALUES ('2024-03-04', 'A', 'x', 110), ('2024-03-04', 'C', 'y', 500), ('2024-03-05', 'A', 'y', 20);
  CREATE TABLE old_sales AS SELECT '2024-03-03' AS day, 'Z' AS product, 'z' AS buyer, 1 AS amount;
  CREATE TABLE refunds (day TEXT, product TEXT, buyer TEXT, amount INTEGER);
  INSERT INTO refunds VALUES ('2024-03-04', 'A', 'x', 10), ('2024-03-04', 'B', 'w', 7);
view: |
  topic: shop
  dimensions: { product: {} }
  metrics:
    revenue: { type: integer, merge: sum }
    refunded: { type: integer, merge: sum }
    largest_refund: { type: integer, merge: max }
    complainers: { type: integer }
    net: { formula: revenue - refunded }
    margin: { formula: revenue - largest_refund }
    per_sale: { formula: complainers / revenue }
  tables:
    sales: { source: main, from: sales, time: &day { column: day, type: date }, granularity: 1d,
             dimensions: [product], metrics: { revenue: sum(amount) } }
    old: { source: main, from: old_sales, time: *day, granularity: 1d, until: 2024-03-04,
           dimensions: [product], metrics: { revenue: sum(amount) } }
    refunds: { source: main, from: refunds, time: *day, granularity: 1d, dimensions: [product],
               metrics: { refunded: sum(amount), largest_refund: max(amount), complainers: count(DISTINCT buyer) } }
query: { type: query, topic: shop, interval: { start: 2024-03-04, end: 2024-03-04 }, groups: [product] }
cases:
  in a formula, a sum with no rows is 0, though it shows as null:
    request: { metrics: [net, refunded] }
    rows: [[A, 100.0, 10], [B, -7.0, 7], [C, 500.0, null]]
  so is a distinct count:
    request: { metrics: [per_sale], where: { operator: eq, name: product, value: C } }
    rows: [[C, 0.0]]
  a maximum is not:
    request: { metrics: [margin] }
    rows: [[A, 100.0], [B, -7.0], [C, null]]
  nor is a sum in time that its table does not hold:
    request: { metrics: [revenue, net], groups: [], granularity: 1d, interval: { start: 2024-03-04, end: 2024-03-05 } }
    rows: [["2024-03-04T00:00:00+00:00", 610, 593.0], ["2024-03-05T00:00:00+00:00", 20, null]]
    warnings: [partial_coverage 2024-03-05T00:00:00+00:00 2024-03-06T00:00:00+00:00]
  totals count it as 0 too:
    request: { metrics: [net], where: { operator: eq, name: product, value: C }, totals: true }
    totals: { net: 500.0 }
  values come from every table:
    request: { type: getDimensionValues, topic: shop, dimension: product }
    rows: [[A], [B], [C], [Z]]
  and in an interval, from every table that has rows there:
    request: { type: getDimensionValues, topic: shop, dimension: product, interval: { start: 2024-03-04, end: 2024-03-05 } }
    rows: [[A], [B], [C]]
