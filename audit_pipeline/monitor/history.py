"""Each lead and finding that appeared, changed or went. It lies beside the ledger, and no table reads it."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.monitor.sequential import always_valid_q_value
from audit_pipeline.publish.query import OWN_MEMORY, fetch_dicts, open_database
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.api.windows import Window
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.findings.phrases import NOUNS, country_name
from audit_pipeline.skew.findings.tables import FINDINGS
from audit_pipeline.skew.settings import analysis_settings
from audit_pipeline.skew.subclass_names import subclass_name
from audit_pipeline.storage.files import written_aside
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted

Change = dict[str, Any]

NEW, CHANGED, GONE = "new", "changed", "gone"

_COPIED = (
    *("finding_id", "kind", "status", "platform", "label", "subclass", "country", "audience_group"),
    *("ads", "advertisers", "exposures", "difference", "q_value", "other_ids"),
    *("is_across_advertisers", "is_dismissed", "is_synthetic"),
)
_NAMING = ("page_id", "page_name", "sentence", "caveat")
"""Even a lead's sentence without its page could identify it, by the words that it quotes."""

SCHEMA = pl.Schema(
    {
        "at": pl.Datetime("us", "UTC"),
        **dict.fromkeys(("change", "detail", "title", "merged_into"), pl.String()),
        **{name: FINDINGS.schema[name] for name in (*_COPIED, *_NAMING)},
        "always_valid_q_value": pl.Float64(),
        "is_alert": pl.Boolean(),
        "ads_sha256": pl.String(),
    }
)

_FINDINGS = f"""
SELECT {", ".join((*_COPIED, *_NAMING))}, baseline, sha256(list_sort(ad_ids)::VARCHAR) AS ads_sha256,
       (SELECT count(DISTINCT platform) FROM finding_checks) AS platforms
FROM findings ORDER BY rank
"""
_UNFINISHED = """
SELECT query_id, window_start::DATE, window_end::DATE FROM api_slices WHERE is_latest AND sample_rate IS NULL
"""
_LEAST_MOVE = 0.01


def read_history(study: Study) -> list[Change]:
    """Oldest first, and within one build by rank."""
    changes = []
    for path in _files(study):
        try:
            changes += pl.read_parquet(path, columns=list(SCHEMA), glob=False).to_dicts()
        except pl.exceptions.PolarsError:
            raise AuditError(f"{path} is damaged. Restore it from a backup, or delete it and lose that part.") from None
    return changes


def latest_changes(history: list[Change]) -> dict[str, Change]:
    return {change["finding_id"]: change for change in history}


def ids_of(change: Change) -> list[str]:
    """Which of a joined finding's ids comes first can change with a backfill."""
    return [change["finding_id"], *change["other_ids"]]


def stands(change: Change) -> bool:
    return change["change"] != GONE and not change["is_dismissed"]


def changes_since(history: list[Change], since: datetime) -> list[Change]:
    """A change names an advertiser only if its finding was confirmed then, and still is."""
    latest = latest_changes(history)
    return [
        change if _may_be_quoted(latest[change["finding_id"]]) else _unnamed(change)
        for change in history
        if change["at"] >= since
    ]


def as_json(change: Change) -> dict[str, Any]:
    shown = {name: change[name] for name in SCHEMA if name != "ads_sha256"}
    return shown | {"at": change["at"].isoformat(timespec="seconds")}


def note_changes(study: Study, history: list[Change], findings: list[Change]) -> list[Change]:
    """Stores how these findings differ from the history, and gives that. The caller holds the lock."""
    at = datetime.now(UTC)
    changes = [
        {name: change.get(name) for name in SCHEMA} | {"at": at}
        for change in _differences(latest_changes(history), findings)
    ]
    if changes:
        last = max((int(path.name[:6]) for path in _files(study)), default=0)
        with written_aside(study.history / f"{last + 1:06}-{at.date()}.parquet") as written:
            pl.DataFrame(changes, SCHEMA).write_parquet(written)
    return changes


def current_findings(study: Study) -> list[Change] | None:
    """None if there is no database, or an earlier release built it."""
    if not study.database.exists():
        return None
    rate = analysis_settings(study).false_discovery_rate
    with open_database(study, OWN_MEMORY) as database:
        columns = database.execute("SELECT column_name FROM duckdb_columns() WHERE table_name = 'findings'").fetchall()
        if not {name for (name,) in columns} >= set(FINDINGS.names):
            return None
        unfinished = _unfinished_countries(study, database)
        return [_judged(finding, rate, unfinished) for finding in fetch_dicts(database, _FINDINGS)]


def _unfinished_countries(study: Study, database: duckdb.DuckDBPyConnection) -> set[str]:
    """A query or size of window that was given up will never be finished, so nothing waits for it."""
    settings = collect_settings(study)
    countries = {query.id: query.country for query in settings.queries}
    return {
        countries[query_id]
        for query_id, start, end in database.execute(_UNFINISHED).fetchall()
        if query_id in countries and Window(start, end) == Window.around(start, settings.partition)
    }


def _files(study: Study) -> list[Path]:
    return sorted(study.history.glob(f"{'[0-9]' * 6}-*.parquet"))


def _judged(finding: Change, rate: float, unfinished: Collection[str] = ()) -> Change:
    """Whatever has a q-value rests on a test. Each platform has its own rate there, and here they share one."""
    kind, q_value = KINDS[finding["kind"]], finding["q_value"]
    if q_value is not None:
        q_value = min(always_valid_q_value(q_value, finding["ads"]) * finding["platforms"], 1.0)
    # A gap to the control that was never tested is no plain fact: some advertisers lie far out by chance.
    holds = finding["baseline"] != "control" if q_value is None else q_value <= rate
    # Meta's first pages are no random sample, and no allowance for repeated looks mends that.
    is_early = finding["country"] in unfinished if finding["country"] else bool(unfinished)
    which = f" ({subclass_name(finding['subclass'])})" if finding["subclass"] else ""
    where = f" in {country_name(finding['country'])}" if finding["country"] else ""
    return finding | {
        "title": f"{kind.title}: {NOUNS[finding['label']]} ads{which}{where}",
        "always_valid_q_value": q_value,
        "is_alert": holds and not finding["is_dismissed"],
        "must_wait": is_early and q_value is not None and finding["platform"] == META,
    }


def _differences(latest: dict[str, Change], findings: list[Change]) -> Iterator[Change]:
    alerting = {finding_id for change in latest.values() if change["is_alert"] for finding_id in ids_of(change)}
    for judged in findings:
        is_held = judged["is_alert"] and judged["must_wait"] and alerting.isdisjoint(ids_of(judged))
        finding: Change = judged | {"is_alert": judged["is_alert"] and not is_held}
        before = latest.pop(finding["finding_id"], None)
        if before is None or before["change"] == GONE:
            change = finding | {"change": NEW, "detail": f"It appeared{' again' * bool(before)}."}
        elif detail := " ".join(_what_changed(before, finding)):
            change = finding | {"change": CHANGED, "detail": detail}
        else:
            continue
        if is_held:
            change["detail"] += " Its alert waits until the slices that it rests on are finished."
        yield change if _may_be_quoted(change) else _unnamed(change)
    merged = {other: finding["finding_id"] for finding in findings for other in finding["other_ids"]}
    for finding_id, before in latest.items():
        if before["change"] != GONE:
            into = merged.get(finding_id)
            detail = (
                f"It went into {into}, whose pages share a payer or beneficiary with its own." if into else "It went."
            )
            yield _unnamed(before) | {"change": GONE, "detail": detail, "merged_into": into, "is_alert": False}


def _what_changed(before: Change, now: Change) -> Iterator[str]:
    """An ad that runs on adds to its figures daily, which is no news until they have moved far."""
    if now["status"] != before["status"]:
        yield "It is now confirmed." if now["status"] == "confirmed" else "It is a lead again."
    if now["is_dismissed"] != before["is_dismissed"]:
        yield "It was dismissed." if now["is_dismissed"] else "It is open again."
    elif now["is_alert"] != before["is_alert"]:
        yield f"It {'now holds' if now['is_alert'] else 'no longer holds'} after allowing for repeated looks."
    if now["ads"] != before["ads"]:
        yield f"It has {counted(now['ads'], 'ad')}, and had {before['ads']:,}."
    elif now["ads_sha256"] != before["ads_sha256"]:
        yield "Some of its ads were replaced by others."
    if now["audience_group"] != before["audience_group"]:
        yield f"Its group is now {now['audience_group']}, and was {before['audience_group']}."
    gaps = now["difference"], before["difference"]
    if None not in gaps and abs(gaps[0] - gaps[1]) >= _LEAST_MOVE:
        yield f"Its gap is {100 * gaps[0]:+.1f} points, and was {100 * gaps[1]:+.1f}."
    sizes = now["exposures"], before["exposures"]
    if all(sizes) and max(sizes) >= 2 * min(sizes):
        yield f"It has {counted(sizes[0], 'exposure')}, and had {sizes[1]:,}."


def _may_be_quoted(change: Change) -> bool:
    return stands(change) and (change["status"] == "confirmed" or change["is_across_advertisers"])


def _unnamed(change: Change) -> Change:
    return change | dict.fromkeys(_NAMING)
