# Each kind of alert is one group, so a crash makes one notification of each kind, however many series take part.
# Replace the two webhooks with your pager and your ticket queue.
#
# If you lengthen a group_wait or a group_interval, keep it below the keep_firing_for of its alerts in rules.yml.
route:
  receiver: ticket
  group_by: [alertname]
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity = page]
      receiver: page
      group_wait: 15s
      group_interval: 1m
      repeat_interval: 4h

# Only tickets are ever held back, so no page about a book, a critical series or a limit can be hidden. What is held
# back stays on record in Prometheus' ALERTS and in the daemon's journal.
inhibit_rules:
  - source_matchers: [alertname = TailwatchMarketWideLosses]
    target_matchers: [severity = ticket, scope = risk]
  - source_matchers: [alertname = TailwatchManyStale]
    target_matchers: [alertname = TailwatchStale]
  - source_matchers: [alertname = TailwatchLimitBreach]
    target_matchers: [alertname = TailwatchLimitWarning]
    equal: [series, measure]

receivers:
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
