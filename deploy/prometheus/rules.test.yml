rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [tailwatch-risk, tailwatch-blindness]
tests:
  - name: a lone break is one ticket however many replicas see it, and a critical one pages until it is acknowledged
    interval: 1m
    input_series:
      - { series: 'tailwatch_break_active{instance="a",series="A",level="0.975"}', values: "0 1x9" }
      - { series: 'tailwatch_break_active{instance="b",series="A",level="0.975"}', values: "0 1x9" }
      - { series: 'tailwatch_break_active{instance="a",series="B",level="0.975"}', values: "0 1x9" }
      - { series: 'tailwatch_break_active{instance="b",series="B",level="0.975"}', values: "0 1x9" }
      - { series: 'tailwatch_break_acknowledged{instance="b",series="B",level="0.975"}', values: "_x3 1x7" }
      - { series: 'tailwatch_series_critical{instance="a",series="B"}', values: "1x10" }
    alert_rule_test:
      - { eval_time: 0m, alertname: TailwatchBreak, exp_alerts: [] }
      - eval_time: 8m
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
      - { eval_time: 8m, alertname: TailwatchCriticalBreak, exp_alerts: [] }

  - name: breadth in a Kafka group is one alert, which adds up the instances and names the worst
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="a",state="live"}', values: "2x9" }
      - { series: 'tailwatch_breadth_active{instance="a"}', values: "0 1x8" }
      - { series: 'tailwatch_breadth_series{instance="a"}', values: "0 2x8" }
      - { series: 'tailwatch_breadth_worst{instance="a",series="A"}', values: "_ 2x8" }
      - { series: 'tailwatch_breadth_worst{instance="a",series="B"}', values: "_ 5x8" }
      - { series: 'tailwatch_observations_total{instance="b",series="C"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="b",series="D"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="b",state="live"}', values: "2x9" }
      - { series: 'tailwatch_breadth_active{instance="b"}', values: "0 0 1x7" }
      - { series: 'tailwatch_breadth_series{instance="b"}', values: "0 0 1x7" }
      - { series: 'tailwatch_breadth_worst{instance="b",series="C"}', values: "_ _ 3x7" }
    alert_rule_test:
      - { eval_time: 0m, alertname: TailwatchMarketWideLosses, exp_alerts: [] }
      - eval_time: 3m
        alertname: TailwatchMarketWideLosses
        exp_alerts:
          - exp_labels: { severity: page, scope: risk }
            exp_annotations:
              summary: "Tail losses have turned market-wide"
              description: "3 of 4 series take part. Worst: B C A"
              runbook: docs/runbook.md#tailwatchmarketwidelosses

  - name: breadth on two replicas counts each series once, and ends with an acknowledgement on either
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="a",state="live"}', values: "2x9" }
      - { series: 'tailwatch_breadth_active{instance="a"}', values: "1x9" }
      - { series: 'tailwatch_breadth_series{instance="a"}', values: "1x9" }
      - { series: 'tailwatch_breadth_worst{instance="a",series="A"}', values: "2x9" }
      - { series: 'tailwatch_observations_total{instance="b",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="b",series="B"}', values: "1x9" }
      - { series: 'tailwatch_series{instance="b",state="live"}', values: "2x9" }
      - { series: 'tailwatch_breadth_active{instance="b"}', values: "1x9" }
      - { series: 'tailwatch_breadth_series{instance="b"}', values: "1x9" }
      - { series: 'tailwatch_breadth_worst{instance="b",series="A"}', values: "2x9" }
      - { series: 'tailwatch_breadth_acknowledged{instance="b"}', values: "_x3 1x6" }
    alert_rule_test:
      - eval_time: 2m
        alertname: TailwatchMarketWideLosses
        exp_alerts:
          - exp_labels: { severity: page, scope: risk }
            exp_annotations:
              summary: "Tail losses have turned market-wide"
              description: "1 of 2 series take part. Worst: A"
              runbook: docs/runbook.md#tailwatchmarketwidelosses
      - { eval_time: 8m, alertname: TailwatchMarketWideLosses, exp_alerts: [] }

  - name: a shock between two scrapes alerts, a second one alerts again, and both end
    interval: 1m
    input_series:
      - { series: 'tailwatch_last_shock_timestamp_seconds{instance="a",series="A"}', values: "_ _ 90x18" }
      - { series: 'tailwatch_shocks_total{instance="a",series="A"}', values: "_ _ 1x18" }
      - { series: 'tailwatch_last_shock_timestamp_seconds{instance="a",series="B"}', values: "_ _ 90 170x17" }
      - { series: 'tailwatch_shocks_total{instance="a",series="B"}', values: "0 0 1 2x17" }
      - { series: 'tailwatch_series_critical{instance="a",series="B"}', values: "1x20" }
    alert_rule_test:
      - eval_time: 2m
        alertname: TailwatchShock
        exp_alerts:
          - exp_labels: { series: A, shock: "1", severity: ticket, scope: risk }
            exp_annotations:
              summary: "A had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchshock
      - eval_time: 2m
        alertname: TailwatchCriticalShock
        exp_alerts:
          - exp_labels: { series: B, shock: "1", severity: page, scope: risk }
            exp_annotations:
              summary: "B had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchcriticalshock
      - eval_time: 3m
        alertname: TailwatchCriticalShock
        exp_alerts:
          - exp_labels: { series: B, shock: "1", severity: page, scope: risk }
            exp_annotations:
              summary: "B had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchcriticalshock
          - exp_labels: { series: B, shock: "2", severity: page, scope: risk }
            exp_annotations:
              summary: "B had a loss far beyond its ES"
              runbook: docs/runbook.md#tailwatchcriticalshock
      - { eval_time: 15m, alertname: TailwatchShock, exp_alerts: [] }
      - { eval_time: 15m, alertname: TailwatchCriticalShock, exp_alerts: [] }

  - name: a limit warns, then pages, and stops paging once it is acknowledged
    interval: 1m
    input_series:
      - { series: 'tailwatch_limit_state{instance="a",series="A",measure="forecast_es"}', values: "0 1 2x8" }
      - { series: 'tailwatch_limit_utilization_ratio{instance="a",series="A",measure="forecast_es"}', values: "0.5 0.9 1.2x8" }
      - { series: 'tailwatch_limit_acknowledged{instance="a",series="A",measure="forecast_es"}', values: "_x4 1x6" }
    alert_rule_test:
      - eval_time: 1m
        alertname: TailwatchLimitWarning
        exp_alerts:
          - exp_labels: { series: A, measure: forecast_es, severity: ticket, scope: limit }
            exp_annotations:
              summary: "A is at 90% of its forecast_es limit"
              runbook: docs/runbook.md#tailwatchlimitwarning
      - { eval_time: 1m, alertname: TailwatchLimitBreach, exp_alerts: [] }
      - eval_time: 2m
        alertname: TailwatchLimitBreach
        exp_alerts:
          - exp_labels: { series: A, measure: forecast_es, severity: page, scope: limit }
            exp_annotations:
              summary: "A has breached its forecast_es limit, and is now at 120% of it"
              runbook: docs/runbook.md#tailwatchlimitbreach
      - { eval_time: 9m, alertname: TailwatchLimitBreach, exp_alerts: [] }

  - name: a breach that no scrape saw still pages
    interval: 1m
    input_series:
      - { series: 'tailwatch_limit_state{instance="a",series="A",measure="loss"}', values: "0x9" }
      - { series: 'tailwatch_limit_utilization_ratio{instance="a",series="A",measure="loss"}', values: "0.4x9" }
      - { series: 'tailwatch_last_limit_breach_timestamp_seconds{instance="a",series="A",measure="loss"}', values: "_ _ 90x7" }
    alert_rule_test:
      - eval_time: 2m
        alertname: TailwatchLimitBreach
        exp_alerts:
          - exp_labels: { series: A, measure: loss, severity: page, scope: limit }
            exp_annotations:
              summary: "A has breached its loss limit, and is now at 40% of it"
              runbook: docs/runbook.md#tailwatchlimitbreach
      - { eval_time: 9m, alertname: TailwatchLimitBreach, exp_alerts: [] }

  - name: a red backtest of the forecast and doubtful figures are tickets, unless a critical series is losing returns
    interval: 1m
    input_series:
      - { series: 'tailwatch_forecast_backtest_zone{instance="a",series="A",level="0.975"}', values: "2x3" }
      - { series: 'tailwatch_forecast_backtest_zone{instance="a",series="B",level="0.975"}', values: "1x3" }
      - { series: 'tailwatch_series_doubt{instance="a",series="A",cause="coarse_records"}', values: "1x7" }
      - { series: 'tailwatch_series_doubt{instance="a",series="B",cause="unpriced"}', values: "1x7" }
      - { series: 'tailwatch_series_doubt{instance="a",series="B",cause="silent_ticks"}', values: "1x7" }
      - { series: 'tailwatch_series_doubt{instance="a",series="C",cause="suspected_split"}', values: "1x7" }
      - { series: 'tailwatch_series_critical{instance="a",series="C"}', values: "1x7" }
    alert_rule_test:
      - eval_time: 1m
        alertname: TailwatchForecastBacktestRed
        exp_alerts:
          - exp_labels: { series: A, level: "0.975", severity: ticket, scope: model }
            exp_annotations:
              summary: "Losses in A pass their forecast VaR too often"
              runbook: docs/runbook.md#tailwatchforecastbacktestred
      - eval_time: 1m
        alertname: TailwatchCriticalInDoubt
        exp_alerts:
          - exp_labels: { series: C, cause: suspected_split, severity: page, scope: model }
            exp_annotations:
              summary: "The figures of C may be wrong: suspected_split"
              runbook: docs/runbook.md#tailwatchcriticalindoubt
      - eval_time: 6m
        alertname: TailwatchInDoubt
        exp_alerts:
          - exp_labels: { series: A, cause: coarse_records, severity: ticket, scope: model }
            exp_annotations:
              summary: "The figures of A may be wrong: coarse_records"
              runbook: docs/runbook.md#tailwatchindoubt

  - name: a critical series pages when it is behind or missing on every instance
    interval: 1m
    input_series:
      - { series: 'tailwatch_record_delay_seconds{instance="a",series="A"}', values: "10800x12" }
      - { series: 'tailwatch_record_delay_seconds{instance="a",series="B"}', values: "10800x12" }
      - { series: 'tailwatch_record_delay_seconds{instance="b",series="B"}', values: "1x12" }
      - { series: 'tailwatch_series_missing{instance="a",series="C"}', values: "1x12" }
      - { series: 'tailwatch_series_missing{instance="a",series="D"}', values: "1x12" }
      - { series: 'tailwatch_series_state{instance="b",series="D",state="live"}', values: "1x12" }
    alert_rule_test:
      - eval_time: 3m
        alertname: TailwatchCriticalBehind
        exp_alerts:
          - exp_labels: { series: A, severity: page, scope: blind }
            exp_annotations:
              summary: "The records of A arrive 3h 0m 0s late"
              runbook: docs/runbook.md#tailwatchcriticalbehind
      - { eval_time: 9m, alertname: TailwatchCriticalMissing, exp_alerts: [] }
      - eval_time: 11m
        alertname: TailwatchCriticalMissing
        exp_alerts:
          - exp_labels: { series: C, severity: page, scope: blind }
            exp_annotations:
              summary: "The critical series C has never arrived"
              runbook: docs/runbook.md#tailwatchcriticalmissing

  - name: lost records page though they were found before the first scrape, and a reconnection is a ticket
    interval: 1m
    input_series:
      - { series: 'tailwatch_source_last_gap_timestamp_seconds{instance="a",source="ticks",reason="expired"}', values: "0x45" }
      - { series: 'tailwatch_source_last_gap_timestamp_seconds{instance="a",source="kraken",reason="disconnected"}', values: "0x45" }
    alert_rule_test:
      - eval_time: 0m
        alertname: TailwatchRecordsLost
        exp_alerts:
          - exp_labels: { source: ticks, reason: expired, severity: page, scope: blind }
            exp_annotations:
              summary: "Records of the source ticks were lost: expired"
              runbook: docs/runbook.md#tailwatchrecordslost
      - eval_time: 0m
        alertname: TailwatchSourceGap
        exp_alerts:
          - exp_labels: { source: kraken, reason: disconnected, severity: ticket, scope: input }
            exp_annotations:
              summary: "The source kraken missed whatever was sent while it was disconnected"
              runbook: docs/runbook.md#tailwatchsourcegap
      - { eval_time: 40m, alertname: TailwatchRecordsLost, exp_alerts: [] }

  - name: a positions file, a webhook and input that was set aside each have their own alert
    interval: 1m
    input_series:
      - { series: 'tailwatch_positions_file_ok{instance="a",path="desk.csv"}', values: "1 0x8" }
      - { series: 'tailwatch_webhook_up{instance="a",webhook="slack"}', values: "1 0x8" }
      - { series: 'tailwatch_webhook_missed_events_total{instance="a",webhook="slack"}', values: "0 0 4x7" }
      - { series: 'tailwatch_inputs_set_aside{instance="a"}', values: "1x9" }
    alert_rule_test:
      - { eval_time: 2m, alertname: TailwatchPositionsFileRefused, exp_alerts: [] }
      - eval_time: 4m
        alertname: TailwatchPositionsFileRefused
        exp_alerts:
          - exp_labels: { path: desk.csv, severity: page, scope: blind }
            exp_annotations:
              summary: "desk.csv cannot be used, so its books run on older positions"
              runbook: docs/runbook.md#tailwatchpositionsfilerefused
      - { eval_time: 4m, alertname: TailwatchWebhookDown, exp_alerts: [] }
      - eval_time: 7m
        alertname: TailwatchWebhookDown
        exp_alerts:
          - exp_labels: { webhook: slack, severity: page, scope: blind }
            exp_annotations:
              summary: "Events are not reaching the webhook slack"
              runbook: docs/runbook.md#tailwatchwebhookdown
      - eval_time: 4m
        alertname: TailwatchWebhookMissedEvents
        exp_alerts:
          - exp_labels: { webhook: slack, severity: ticket, scope: blind }
            exp_annotations:
              summary: "Some events will never reach the webhook slack"
              runbook: docs/runbook.md#tailwatchwebhookmissedevents
      - eval_time: 1m
        alertname: TailwatchInputSetAside
        exp_alerts:
          - exp_labels: { instance: a, severity: ticket, scope: input }
            exp_annotations:
              summary: "a has set aside input that it could not apply"
              runbook: docs/runbook.md#tailwatchinputsetaside

  - name: a series is stale only where no instance has it live
    interval: 1m
    input_series:
      - { series: 'tailwatch_observations_total{instance="a",series="A"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="B"}', values: "1x9" }
      - { series: 'tailwatch_observations_total{instance="a",series="C"}', values: "1x9" }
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
