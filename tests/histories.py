"""A seeded run of changes to one study, built after each, and held against one fresh build of its record."""

import random
import shutil
from dataclasses import replace

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.enrich.corrections import Correction, record_corrections
from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw import importing, register
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.standin.server import serving
from audit_pipeline.standin.service import StandIn
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from tests.collecting import WEEK, Waits, ads_starting, configure, pull
from tests.records import FLAT, JOB, LOAN, PIZZA, ad, as_page, counts
from tests.support import all_tables, query, saved

CHANGES = ("import", "pull", "withdrawal", "correction", "setting")
TEXTS = (JOB, FLAT, LOAN, PIZZA, "Hidden by the site.")
UNCHECKED = {name: replace(step, rules=()) for name, step in STEPS.items()}


def build(study, steps=STEPS):
    """Builds what is stale, without Dagster. Gives what each step built."""
    with locked_build(study, steps) as running:
        running.plan(stale := running.out_of_date())
        return {name: running.run(name, "test") for name in stale}


def add_file(study, ads, **options):
    number = len(read_ledger(study.create()))
    path = saved(study.root.parent / "files" / f"{number}.json", as_page(ads))
    importing.admit(study, f"import-{number}", importing.stage_files(study, [path], ImportOptions(**options)))


def assert_same_as_fresh(study):
    fresh = Study.at(study.root.with_name("fresh"))
    shutil.rmtree(fresh.root, ignore_errors=True)
    shutil.copytree(study.root, fresh.root, ignore=shutil.ignore_patterns("derived", "audit.duckdb", "report"))
    build(fresh)
    ours, theirs = all_tables(study), all_tables(fresh)
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert sorted(ours[name], key=repr) == sorted(theirs[name], key=repr), name
    assert study.report.read_bytes() == fresh.report.read_bytes()
    assert parquet_files(study) == parquet_files(fresh)


def parquet_files(study):
    return {path.relative_to(study.root) for path in study.derived.glob("tables/*/*.parquet")}


def live_through(study, changes, seed):
    """Only the fresh build at the end is checked, which halves the time."""
    draws, waits = random.Random(seed), Waits()
    configure(study)
    settings = study.config.read_text()

    def some_ad(ad_id):
        people = counts(draws.choice(["IE", "NL"]), b25_34=(draws.randrange(1, 900), 300), b45_54=(50, 70))
        counted = {"age_country_gender_reach_breakdown": people, "target_gender": "All", "target_ages": ["18", "65"]}
        more = draws.choice([{}, counted, counted]) | {"page_id": str(70 + ad_id % 12)}
        return ad(ad_id, draws.choice(TEXTS), synthetic=True, **more)  # Real ads would supersede the stand-in's.

    add_file(study, [some_ad(ad_id) for ad_id in range(1, 41)])
    build(study, UNCHECKED)
    with serving(StandIn(ads_starting(WEEK.start, WEEK.end)[:4])) as api:
        for change in changes:
            if change == "import":
                ads = [some_ad(ad_id) for ad_id in draws.sample(range(1, 50), 4)]
                add_file(study, ads, country=draws.choice([None, "US"]))
            elif change == "pull":
                waits.sleep(86_400)
                api.change(draws.choice(api.ads)["id"], ad_creative_bodies=[draws.choice(TEXTS)])
                pull(study, api, waits, again=True)
            elif change == "withdrawal":
                sources = list(register.registered_sources(read_ledger(study)).values())
                source = draws.choice(sorted(sources, key=lambda source: source.file_names))
                (register.reinstate if source.status == "withdrawn" else register.withdraw)(study, source)
            elif change == "correction":
                corrected = Correction(
                    "1", draws.choice(["housing", "other"]), (), draws.choice(TEXTS), None, None, None
                )
                record_corrections(study, [corrected], "a test", "imported")
            else:
                study.config.write_text(f"{settings}\n[analysis]\nleast_reach = {draws.randrange(1, 900)}\n")
            build(study, UNCHECKED)
    assert query(study, "select count(*) from sources where status = 'superseded'") == [(0,)]
    assert_same_as_fresh(study)
