"""What must hold for the project as a whole."""

import re
import subprocess
import sys

import pytest

from audit_pipeline.assets.graph import DATABASE_TABLES, STEPS
from audit_pipeline.publish.dictionary import as_markdown
from tests.support import ROOT

FIXED_COLUMNS = {
    "ads": "ad_id page_id page_name text source_sha256",
    "ad_demographics": "ad_id country age gender share reach",
    "ad_labels": "ad_id label subclasses confidence",
    "ad_skew": "ad_id female_share male_share unknown_share top_gender top_age",
    "class_skew": "label ads advertisers female_share female_share_low female_share_high",
    "rejected_records": "source_sha256 position reason",
    "findings": "finding_id kind page_id ad_ids",
    **dict.fromkeys(("ad_time_features", "housing_ads", "employment_ads", "credit_ads"), "ad_id"),
}

PAPER_VARIABLES = (
    "archiveID ad_creation_time text url_caption url_description url_title ad_delivery_start_time currency spend "
    "ad_delivery_stop_time embedded_url funding_entity impressions potential_reach page_id page_name age gender "
    "publisher_platforms region_distribution percentage_demographic predicted_label ad_subClass max_percentage "
    "max_genderDemographic max_ageDemographic"
)


@pytest.mark.parametrize("name", FIXED_COLUMNS)
def test_the_columns_that_scripts_rely_on(name):
    assert set(FIXED_COLUMNS[name].split()) <= set(STEPS[name].table.names)


def test_each_of_the_papers_variables_has_a_column():
    expected = {
        *PAPER_VARIABLES.split(),
        *(
            f"{end} {part}"
            for end in ("start", "stop")
            for part in ("day of week", "week of year", "quarter", "half year")
        ),
        *(f"duration in {unit}" for unit in ("seconds", "minutes", "hours", "days", "weeks", "months")),
        *("search term", "date of request"),
    }
    assert {column.paper for table in DATABASE_TABLES for column in table.columns} - {None} == expected


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/data-dictionary.md").read_text(encoding="utf-8") == as_markdown(DATABASE_TABLES), (
        "run `make docs`"
    )


def test_the_lock_pins_versions_and_names_no_address():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []


def test_links_between_docs_lead_somewhere():
    dead = []
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            text = target.read_text("utf-8") if anchor and target.exists() else ""
            headings = [
                re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in re.findall(r"(?m)^#+ (.*)", text)
            ]
            if not target.exists() or (anchor and anchor not in headings):
                dead.append((page.name, name, anchor))
    assert dead == []


def test_help_loads_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "audit_pipeline", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "withdraw" in trace.stdout
    assert not re.search(r"\b(dagster|great_expectations|sklearn|polars)\b", trace.stderr)
