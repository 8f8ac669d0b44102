rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [tailwatch-risk, tailwatch-blindness]
tests:
  - name: a lone break is one ticket however many replicas see it, and a critical one pages
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="a",state="live"}', values: "2x9" }
      - { series: 'tailwatch_breaks_active_by_chance{instance="a"}', values: "0.02x9" }
      - { series: 'tailwatch_break_active{instance="a",series="A",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_break_active{instance="b",series="A",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_break_active{instance="a",series="B",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_series_critical{instance="a",series="B"}', values: "1x9" }
    alert_rule_test:
      - { eval_time: 0m, alertname: TailwatchBreak, exp_alerts: [] }
      - eval_time: 2m
        alertname: TailwatchBreak
        exp_alerts:
          - exp_labels: { series: A, level: "0.975", severity: ticket, scope: risk }
            exp_annotations:
              summary: "ES has broken upward in A"
              runbook: docs/runbook.md#tailwatchbreak
      - eval_time: 2m
        alertname: TailwatchCriticalBreak
        exp_alerts:
          - exp_labels: { series: B, level: "0.975", severity: page, scope: risk }
            exp_annotations:
              summary: "ES has broken upward in B"
              runbook: docs/runbook.md#tailwatchcriticalbreak
      - { eval_time: 2m, alertname: TailwatchBreakStorm, exp_alerts: [] }

  - name: breadth beyond chance pages once and names the worst
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="C"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="D"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="a",state="live"}', values: "4x9" }
      - { series: 'tailwatch_breaks_active_by_chance{instance="a"}', values: "0.01x9" }
      - { series: 'tailwatch_break_active{instance="a",series="A",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_break_active{instance="a",series="B",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_break_active{instance="a",series="C",level="0.975"}', values: "0 1x8" }
      - { series: 'tailwatch_break_growth_ratio{instance="a",series="A",level="0.975"}', values: "2x9" }
      - { series: 'tailwatch_break_growth_ratio{instance="a",series="B",level="0.975"}', values: "5x9" }
      - { series: 'tailwatch_break_growth_ratio{instance="a",series="C",level="0.975"}', values: "3x9" }
    alert_rule_test:
      - eval_time: 2m
        alertname: TailwatchBreakStorm
        exp_alerts:
          - exp_labels: { severity: page, scope: risk }
            exp_annotations:
              summary: "ES has broken upward in 3 of 4 series"
              description: "Worst: B (ES x5.0) C (ES x3.0) A (ES x2.0)"
              runbook: docs/runbook.md#tailwatchbreakstorm

  - name: a series' first shock alerts though it fell between two scrapes, and then ends
    interval: 1m
    input_series:
      - { series: 'tailwatch_last_shock_timestamp_seconds{instance="a",series="A"}', values: "_ _ 90x8" }
      - { series: 'tailwatch_last_shock_timestamp_seconds{instance="a",series="B"}', values: "_ _ 90x8" }
      - { series: 'tailwatch_series_critical{instance="a",series="B"}', values: "1x9" }
    alert_rule_test:
      - eval_time: 2m
        alertname: TailwatchShock
        exp_alerts:
          - exp_labels: { series: A, severity: ticket, scope: risk }
            exp_annotations:
              summary: "A had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchshock
      - eval_time: 2m
        alertname: TailwatchCriticalShock
        exp_alerts:
          - exp_labels: { series: B, severity: page, scope: risk }
            exp_annotations:
              summary: "B had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchcriticalshock
      - { eval_time: 8m, alertname: TailwatchShock, exp_alerts: [] }

  - name: a limit warns and then pages
    interval: 1m
    input_series:
      - { series: 'tailwatch_limit_state{instance="a",series="A",measure="es"}', values: "0 1 2" }
      - { series: 'tailwatch_limit_utilization_ratio{instance="a",series="A",measure="es"}', values: "0.5 0.9 1.2" }
    alert_rule_test:
      - eval_time: 1m
        alertname: TailwatchLimitWarning
        exp_alerts:
          - exp_labels: { series: A, measure: es, severity: ticket, scope: limit }
            exp_annotations:
              summary: "A is at 90% of its es limit"
              runbook: docs/runbook.md#tailwatchlimitwarning
      - eval_time: 2m
        alertname: TailwatchLimitBreach
        exp_alerts:
          - exp_labels: { series: A, measure: es, severity: page, scope: limit }
            exp_annotations:
              summary: "A is at 120% of its es limit"
              runbook: docs/runbook.md#tailwatchlimitbreach

  - name: a series is stale only where no instance has it live
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="C"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="a",state="live"}', values: "3x9" }
      - { series: 'tailwatch_breaks_active_by_chance{instance="a"}', values: "0.03x9" }
      - { series: 'tailwatch_series_state{instance="a",series="A",state="stale"}', values: "1x9" }
      - { series: 'tailwatch_series_state{instance="a",series="B",state="stale"}', values: "1x9" }
      - { series: 'tailwatch_series_state{instance="a",series="C",state="stale"}', values: "1x9" }
      - { series: 'tailwatch_series_state{instance="b",series="C",state="live"}', values: "1x9" }
      - { series: 'tailwatch_series_critical{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_book_unpriced_ratio{instance="a",series="B"}', values: "0.25x9" }
    alert_rule_test:
      - eval_time: 6m
        alertname: TailwatchStale
        exp_alerts:
          - exp_labels: { series: A, severity: ticket, scope: blind }
            exp_annotations:
              summary: "A has no fresh data"
              runbook: docs/runbook.md#tailwatchstale
      - eval_time: 6m
        alertname: TailwatchCriticalStale
        exp_alerts:
          - exp_labels: { series: B, severity: page, scope: blind }
            exp_annotations:
              summary: "B has no fresh data"
              runbook: docs/runbook.md#tailwatchcriticalstale
      - eval_time: 6m
        alertname: TailwatchManyStale
        exp_alerts:
          - exp_labels: { severity: page, scope: blind }
            exp_annotations:
              summary: "2 series have no fresh data"
              runbook: docs/runbook.md#tailwatchmanystale
      - eval_time: 6m
        alertname: TailwatchBookUnpriced
        exp_alerts:
          - exp_labels: { series: B, severity: ticket, scope: blind }
            exp_annotations:
              summary: "25% of B is unpriced"
              runbook: docs/runbook.md#tailwatchbookunpriced

  - name: a source, the daemon, its pace and its disk each have their own alert
    interval: 1m
    input_series:
      - { series: 'tailwatch_source_up{instance="a",source="kraken"}', values: "1 0x8" }
      - { series: 'up{job="tailwatch",instance="b"}', values: "1 0x8" }
      - { series: 'tailwatch_lag_seconds{instance="a"}', values: "0 30x8" }
      - { series: 'tailwatch_state_writable{instance="a"}', values: "1 0x8" }
    alert_rule_test:
      - { eval_time: 1m, alertname: TailwatchSourceDown, exp_alerts: [] }
      - eval_time: 3m
        alertname: TailwatchSourceDown
        exp_alerts:
          - exp_labels: { source: kraken, severity: page, scope: blind }
            exp_annotations:
              summary: "The source kraken is down"
              runbook: docs/runbook.md#tailwatchsourcedown
      - eval_time: 3m
        alertname: TailwatchDown
        exp_alerts:
          - exp_labels: { job: tailwatch, instance: b, severity: page, scope: blind }
            exp_annotations:
              summary: "tailwatch cannot be scraped b"
              runbook: docs/runbook.md#tailwatchdown
      - eval_time: 3m
        alertname: TailwatchLagging
        exp_alerts:
          - exp_labels: { instance: a, severity: page, scope: blind }
            exp_annotations:
              summary: "a cannot keep up with its input"
              runbook: docs/runbook.md#tailwatchlagging
      - eval_time: 3m
        alertname: TailwatchCannotStore
        exp_alerts:
          - exp_labels: { instance: a, severity: page, scope: blind }
            exp_annotations:
              summary: "a cannot write its state"
              runbook: docs/runbook.md#tailwatchcannotstore

  - name: bad input and a refused config are tickets, and harmless repeats are not
    interval: 1m
    input_series:
      - { series: 'tailwatch_records_rejected_total{instance="a",reason="malformed"}', values: "0 0 3x7" }
      - { series: 'tailwatch_records_rejected_total{instance="a",reason="duplicate"}', values: "0+5x9" }
      - { series: 'tailwatch_source_messages_dropped_total{instance="a",source="ticks"}', values: "0 0 9x7" }
      - { series: 'tailwatch_config_last_reload_successful{instance="a"}', values: "1 0x8" }
    alert_rule_test:
      - eval_time: 3m
        alertname: TailwatchRejectedInput
        exp_alerts:
          - exp_labels: { reason: malformed, severity: ticket, scope: input }
            exp_annotations:
              summary: "Records are being skipped as malformed"
              runbook: docs/runbook.md#tailwatchrejectedinput
      - eval_time: 3m
        alertname: TailwatchMessagesDropped
        exp_alerts:
          - exp_labels: { source: ticks, severity: ticket, scope: input }
            exp_annotations:
              summary: "Messages from ticks were dropped"
              runbook: docs/runbook.md#tailwatchmessagesdropped
      - eval_time: 3m
        alertname: TailwatchConfigRefused
        exp_alerts:
          - exp_labels: { instance: a, severity: ticket, scope: input }
            exp_annotations:
              summary: "a refused its new config"
              runbook: docs/runbook.md#tailwatchconfigrefused
