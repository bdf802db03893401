# For `promtool test rules`: a firing and a quiet case for each alert. Samples are a minute apart.
rule_files:
  - alerts.yaml

tests:
  - name: every worker is down
    interval: 1m
    input_series:
      - series: up{job="regretd", instance="a"}
        values: 1 0x10
      - series: up{job="regretd", instance="b"}
        values: 1 0x10
    alert_rule_test:
      - alertname: RegretdNoWorker
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd}
            exp_annotations:
              summary: No worker answers, so events may be getting no decisions.
              runbook: docs/alerts.md#regretdnoworker

  - name: the workers have left service discovery
    interval: 1m
    input_series:
      - series: up{job="regretd", instance="a"}
        values: 1 stale
      - series: up{job="other"}
        values: 1x10
    alert_rule_test:
      - alertname: RegretdNoWorker
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers, so events may be getting no decisions.
              runbook: docs/alerts.md#regretdnoworker

  - name: one worker is left
    interval: 1m
    input_series:
      - series: up{job="regretd", instance="a"}
        values: 1 0x10
      - series: up{job="regretd", instance="b"}
        values: 1x10
    alert_rule_test:
      - {alertname: RegretdNoWorker, eval_time: 8m, exp_alerts: []}

  - name: a worker stays down
    interval: 1m
    input_series:
      - series: up{job="regretd", instance="a"}
        values: 1 0x10
      - series: up{job="regretd", instance="b"}
        values: 1x10
    alert_rule_test:
      - alertname: RegretdWorkerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, instance: a}
            exp_annotations:
              summary: Worker a does not answer.
              runbook: docs/alerts.md#regretdworkerdown

  - name: a worker restarts, and another job is down
    interval: 1m
    input_series:
      - series: up{job="regretd", instance="a"}
        values: 1 1 1 1 1 0 0 1
      - series: up{job="other"}
        values: 0x10
    alert_rule_test:
      - {alertname: RegretdWorkerDown, eval_time: 6m, exp_alerts: []}

  - name: one worker keeps restarting, and another restarts once
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="regretd", instance="a"}
        values: 0 _ _ _ _ 300 _ _ _ _ 600 _ _ _ _ 900
      - series: process_start_time_seconds{job="regretd", instance="b"}
        values: 0x5 360x10
    alert_rule_test:
      - {alertname: RegretdWorkerRestarting, eval_time: 12m, exp_alerts: []}
      - alertname: RegretdWorkerRestarting
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd, instance: a}
            exp_annotations:
              summary: Worker a keeps restarting.
              runbook: docs/alerts.md#regretdworkerrestarting

  - name: state grows
    interval: 1m
    input_series:
      - series: regretd_memory_needed_bytes{job="regretd", instance="a"}
        values: 500x4 800x5
      - series: regretd_memory_limit_bytes{job="regretd", instance="a"}
        values: 1000x10
      - series: regretd_state_fill_ratio{job="regretd", instance="a"}
        values: 0.5x4 0.75x5
    alert_rule_test:
      - {alertname: RegretdMemoryLow, eval_time: 4m, exp_alerts: []}
      - {alertname: RegretdPartitionFilling, eval_time: 4m, exp_alerts: []}
      - alertname: RegretdMemoryLow
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, instance: a}
            exp_annotations:
              summary: Worker a needs 80% of the memory that it can have.
              runbook: docs/alerts.md#regretdmemorylow
      - alertname: RegretdPartitionFilling
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, instance: a}
            exp_annotations:
              summary: A partition of worker a is 75% full.
              runbook: docs/alerts.md#regretdpartitionfilling

  - name: progress stops
    interval: 1m
    input_series:
      - series: regretd_last_progress_timestamp_seconds{job="regretd", instance="a"}
        values: 0 60x10
    alert_rule_test:
      - alertname: RegretdWorkerStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd, instance: a}
            exp_annotations:
              summary: Worker a has made no progress for 5m 0s.
              runbook: docs/alerts.md#regretdworkerstalled

  - name: progress goes on
    interval: 1m
    input_series:
      - series: regretd_last_progress_timestamp_seconds{job="regretd", instance="a"}
        values: 0+60x10
    alert_rule_test:
      - {alertname: RegretdWorkerStalled, eval_time: 10m, exp_alerts: []}

  - name: lag grows on one partition
    interval: 1m
    input_series:
      - series: regretd_lag_records{job="regretd", instance="a", partition="0"}
        values: 0+500x30
      - series: regretd_lag_records{job="regretd", instance="a", partition="1"}
        values: 20x30
    alert_rule_test:
      - alertname: RegretdLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, partition: "0"}
            exp_annotations:
              summary: Partition 0 keeps falling further behind.
              runbook: docs/alerts.md#regretdlaggrowing

  - name: a burst is worked off
    interval: 1m
    input_series:
      - series: regretd_lag_records{job="regretd", instance="a", partition="0"}
        values: 0x9 900000-10000x30
    alert_rule_test:
      - {alertname: RegretdLagGrowing, eval_time: 15m, exp_alerts: []}
      - {alertname: RegretdLagGrowing, eval_time: 26m, exp_alerts: []}

  - name: a restore stands still
    interval: 1m
    input_series:
      - series: regretd_restore_remaining_records{job="regretd", instance="a"}
        values: 9000 400x10
    alert_rule_test:
      - alertname: RegretdRestoreStuck
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd, instance: a}
            exp_annotations:
              summary: Worker a is restoring, but reads no state.
              runbook: docs/alerts.md#regretdrestorestuck

  - name: one restore is long, and another is over
    interval: 1m
    input_series:
      - series: regretd_restore_remaining_records{job="regretd", instance="a"}
        values: 9000-100x10
      - series: regretd_restore_remaining_records{job="regretd", instance="b"}
        values: 0x10
    alert_rule_test:
      - {alertname: RegretdRestoreStuck, eval_time: 8m, exp_alerts: []}

  - name: a sender keeps sending bad events
    interval: 1m
    input_series:
      - series: regretd_rejected_events_total{job="regretd", instance="a", reason="malformed"}
        values: 0+3x20
    alert_rule_test:
      - alertname: RegretdEventsRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, reason: malformed}
            exp_annotations:
              summary: Events keep being rejected as malformed.
              runbook: docs/alerts.md#regretdeventsrejected

  - name: one bad event, and steady duplicates
    interval: 1m
    input_series:
      - series: regretd_rejected_events_total{job="regretd", instance="a", reason="malformed"}
        values: 0x11 1x10
      - series: regretd_rejected_events_total{job="regretd", instance="a", reason="duplicate"}
        values: 0+50x20
    alert_rule_test:
      - {alertname: RegretdEventsRejected, eval_time: 15m, exp_alerts: []}
      - {alertname: RegretdInternalErrors, eval_time: 15m, exp_alerts: []}

  - name: one internal error
    interval: 1m
    input_series:
      - series: regretd_rejected_events_total{job="regretd", instance="a", reason="internal"}
        values: 0x11 1x10
    alert_rule_test:
      - alertname: RegretdInternalErrors
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd}
            exp_annotations:
              summary: regretd has failed on events that may be valid.
              runbook: docs/alerts.md#regretdinternalerrors

  - name: transactions keep aborting
    interval: 1m
    input_series:
      - series: regretd_transactions_total{job="regretd", instance="a", outcome="aborted"}
        values: 0+2x20
    alert_rule_test:
      - alertname: RegretdTransactionsAborted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, instance: a, outcome: aborted}
            exp_annotations:
              summary: Worker a keeps aborting transactions.
              runbook: docs/alerts.md#regretdtransactionsaborted

  - name: a rolling restart aborts a few
    interval: 1m
    input_series:
      - series: regretd_transactions_total{job="regretd", instance="a", outcome="aborted"}
        values: 0x11 3 6x10
      - series: regretd_transactions_total{job="regretd", instance="a", outcome="committed"}
        values: 0+600x20
    alert_rule_test:
      - {alertname: RegretdTransactionsAborted, eval_time: 15m, exp_alerts: []}

  - name: decisions keep being evicted
    interval: 1m
    input_series:
      - series: regretd_evicted_decisions_total{job="regretd", instance="a"}
        values: 0+10x20
    alert_rule_test:
      - alertname: RegretdDecisionsEvicted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd}
            exp_annotations:
              summary: Decisions keep being forgotten before their feedback arrives.
              runbook: docs/alerts.md#regretddecisionsevicted

  - name: evictions have stopped
    interval: 1m
    input_series:
      - series: regretd_evicted_decisions_total{job="regretd", instance="a"}
        values: 0+10x5 50x15
    alert_rule_test:
      - {alertname: RegretdDecisionsEvicted, eval_time: 15m, exp_alerts: []}

  - name: learners pass their bound
    interval: 1m
    input_series:
      - series: regretd_learners_over_bound{job="regretd", instance="a"}
        values: 0 1x5
      - series: regretd_learners_over_bound{job="regretd", instance="b"}
        values: 0 2x5
    alert_rule_test:
      - alertname: RegretdRegretOverBound
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: regretd}
            exp_annotations:
              summary: Regret is above its proven bound for 3 of the learners.
              runbook: docs/alerts.md#regretdregretoverbound

  - name: every learner is within its bound
    interval: 1m
    input_series:
      - series: regretd_learners_over_bound{job="regretd", instance="a"}
        values: 0x5
    alert_rule_test:
      - {alertname: RegretdRegretOverBound, eval_time: 3m, exp_alerts: []}

  - name: an expert is down on two workers, and another only for a moment
    interval: 1m
    input_series:
      - series: regretd_expert_outages{job="regretd", instance="a", expert="large"}
        values: _ 1x4 stale
      - series: regretd_expert_outages{job="regretd", instance="b", expert="large"}
        values: _ 2x4 stale
      - series: regretd_expert_outages{job="regretd", instance="a", expert="small"}
        values: _ _ _ 1 1 stale
      - series: regretd_expert_outages{job="regretd", instance="a", expert="(other)"}
        values: 0x8
    alert_rule_test:
      - alertname: RegretdExpertDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: regretd, expert: large}
            exp_annotations:
              summary: The expert "large" is down for 3 of the routers.
              runbook: docs/alerts.md#regretdexpertdown
      - {alertname: RegretdExpertDown, eval_time: 7m, exp_alerts: []}
