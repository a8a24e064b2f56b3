"""Each ad's audience in each country, reduced to the people whom a baseline covers: adults of known gender and age."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from audit_pipeline.gate.rules import Tables
from audit_pipeline.skew.audiences import WHOLE_COUNTRIES
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.own_bands import shares_cut_by
from audit_pipeline.storage.sql import sql_text
from audit_pipeline.tables.common import AD_ID, LABEL, PLATFORM
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_CELLS, CONTROL_KIND, COUNTRY, PAGE_ID, figure
from audit_pipeline.tables.schema import Column, Table, count

SQL = Path(__file__).with_name("sql")

AD_AUDIENCES = Table(
    "ad_audiences",
    "skew",
    "Each ad's compared audience, its adults of known gender and age. One row per ad and country that it reached. "
    "A share by age is NULL where the platform's own bands cut across it.",
    ("ad_id", "country"),
    (
        AD_ID,
        COUNTRY,
        PAGE_ID,
        LABEL,
        Column(
            "subclasses",
            "texts",
            "Its subclasses or job family, its topics, and its `occupation:` and `isco:` codes.",
            required=True,
        ),
        Column(
            "is_doubtful", "flag", "Whether its label waits for review. Only `advertiser_tests` uses it then.", True
        ),
        Column("started_at", "time", "When delivery started."),
        Column("stopped_at", "time", "When delivery stopped or was planned to."),
        Column(
            "targeting",
            "text",
            "`open` to all genders and adult ages, `narrowed`, or `undisclosed`.",
            True,
            ("open", "narrowed", "undisclosed"),
        ),
        Column(
            "area",
            "text",
            "`nationwide` if it chose whole countries only, `local`, or `undisclosed`.",
            True,
            ("nationwide", "local", "undisclosed"),
        ),
        Column("is_main_country", "flag", "Whether most of its delivery was here.", required=True),
        Column(
            "is_large_enough", "flag", "Whether its audience here is large enough to compare, and in no doubt.", True
        ),
        Column("is_from_control_query", "flag", "Whether the query for ordinary ads drew it.", required=True),
        replace(CONTROL_KIND, description="The kind of its platform's control in the country, if the ad is in it."),
        count("reach", "Accounts in the compared audience; NULL where Meta gives only shares.", required=False),
        Column("compared_share", "share", "The compared audience's part of its delivery here.", required=True),
        Column("unknown_share", "share", "The part of its delivery here that is of unknown gender.", required=True),
        figure("female_share", "Women's part of the compared audience.", "share"),
        figure("age_45_plus_share", "The part of it aged 45 or over.", "share"),
        *(figure(name, f"The part of it that is {' '.join(cell)}.", "share") for name, cell in COMPARED_CELLS.items()),
        PLATFORM,
    ),
    lineage={
        "*_share *male_[0-9]*": "GRID",
        "ad_id country reach": "ad_demographics.=",
        "targeting": "TARGETS",
        "area": "ad_target_locations.location_type",
        "is_main_country": "ad_demographics.share",
        "is_large_enough": "ad_demographics.reach ad_demographics.share ads.audience_doubt",
        "is_from_control_query": "ad_queries.kind ad_queries.country ad_queries.is_drawn",
        "control_kind": "ad_labels.label ad_labels.is_doubtful ad_queries.kind ads.page_id TARGETS",
        "platform page_id *ed_at": "ads.=",
        "label is_doubtful": "ad_labels.=",
        "subclasses": "ad_labels.= ad_topics.topic ad_jobs.occupation ad_jobs.isco_sub_major",
    },
)


def study_choices(tables: Tables, least_reach: int, payers: pl.DataFrame) -> pl.DataFrame:
    """What an ad's rows need of the whole study: the `control` in each country, and each platform's `cut_share`s.

    It holds decisions and no counts, so that more ads seldom change it, and so seldom have every ad computed again.
    """
    joined = payers.select("page_id", "joined_to").drop_nulls()
    controls = _run(tables, ["control_choices.sql"], least_reach, joined=joined, least_advertisers=LEAST_ADVERTISERS)
    bands = tables.sql(
        "SELECT DISTINCT platform_of(ad_id), age FROM ad_demographics WHERE age NOT IN getvariable('adult_ages')",
        adult_ages=ADULT_AGES,
    )
    cut = {(platform, share) for platform, band in bands.iter_rows() for share in shares_cut_by(band)}
    shares = pl.DataFrame(list(cut), {"platform": pl.String, "cut_share": pl.String}, orient="row")
    return pl.concat([controls, shares], how="diagonal").sort(pl.all())


def ad_audiences(tables: Tables, least_reach: int) -> pl.DataFrame:
    """The table `shared` is the result of `study_choices`."""
    audiences = _run(tables, ["added_subclasses.sql", "ad_audiences.sql"], least_reach, whole_countries=WHOLE_COUNTRIES)
    # A share that one band cuts across is NULL for all the platform's ads, so that no mean rests on a part of them.
    for platform, share in tables.read("shared", ["platform", "cut_share"]).drop_nulls().iter_rows():
        audiences = audiences.with_columns(pl.when(pl.col("platform") != platform).then(share))
    return audiences


def _run(tables: Tables, scripts: list[str], least_reach: int, **given: object) -> pl.DataFrame:
    query = "".join(sql_text(SQL / script) for script in ("audience_parts.sql", *scripts))
    return tables.sql(query, least_reach=least_reach, adult_ages=ADULT_AGES, **given)
