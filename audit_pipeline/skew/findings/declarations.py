"""Whether an ad was declared in Meta's special ad category for its class, and how often such ads were not."""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.enrich.declared import DECLARED_CLASSES, HAS_AUDITED_CATEGORY
from audit_pipeline.enrich.models.calibration import SURE
from audit_pipeline.skew.control import FEW_ADVERTISERS
from audit_pipeline.skew.estimates import as_rows, estimate
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.law import all_provisions, provisions_for
from audit_pipeline.skew.payers import AUDIENCES
from audit_pipeline.tables.common import AUDITED_CLASSES, CATEGORY_CLASSES, META, PLATFORM
from audit_pipeline.tables.comparisons import NOTE, with_interval
from audit_pipeline.tables.schema import Column, Table, count

LEAST_CATEGORY_QUERIES = 2

UNDECLARED_RATES = Table(
    "undeclared_rates",
    "skew",
    "How often Meta's ads were not declared in their special category, among those that the text alone surely puts in "
    "the class and whose declaration is known. One row per class and set of ads that has any.",
    ("label", "ad_set"),
    (
        Column("label", "text", "The class that the text alone gives.", True, AUDITED_CLASSES),
        Column("ad_set", "text", "`all` of them, or those `narrowed` by age or gender.", True, ("all", "narrowed")),
        count("ads", "Those ads."),
        count("advertisers", "Their known advertisers. Pages that share a payer or beneficiary are one."),
        count("undeclared_ads", "Those that were not declared."),
        *with_interval("rate", "The undeclared ads' part of them.", "share"),
        NOTE,
        PLATFORM,
    ),
    lineage={
        "label": "ad_labels.text_label",
        "advertisers": "ads.page_id",
        "undeclared_ads rate": "ads.declared_categories observations.has_categories api_slices.page_ids",
    },
)

RATE_INPUTS = ("ads", "observations", "ad_labels", "ad_targeting", *AUDIENCES, "api_slices", "ad_queries")

_SQL = Path(__file__).with_name("sql")
_STATED = (
    "SELECT DISTINCT ad_id, true AS is_stated FROM observations SEMI JOIN chosen USING (ad_id) WHERE has_categories"
)


def with_declarations(evidence: Evidence, ads: pl.DataFrame) -> pl.DataFrame:
    """Those that had to be declared, and of which it is known whether they were, with `is_declared`.

    It is known where the source `is_stated` to give the category, or from repeated `queries` for it on the ad's page.
    """
    chosen = ads.select("ad_id", "label", "page_id", "country", "started_at", "stopped_at")
    asked = evidence.sql(
        _SQL / "category_queries.sql",
        chosen=chosen,
        categories=list(CATEGORY_CLASSES),
        classes=list(CATEGORY_CLASSES.values()),
    ).filter(pl.col("queries") >= LEAST_CATEGORY_QUERIES)
    ads = ads.join(asked, on="ad_id", how="left").join(evidence.sql(_STATED, chosen=chosen), on="ad_id", how="left")
    ads = ads.filter(pl.col("is_stated") | pl.col("queries").is_not_null())
    facts = ads.select("label", "country", pl.col("started_at").dt.date(), "subclasses").iter_rows()
    is_exempt = pl.Series([_is_exempt(*about, tuple(subclasses)) for *about, subclasses in facts], dtype=pl.Boolean)
    # Meta's housing category takes in mortgages, and brings the same limits on targeting.
    is_declared = DECLARED_CLASSES.list.contains(pl.col("label")) | (
        HAS_AUDITED_CATEGORY & (pl.col("label") == "credit")
    )
    return ads.filter(~is_exempt).with_columns(is_declared=is_declared | pl.col("was_returned").fill_null(False))


def undeclared_rates(evidence: Evidence) -> pl.DataFrame:
    """Declarations have no part in these labels, or the declared ads would be the likelier to be counted."""
    ads = evidence.sql(_SQL / "ads_by_text_label.sql", sure=SURE)
    if ads.is_empty() or (ads := with_declarations(evidence, ads)).is_empty():
        return UNDECLARED_RATES.schema.to_frame()
    sets = [ads.with_columns(ad_set=pl.lit("all")), ads.filter("is_narrowed").with_columns(ad_set=pl.lit("narrowed"))]
    key, undeclared = UNDECLARED_RATES.key, pl.col("undeclared_ads")
    sums = pl.concat(sets).group_by(*key, "advertiser").agg(ads=pl.len(), undeclared_ads=(~pl.col("is_declared")).sum())
    rates = estimate(sums, key, sums.select(undeclared).to_numpy().astype(np.float64), undeclared_ads=undeclared.sum())
    return as_rows(rates.sets, pl.DataFrame({"platform": [META]}), rates.interval().columns("rate")).with_columns(
        note=pl.when(pl.col("advertisers") < LEAST_ADVERTISERS).then(pl.lit(FEW_ADVERTISERS))
    )


@cache
def _is_exempt(label: str, country: str | None, started: date | None, subclasses: tuple[str, ...]) -> bool:
    """Whether the country's policy is known, and did not cover such an ad then. With no country, any will do."""
    if country is None:
        places = (place for rule in all_provisions() if "not_in_category" in rule.kinds for place in rule.places)
        return any(_is_exempt(label, place, started, subclasses) for place in places)

    def is_covered(on: date, details: tuple[str, ...]) -> bool:
        return bool(provisions_for("not_in_category", label, country, "category", on=on, details=details))

    return is_covered(date.max, ()) and not is_covered(started or date.max, subclasses)
