"""Holds a study's database and report against a rebuild, and tells other software from tampering."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from audit_pipeline.evidence.builds import DATABASE, Made, last_build, result_files
from audit_pipeline.evidence.compare import RELATIVE_PRECISION, differences
from audit_pipeline.evidence.integrity import changed_config
from audit_pipeline.evidence.outcome import Outcome
from audit_pipeline.evidence.rebuild import Rebuilt, rebuild
from audit_pipeline.evidence.stored_tables import StoredTables
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress
from audit_pipeline.publish.database import write_database
from audit_pipeline.publish.query import open_database
from audit_pipeline.publish.report.compose import write_report
from audit_pipeline.snapshots.ad_parts import AD_PARTS
from audit_pipeline.storage.files import is_hidden, sha256_file
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.manifest import read_manifest
from audit_pipeline.storage.software import how_to_install, software_versions
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.history import AD_ATTACHMENTS
from audit_pipeline.tables.publish import DATA_DICTIONARY, REPORT

_MOST_ROWS = 50_000_000
_SURPLUS_ROWS = 10_000
_NAMING_THE_SOFTWARE = ("parsed_path", "model_id")
"""Columns that change with the code, even where no figure does."""


def check_results(
    study: Study,
    ledger: list[Entry],
    assets: dict[str, Made],
    steps: Mapping[str, Step],
    scratch: Path,
    encoder: Path | None,
    outcome: Outcome,
    progress: Progress,
) -> None:
    with ExitStack() as stack:
        database = StoredTables(stack.enter_context(open_database(study))) if study.database.exists() else None
        names = database.names() if database else []
        # Every release that makes this table enters its builds, so an older one is no excuse.
        is_unentered = not assets and AD_ATTACHMENTS.name in names and not read_manifest(study).unrecorded
        other_software = None if is_unentered else _other_software(assets)
        if is_unentered:
            outcome.faults.append(f"{study.ledger.name} lacks the 'build' entry that made {study.database.name}.")

        def stored(name: str) -> pl.DataFrame | None:
            return database.read(name, _MOST_ROWS) if database and name in names else None

        rebuilt = rebuild(study, ledger, steps, scratch, stored, encoder, progress)
        found = [f"{name} cannot be rebuilt: {cause}" for name, cause in rebuilt.failures.items()]
        outcome.not_recomputed += [f"{name}: {why}." for name, why in rebuilt.taken_as_stored.items()]
        if database:
            found += _compare_tables(database, rebuilt, bool(other_software), outcome)
            outcome.faults += [f"The database has {name}, which no build makes." for name in database.other_objects()]
        elif assets:
            same = [name for name in assets if _has_recorded_hash(name, assets, rebuilt)]
            outcome.checked.append(f"Tables: {len(same):,} of {len(assets):,} rebuilt with the hash in the ledger.")
        else:
            outcome.not_recomputed.append("The study has not been built, so there are no results to compare.")
        excuse = _why_report_may_differ(study, ledger, assets, bool(other_software and database))
        found = found or _compare_report(study, database, rebuilt, scratch, excuse, outcome)

    changed = changed_config(study, assets)
    if other_software and (assets or database):
        install = how_to_install(last_build(assets).get("origin") if assets else None)
        outcome.notes.append(f"Other software made these results: {other_software}. {install}")
    if changed and found:
        outcome.faults += [*(f"{name} has changed since the build." for name in changed), *found]
    else:
        outcome.notes += [f"{name} has changed since the build, with no effect on a table." for name in changed]
        (outcome.software_differences if other_software and (assets or database) else outcome.faults).extend(found)


def _compare_tables(database: StoredTables, rebuilt: Rebuilt, is_other_software: bool, outcome: Outcome) -> list[str]:
    build, names = rebuilt.build, database.names()
    expected = _database_tables(rebuilt)
    unmatched = [f"{name}: this software has no such table." for name in names if name not in expected]
    found: list[str] = []
    agreeing = 0
    for name in expected:
        step = build.steps[name]
        if name not in names:
            (outcome.notes if is_other_software else found).append(f"The database has no table {name}.")
        elif name in build.done and name not in rebuilt.taken_as_stored:
            ours = build.read(name)
            theirs = database.read(name, ours.height + _SURPLUS_ROWS)
            shared = [column for column, kind in ours.schema.items() if theirs.schema.get(column) == kind]
            for column in (column for column in theirs.columns if column not in shared):
                if column in ours.columns:  # No release changes a column's type, and a changed one hides its values.
                    found.append(f"{name}.{column} has another type than the sources give.")
                else:
                    unmatched.append(f"{name}.{column}: this software has no such column.")
            if is_other_software:
                shared = [column for column in shared if column not in _NAMING_THE_SOFTWARE or column in step.table.key]
            else:
                found += [f"{name} has no column {column}." for column in ours.columns if column not in theirs.columns]
            # A column that a later release added to the key is not needed where the others tell the rows apart.
            key = tuple(column for column in step.table.key if column in shared)
            if key != step.table.key and not (key and ours.select(key).is_unique().all()):
                found.append(f"{name} has another key, so its rows cannot be matched.")
            elif not (differing := differences(name, key, theirs.select(shared), ours.select(shared))):
                agreeing += 1
            elif is_other_software and (step.table is DATA_DICTIONARY or not (step.inputs or step.records)):
                unmatched.append(f"{name}: it describes the software, and not the study.")
            else:
                found += differing
    outcome.checked.append(
        f"Tables: {agreeing:,} of {len(names):,} rebuilt from the sources and equal, to {RELATIVE_PRECISION:g}."
    )
    (outcome.not_recomputed if is_other_software else found).extend(unmatched)
    return found


def _why_report_may_differ(
    study: Study, ledger: list[Entry], assets: dict[str, Made], has_other_softwares_tables: bool
) -> str | None:
    """Only a report that has a hash from the ledger has an excuse."""
    name, sha256 = study.report.relative_to(study.root).as_posix(), sha256_file(study.report)
    if recorded := result_files(assets).get(name):
        return "other software wrote it" if has_other_softwares_tables and sha256 == recorded else None
    earlier = (entry["built"].get(REPORT.name) for entry in ledger if entry["kind"] == "build")
    if any(told and told["files"].get(name) == sha256 for told in earlier):
        return "it is older than the database, whose build stopped before the report"
    return None


def _compare_report(
    study: Study, database: StoredTables | None, rebuilt: Rebuilt, scratch: Path, excuse: str | None, outcome: Outcome
) -> list[str]:
    name = study.report.relative_to(study.root).as_posix()
    ours, theirs = sha256_file(rebuilt.build.study.report), sha256_file(study.report)
    shown = (path for path in sorted(study.report.parent.rglob("*")) if path.is_file() and not is_hidden(path.name))
    shown = (path for path in shown if path != study.feed)  # It tells of earlier builds, and is no result of this one.
    if unknown := [path.relative_to(study.root).as_posix() for path in shown if not ours or path != study.report]:
        outcome.not_recomputed.append(f"Not made by the rebuild: {', '.join(unknown)}.")
    if not (ours and theirs):
        return []
    # Another processor may round a last digit otherwise, and the report may print it.
    if theirs != ours and not (database and theirs == _report_from(database, rebuilt, scratch)):
        if not excuse:
            return [f"{name} is not what the tables give."]
        outcome.not_recomputed.append(
            f"{name}: it has the ledger's hash, but {excuse}, and the rebuild gives another page. "
            "What it says was not checked against the tables."
        )
        return []
    outcome.checked.append(f"Report: {name} rebuilt, byte for byte.")
    return []


def _report_from(database: StoredTables, rebuilt: Rebuilt, scratch: Path) -> str | None:
    """The hash of the report that the stored figures give. They are copied, so that no stranger's macro is run."""
    build, names, copies = rebuilt.build, database.names(), {}
    for name in _database_tables(rebuilt):
        table = build.steps[name].table
        if name not in names or (frame := database.read(name, _MOST_ROWS)).schema != table.schema:
            return None
        table.arrange(frame).write_parquet(scratch / f"{name}.parquet")
        copies[table] = [scratch / f"{name}.parquet"]
    build.study.database.unlink()
    write_database(copies, build.study.database)
    write_report(build.study, build.study.report)
    return sha256_file(build.study.report)


def _database_tables(rebuilt: Rebuilt) -> list[str]:
    return [name for name in rebuilt.build.steps[DATABASE].inputs if name != AD_PARTS.name]


def _has_recorded_hash(name: str, assets: dict[str, Made], rebuilt: Rebuilt) -> bool:
    published = rebuilt.build.manifest.published.get(name)
    return published is not None and published.data_version == assets[name].sha256


def _other_software(assets: dict[str, Made]) -> str | None:
    if not assets:
        return "a release that did not enter its builds in the ledger"
    here = software_versions()
    unlike = {
        f"{name} {there.get(name, 'absent')} (here {here.get(name, 'absent')})"
        for there in (asset.build["versions"] for asset in assets.values())
        for name in {*there, *here}
        if there.get(name) != here.get(name)
    }
    return ", ".join(sorted(unlike)) or None
