# A standby that once led still serves the gauges that it last had. `topk` keeps the process that
# has a cluster's newest event.
groups:
  - name: podledger
    rules:
      - alert: PodledgerDown
        expr: |
          (
            group by (cluster) (max_over_time(podledger_watching[6h]))
            unless group by (cluster) (podledger_watching)
          )
          or on () (absent(podledger_watching) and absent(podledger_halted_partitions))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No podledger reports{{ with $labels.cluster }} for {{ . }}{{ end }}."
          runbook: docs/runbooks.md#podledgerdown

      - alert: PodledgerNoLeader
        expr: max by (cluster) (podledger_lease_held) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No podledger holds the Lease of {{ $labels.cluster }}, so nothing is written to it."
          runbook: docs/runbooks.md#podledgernoleader

      - alert: PodledgerNoSync
        expr: |
          max by (cluster) (podledger_watching) == 0
          or max by (cluster) (
            podledger_synced
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) == 0
          or time() - max by (cluster) (max_over_time(podledger_last_event_timestamp_seconds[6h])) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "podledger has no current view of {{ $labels.cluster }}, and decides nothing for it."
          runbook: docs/runbooks.md#podledgernosync

      - alert: PodledgerPartitionHalted
        expr: sum(podledger_halted_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A processor has stopped at a record that it cannot read."
          runbook: docs/runbooks.md#podledgerpartitionhalted

      - alert: PodledgerLag
        expr: |
          max by (cluster) (
            podledger_lag_seconds
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "podledger is {{ $value | humanizeDuration }} behind {{ $labels.cluster }}."
          runbook: docs/runbooks.md#podledgerlag

      - alert: PodledgerOldCommand
        expr: |
          max by (cluster) (
            podledger_oldest_outstanding_command_seconds
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A command for {{ $labels.cluster }} has had no result for {{ $value | humanizeDuration }}."
          runbook: docs/runbooks.md#podledgeroldcommand

      # Quotas and disruption budgets deny these three in the ordinary course.
      - alert: PodledgerCommandsDenied
        expr: |
          sum by (cluster, action) (
            rate(podledger_commands_total{reason="Denied", action!~"create_pod|evict_pod|preempt_pod"}[5m])
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.action }} keeps being denied in {{ $labels.cluster }}."
          runbook: docs/runbooks.md#podledgercommandsdenied

      - alert: PodledgerBrakeLeftOn
        expr: max by (cluster) (podledger_brake) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The brake has been on in {{ $labels.cluster }} for an hour."
          runbook: docs/runbooks.md#podledgerbrakelefton

      - alert: PodledgerSetAside
        expr: |
          max by (cluster, decider) (
            podledger_set_aside_objects
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.decider }} decider has set aside objects in {{ $labels.cluster }}: {{ $value }}."
          runbook: docs/runbooks.md#podledgersetaside

      - alert: PodledgerJobWithoutStatus
        expr: |
          max by (cluster) (
            podledger_jobs_without_status
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Jobs that name podledger have no status in {{ $labels.cluster }}: {{ $value }}."
          runbook: docs/runbooks.md#podledgerjobwithoutstatus

      # From kube-state-metrics, so that it fires when podledger is down or was never installed.
      - alert: PodledgerJobNotPickedUp
        expr: |
          count by (cluster, namespace) (
            time() - kube_job_created > 300
            unless kube_job_status_start_time
            unless kube_job_status_suspended
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No controller has picked up Jobs in namespace {{ $labels.namespace }}: {{ $value }}."
          runbook: docs/runbooks.md#podledgerjobnotpickedup

      - alert: PodledgerStuckDrain
        expr: |
          max by (cluster) (
            podledger_maintenance_oldest_drain_seconds
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A drain in {{ $labels.cluster }} has lasted {{ $value | humanizeDuration }}."
          runbook: docs/runbooks.md#podledgerstuckdrain

      - alert: PodledgerNodeNotGivenBack
        expr: |
          max by (cluster) (
            podledger_maintenance_oldest_ready_seconds
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) > 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node in {{ $labels.cluster }} has been out for maintenance for {{ $value | humanizeDuration }}."
          runbook: docs/runbooks.md#podledgernodenotgivenback

      - alert: PodledgerMaintenanceHalted
        expr: |
          max by (cluster) (
            podledger_maintenance_halted
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No maintenance starts in {{ $labels.cluster }} until someone resumes it."
          runbook: docs/runbooks.md#podledgermaintenancehalted

      - alert: PodledgerHealthCapped
        expr: |
          max by (cluster) (
            podledger_health_capped
            and on (cluster, instance) topk by (cluster) (1, podledger_last_event_timestamp_seconds)
          ) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More nodes in {{ $labels.cluster }} are suspect than podledger may take out of use."
          runbook: docs/runbooks.md#podledgerhealthcapped
