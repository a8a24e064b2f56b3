# Used by `dagster dev -w workspace.yaml` when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
