"""The make-up of each ad's audience (Kingsley et al. 2020)."""

from pathlib import Path

import polars as pl

from audit_pipeline.gate.rules import Tables
from audit_pipeline.tables.common import AD_ID, AGES, GENDERS, OWN_BAND, POSITION, SOURCE, TIE
from audit_pipeline.tables.schema import Column, Table, count
from audit_pipeline.tables.snapshots import AUDIENCE_DOUBT, UNGROUPED_SHARE

SQL = Path(__file__).with_name("sql")
NEARLY_ALL = 0.99

_TOP_GENDERS = (*GENDERS, TIE)
_TOP_AGES = (*AGES, TIE)

AD_SKEW = Table(
    "ad_skew",
    "skew",
    "The make-up of each ad's audience, over all its delivery. One row per ad with demographics.",
    ("ad_id",),
    (
        AD_ID,
        Column("female_share", "share", "Women's part of the audience.", required=True),
        Column("male_share", "share", "Men's part of the audience.", required=True),
        Column("unknown_share", "share", "The part of unknown gender, non-binary people included.", required=True),
        Column("top_gender", "text", "The largest gender, summed over ages, or `tie`.", True, _TOP_GENDERS),
        Column(
            "top_age", "text", "The largest age band, summed over genders, or `tie`.", True, _TOP_AGES, pattern=OWN_BAND
        ),
        Column("top_cell_share", "share", "The largest gender x age cell's part.", True, paper="max_percentage"),
        Column("top_cell_gender", "text", "Its gender, or `tie`.", True, _TOP_GENDERS, paper="max_genderDemographic"),
        Column(
            "top_cell_age",
            "text",
            "Its age band, or `tie`.",
            True,
            _TOP_AGES,
            paper="max_ageDemographic",
            pattern=OWN_BAND,
        ),
        Column("only_gender", "text", "The gender, if the ad reached no other.", values=GENDERS),
        Column("nearly_only_gender", "text", "The gender, if it has 99% or more.", values=GENDERS),
        Column(
            "age_40_plus_share_low",
            "share",
            "The least part aged 40 or over: the bands that start at 40 or later.",
            True,
        ),
        Column(
            "age_40_plus_share_high",
            "share",
            "The most: with the band that straddles 40, and unknown age, as well.",
            required=True,
        ),
        count("reach", "Accounts reached, summed over cells; NULL where Meta gives only shares.", required=False),
        count("cells", "The ad's rows in `ad_demographics`."),
        UNGROUPED_SHARE,
        SOURCE,
        POSITION,
        AUDIENCE_DOUBT,
    ),
    lineage={
        "top_cell_*": "GRID",
        "*male_share unknown_share *_gender": "ad_demographics.share ad_demographics.gender",
        "top_age age_*": "ad_demographics.share ad_demographics.age",
        "ad_id reach ungrouped_share source_sha256 position": "ad_demographics.=",
        "cells": "ad_demographics.ad_id",
        "audience_doubt": "ads.=",
    },
)


def ad_skew(tables: Tables) -> pl.DataFrame:
    return tables.sql(SQL / "ad_skew.sql", nearly_all=NEARLY_ALL)
