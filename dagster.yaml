# Used by `dagster dev -w workspace.yaml` when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
run_monitoring:
  enabled: true
run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    dequeue_use_threads: true
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 3}
      - {key: dagster/schedule_name, limit: 1}
