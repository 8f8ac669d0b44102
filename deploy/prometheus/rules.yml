# Every alert about a series drops `instance`, so replicas, and both owners during a Kafka handover, raise one alert.
# docs/runbook.md has an entry for each.
groups:
  - name: tailwatch-risk
    rules:
      - record: series:tailwatch_break_active:max
        expr: max by (series, level) (tailwatch_break_active == 1)
      # The daemon stamps each shock, so one that came and went between two scrapes is seen, as is a series' first.
      - record: series:tailwatch_recent_shock:max
        expr: max by (series) (tailwatch_last_shock_timestamp_seconds > time() - 300)
      - record: fleet:tailwatch_series:count
        expr: count(count by (series) (tailwatch_observations_total))
      # The mean share of the series that may be in alarm by chance, times their number without replicas.
      - record: fleet:tailwatch_chance_alarms:mean
        expr: sum(tailwatch_breaks_active_by_chance) / sum(tailwatch_series) * fleet:tailwatch_series:count
      # Chance passes this less than about once in 100,000 looks, if the series are independent.
      - record: fleet:tailwatch_chance_alarms:bound
        expr: fleet:tailwatch_chance_alarms:mean + 4.5 * sqrt(fleet:tailwatch_chance_alarms:mean) + 2
      - record: fleet:tailwatch_alarms:count
        expr: count(count by (series) (series:tailwatch_break_active:max)) or 0 * fleet:tailwatch_series:count

      - alert: TailwatchBreakStorm
        expr: fleet:tailwatch_alarms:count > fleet:tailwatch_chance_alarms:bound
        keep_firing_for: 10m
        labels: { severity: page, scope: risk }
        annotations:
          summary: 'ES has broken upward in {{ $value }} of {{ with query "fleet:tailwatch_series:count" }}{{ . | first | value }}{{ end }} series'
          description: >-
            Worst:{{ range query "sort_desc(topk(10, max by (series) (tailwatch_break_growth_ratio)))" }}
            {{ .Labels.series }} (ES x{{ .Value | printf "%.1f" }}){{ end }}
          runbook: docs/runbook.md#tailwatchbreakstorm

      - alert: TailwatchCriticalBreak
        expr: series:tailwatch_break_active:max and on (series) tailwatch_series_critical
        labels: { severity: page, scope: risk }
        annotations:
          summary: "ES has broken upward in {{ $labels.series }}"
          runbook: docs/runbook.md#tailwatchcriticalbreak

      - alert: TailwatchBreak
        expr: series:tailwatch_break_active:max unless on (series) tailwatch_series_critical
        labels: { severity: ticket, scope: risk }
        annotations:
          summary: "ES has broken upward in {{ $labels.series }}"
          runbook: docs/runbook.md#tailwatchbreak

      - alert: TailwatchCriticalShock
        expr: series:tailwatch_recent_shock:max and on (series) tailwatch_series_critical
        labels: { severity: page, scope: risk }
        annotations:
          summary: "{{ $labels.series }} had a loss far beyond its ES"
          runbook: docs/runbook.md#tailwatchcriticalshock

      - alert: TailwatchShock
        expr: series:tailwatch_recent_shock:max unless on (series) tailwatch_series_critical
        labels: { severity: ticket, scope: risk }
        annotations:
          summary: "{{ $labels.series }} had a loss far beyond its ES"
          runbook: docs/runbook.md#tailwatchshock

      - alert: TailwatchLimitBreach
        expr: max by (series, measure) (tailwatch_limit_utilization_ratio and tailwatch_limit_state == 2)
        labels: { severity: page, scope: limit }
        annotations:
          summary: "{{ $labels.series }} is at {{ $value | humanizePercentage }} of its {{ $labels.measure }} limit"
          runbook: docs/runbook.md#tailwatchlimitbreach

      - alert: TailwatchLimitWarning
        expr: max by (series, measure) (tailwatch_limit_utilization_ratio and tailwatch_limit_state == 1)
        labels: { severity: ticket, scope: limit }
        annotations:
          summary: "{{ $labels.series }} is at {{ $value | humanizePercentage }} of its {{ $labels.measure }} limit"
          runbook: docs/runbook.md#tailwatchlimitwarning

  - name: tailwatch-blindness
    rules:
      # Stale on one replica alone is that replica's trouble, not the series'.
      - record: series:tailwatch_stale:all
        expr: max by (series) (tailwatch_series_state{state="stale"}) unless on (series) tailwatch_series_state{state!="stale"}

      - alert: TailwatchManyStale
        expr: count(series:tailwatch_stale:all) > 0.25 * fleet:tailwatch_series:count
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $value }} series have no fresh data"
          runbook: docs/runbook.md#tailwatchmanystale

      - alert: TailwatchCriticalStale
        expr: series:tailwatch_stale:all and on (series) tailwatch_series_critical
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.series }} has no fresh data"
          runbook: docs/runbook.md#tailwatchcriticalstale

      - alert: TailwatchStale
        expr: series:tailwatch_stale:all unless on (series) tailwatch_series_critical
        labels: { severity: ticket, scope: blind }
        annotations:
          summary: "{{ $labels.series }} has no fresh data"
          runbook: docs/runbook.md#tailwatchstale

      - alert: TailwatchBookUnpriced
        expr: min by (series) (tailwatch_book_unpriced_ratio) > 0.05
        for: 5m
        labels: { severity: ticket, scope: blind }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.series }} is unpriced"
          runbook: docs/runbook.md#tailwatchbookunpriced

      - alert: TailwatchSourceDown
        expr: min by (source) (tailwatch_source_up) == 0
        for: 1m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "The source {{ $labels.source }} is down"
          runbook: docs/runbook.md#tailwatchsourcedown

      - alert: TailwatchDown
        expr: up{job="tailwatch"} == 0 or absent(up{job="tailwatch"})
        for: 1m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "tailwatch cannot be scraped {{ $labels.instance }}"
          runbook: docs/runbook.md#tailwatchdown

      - alert: TailwatchLagging
        expr: tailwatch_lag_seconds > 5 or avg_over_time(tailwatch_queue_fullness_ratio[1m]) > 0.9
        for: 1m
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.instance }} cannot keep up with its input"
          runbook: docs/runbook.md#tailwatchlagging

      - alert: TailwatchCannotStore
        expr: tailwatch_state_writable == 0 or increase(tailwatch_snapshot_failures_total[5m]) > 0
        labels: { severity: page, scope: blind }
        annotations:
          summary: "{{ $labels.instance }} cannot write its state"
          runbook: docs/runbook.md#tailwatchcannotstore

      - alert: TailwatchRejectedInput
        expr: max by (reason) (increase(tailwatch_records_rejected_total{reason!~"duplicate|outside_hours"}[10m])) > 0
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "Records are being skipped as {{ $labels.reason }}"
          runbook: docs/runbook.md#tailwatchrejectedinput

      - alert: TailwatchMessagesDropped
        expr: max by (source) (increase(tailwatch_source_messages_dropped_total[10m])) > 0
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "Messages from {{ $labels.source }} were dropped"
          runbook: docs/runbook.md#tailwatchmessagesdropped

      - alert: TailwatchConfigRefused
        expr: tailwatch_config_last_reload_successful == 0
        labels: { severity: ticket, scope: input }
        annotations:
          summary: "{{ $labels.instance }} refused its new config"
          runbook: docs/runbook.md#tailwatchconfigrefused
