"""The code location: assets, jobs, the schedule and the sensors. The study is the one in ADAUDIT_STUDY, or ./study."""

import dagster as dg

from audit_pipeline.assets import resources
from audit_pipeline.assets.automation import follow_ledger, follow_queries, pull_schedule, watch_inbox
from audit_pipeline.assets.graph import BUILT_ASSETS
from audit_pipeline.assets.imported import imported_files
from audit_pipeline.assets.jobs import build_job, import_job, pull_job
from audit_pipeline.assets.observed import RECORD_ASSETS
from audit_pipeline.assets.pulled import category_job, pull_asset
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.settings import CollectSettings, collect_settings
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study


def definitions_for(study: Study) -> dg.Definitions:
    """The study's settings give the delivery windows and the schedule."""
    settings = _settings(study)
    return dg.Definitions(
        assets=[pull_asset(settings), imported_files, *RECORD_ASSETS, *BUILT_ASSETS],
        jobs=[pull_job, import_job, build_job, category_job],
        schedules=[pull_schedule(settings)],
        sensors=[follow_ledger, watch_inbox, follow_queries],
        resources={"caller": resources.caller_resource(), "build": resources.build},
        # A process per step would spend longer on imports than on the work.
        executor=dg.in_process_executor,
    )


def _settings(study: Study) -> CollectSettings:
    """A fault in the study must not keep the UI from loading. Any run that it affects names it."""
    try:
        settings = collect_settings(study)
        return settings.spanning(Plan(settings, read_ledger(study)).begun) if settings.queries else settings
    except (AuditError, OSError):
        return CollectSettings()


defs = definitions_for(Study.at())
