"""Holds a study's database and report against a rebuild, and tells other software from tampering."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from audit_pipeline.evidence.builds import DATABASE, Made
from audit_pipeline.evidence.compare import RELATIVE_PRECISION, differences
from audit_pipeline.evidence.outcome import Outcome
from audit_pipeline.evidence.rebuild import Rebuilt, rebuild
from audit_pipeline.evidence.stored_tables import StoredTables
from audit_pipeline.gate.step import Step
from audit_pipeline.progress import Progress
from audit_pipeline.publish.query import open_database
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.named_files import config_hashes
from audit_pipeline.storage.software import software_versions
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted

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
    other_software = _other_software(assets)
    with ExitStack() as stack:
        database = StoredTables(stack.enter_context(open_database(study))) if study.database.exists() else None
        names = database.names() if database else []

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
    if not found:
        _compare_report(study, assets, rebuilt, bool(other_software), outcome)

    changed = _changed_config(study, assets)
    if other_software and (assets or database):
        outcome.notes.append(f"Other software made these results: {other_software}.")
    if changed and found:
        outcome.faults += [*(f"{name} has changed since the build." for name in changed), *found]
    else:
        outcome.notes += [f"{name} has changed since the build, with no effect on a table." for name in changed]
        (outcome.software_differences if other_software and database else outcome.faults).extend(found)


def _compare_tables(database: StoredTables, rebuilt: Rebuilt, is_other_software: bool, outcome: Outcome) -> list[str]:
    build, names = rebuilt.build, database.names()
    expected = build.steps[DATABASE].inputs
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
            if not set(step.table.key) <= set(shared):
                found.append(f"{name} has another key, so its rows cannot be matched.")
            elif not (differing := differences(name, step.table.key, theirs.select(shared), ours.select(shared))):
                agreeing += 1
            elif is_other_software and not (step.inputs or step.record_version):
                unmatched.append(f"{name}: it describes the software, and not the study.")
            else:
                found += differing
    outcome.checked.append(
        f"Tables: {agreeing:,} of {len(names):,} rebuilt from the sources and equal, to {RELATIVE_PRECISION:g}."
    )
    (outcome.not_recomputed if is_other_software else found).extend(unmatched)
    return found


def _compare_report(
    study: Study, assets: dict[str, Made], rebuilt: Rebuilt, is_other_software: bool, outcome: Outcome
) -> None:
    folder, published = study.report.parent, rebuilt.build.manifest.published
    ours = {path: sha256 for asset in published.values() for path, sha256 in asset.files.items()}
    shown = sorted(path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    theirs = {path.relative_to(study.root).as_posix(): sha256_file(path) for path in shown}
    if unknown := [path for path in theirs if path not in ours]:
        outcome.not_recomputed.append(f"Not made by the rebuild: {', '.join(unknown)}.")
    differing = [path for path, sha256 in theirs.items() if ours.get(path, sha256) != sha256]
    # Another processor may round a last digit otherwise, and the report may print it.
    is_exact = not is_other_software and all(_has_recorded_hash(name, assets, rebuilt) for name in assets)
    if not differing and theirs:
        outcome.checked.append(f"Report: {counted(len(theirs) - len(unknown), 'file')} rebuilt, byte for byte.")
    elif is_exact:
        outcome.faults += [f"{path} is not what the tables give." for path in differing]
    elif differing:
        outcome.not_recomputed.append(
            f"The report is not reproduced byte for byte here, so rely on the tables: {', '.join(differing)}."
        )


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


def _changed_config(study: Study, assets: dict[str, Made]) -> list[str]:
    if not assets:
        return []
    then = max((asset.build for asset in assets.values()), key=lambda build: build["position"])["config_files"]
    now = config_hashes(study)
    return sorted(name for name in {*then, *now} if then.get(name) != now.get(name))
