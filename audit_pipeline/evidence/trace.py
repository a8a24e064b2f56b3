"""From an ad, a finding or a class back to the raw records. It needs only what a bundle holds."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb

from audit_pipeline.errors import AuditError
from audit_pipeline.evidence.builds import Made, ledger_behind, published_assets
from audit_pipeline.publish.query import fetch_dicts, open_database
from audit_pipeline.raw.records import raw_records
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.storage.ledger import Entry, read_ledger, without_builds
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import META
from audit_pipeline.tables.snapshots import PARTS
from audit_pipeline.wording import quoted

Row = dict[str, Any]

_SUBJECTS = {"ad": ("ads", "ad_id"), "finding": ("findings", "finding_id"), "class": ("class_skew", "label")}
_OF_THE_ADS = "ad_id IN (SELECT unnest(?::VARCHAR[]))"
_TABLES_OF_PARTS = {"demographics": "ad_demographics", "regions": "ad_regions", "targeting": "ad_targeting"}
_HISTORY = {"changes": "ad_changes", "vanished": "vanished_ads", "attachments": "ad_attachments"}


def trace(study: Study, reference: str, most_ads: int | None = None) -> Row:
    """`ad_ids` lists every ad behind the subject, and `ads` follows the first `most_ads` of them."""
    ledger = read_ledger(study.open())
    assets = published_assets(ledger)
    behind = ledger_behind(ledger, assets)
    with open_database(study) as connection:
        database = _Database(connection)
        kind, row = _subject(database, reference.strip())
        ad_ids = _ads_behind(database, kind, row)
        ads = _follow(study, behind, database, ad_ids[:most_ads])
    table, key = _SUBJECTS[kind]
    read = _upstream({table, "ad_labels", "ad_skew"}, assets)
    return {
        "kind": kind,
        "id": row[key],
        "table": table,
        "row": row,
        "is_synthetic": any(ad["is_synthetic"] for ad in ads),
        "ad_ids": ad_ids,
        "ads": ads,
        "builds": [_build(name, asset) for name, asset in assets.items() if name in read],
        "later_entries": len(without_builds(ledger[len(behind) :])),
    }


class _Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self.columns = dict(connection.execute("SELECT name, column_names FROM (SHOW ALL TABLES)").fetchall())

    def rows(self, table: str, where: str, value: object, columns: str = "*") -> list[Row]:
        """No rows from a table that the release which built the study did not have."""
        if table not in self.columns:
            return []
        return fetch_dicts(self._connection, f"SELECT {columns} FROM {table} WHERE {where} ORDER BY ALL", [value])

    def by_ad(self, table: str, ad_ids: list[str], columns: str = "*") -> dict[str, list[Row]]:
        grouped = defaultdict(list)
        for row in self.rows(table, _OF_THE_ADS, ad_ids, columns):
            grouped[row.pop("ad_id")].append(row)
        return grouped


def _subject(database: _Database, reference: str) -> tuple[str, Row]:
    for kind, (table, key) in _SUBJECTS.items():
        name = reference.removeprefix(f"{table}:")
        platform, _, name = name.rpartition(":") if kind == "class" else ("", "", name)
        rows = database.rows(table, f"lower({key}) = lower(?)", name)
        if not rows and "other_ids" in database.columns.get(table, ()):  # Its page may have been joined since.
            rows = database.rows(table, "lower(?) IN [lower(other) FOR other IN other_ids]", name)
        rows = [row for row in rows if platform.lower() in ("", row.get("platform", META))]
        if rows[1:] and kind == "class":
            choices = " or ".join(sorted(f"{row['platform']}:{row['label']}" for row in rows))
            raise AuditError(f"That class has ads on several platforms. Give {choices}.")
        if rows:
            return kind, rows[0]
    shown = quoted(without_tokens(reference))
    for row in database.rows("rejected_records", "ad_id = ?", reference):
        raise AuditError(f"The ad {shown} was set aside: {row['file_name']}, {row['place']}: {row['reason']}.")
    labels = ", ".join(row["label"] for row in database.rows("class_skew", "ads > ?", 0, "DISTINCT label")) or "none"
    raise AuditError(f"The study has no ad, finding or class {shown}. Its classes are: {labels}.")


def _ads_behind(database: _Database, kind: str, row: Row) -> list[str]:
    if kind == "class":
        ad_ids = [ad["ad_id"] for ad in database.rows("ad_labels", "label = ?", row["label"], "ad_id")]
        if "platform" not in row:
            return ad_ids
        own = {ad["ad_id"] for ad in database.rows("ads", "platform = ?", row["platform"], "ad_id")}
        return [ad_id for ad_id in ad_ids if ad_id in own]
    return list(row["ad_ids"]) if kind == "finding" else [row["ad_id"]]


def _follow(study: Study, ledger: list[Entry], database: _Database, ad_ids: list[str]) -> list[Row]:
    ads, labels, skews, observed = (
        database.by_ad(table, ad_ids) for table in ("ads", "ad_labels", "ad_skew", "observations")
    )
    history = {name: database.by_ad(table, ad_ids) for name, table in _HISTORY.items()}
    chosen = {
        part: database.by_ad(table, ad_ids, "DISTINCT ad_id, source_sha256, position")
        for part, table in _TABLES_OF_PARTS.items()
    }
    corrections = {row["text_sha256"]: row for row in database.rows("corrections", "is_current = ?", True)}
    _add_origins(study, ledger, [row for rows in observed.values() for row in rows])
    followed = []
    for ad_id in ad_ids:
        (ad,), (label,) = ads[ad_id], labels[ad_id]
        givers = {
            part: (ad[f"{part}_source_sha256"], ad[f"{part}_position"]) for part in PARTS if f"{part}_position" in ad
        }
        givers |= {part: tuple(row.values()) for part, rows in chosen.items() for row in rows[ad_id]}
        for seen in observed[ad_id]:
            record = seen["source_sha256"], seen["position"]
            seen["used_for"] = [part for part, giver in givers.items() if giver == record and seen[f"has_{part}"]]
        followed.append(
            {
                "ad_id": ad_id,
                **{name: ad[name] for name in ("page_id", "page_name", "text", "library_url", "is_synthetic")},
                "label": {**label, "correction": corrections.get(label["text_sha256"])},
                "skew": next(iter(skews[ad_id]), None),
                "observations": [
                    {name: value for name, value in seen.items() if not name.startswith("has_")}
                    for seen in sorted(observed[ad_id], key=lambda seen: seen["rank"])
                ],
                **{name: rows[ad_id] for name, rows in history.items()},
            }
        )
    return followed


def _add_origins(study: Study, ledger: list[Entry], observations: list[Row]) -> None:
    by_source, arrivals = defaultdict(list), defaultdict(list)
    for seen in observations:
        by_source[seen["source_sha256"]].append(seen)
    for sha256, arrival in _arrivals(ledger):
        arrivals[sha256].append(arrival)
    for sha256, rows in by_source.items():
        records = raw_records(study, sha256, [seen["position"] for seen in rows])
        for seen in rows:
            # Exports hold NaN, which is not JSON.
            content = json.loads(json.dumps(records[seen["position"]].content), parse_constant=str)
            seen.update(arrivals=arrivals[sha256], raw_record=content)


def _arrivals(ledger: list[Entry]) -> Iterator[tuple[str, Row]]:
    """Each time that a file was imported, or that a request returned it."""
    for entry in ledger:
        for file in entry["files"] if entry["kind"] == "import" else entry["pages"] if entry["kind"] == "pull" else ():
            yield (
                file["sha256"],
                {
                    "ledger_entry": entry["position"],
                    **{name: entry.get(name) for name in ("kind", "at", "run_id", "query", "window")},
                    "file_name": file.get("name"),
                    **{name: file.get(name) for name in ("requested_at", "tokens_removed", "original_sha256")},
                },
            )


def _upstream(names: set[str], assets: dict[str, Made]) -> set[str]:
    known = names & assets.keys()
    parents = {parent for name in known for parent in assets[name].inputs} & assets.keys()
    return known if parents <= known else _upstream(known | parents, assets)


def _build(name: str, asset: Made) -> Row:
    return {
        "table": name,
        "sha256": asset.sha256,
        "checks_passed": asset.checks,
        "ledger_entry": asset.build["position"],
        **{key: asset.build[key] for key in ("run_id", "at", "adaudit", "software")},
    }
