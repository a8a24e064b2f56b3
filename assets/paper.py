"""The paper's aggregates and listings."""

import polars as pl

from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew import groups, listings, per_ad


@table_asset(per_ad.AD_SKEW, deps=["ad_demographics", "ads"], rules=suites.AD_SKEW, in_parts=True)
def ad_skew(build: Inputs) -> pl.DataFrame:
    return per_ad.ad_skew(build)


def _define_aggregates(tables: groups.GroupTables) -> None:
    """The last three depend on the first for their rules alone, which check them against it."""
    by, parent = tables.by, tables.skew.name
    members = ["ad_labels", "ad_topics"] if "subclass" in by else ["ad_labels"]

    @table_asset(tables.skew, deps=["ads", *members, "ad_skew"], rules=suites.group_skew(by))
    def skew(build: Inputs) -> pl.DataFrame:
        return groups.group_skew(build, by)

    @table_asset(
        tables.demographics,
        deps=["ads", *members, "ad_skew", "ad_demographics", parent],
        rules=suites.group_demographics(parent, by),
    )
    def demographics(build: Inputs) -> pl.DataFrame:
        return groups.group_demographics(build, by)

    @table_asset(tables.top_groups, deps=[*members, "ad_skew", parent], rules=suites.group_top_groups(parent, by))
    def top_groups(build: Inputs) -> pl.DataFrame:
        return groups.group_top_groups(build, by)

    @table_asset(tables.years, deps=[*members, "ad_time_features", parent], rules=suites.group_years(parent, by))
    def years(build: Inputs) -> pl.DataFrame:
        return groups.group_years(build, by)


def _define_listing(label: str) -> None:
    @table_asset(
        listings.CLASS_ADS[label],
        deps=["ads", "ad_labels", "ad_time_features", "ad_skew", "ad_targeting"],
        rules=suites.class_ads(label),
        in_parts=True,
    )
    def listing(build: Inputs) -> pl.DataFrame:
        return listings.class_ads(build, label)


_define_aggregates(groups.BY_CLASS)
_define_aggregates(groups.BY_SUBCLASS)
for _label in listings.CLASS_ADS:
    _define_listing(_label)


@table_asset(
    listings.SINGLE_GENDER_ADS,
    deps=["ads", "ad_labels", "ad_skew", "ad_targeting"],
    rules=suites.SINGLE_GENDER_ADS,
    in_parts=True,
)
def single_gender_ads(build: Inputs) -> pl.DataFrame:
    return listings.single_gender_ads(build)
