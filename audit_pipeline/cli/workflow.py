"""What `run`, `demo` and `withdraw` do."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.imports import import_files
from audit_pipeline.cli.pulls import pull_windows
from audit_pipeline.cli.summary import summarise
from audit_pipeline.cli.terminal import progress_display, say
from audit_pipeline.enrich.retraining import request_retraining
from audit_pipeline.errors import AuditError
from audit_pipeline.gate.build import locked_build
from audit_pipeline.publish.query import open_database
from audit_pipeline.raw import register
from audit_pipeline.raw.api.template import has_own_queries, write_section
from audit_pipeline.raw.importing import NothingImportedError
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.tokens import without_tokens
from audit_pipeline.standin.demo import BACKFILL, demo_category_checks, demo_section
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.synthetic.generator import PLANTED_FEMALE_SHARE, generate_ads
from audit_pipeline.wording import counted, listed


def run(study: Study, paths: Sequence[Path], options: ImportOptions) -> bool:
    """False if a file was refused. The others are still imported and built."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise AuditError(without_tokens(f"{', '.join(missing)}: no such file or folder. Nothing was imported."))
    try:
        refused = import_files(study.create(), paths, options) if paths else []
    except NothingImportedError:
        if study.database.exists():
            # So that the report tells of the refusal. The next run names any fault of the build.
            with suppress(AuditError):
                build_stale(study)
        raise
    try:
        build_and_summarise(study.open())
    finally:
        for message in refused:
            say(f"Error: not imported: {message}")
    return not refused


def demo(study: Study, seed: int) -> None:
    if any(not source.is_synthetic for source in register.registered_sources(read_ledger(study)).values()):
        raise AuditError(f"{study.root} holds real ads. Give the demo its own: `adaudit demo --study demo-study`.")
    if has_own_queries(study.create()):
        raise AuditError(f"{study.root} has its own queries. Give the demo a study: `adaudit demo --study demo-study`.")
    ads = generate_ads(seed, with_cases=True)
    settings = write_section(study, demo_section(seed, ads))
    say("Pulling synthetic ads from a local stand-in for the Ad Library API.")
    pull_windows(study, settings, [window for window in settings.windows() if window != BACKFILL])
    if checks := demo_category_checks(ads):
        from audit_pipeline.assets.runs import run_category_checks

        run_category_checks(study, checks)
    build_and_summarise(study)
    planted = ", ".join(f"{label} {share:.0%}" for label, share in PLANTED_FEMALE_SHARE.items())
    click.echo(f"Planted shares of women: {planted}.")


def withdraw(study: Study, reference: str, reason: str | None, undo: bool) -> None:
    source = register.find_source(study.open(), reference)
    name = f"{source.file_names[0]} ({source.sha256[:12]})"
    if (source.status == "withdrawn") != undo:
        say(f"{name} is {'not' if undo else 'already'} withdrawn.")
    elif undo:
        register.reinstate(study, source, reason)
        say(f"Brought back {name}.")
    else:
        register.withdraw(study, source, reason)
        say(f"Withdrew {name}. The raw store and the ledger keep it.")
    build_and_summarise(study)


def retrain(study: Study) -> None:
    build_stale(study.open())
    with open_database(study) as database:
        labelled = database.sql(
            "FROM ad_labels JOIN (SELECT * EXCLUDE declared_categories FROM ads) USING (ad_id) ORDER BY ad_id"
        ).pl()
    if not (examples := request_retraining(study, labelled)):
        raise AuditError(
            "There is no correction, declared category or sure label to learn from; the texts of a blind sample "
            "never count. See `adaudit review`."
        )
    kinds = Counter(
        {"declared": "declared", "model": "surely labelled"}.get(item["label_source"], "corrected") for item in examples
    )
    say(f"The model learns from {listed([counted(count, f'{kind} text') for kind, count in sorted(kinds.items())])}.")
    build_and_summarise(study)


def build_and_summarise(study: Study) -> None:
    stale = build_stale(study)
    say(f"Built {counted(len(stale), 'asset')}; every check passed." if stale else "Everything is up to date.")
    summarise(study)


def build_stale(study: Study) -> list[str]:
    with progress_display() as progress:
        with locked_build(study, STEPS, progress) as build:
            stale = build.out_of_date()
        if stale:
            progress("Building", 0, len(STEPS))
            from audit_pipeline.assets.runs import run_build

            run_build(study, stale, progress)
    return stale
