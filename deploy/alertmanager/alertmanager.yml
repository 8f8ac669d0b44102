# Pages are grouped by scope, so a crash day gives one page for risk, however many series and replicas take part.
# Replace the two webhooks with your pager and your ticket queue.
route:
  receiver: ticket
  group_by: [scope]
  group_wait: 1m
  group_interval: 15m
  repeat_interval: 24h
  routes:
    - matchers: [severity = page]
      receiver: page
      group_wait: 15s
      group_interval: 5m
      repeat_interval: 4h

# What is held back here stays on record in Prometheus' ALERTS and in the daemon's journal.
inhibit_rules:
  - source_matchers: [alertname = TailwatchBreakStorm]
    target_matchers: [scope = risk, alertname != TailwatchBreakStorm]
  - source_matchers: [alertname = TailwatchManyStale]
    target_matchers: ['alertname =~ "Tailwatch(Critical)?Stale"']

receivers:
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
