"""study.toml and the ledger as external assets, so that a change to them shows in the UI as what it makes stale."""

from contextlib import suppress

import dagster as dg

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.records import SOURCES
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.storage.ledger import Entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS
from audit_pipeline.tables.raw import IMPORTED_FILES

RECORDS = list(dict.fromkeys(record for step in STEPS.values() for record in step.records))
STUDY_TOML = dg.AssetSpec("study_toml", description="The settings. Its check names any mistake.", group_name="study")

# With the ledger in between, a build does not warn that one of these has never been used.
_WRITERS = {SOURCES.name: [IMPORTED_FILES.name, API_PULLS.name]}
RECORD_ASSETS = [
    dg.AssetSpec(record.name, deps=_WRITERS.get(record.name), description=record.description, group_name="study")
    for record in RECORDS
]

_DATA_VERSION = "dagster/data_version"


def observe_records(instance: dg.DagsterInstance, study: Study, ledger: list[Entry]) -> None:
    """Tells Dagster of each new version, as a materialization: it ignores an external asset's observations."""
    latest = instance.get_latest_materialization_events([spec.key for spec in RECORD_ASSETS])
    known = {key: made.tags for key, event in latest.items() if event and (made := event.asset_materialization)}
    for record in RECORDS:
        with suppress(AuditError):  # The check of study.toml names the fault, and so does the step that meets it.
            tags = {_DATA_VERSION: record.version(study, ledger)}
            if tags != known.get(dg.AssetKey(record.name)):
                instance.report_runless_asset_event(dg.AssetMaterialization(record.name, tags=tags))


@dg.asset_check(
    asset=STUDY_TOML.key,
    description="Every setting is known, and has a value that can be used.",
    required_resource_keys={"caller"},
)
def settings_are_valid(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    return settings_result(context.resources.caller.study)


def check_settings(study: Study) -> None:
    collect_settings(study.open())
    ledger = read_ledger(study)
    for record in RECORDS:
        record.version(study, ledger)


def settings_result(study: Study) -> dg.AssetCheckResult:
    fault = None
    try:
        check_settings(study)
    except AuditError as error:
        fault = {"error": dg.MetadataValue.text(str(error))}
    return dg.AssetCheckResult(check_name="settings_are_valid", passed=not fault, metadata=fault)
