"""The asset through which the API's pages enter a study: one partition per delivery window."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any

import dagster as dg
from pydantic import Field

from audit_pipeline.assets.display import column_schema, fault_metadata, plain_failure, preview
from audit_pipeline.assets.graph import STEPS
from audit_pipeline.assets.resources import Caller
from audit_pipeline.enrich.further_queries import category_checks, undeclared_pages
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw.api.access import StopError
from audit_pipeline.raw.api.coverage import limits_on
from audit_pipeline.raw.api.plan import Plan
from audit_pipeline.raw.api.pulling import Puller, open_puller
from audit_pipeline.raw.api.settings import CollectSettings, required_settings
from audit_pipeline.raw.api.slices import window_slices
from audit_pipeline.raw.api.window_checks import WINDOW_CHECKS
from audit_pipeline.raw.api.windows import HOURS_BEHIND_UTC, Window
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.standin.demo import study_access
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.versions import module_version
from audit_pipeline.tables.pulls import API_PULLS

_CRON = {"day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *", "quarter": "0 0 1 1,4,7,10 *"}
_QUERIES_PREVIEWED = 200


class IncompleteError(AuditError):
    """Slices that are in the ledger as incomplete. Other windows may still be pulled."""


class PullConfig(dg.Config):
    again: bool = Field(default=False, description="Also pull the slices that are finished.")
    max_calls: int | None = Field(default=None, description="Pause after so many calls.")
    first_look: bool = Field(default=False, description="Pause each long slice after a few pages.")
    since: int | None = Field(default=None, description="Set by `adaudit collect`: the ledger's length at its start.")


def delivery_windows(settings: CollectSettings) -> dg.TimeWindowPartitionsDefinition:
    """A study without queries has none, so that "Materialize all" asks nothing of the API."""
    first = Window.around(settings.start, settings.partition).start
    after_last = settings.end and Window.around(settings.end, settings.partition).end + timedelta(days=1)
    after_last = after_last if settings.queries else first
    return dg.TimeWindowPartitionsDefinition(
        start=str(first),
        end=str(after_last) if after_last else None,
        cron_schedule=_CRON[settings.partition],
        fmt="%Y-%m-%d",
        timezone=f"Etc/GMT+{HOURS_BEHIND_UTC}",
        end_offset=1,  # The window that is under way.
    )


def forget_other_windows(instance: dg.DagsterInstance, plan: Plan) -> None:
    """A window's key is its first day, so after a change of size a pulled week would pass for a pulled month."""
    asset = dg.AssetKey(API_PULLS.name)
    if instance.get_materialized_partitions(asset) - {window.key for window in plan.begun}:
        instance.wipe_assets([asset])  # SQLite's event log cannot wipe single partitions.
        for window in plan.begun:
            if not plan.unfinished(window):
                instance.report_runless_asset_event(dg.AssetMaterialization(asset, partition=window.key))


@contextmanager
def run_puller(context: dg.AssetExecutionContext | dg.OpExecutionContext, caller: Caller) -> Iterator[Puller]:
    def announce(message: str) -> None:
        context.log.warning(message)
        if caller.announce:
            caller.announce(message)

    with plain_failure(caller):
        settings = required_settings(caller.study)
        with study_access(settings) as access:
            register_plan(caller.study.create())
            with open_puller(
                caller.study, settings, access, announce, context.run.run_id, None, caller.max_calls
            ) as puller:
                yield puller


def pull_asset(loaded: CollectSettings) -> dg.AssetsDefinition:
    """These settings fix the partitions. The queries are read anew by each run."""
    partitions = delivery_windows(loaded)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # Checks per partition are a preview feature.
        specs = [
            dg.AssetCheckSpec(
                check.name,
                asset=API_PULLS.name,
                description=check.description,
                blocking=True,
                partitions_def=partitions,
            )
            for check in WINDOW_CHECKS
        ]

    @dg.asset(
        name=API_PULLS.name,
        group_name=API_PULLS.stage,
        description=API_PULLS.description,
        partitions_def=partitions,
        kinds={"json", "parquet"},
        code_version=module_version(Puller.__module__),
        metadata=column_schema(API_PULLS),
        check_specs=specs,
        required_resource_keys={"caller"},
    )
    def api_pulls(context: dg.AssetExecutionContext, config: PullConfig) -> Iterator[Any]:
        with run_puller(context, context.resources.caller) as puller:
            if puller.client.settings.partition != loaded.partition:
                raise AuditError("The partition size in study.toml has changed. Reload the definitions.")
            window = Window.around(date.fromisoformat(context.partition_key), loaded.partition)
            yield from _pull(context, puller, window, config)

    return api_pulls


def _pull(context: dg.AssetExecutionContext, puller: Puller, window: Window, config: PullConfig) -> Iterator[Any]:
    limits = limits_on(puller.client.settings, [window])
    for limit in limits:
        context.log.warning(limit)
    calls_before, stop = puller.client.calls, None
    try:
        puller.pull_window(window, **config.model_dump())
    except StopError as error:
        stop = error
    plan = puller.plan()
    attempts = plan.latest_in(window)
    faults = {check.name: check.faults(puller.study, plan, window) for check in WINDOW_CHECKS}
    results = [
        dg.AssetCheckResult(check_name=name, passed=not found, metadata=fault_metadata(found))
        for name, found in faults.items()
    ]
    if stop or any(faults.values()):
        # Raising before any output keeps Dagster from counting the window as materialized.
        yield from results
        lines = (line for found in faults.values() for line in found)
        message = "\n  ".join([f"The window {window} is incomplete:", *lines])
        raise stop or IncompleteError(message)
    metadata: dict[str, Any] = {
        "dagster/row_count": len(attempts),
        "path": dg.MetadataValue.path(puller.study.raw),
        "calls": puller.client.calls - calls_before,
        "preview": preview(window_slices(plan, window), _QUERIES_PREVIEWED),
    }
    if limits:
        metadata["coverage"] = "\n".join(limits)
    if any(attempt.is_synthetic for attempt in attempts):
        metadata["synthetic"] = "These ads come from the local stand-in, and describe no real advertiser."
    version = sha256_json([[page.sha256 for page in attempt.pages] for attempt in attempts])
    yield dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=metadata, check_results=results)


@dg.op(required_resource_keys={"caller"})
def ask_categories_by_page(context: dg.OpExecutionContext) -> None:
    caller: Caller = context.resources.caller
    with run_puller(context, caller) as puller:
        if (queries := caller.category_checks) is None:
            with locked_build(caller.study, STEPS, caller.progress) as build:
                queries = category_checks(undeclared_pages(build))
        if failed := [attempt for attempt in puller.check_categories(queries) if not attempt.is_finished]:
            raise IncompleteError("\n".join(f"{attempt.query}: {attempt.reason}" for attempt in failed))


@dg.job(name="check_categories", executor_def=dg.in_process_executor)
def category_job() -> None:
    """Ask each category twice for the pages that have ads of that class which it has not returned."""
    ask_categories_by_page()
