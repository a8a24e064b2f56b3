"""The paper's aggregates and listings."""

import polars as pl

from audit_pipeline.assets.table_asset import table_asset
from audit_pipeline.expectations import skew as suites
from audit_pipeline.gate.inputs import Inputs
from audit_pipeline.skew import groups, listings, per_ad
from audit_pipeline.skew.joins import with_ads
from audit_pipeline.tables import skew


@table_asset(skew.AD_SKEW, deps=["ad_demographics", "ads"], rules=suites.AD_SKEW, in_parts=True)
def ad_skew(build: Inputs) -> pl.DataFrame:
    skews = per_ad.ad_skew(build.read("ad_demographics"))
    return per_ad.with_doubts(skews, build.read("ads", ["ad_id", "audience_doubt"]))


def _add_group_steps(tables: skew.GroupTables) -> None:
    by, parent = tables.by, tables.skew.name

    def members(build: Inputs) -> pl.DataFrame:
        return groups.members(build.read("ad_labels", ["ad_id", "label", "subclasses"]), by)

    def skews(build: Inputs) -> pl.DataFrame:
        return per_ad.usable(build.read("ad_skew"))

    @table_asset(tables.skew, deps=["ads", "ad_labels", "ad_skew"], rules=suites.group_skew(by))
    def group_skew(build: Inputs) -> pl.DataFrame:
        described = build.read("ads", ["ad_id", "page_id", "funder", "text", "embedded_url", "site"])
        described = with_ads(described, build.read("ad_labels", ["ad_id", "is_doubtful"]))
        return groups.group_skew(members(build), described, skews(build))

    @table_asset(
        tables.demographics,
        deps=f"ads ad_labels ad_skew ad_demographics {parent}".split(),
        rules=suites.group_demographics(parent, by),
    )
    def demographics(build: Inputs) -> pl.DataFrame:
        cells = build.read("ad_demographics", ["ad_id", "gender", "age", "share"])
        return groups.group_demographics(members(build), build.read("ads", ["ad_id", "page_id"]), skews(build), cells)

    @table_asset(
        tables.top_groups, deps=f"ad_labels ad_skew {parent}".split(), rules=suites.group_top_groups(parent, by)
    )
    def top_groups(build: Inputs) -> pl.DataFrame:
        return groups.group_top_groups(members(build), skews(build))

    @table_asset(
        tables.years, deps=f"ad_labels ad_time_features {parent}".split(), rules=suites.group_years(parent, by)
    )
    def years(build: Inputs) -> pl.DataFrame:
        return groups.group_years(members(build), build.read("ad_time_features", ["ad_id", "start_year"]))


def _rows_of(ads: pl.DataFrame, build: Inputs, name: str) -> pl.DataFrame:
    """Only these ads' rows, since a table with every ad's text can take gigabytes."""
    return build.read(name).join(ads, on="ad_id", how="semi")


def _add_class_listing(label: str) -> None:
    inputs = "ads ad_labels ad_time_features ad_skew ad_targeting"

    @table_asset(skew.CLASS_ADS[label], deps=inputs.split(), rules=suites.class_ads(label), in_parts=True)
    def listing(build: Inputs) -> pl.DataFrame:
        labels = build.read("ad_labels").filter(label=label)
        ads = _rows_of(labels, build, "ads")
        return listings.class_ads(label, ads, labels, *map(build.read, inputs.split()[2:]))


_add_group_steps(skew.BY_CLASS)
_add_group_steps(skew.BY_SUBCLASS)
for _label in skew.CLASS_ADS:
    _add_class_listing(_label)


@table_asset(
    skew.SINGLE_GENDER_ADS,
    deps=["ads", "ad_labels", "ad_skew", "ad_targeting"],
    rules=suites.SINGLE_GENDER_ADS,
    in_parts=True,
)
def single_gender_ads(build: Inputs) -> pl.DataFrame:
    found = build.read("ad_skew").drop_nulls("nearly_only_gender")
    ads, labels = (_rows_of(found, build, name) for name in ("ads", "ad_labels"))
    return listings.single_gender_ads(ads, labels, found, build.read("ad_targeting"))
