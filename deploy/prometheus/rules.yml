# docs/runbook.md has an entry for each alert. Two things hold for all of them:
#
# - An alert about a series drops `instance`, so replicas, and both owners during a Kafka handover, raise one alert.
# - `keep_firing_for` is longer than the `group_interval` of the alert's route in alertmanager.yml. An alert that began
#   and ended between two notifications would be sent only as resolved. It needs Prometheus 2.42 or later.
groups:
  - name: tailwatch-risk
    rules:
      - record: fleet:tailwatch_series:count
        expr: count(count by (series) (tailwatch_observations_total))
      # Each daemon counts its own series. Going through their share suits both replicas and a Kafka group.
      - record: fleet:tailwatch_breadth_series:count
        expr: round(sum(tailwatch_breadth_series) / sum(tailwatch_series) * fleet:tailwatch_series:count)
      - record: series:tailwatch_break_active:max
        expr: max by (series, level) (tailwatch_break_active == 1)
      - record: fleet:tailwatch_alarms:count
        expr: count(count by (series) (series:tailwatch_break_active:max)) or 0 * fleet:tailwatch_series:count
      # An acknowledgement on any replica counts.
      - record: series:tailwatch_break_unacknowledged:max
        expr: series:tailwatch_break_active:max unless on (series, level) tailwatch_break_acknowledged == 1
      # The daemon stamps shocks and breaches, so one that came and went between two scrapes is seen too.
      - record: series:tailwatch_recent_shock:max
        expr: max by (series) (tailwatch_last_shock_timestamp_seconds > time() - 300)
      - record: series:tailwatch_recent_breach:count
        expr: >-
          count by (series, measure)
          (tailwatch_limit_state == 2 or tailwatch_last_limit_breach_timestamp_seconds > time() - 120)
      # The label `shock` numbers a series' shocks, so that a second one is a new alert while the first still fires.
      - record: series_shock:tailwatch_recent_shock:count
        expr: count_values by (series) ("shock", max by (series) (tailwatch_shocks_total) and series:tailwatch_recent_shock:max)
      # With either cause, returns are being kept out of the window, and one of them may be a real crash.
      - record: series:tailwatch_critical_doubt:max
        expr: >-
          max by (series, cause) (tailwatch_series_doubt{cause=~"coarse_records|suspected_split"})
          and on (series) tailwatch_series_critical

      # It has no labels of its own, so the instances of a Kafka group make one page between them.
      - alert: TailwatchMarketWideLosses
        expr: max(tailwatch_breadth_active) == 1 unless on () tailwatch_breadth_acknowledged == 1
        keep_firing_for: 3m
        labels: { severity: page, scope: risk }
        annotations:
          summary: "Tail losses have turned market-wide"
          description: >-
            {{ range query "fleet:tailwatch_breadth_series:count" }}{{ .Value | printf "%.0f" }}{{ end }} of
            {{ range query "fleet:tailwatch_series:count" }}{{ .Value | printf "%.0f" }}{{ end }} series take part.
            Worst:{{ range query "sort_desc(topk(10, max by (series) (tailwatch_breadth_worst)))" }} {{ .Labels.series }}{{ end }}
          runbook: docs/runbook.md#tailwatchmarketwidelosses

      - alert: TailwatchCriticalBreak
        expr: series:tailwatch_break_unacknowledged:max and on (series) tailwatch_series_critical
        keep_firing_for: 3m
        labels: { severity: page, scope: risk }
        annotations:
          summary: "ES has broken upward in {{ $labels.series }}"
          runbook: docs/runbook.md#tailwatchcriticalbreak

      - alert: TailwatchBreak
        expr: series:tailwatch_break_unacknowledged:max unless on (series) tailwatch_series_critical
        keep_firing_for: 7m
        labels: { severity: ticket, scope: risk }
        annotations:
          summary: "ES has broken upward in {{ $labels.series }}"
          runbook: docs/runbook.md#tailwatchbreak

      - alert: TailwatchCriticalShock
        expr: series_shock:tailwatch_recent_shock:count and on (series) tailwatch_series_critical
        keep_firing_for: 3m
        labels: { severity: page, scope: risk }
        annotations:
          summary: "{{ $labels.series }} had a loss far beyond its ES"
          runbook: docs/runbook.md#tailwatchcriticalshock

      - alert: TailwatchShock
        expr: series_shock:tailwatch_recent_shock:count unless on (series) tailwatch_series_critical
        keep_firing_for: 7m
        labels: { severity: ticket, scope: risk }
        annotations:
          summary: "{{ $labels.series }} had a loss far beyond its ES"
          runbook: docs/runbook.md#tailwatchshock

      - alert: TailwatchLimitBreach
        expr: >-
          (max by (series, measure) (tailwatch_limit_utilization_ratio) or 0 * series:tailwatch_recent_breach:count)
          and series:tailwatch_recent_breach:count
          unless on (series, measure) tailwatch_limit_acknowledged == 1
        keep_firing_for: 3m
        labels: { severity: page, scope: limit }
        annotations:
          summary: "{{ $labels.series }} has breached its {{ $labels.measure }} limit, and is now at {{ $value | humanizePercentage }} of it"
          runbook: docs/runbook.md#tailwatchlimitbreach

      - alert: TailwatchLimitWarning
        expr: >-
          max by (series, measure) (tailwatch_limit_utilization_ratio and tailwatch_limit_state == 1)
          unless on (series, measure) tailwatch_limit_acknowledged == 1
        keep_firing_for: 7m
        labels: { severity: ticket, scope: limit }
        annotations:
          summary: "{{ $labels.series }} is at {{ $value | humanizePercentage }} of its {{ $labels.measure }} limit"
          runbook: docs/runbook.md#tailwatchlimitwarning

      - alert: TailwatchForecastBacktestRed
        expr: max by (series, level) (tailwatch_forecast_backtest_zone == 2)
        keep_firing_for: 7m
        labels: { severity: ticket, scope: model }
        annotations:
          summary: "Losses in {{ $labels.series }} pass their forecast VaR too often"
          runbook: docs/runbook.md#tailwatchforecastbacktestred

      - alert: TailwatchCriticalInDoubt
        expr: series:tailwatch_critical_doubt:max
        keep_firing_for: 3m
        labels: { severity: page, scope: model }
        annotations:
          summary: "The figures of {{ $labels.series }} may be wrong: {{ $labels.cause }}"
          runbook: docs/runbook.md#tailwatchcriticalindoubt

      # TailwatchBookUnpriced covers `unpriced`, and a market without `hours` has `silent_ticks` every night.
      - alert: TailwatchInDoubt
        expr: max by (series, cause) (tailwatch_series_doubt{cause!~"unpriced|silent_ticks"}) unless series:tailwatch_critical_doubt:max
        for: 5m
        keep_firing_for: 7m
        labels: { severity: ticket, scope: model }
        annotations:
          summary: "The figures of {{ $labels.series }} may be wrong: {{ $labels.cause }}"
          runbook: docs/runbook.md#tailwatchindoubt

  - name: tailwatch-blindness
    rules:
      # A series that is stale on one replica alone is that replica's trouble.
      - record: series:tailwatch_stale:all
        expr: max by (series) (tailwatch_series_state{state="stale"}) unless on (series) tailwatch_series_state{state!="stale"}
      - record: source:tailwatch_recent_gap:max
        expr: max by (source, reason) (tailwatch_source_last_gap_timestamp_seconds > time() - 1800)

      - alert: TailwatchManyStale
        expr: count(series:tailwatch_stale:all) > 0.25 * fleet:tailwatch_series:count
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $value }} series have no fresh data"
          runbook: docs/runbook.md#tailwatchmanystale

      - alert: TailwatchCriticalStale
        expr: series:tailwatch_stale:all and on (series) tailwatch_series_critical
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.series }} has no fresh data"
          runbook: docs/runbook.md#tailwatchcriticalstale

      - alert: TailwatchStale
        expr: series:tailwatch_stale:all unless on (series) tailwatch_series_critical
        keep_firing_for: 7m
        labels: { severity: ticket, scope: blind }
        annotations:
          summary: "{{ $labels.series }} has no fresh data"
          runbook: docs/runbook.md#tailwatchstale

      # Raise the 300 seconds if your vendor delays its prices on purpose.
      - alert: TailwatchCriticalBehind
        expr: min by (series) (tailwatch_record_delay_seconds) > 300
        for: 2m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "The records of {{ $labels.series }} arrive {{ $value | humanizeDuration }} late"
          runbook: docs/runbook.md#tailwatchcriticalbehind

      # In a Kafka group, every instance but a series' owner reports it missing.
      - alert: TailwatchCriticalMissing
        expr: max by (series) (tailwatch_series_missing) unless on (series) tailwatch_series_state
        for: 10m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "The critical series {{ $labels.series }} has never arrived"
          runbook: docs/runbook.md#tailwatchcriticalmissing

      - alert: TailwatchBookUnpriced
        expr: min by (series) (tailwatch_book_unpriced_ratio) > 0.05
        for: 5m
        keep_firing_for: 7m
        labels: { severity: ticket, scope: blind }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.series }} is unpriced"
          runbook: docs/runbook.md#tailwatchbookunpriced

      - alert: TailwatchPositionsFileRefused
        expr: min by (path) (tailwatch_positions_file_ok) == 0
        for: 2m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.path }} cannot be used, so its books run on older positions"
          runbook: docs/runbook.md#tailwatchpositionsfilerefused

      - alert: TailwatchSourceDown
        expr: min by (source) (tailwatch_source_up) == 0
        for: 1m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "The source {{ $labels.source }} is down"
          runbook: docs/runbook.md#tailwatchsourcedown

      - alert: TailwatchRecordsLost
        expr: source:tailwatch_recent_gap:max{reason!="disconnected"}
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "Records of the source {{ $labels.source }} were lost: {{ $labels.reason }}"
          runbook: docs/runbook.md#tailwatchrecordslost

      - alert: TailwatchSourceGap
        expr: source:tailwatch_recent_gap:max{reason="disconnected"}
        keep_firing_for: 7m
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "The source {{ $labels.source }} missed whatever was sent while it was disconnected"
          runbook: docs/runbook.md#tailwatchsourcegap

      - alert: TailwatchDown
        expr: up{job="tailwatch"} == 0 or absent(up{job="tailwatch"})
        for: 1m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "tailwatch cannot be scraped {{ $labels.instance }}"
          runbook: docs/runbook.md#tailwatchdown

      - alert: TailwatchLagging
        expr: tailwatch_lag_seconds > 5 or avg_over_time(tailwatch_queue_fullness_ratio[1m]) > 0.9
        for: 1m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.instance }} cannot keep up with its input"
          runbook: docs/runbook.md#tailwatchlagging

      - alert: TailwatchCannotStore
        expr: tailwatch_state_writable == 0 or increase(tailwatch_snapshot_failures_total[5m]) > 0
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.instance }} cannot write its state"
          runbook: docs/runbook.md#tailwatchcannotstore

      - alert: TailwatchWebhookDown
        expr: min by (webhook) (tailwatch_webhook_up) == 0
        for: 5m
        keep_firing_for: 3m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "Events are not reaching the webhook {{ $labels.webhook }}"
          runbook: docs/runbook.md#tailwatchwebhookdown

      - alert: TailwatchWebhookMissedEvents
        expr: max by (webhook) (increase(tailwatch_webhook_missed_events_total[10m])) > 0
        keep_firing_for: 7m
        labels: { severity: ticket, scope: blind }
        annotations:
          summary: "Some events will never reach the webhook {{ $labels.webhook }}"
          runbook: docs/runbook.md#tailwatchwebhookmissedevents

      - alert: TailwatchRejectedInput
        expr: max by (reason) (increase(tailwatch_records_rejected_total{reason!~"duplicate|outside_hours"}[10m])) > 0
        keep_firing_for: 7m
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "Records are being skipped as {{ $labels.reason }}"
          runbook: docs/runbook.md#tailwatchrejectedinput

      - alert: TailwatchMessagesDropped
        expr: max by (source) (increase(tailwatch_source_messages_dropped_total[10m])) > 0
        keep_firing_for: 7m
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "Messages from {{ $labels.source }} were dropped"
          runbook: docs/runbook.md#tailwatchmessagesdropped

      - alert: TailwatchInputSetAside
        expr: tailwatch_inputs_set_aside > 0
        keep_firing_for: 7m
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "{{ $labels.instance }} has set aside input that it could not apply"
          runbook: docs/runbook.md#tailwatchinputsetaside

      - alert: TailwatchConfigRefused
        expr: tailwatch_config_last_reload_successful == 0
        keep_firing_for: 7m
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "{{ $labels.instance }} refused its new config"
          runbook: docs/runbook.md#tailwatchconfigrefused
