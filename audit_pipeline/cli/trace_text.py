"""A trace, for reading."""

import json
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

from audit_pipeline.enrich.reasons import in_whole_words
from audit_pipeline.evidence.trace import Row
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted, name_of_platform, percent

_LONGEST_VALUE = 160


def trace_lines(traced: Row) -> Iterator[str]:
    if traced["is_synthetic"]:
        yield "SYNTHETIC DATA: generated ads from fictional advertisers."
    if traced["kind"] != "ad":
        yield from _subject(traced["kind"], traced["row"])
    for ad in traced["ads"]:
        yield from _ad(ad, is_whole=traced["kind"] == "ad")
    if more := len(traced["ad_ids"]) - len(traced["ads"]):
        yield f"And {counted(more, 'more ad')}. --limit N shows more, and --json all.\n"
    yield from _builds(traced["builds"])
    if traced["later_entries"]:
        yield "The ledger has entries that came after this build. `adaudit run` takes them in."


def _subject(kind: str, row: Row) -> Iterator[str]:
    where = "" if row.get("platform", META) == META else f" on {name_of_platform(row['platform'])}"
    if kind == "finding":
        yield f"Finding {row['finding_id']} ({row['kind']})"
        if row["kind"] in KINDS:  # A bundle may come from another release.
            yield f"  {KINDS[row['kind']].description}"
        yield from (f"  {row[name]}" for name in ("sentence", "caveat", "evidence"))
        if row["baseline"] == "control":
            yield (
                f"  Its control is the rows of ad_audiences for {row['country'] or 'NULL'} and its platform that have "
                "a control_kind, and that ran in the same quarters as the class's ads."
            )
        yield f"  It rests on {counted(len(row['ad_ids']), 'ad')}.\n"
        return
    advertisers = counted(row["advertisers"], "known advertiser")
    yield f"Class {row['label']}{where}: {counted(row['ads'], 'ad')} from {advertisers}"
    if row["female_share"] is not None:
        yield f"  Women: {percent(row['female_share'])}, the mean of {counted(row['ads_with_demographics'], 'ad')}."
    yield ""


def _ad(ad: Row, is_whole: bool) -> Iterator[str]:
    label, skew = ad["label"], ad["skew"]
    yield f"Ad {ad['ad_id']}, by {_short(ad['page_name'] or 'an unknown page')} (page {ad['page_id'] or 'unknown'})"
    if ad["library_url"]:
        yield _line("Library", ad["library_url"])
    yield _line("Text", _short(ad["text"] or "none"))
    model = f"model {label['model_id']} ({label['mode']})"
    if fix := label["correction"]:
        source = {"llm": " (a language model)", "imported": " (imported)"}.get(fix.get("label_source"), "")
        yield _line("Label", f"{label['label']}, by {_short(fix['reviewer'])}{source} on {fix['corrected_at']} UTC")
        yield _line("", f"That is correction {fix['correction_number']}. The {model} said {label['model_label']}.")
    else:
        yield _line("Label", f"{label['label']}, by {model}, confidence {percent(label['confidence'])}")
        if reason := in_whole_words(label["reason"], ad["text"]):
            yield _line("", _short(reason))
    shares = (f"{percent(skew[f'{name}_share'])} {name}" for name in ("female", "male", "unknown")) if skew else ()
    yield _line("Audience", ", ".join(shares) or "not given")
    for change in ad["changes"]:
        order = f"by {change['requested_at']} UTC" if change["is_order_known"] else "order unknown"
        values = f"{_short(change['earlier_value'])} -> {_short(change['later_value'])}"
        yield _line("Changed", f"{change['field']}: {values} ({order})")
    for gone in ad["vanished"]:
        yield _line("Vanished", f"last returned {gone['last_seen_at']}, absent {gone['missing_at']} UTC")
    for file in ad["attachments"]:
        yield _line("Attached", f"{file['file_name']}, at {file['path']}")
    for seen in ad["observations"]:
        yield from _observation(seen, len(ad["observations"]), is_whole)
    yield ""


def _observation(seen: Row, count: int, is_whole: bool) -> Iterator[str]:
    yield f"  Observation {seen['rank']} of {count}, used for: {', '.join(seen['used_for']) or 'nothing'}"
    lines = [_line("Source", f"{seen['source_sha256']}, {seen['place']}")]
    for arrival in seen["arrivals"]:
        run = f", run {arrival['run_id']}" if arrival["run_id"] else ""
        entry = f"(ledger entry {arrival['ledger_entry']}{run})"
        if arrival["kind"] == "pull":
            asked = {**arrival["query"], **arrival["window"]}
            lines.append(_line("Requested", f"{arrival['requested_at']} {entry}"))
            lines.append(_line("Query", ", ".join(f"{name}={value}" for name, value in asked.items() if value)))
        else:
            terms = f"search terms {_short(seen['search_terms'])}" if seen["search_terms"] else "not recorded"
            lines.append(_line("Imported", f"{arrival['at']} as {arrival['file_name']} {entry}"))
            lines.append(_line("Query", f"{terms}; an imported file does not say when it was requested"))
        if arrival["tokens_removed"]:
            removed = counted(arrival["tokens_removed"], "access token")
            lines.append(_line("Removed", f"{removed}; as it came, its SHA-256 was {arrival['original_sha256']}"))
    record = json.dumps(seen["raw_record"], ensure_ascii=False)
    lines.append(_line("Record", record if is_whole else _short(record)))
    yield indent("\n".join(lines), "  ")


def _builds(builds: list[Row]) -> Iterator[str]:
    by_entry = defaultdict(list)
    for build in builds:
        by_entry[build["ledger_entry"]].append(build)
    for entry, made in sorted(by_entry.items()):
        checks = counted(sum(len(build["checks_passed"]) for build in made), "check")
        yield f"Dagster run {made[0]['run_id']} (ledger entry {entry}, {made[0]['at']}, adaudit {made[0]['adaudit']})"
        yield f"  Passed {checks}, and built: {', '.join(build['table'] for build in made)}"
    if not builds:
        yield "The ledger has no entry for this build. `adaudit run` builds again, and enters it."


def _line(name: str, value: str) -> str:
    """On one line, so that no text from a file can pass for a line of the trace."""
    return f"  {name:<10}{' '.join(value.splitlines())}"


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
