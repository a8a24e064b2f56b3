"""An import from the UI in one step. A partitioned job would want a partition first, and open with a blank config."""

from pathlib import Path

import dagster as dg

from audit_pipeline.assets.display import plain_failure
from audit_pipeline.assets.imported import ImportConfig
from audit_pipeline.assets.resources import Caller
from audit_pipeline.assets.runs import run_import
from audit_pipeline.errors import AuditError
from audit_pipeline.raw.options import ImportOptions

_EXAMPLE = {"paths": ["/full/path/of/a/file/or/folder"], "country": None, "date_order": None, "unit": None}


@dg.op(required_resource_keys={"caller"})
def files(context: dg.OpExecutionContext, config: ImportConfig) -> None:
    caller: Caller = context.resources.caller
    with plain_failure(caller):
        paths = [Path(path).expanduser() for path in config.paths]
        staged = run_import(caller.study, paths, ImportOptions(config.country, config.date_order, config.unit))
        if staged.refused:
            raise AuditError("\n".join(["These were refused. The other files are imported.", *staged.refused]))


@dg.job(config={"ops": {"files": {"config": _EXAMPLE}}}, executor_def=dg.in_process_executor)
def add_files() -> None:
    """Start here: open the Launchpad, and name your files. They are imported, and a build follows."""
    files()
