"""Who was shown the best-paid job ads: position-weighted exposure, and FA*IR's prefix test (Zehlike et al. 2017)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtr

from audit_pipeline.gate.rules import Tables
from audit_pipeline.skew.estimates import Measured
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS, Array, mean_share_interval
from audit_pipeline.skew.paired.statistics import ALPHA, holm
from audit_pipeline.tables.common import per_platform
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_GENDERS, COUNTRY, NOTE, figure, with_interval
from audit_pipeline.tables.schema import Column, Table, count

SQL = Path(__file__).with_name("sql")
RANKED_GROUPS = (*COMPARED_GENDERS, *ADULT_AGES)
CUT_OFFS = (10, 25, 100)
"""Each is used where it is at most half of the ads."""

_RANKING = ("platform", "country", "pay_currency", "pay_period")

PAY_RANK_EXPOSURE = per_platform(
    Table(
        "pay_rank_exposure",
        "skew",
        "Who was shown the best-paid job ads. One row per country, currency, pay period, cut-off and group; "
        "ads that cannot be ranked get one row with the reason.",
        ("country", "pay_currency", "pay_period", "top_k", "audience_group"),
        (
            COUNTRY,
            Column("pay_currency", "text", "The currency of the stated pay."),
            Column("pay_period", "text", "What it is paid for."),
            count("top_k", "How many places from the top are counted.", required=False),
            Column("audience_group", "text", "The group of adults.", values=RANKED_GROUPS),
            count("ads", "Job ads with such pay."),
            count("advertisers", "Their known pages."),
            count("top_advertisers", "Those with an ad in the top k, or tied with one.", required=False),
            figure("least_top_pay", "The pay in place k."),
            figure("top_share", "The group's mean share in the top k, with place i weighted 1 / log2(i + 1).", "share"),
            figure("overall_share", "Its mean share in all these ads.", "share"),
            figure("exposure_ratio", "The first over the second."),
            *with_interval("difference", "The first less the second.", signed=True),
            figure("protected_share", "The part of the advertisers whose best-paid ad leans to the group.", "share"),
            figure("prefix_p_value", "FA*IR's test of the top k advertisers, over all its prefixes.", "share"),
            figure("prefix_p_value_adjusted", "That after Holm's correction over the ranking's rows.", "share"),
            Column("passes_prefix_test", "flag", "Whether that is above 0.05."),
            replace(NOTE, description="Why a figure is missing."),
        ),
        lineage={
            "pay_currency pay_period": "ad_jobs.=",
            "least_top_pay": "ad_jobs.pay_lower ad_jobs.pay_upper",
            "overall_share": "CELLS",
            "*_share exposure_ratio difference *prefix*": "CELLS ad_jobs.pay_lower ad_jobs.pay_upper",
            "platform country": "ad_audiences.=",
            "*advertisers": "PAGES",
            "ads": "ad_audiences.ad_id",
        },
    )
)


def prefix_p_value(is_protected: Sequence[bool], p: float, sizes: Sequence[int] | None = None) -> float:
    """The chance that a fair ranking has a prefix as short of protected entries as this one's worst.

    That is FA*IR's test, adjusted exactly for looking at every prefix, or at those of the given sizes.
    """
    held = np.cumsum(is_protected, dtype=int)
    tested = set(range(1, len(held) + 1) if sizes is None else sizes)
    worst = min((bdtr(held[size - 1], size, p) for size in tested), default=1.0)
    passing, failed = np.ones(1), 0.0
    for size in range(1, max(tested, default=0) + 1):
        passing = np.convolve(passing, [1 - p, p])
        if size in tested:
            fails = bdtr(np.arange(size + 1), size, p) <= worst * (1 + 1e-9)
            failed += passing[fails].sum()
            passing[fails] = 0
    return min(float(failed), 1.0) if tested else 1.0


def pay_rank_exposure(tables: Tables) -> pl.DataFrame:
    """An ad's pay is the middle of its range, or the one figure that it states."""
    rows = []
    for key, sums in tables.sql(SQL / "pay_ranks.sql", cut_offs=CUT_OFFS).partition_by(_RANKING, as_dict=True).items():
        pages = sums.filter(top_k=CUT_OFFS[0])
        ranking: dict[str, Any] = dict(zip(_RANKING, key, strict=True))
        ranking |= {"ads": pages["ads"].sum(), "advertisers": pages["page_id"].count()}
        if reason := _why_unranked(ranking, pages):
            rows.append(ranking | {"note": reason})
            continue
        found = [row for k in CUT_OFFS if 2 * k <= ranking["ads"] for row in _exposures(sums.filter(top_k=k), k)]
        for row, p in zip(found, holm([row.get("prefix_p_value") for row in found]), strict=True):
            verdict = {"prefix_p_value_adjusted": p, "passes_prefix_test": None if p is None else p > ALPHA}
            rows.append(ranking | row | verdict)
    return pl.DataFrame(rows, PAY_RANK_EXPOSURE.schema).with_columns(pl.col(pl.Float64).fill_nan(None).round(12))


def _why_unranked(ranking: dict[str, Any], pages: pl.DataFrame) -> str | None:
    reasons = {
        "The source names no country. Import it again with --country.": ranking["country"] is None,
        "These ads name no currency, or a sign such as $ that several share.": ranking["pay_currency"] is None,
        "These ads do not say what period the pay is for.": ranking["pay_period"] is None,
        f"Fewer than {2 * CUT_OFFS[0]} ads state such pay: too few to rank.": ranking["ads"] < 2 * CUT_OFFS[0],
        "These ads all state the same pay, so they have no order.": pages["least_pay"].min() == pages["best_pay"].max(),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _exposures(pages: pl.DataFrame, k: int) -> Iterator[dict[str, Any]]:
    """`pages` has one row per advertiser, by falling pay."""
    top_pages = pages.filter(pl.col("weight") > 0)
    top_advertisers = top_pages["page_id"].count()
    # The prefix test needs independent entries, so each known advertiser enters once, with its best-paid ads.
    known = pages.drop_nulls("page_id")
    for group in (group for group in RANKED_GROUPS if pages[f"has {group}"].any()):
        top, overall = _mean(top_pages, f"top {group}", "weight"), _mean(pages, f"overall {group}", "ads")
        test, untested = _prefix_test(known["best_pay"].to_numpy(), known[f"best {group}"].to_numpy(), k)
        is_reached = overall.value > 0
        gap = (
            {"exposure_ratio": top.value / overall.value, **(top - overall).columns("difference")} if is_reached else {}
        )
        notes = (
            f"The top {k} has fewer than {LEAST_ADVERTISERS} known advertisers: descriptive only, with no interval."
            if top_advertisers < LEAST_ADVERTISERS
            else None,
            None if is_reached else "No ad reached this group.",
            untested,
        )
        figures: dict[str, Any] = {"top_share": top.value, "overall_share": overall.value, **gap, **test}
        yield {
            "top_k": k,
            "audience_group": group,
            "top_advertisers": top_advertisers,
            "least_top_pay": top_pages["least_top_pay"].min(),
            **{name: float(value) for name, value in figures.items()},
            "note": " ".join(filter(None, notes)) or None,
        }


def _mean(pages: pl.DataFrame, total: str, weight: str) -> Measured:
    sums, weights = pages[total].to_list(), pages[weight].to_list()
    has_enough = pages["page_id"].count() >= LEAST_ADVERTISERS
    ends = mean_share_interval(sums, weights) if has_enough else (np.nan, np.nan)
    return Measured(*map(np.asarray, (sum(sums) / sum(weights), *ends)))


def _prefix_test(pay: Array, shares: Array, k: int) -> tuple[dict[str, float], str | None]:
    """A protected entry reached the group more than the median advertiser's did."""
    if len(pay) < 2 * k:
        return {}, f"The prefix test of the top {k} needs {2 * k} known advertisers."
    is_protected = shares > np.median(shares)
    # A prefix that ends inside a tie would depend on how the tie is broken.
    sizes = [size for size in range(1, k + 1) if pay[size - 1] != pay[size]]
    if not sizes or not is_protected.any():
        return {}, "Too many advertisers tie, in pay or in audience, for the prefix test."
    p = float(is_protected.mean())
    return {"protected_share": p, "prefix_p_value": prefix_p_value(is_protected[:k].tolist(), p, sizes)}, None
