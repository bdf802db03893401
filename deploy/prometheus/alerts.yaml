# One group of workers is one scrape job, whose name starts with "regretd".
groups:
  - name: regretd
    rules:
      - alert: RegretdNoWorker
        expr: (sum by (job) (up{job=~"regretd.*"}) or on () vector(0)) < 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker answers, so events may be getting no decisions.
          runbook: docs/alerts.md#regretdnoworker

      - alert: RegretdWorkerDown
        expr: up{job=~"regretd.*"} < 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Worker {{ $labels.instance }} does not answer.
          runbook: docs/alerts.md#regretdworkerdown

      # A worker that keeps dying may answer often enough, and seem to progress often enough, to fire nothing else.
      - alert: RegretdWorkerRestarting
        expr: changes(process_start_time_seconds{job=~"regretd.*"}[30m]) > 2
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} keeps restarting.
          runbook: docs/alerts.md#regretdworkerrestarting

      - alert: RegretdMemoryLow
        expr: regretd_memory_needed_bytes / regretd_memory_limit_bytes > 0.7
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Worker {{ $labels.instance }} needs {{ $value | humanizePercentage }} of the memory that it can have.
          runbook: docs/alerts.md#regretdmemorylow

      - alert: RegretdPartitionFilling
        expr: regretd_state_fill_ratio > 0.7
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A partition of worker {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
          runbook: docs/alerts.md#regretdpartitionfilling

      - alert: RegretdWorkerStalled
        expr: time() - regretd_last_progress_timestamp_seconds > 60
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} has made no progress for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#regretdworkerstalled

      # It waits longer than its window, so that a single burst cannot fire it.
      - alert: RegretdLagGrowing
        expr: max by (job, partition) (delta(regretd_lag_records[10m])) > 1000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Partition {{ $labels.partition }} keeps falling further behind.
          runbook: docs/alerts.md#regretdlaggrowing

      - alert: RegretdRestoreStuck
        expr: regretd_restore_remaining_records > 0 and changes(regretd_restore_remaining_records[2m]) < 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} is restoring, but reads no state.
          runbook: docs/alerts.md#regretdrestorestuck

      # Duplicates are left out: dropping them is what senders use seq for.
      - alert: RegretdEventsRejected
        expr: sum by (job, reason) (rate(regretd_rejected_events_total{reason!="duplicate"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Events keep being rejected as {{ $labels.reason }}.
          runbook: docs/alerts.md#regretdeventsrejected

      - alert: RegretdInternalErrors
        expr: sum by (job) (increase(regretd_rejected_events_total{reason="internal"}[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: regretd has failed on events that may be valid.
          runbook: docs/alerts.md#regretdinternalerrors

      - alert: RegretdTransactionsAborted
        expr: increase(regretd_transactions_total{outcome="aborted"}[5m]) > 2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Worker {{ $labels.instance }} keeps aborting transactions.
          runbook: docs/alerts.md#regretdtransactionsaborted

      - alert: RegretdDecisionsEvicted
        expr: sum by (job) (rate(regretd_evicted_decisions_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Decisions keep being forgotten before their feedback arrives.
          runbook: docs/alerts.md#regretddecisionsevicted

      - alert: RegretdRegretOverBound
        expr: sum by (job) (regretd_learners_over_bound) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Regret is above its proven bound for {{ $value }} of the learners.
          runbook: docs/alerts.md#regretdregretoverbound

      - alert: RegretdExpertDown
        expr: sum by (job, expert) (regretd_expert_outages) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The expert {{ $labels.expert | printf "%q" }} is down for {{ $value }} of the routers.
          runbook: docs/alerts.md#regretdexpertdown
