"""Brings the history and the feed up to the database."""

from audit_pipeline.monitor.alerts import standing_alerts
from audit_pipeline.monitor.feed import atom_feed
from audit_pipeline.monitor.history import Change, current_findings, note_changes, read_history
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study


def update_history(study: Study) -> list[Change]:
    """Gives the whole history. Each reader of it calls this too, since a build may be killed before it has."""
    if study.is_read_only:
        return read_history(study)
    with study.lock("history"):
        history = read_history(study)
        if (findings := current_findings(study)) is not None and (ledger := read_ledger(study)):
            history += note_changes(study, history, findings)
            write_atomically(study.feed, atom_feed(standing_alerts(history), ledger[0], study.report.name), flush=False)
    return history
