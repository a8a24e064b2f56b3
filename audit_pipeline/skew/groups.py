"""The paper's aggregates, for classes and for subclasses."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from audit_pipeline.enrich.topics import AD_TOPICS
from audit_pipeline.gate.rules import Tables
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, mean_share_interval
from audit_pipeline.storage.sql import sql_text
from audit_pipeline.tables.common import AGE, AGES, GENDER, GENDERS, LABEL, OWN_BAND, TIE, per_platform
from audit_pipeline.tables.schema import Column, Table, count

SQL = Path(__file__).with_name("sql")

_KEY_LINEAGE = {
    "label": "ad_labels.=",
    "subclass": "ad_labels.subclasses ad_topics.topic",
    "platform": "ad_labels.ad_id",
}
_SKEW_LINEAGE = {
    "ads share_of_ads": "ad_labels.ad_id",
    "doubtful_ads": "ad_labels.is_doubtful",
    "advertisers* ads_without_advertiser": "ads.page_id",
    "funders": "ads.funder",
    "distinct_texts": "ad_labels.body_hash",
    "distinct_links": "ads.embedded_url",
    "distinct_sites": "ads.site",
    "demographic_rows": "ad_skew.cells",
    "ads_with_demographics": "ad_skew.ad_id ad_skew.audience_doubt",
    "ads_with_reach exposures": "ad_skew.reach",
    "*male_share unknown_share age_*": "ad_skew.=",
    "*_only_ads": "ad_skew.only_gender",
    "*_99_percent_ads": "ad_skew.nearly_only_gender",
    "female_share_low female_share_high": "ad_skew.female_share ads.page_id",
    **{f"{gender}_share_by_advertiser": f"ad_skew.{gender}_share ads.page_id" for gender in GENDERS},
    **{f"{gender}_share_by_reach": f"ad_skew.{gender}_share ad_skew.reach" for gender in GENDERS},
}


@dataclass(frozen=True)
class GroupTables:
    """The paper's aggregates for one way of grouping ads."""

    by: tuple[str, ...]
    skew: Table
    demographics: Table
    top_groups: Table
    years: Table


def _means(name: str, what: str) -> tuple[Column, ...]:
    return (
        Column(name, "share", f"Mean {what}, each ad counting once."),
        Column(f"{name}_by_advertiser", "share", f"Mean {what}, each known advertiser counting once."),
        Column(f"{name}_by_reach", "share", f"Mean {what}, weighted by reach, over the ads that give counts."),
    )


def _group_tables(noun: str, *keys: Column) -> GroupTables:
    by = tuple(column.name for column in keys)
    skew = (
        count("ads", "Ads, with or without demographics."),
        Column("share_of_ads", "share", "Their part of all the study's ads on that platform.", required=True),
        count("doubtful_ads", "Those whose label waits for review."),
        count("advertisers", "Distinct known pages."),
        count("ads_without_advertiser", "Ads whose page is unknown."),
        count("funders", "Distinct funders."),
        count("distinct_texts", "Distinct texts."),
        count("distinct_links", "Distinct embedded addresses."),
        count("distinct_sites", "Distinct sites."),
        count("demographic_rows", "Rows of `ad_demographics` behind the means."),
        count("ads_with_demographics", "Ads behind the means: those with an audience that is in no doubt."),
        count("advertisers_with_demographics", "Known pages behind the means."),
        count("ads_with_reach", "Ads behind the means by reach."),
        count("exposures", "Reach summed over those ads: one person counts once per ad.", required=False),
        *_means("female_share", "female share"),
        Column("female_share_low", "share", "Lower end of the 95% interval for `female_share`, by advertiser."),
        Column("female_share_high", "share", "Upper end of that interval."),
        Column("note", "text", "Why there is no mean or no interval."),
        *_means("male_share", "male share"),
        *_means("unknown_share", "share of unknown gender"),
        Column("age_40_plus_share_low", "share", "Mean of the least part aged 40 or over."),
        Column("age_40_plus_share_high", "share", "Mean of the most."),
        *(count(f"{gender}_only_ads", f"Ads that reached {gender} gender only.") for gender in GENDERS),
        *(count(f"{gender}_99_percent_ads", f"Ads with 99% or more {gender} gender.") for gender in GENDERS),
    )
    top_groups = (
        Column("dimension", "text", "`gender` or `age`.", required=True, values=("gender", "age")),
        Column(
            "top_group",
            "text",
            "The ads' largest group, or `tie`.",
            True,
            (*GENDERS, *AGES[:-1], TIE),
            pattern=OWN_BAND,
        ),
        count("ads", "Ads with that largest group."),
        Column("share_of_ads", "share", f"Their part of the {noun}'s ads with demographics.", required=True),
    )
    years = (Column("start_year", "integer", "The year in which delivery started, if known."), count("ads", "Ads."))
    tables = (
        Table(
            f"{noun}_skew",
            "skew",
            f"Counts and mean audience make-up. One row per {noun} with ads.",
            by,
            (*keys, *skew),
            lineage=_KEY_LINEAGE | _SKEW_LINEAGE,
        ),
        Table(
            f"{noun}_demographics",
            "skew",
            f"The mean audience by gender and age. One row per {noun} with demographics, gender and age.",
            (*by, "gender", "age"),
            (*keys, GENDER, AGE, *_means("share", "share of the cell")),
            lineage={
                **_KEY_LINEAGE,
                "gender age share": "ad_demographics.=",
                "share_by_advertiser": "ad_demographics.share ads.page_id",
                "share_by_reach": "ad_demographics.reach ad_skew.reach",
            },
        ),
        Table(
            f"{noun}_top_groups",
            "skew",
            f"How many ads had each gender, and each age, as their largest group. One row per {noun} and group.",
            (*by, "dimension", "top_group"),
            (*keys, *top_groups),
            lineage=_KEY_LINEAGE | {"top_group *ads": "ad_skew.top_gender ad_skew.top_age"},
        ),
        Table(
            f"{noun}_years",
            "skew",
            f"Ads by the year in which they started. One row per {noun} and year.",
            (*by, "start_year"),
            (*keys, *years),
            lineage=_KEY_LINEAGE | {"start_year ads": "ad_time_features.start_year"},
        ),
    )
    return GroupTables(("platform", *by), *map(per_platform, tables))


BY_CLASS = _group_tables("class", LABEL)
BY_SUBCLASS = _group_tables(
    "subclass",
    LABEL,
    Column("subclass", "text", "A subclass, job family or topic. An ad may be in several.", required=True),
)


def group_skew(tables: Tables, by: tuple[str, ...]) -> pl.DataFrame:
    """Ads of unknown advertisers may all be one's, so they move as a block, and do not count towards the ten."""
    groups = _aggregate(tables, by, "group_skew.sql", least_advertisers=LEAST_ADVERTISERS)
    intervals = [
        (None, None) if note else mean_share_interval(sums, ads)
        for note, sums, ads in groups.select("note", "advertiser_sums", "advertiser_ads").iter_rows()
    ]
    ends = pl.DataFrame(intervals, {"female_share_low": pl.Float64, "female_share_high": pl.Float64}, orient="row")
    return groups.with_columns(ends.select(pl.all().round(12)))


def group_demographics(tables: Tables, by: tuple[str, ...]) -> pl.DataFrame:
    return _aggregate(tables, by, "group_demographics.sql", genders=GENDERS, ages=AGES)


def group_top_groups(tables: Tables, by: tuple[str, ...]) -> pl.DataFrame:
    return _aggregate(tables, by, "group_top_groups.sql")


def group_years(tables: Tables, by: tuple[str, ...]) -> pl.DataFrame:
    return _aggregate(tables, by, "group_years.sql")


def _aggregate(tables: Tables, by: tuple[str, ...], script: str, **given: object) -> pl.DataFrame:
    query = sql_text(SQL / "group_members.sql") + sql_text(SQL / script)
    if "subclass" not in by:
        given["ad_topics"] = AD_TOPICS.schema.to_frame()
    return tables.sql(query, by_subclass="subclass" in by, **given)
