"""The code location: assets, jobs, the schedule and the sensors. The study is the one in ADAUDIT_STUDY, or ./study."""

from collections.abc import Sequence
from datetime import date

import dagster as dg

from audit_pipeline.assets import resources
from audit_pipeline.assets.add_files import add_files
from audit_pipeline.assets.automation import (
    fail_dead_runs,
    follow_ledger,
    follow_queries,
    observe_study,
    pull_schedule,
    send_alerts,
    watch_inbox,
)
from audit_pipeline.assets.graph import BUILT_ASSETS
from audit_pipeline.assets.imported import imported_files
from audit_pipeline.assets.jobs import build_job, import_job, pull_job
from audit_pipeline.assets.observed import RECORD_ASSETS, STUDY_TOML, settings_are_valid
from audit_pipeline.assets.pulled import category_job, pull_asset
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import CollectSettings, collect_settings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.pulls import API_PULLS
from audit_pipeline.tables.raw import SOURCES


def definitions_for(study: Study, days: Sequence[date] = (), **given: dg.ResourceDefinition) -> dg.Definitions:
    """The study's settings give the delivery windows and the schedule. A worker adds a day, and its resources."""
    settings = _settings(study, days)
    built = dg.map_asset_specs(_after_pulls, BUILT_ASSETS) if settings and settings.queries else BUILT_ASSETS
    return dg.Definitions(
        assets=[pull_asset(settings or CollectSettings()), imported_files, STUDY_TOML, *RECORD_ASSETS, *built],
        asset_checks=[settings_are_valid],
        jobs=[add_files, pull_job, import_job, build_job, category_job],
        schedules=[pull_schedule(settings)],
        sensors=[observe_study, follow_ledger, watch_inbox, follow_queries, fail_dead_runs, send_alerts],
        resources={"caller": resources.caller_resource(), "build": resources.build} | given,
        executor=resources.chosen_executor(resources.Caller(study)),
    )


def _after_pulls(spec: dg.AssetSpec) -> dg.AssetSpec:
    """So that a backfill of everything pulls first, and then builds."""
    return spec.merge_attributes(deps=[API_PULLS.name]) if spec.key == dg.AssetKey(SOURCES.name) else spec


def _settings(study: Study, days: Sequence[date]) -> CollectSettings | None:
    """A fault in the study must not keep the UI from loading. The check of `study_toml` names it."""
    try:
        settings = collect_settings(study)
        windows = [*Plan(settings, read_ledger(study)).begun, *(Window.around(day, settings.partition) for day in days)]
        return settings.spanning(windows) if settings.queries else settings
    except (AuditError, OSError):
        return None


defs = definitions_for(Study.at())
