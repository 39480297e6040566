# For `promtool test rules`. Each case names every alert that fires, so one that
# should stay quiet is tested too.
rule_files: [../../infra/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leader at work, and a standby that once led, are quiet
    interval: 1m
    input_series:
      - {series: 'podledger_watching{cluster="a",instance="new"}', values: 1+0x90}
      - {series: 'podledger_watching{cluster="a",instance="old"}', values: 0+0x90}
      - {series: 'podledger_lease_held{cluster="a",instance="new"}', values: 0 1+0x89}
      - {series: 'podledger_lease_held{cluster="a",instance="old"}', values: 0+0x90}
      - {series: 'podledger_brake{cluster="a",instance="new",decider="jobs"}', values: 1+0x30 0+0x59}
      - {series: 'podledger_halted_partitions{instance="new"}', values: 0+0x90}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="a",instance="new"}', values: 1+60x90}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="a",instance="old"}', values: 0+0x90}
      - {series: 'podledger_synced{cluster="a",instance="new"}', values: 1+0x90}
      - {series: 'podledger_synced{cluster="a",instance="old"}', values: 0+0x90}
      - {series: 'podledger_lag_seconds{cluster="a",instance="new"}', values: 0.1+0x90}
      - {series: 'podledger_lag_seconds{cluster="a",instance="old"}', values: 99+0x90}
      - {series: 'podledger_oldest_outstanding_command_seconds{cluster="a",instance="old"}', values: 0+60x90}
      - {series: 'podledger_set_aside_objects{cluster="a",instance="old",decider="jobs"}', values: 1+0x90}
      - {series: 'podledger_jobs_without_status{cluster="a",instance="old"}', values: 1+0x90}
      - {series: 'podledger_maintenance_oldest_drain_seconds{cluster="a",instance="old"}', values: 9000+60x90}
      - {series: 'podledger_maintenance_oldest_ready_seconds{cluster="a",instance="old"}', values: 90000+60x90}
      - {series: 'podledger_maintenance_halted{cluster="a",instance="old"}', values: 1+0x90}
      - {series: 'podledger_health_capped{cluster="a",instance="old"}', values: 1+0x90}
      - {series: 'podledger_commands_total{cluster="a",action="create_pod",reason="Denied"}', values: 0+1x90}
      - {series: 'podledger_commands_total{cluster="a",action="cordon",reason="Conflict"}', values: 0+1x90}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: a leader in every kind of trouble
    interval: 1m
    input_series:
      - {series: 'podledger_watching{cluster="a",instance="x"}', values: 1+0x90}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="a",instance="x"}', values: 0+60x90}
      - {series: 'podledger_brake{cluster="a",instance="x",decider="jobs"}', values: 1+0x90}
      - {series: 'podledger_lag_seconds{cluster="a",instance="x"}', values: 11+0x90}
      - {series: 'podledger_oldest_outstanding_command_seconds{cluster="a",instance="x"}', values: 0+60x90}
      - {series: 'podledger_set_aside_objects{cluster="a",instance="x",decider="jobs"}', values: 2+0x90}
      - {series: 'podledger_jobs_without_status{cluster="a",instance="x"}', values: 3+0x90}
      - {series: 'podledger_maintenance_oldest_drain_seconds{cluster="a",instance="x"}', values: 0+60x90}
      - {series: 'podledger_maintenance_oldest_ready_seconds{cluster="a",instance="x"}', values: 86000+60x90}
      - {series: 'podledger_maintenance_halted{cluster="a",instance="x"}', values: 1+0x90}
      - {series: 'podledger_health_capped{cluster="a",instance="x"}', values: 1+0x90}
      - {series: 'podledger_commands_total{cluster="a",action="cordon",reason="Denied"}', values: 0+1x90}
    promql_expr_test:
      - expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{cluster="a",alertname="PodledgerBrakeLeftOn"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerLag"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerOldCommand"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerSetAside",decider="jobs"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerJobWithoutStatus"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerStuckDrain"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerNodeNotGivenBack"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerMaintenanceHalted"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerHealthCapped"}'}
          - {value: 1, labels: '{cluster="a",alertname="PodledgerCommandsDenied",action="cordon"}'}
    alert_rule_test:
      - {alertname: PodledgerStuckDrain, eval_time: 60m, exp_alerts: []}
      - alertname: PodledgerStuckDrain
        eval_time: 70m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning}
            exp_annotations:
              summary: A drain in a has lasted 1h 10m 0s.
              runbook: docs/runbooks.md#podledgerstuckdrain

  - name: each way of losing a cluster
    interval: 1m
    input_series:
      - {series: 'podledger_watching{cluster="cut-off"}', values: 1 0+0x19}
      - {series: 'podledger_lease_held{cluster="cut-off"}', values: 1 0+0x19}
      - {series: 'podledger_watching{cluster="no-connector"}', values: 1 1 stale}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="no-processor"}', values: 0 60 stale}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="stuck"}', values: 60+0x20}
      - {series: 'podledger_last_event_timestamp_seconds{cluster="syncing"}', values: 0+60x20}
      - {series: 'podledger_synced{cluster="syncing"}', values: 0+0x20}
      - {series: podledger_halted_partitions, values: 0 1+0x19}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{cluster="cut-off",alertname="PodledgerNoLeader"}'}
          - {value: 1, labels: '{cluster="cut-off",alertname="PodledgerNoSync"}'}
          - {value: 1, labels: '{cluster="no-connector",alertname="PodledgerDown"}'}
          - {value: 1, labels: '{cluster="no-processor",alertname="PodledgerNoSync"}'}
          - {value: 1, labels: '{cluster="stuck",alertname="PodledgerNoSync"}'}
          - {value: 1, labels: '{cluster="syncing",alertname="PodledgerNoSync"}'}
          - {value: 1, labels: '{alertname="PodledgerPartitionHalted"}'}

  - name: with no podledger at all, a Job that nobody picks up is still found
    interval: 1m
    input_series:
      - {series: 'kube_job_created{namespace="etl",job_name="waits"}', values: 0+0x20}
      - {series: 'kube_job_created{namespace="ci",job_name="runs"}', values: 0+0x20}
      - {series: 'kube_job_status_start_time{namespace="ci",job_name="runs"}', values: 1+0x20}
      - {series: 'kube_job_created{namespace="ci",job_name="queued"}', values: 0+0x20}
      - {series: 'kube_job_status_suspended{namespace="ci",job_name="queued"}', values: 1+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="PodledgerDown"}'}
          - {value: 1, labels: '{alertname="PodledgerJobNotPickedUp",namespace="etl"}'}

  - name: a Prometheus that sees only a read-only connector is quiet
    interval: 1m
    input_series:
      - {series: 'podledger_watching{cluster="a"}', values: 1+0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}

  - name: a Prometheus that sees only processors is quiet
    interval: 1m
    input_series:
      - {series: podledger_halted_partitions, values: 0+0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
