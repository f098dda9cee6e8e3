topic: cdn
alias: CDN服務質量分析
description: Traffic, errors and speed of a content delivery network. The data is made up.
timezone: Asia/Shanghai

dimensions:
  isp: { alias: 運營商, description: The visitor's internet provider }
  domain: { alias: 域名, description: The host name that was asked for }
  province: { alias: 省份, description: Where the visitor is }
  status: { alias: 狀態碼, description: The HTTP status, type: integer, values: [200, 404, 502] }

metrics:
  requests: { alias: 請求數, description: Requests answered, type: integer, merge: sum }
  errors: { alias: 錯誤數, description: Answers with a 5xx status, type: integer, merge: sum }
  error_rate: { alias: 錯誤率, description: The share of requests that failed, unit: "%", formula: 100 * errors / requests }
  download_speed_avg:
    alias: 平均下載速度
    description: Bits sent over the time that it took
    unit: Kb/s
    formula: 8 * bytes / download_ms
  # A rate does not add up, so it has no `merge`: each bucket comes whole from one table.
  bandwidth: { alias: 帶寬, description: Mean traffic, unit: Mb/s }
  bandwidth_peak: { alias: 峰值帶寬, description: Traffic in the busiest five minutes, unit: Mb/s, merge: max }
  bytes: { alias: 流量, description: Bytes sent, unit: B, type: integer, merge: sum }
  download_ms: { alias: 下載耗時, description: Time spent sending, unit: ms, type: integer, merge: sum }

# A query over the last month reads whole days from `daily`, and today from `hourly` and `five_minutes`.
tables:
  five_minutes:
    source: demo
    from: cdn_5m
    time: { column: time, type: epoch_seconds }
    granularity: 5m
    period: 3d
    delay: 0
    dimensions: [isp, domain, province, status]
    metrics: &with_peak
      requests: sum(requests)
      errors: sum(errors)
      bytes: sum(bytes)
      download_ms: sum(download_ms)
      bandwidth: { template: cdn/bandwidth.sql }
      bandwidth_peak: { template: cdn/bandwidth_peak.sql }
  hourly:
    source: demo
    from: cdn_1h
    time: { column: time, type: epoch_seconds }
    granularity: 1h
    period: 16d
    delay: 1m
    dimensions: [isp, domain, province, status]
    metrics: &rolled_up
      requests: sum(requests)
      errors: sum(errors)
      bytes: sum(bytes)
      download_ms: sum(download_ms)
      bandwidth: { template: cdn/bandwidth.sql }
  daily:
    source: demo
    from: cdn_1d
    time: { column: time, type: epoch_seconds }
    granularity: 1d
    period: 70d
    delay: 1m
    dimensions: [isp, domain, province]
    metrics: *rolled_up

  # No table holds the years between these and the three above, so a query for them gets a warning.
  archive_five_minutes:
    source: demo
    from: cdn_2020_5m
    time: { column: time, type: epoch_seconds }
    granularity: 5m
    since: 2020-03-16
    until: 2020-03-17
    dimensions: [isp, domain, province, status]
    metrics: *with_peak
  archive_hourly:
    source: demo
    from: cdn_2020_1h
    time: { column: time, type: epoch_seconds }
    granularity: 1h
    since: 2020-03-01
    until: 2020-03-17
    dimensions: [isp, domain, province, status]
    metrics: *rolled_up
