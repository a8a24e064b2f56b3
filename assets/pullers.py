"""How a run pulls a window: itself, or through a worker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import dagster as dg

from audit_pipeline.assets.display import plain_failure
from audit_pipeline.assets.resources import Caller, Pulled
from audit_pipeline.deployment import Workers
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.api.access import URL_VARIABLE, StopError, api_url
from audit_pipeline.raw.api.pulling import Puller, open_puller
from audit_pipeline.raw.api.settings import required_settings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.standin.demo import study_access
from audit_pipeline.storage.study import Study


@contextmanager
def run_puller(context: dg.AssetExecutionContext | dg.OpExecutionContext, caller: Caller) -> Iterator[Puller]:
    with plain_failure(caller):
        settings = required_settings(caller.study)
        with study_access(settings) as access:
            register_plan(caller.study.create())
            with open_puller(caller.study, settings, access, _announcer(context, caller), context.run.run_id) as puller:
                yield puller


def pull_anywhere(context: dg.AssetExecutionContext, puller: Puller, window: Window, again: bool) -> Pulled:
    caller: Caller = context.resources.caller
    if not caller.pulled and (workers := caller.workers(_announcer(context, caller))):
        caller.pulled = pull_on_workers(workers, caller.study, [window], again)
    return caller.pulled.pop(window.key, None) or _pull_here(puller, window, again)


def pull_on_workers(workers: Workers, study: Study, windows: Sequence[Window], again: bool) -> dict[str, Pulled]:
    """They share the budget and the ledger through the study's locks. Each uses the token in its own environment."""
    parts = workers.spread("Pulling", partial(_pull_part, study, api_url(), again), windows)
    return {key: pulled for part in parts for key, pulled in part.items()}


def _pull_part(study: Study, url: str, again: bool, windows: Sequence[Window]) -> dict[str, Pulled]:
    from audit_pipeline.assets.workers import tell_caller

    if api_url() != url:
        raise AuditError(f"A worker's {URL_VARIABLE} differs from this command's.")
    with run_puller(dg.OpExecutionContext.get(), Caller(study, announce=tell_caller)) as puller:
        return {window.key: _pull_here(puller, window, again) for window in windows}


def _pull_here(puller: Puller, window: Window, again: bool) -> Pulled:
    calls_before, stop = puller.client.calls, None
    try:
        puller.pull_window(window, again=again)
    except StopError as error:
        stop = error
    return Pulled(puller.client.calls - calls_before, stop)


def _announcer(context: dg.AssetExecutionContext | dg.OpExecutionContext, caller: Caller) -> Callable[[str], None]:
    def announce(message: str) -> None:
        context.log.warning(message)
        if caller.announce:
            caller.announce(message)

    return announce
