"""study.toml and the ledger as external assets, so that a change to them shows in the UI as what it makes stale."""

import dagster as dg

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.study import Study

RECORDS = list(dict.fromkeys(record for step in STEPS.values() for record in step.records))
RECORD_ASSETS = [dg.AssetSpec(record.name, description=record.description, group_name="study") for record in RECORDS]

_DATA_VERSION = "dagster/data_version"


def observe_records(instance: dg.DagsterInstance, study: Study, ledger: list[Entry]) -> list[str]:
    """Tells Dagster of each version that is new to it. Gives the faults of the records that cannot be read."""
    faults = []
    for record in RECORDS:
        try:
            version = record.version(study, ledger)
        except AuditError as error:
            faults.append(str(error))
            version = "unreadable"
        latest = instance.fetch_observations(dg.AssetKey(record.name), limit=1).records
        if not any(seen.asset_observation and seen.asset_observation.tags[_DATA_VERSION] == version for seen in latest):
            instance.report_runless_asset_event(dg.AssetObservation(record.name, tags={_DATA_VERSION: version}))
    return list(dict.fromkeys(faults))
