"""The code location: assets, jobs and the sensor. The study is the one in ADAUDIT_STUDY, or ./study."""

import dagster as dg

from audit_pipeline.assets import resources
from audit_pipeline.assets.built import BUILT_ASSETS
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.imported import IMPORTS, imported_files
from audit_pipeline.raw.register import import_ids, register_version
from audit_pipeline.storage.ledger import read_ledger, without_builds
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.study import Study

import_job = dg.define_asset_job("import_files", [imported_files], description="Store, parse and admit files.")
build_job = dg.define_asset_job("build", BUILT_ASSETS, description="From the ledger's sources to the report.")


@dg.sensor(job=build_job, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def follow_ledger(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Restores the ledger's imports as partitions, and folds any number of new sources into one build."""
    study = Study.at()
    ledger = without_builds(read_ledger(study))
    known = context.instance.get_dynamic_partitions(str(IMPORTS.name))
    missing = [key for key in import_ids(ledger) if key not in known]
    restore = [IMPORTS.build_add_request(missing)] if missing else []

    version = register_version(study, ledger)
    built = read_manifest(study).published.get(STEPS["sources"].name)
    if not ledger or (built and built.inputs.get("record") == version):
        return dg.SensorResult(skip_reason="No new sources.", dynamic_partitions_requests=restore)
    busy = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING]
    if study.is_locked("build") or context.instance.get_runs_count(dg.RunsFilter(job_name="build", statuses=busy)):
        return dg.SensorResult(skip_reason="A build is under way.", dynamic_partitions_requests=restore)
    return dg.SensorResult([dg.RunRequest(run_key=ledger[-1]["hash"])], dynamic_partitions_requests=restore)


def definitions_for(caller: resources.Caller | dg.ResourceDefinition) -> dg.Definitions:
    return dg.Definitions(
        assets=[imported_files, *BUILT_ASSETS],
        jobs=[import_job, build_job],
        sensors=[follow_ledger],
        resources={"caller": caller, "build": resources.build},
        # A process per step would spend longer on imports than on the work.
        executor=dg.in_process_executor,
    )


defs = definitions_for(resources.default_caller)
