"""A good paired test follows from its counts, and a good ranking's shares add up."""

import polars as pl

from audit_pipeline.expectations.common import TOLERANCE
from audit_pipeline.gate.rules import Rule, Tables, at_least, between, equal, one_of
from audit_pipeline.tables.comparisons import ADULT_AGES


def figures_or_reason(*figures: str, reason: str = "note") -> Rule:
    """No figure is missing without a word, and each with an interval lies within it."""

    def evidence(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
        ends = [(f"{name}_low", name, f"{name}_high") for name in figures if f"{name}_low" in frame.columns]
        is_whole = pl.all_horizontal(pl.col(*{*figures, *(end for three in ends for end in three)}).is_not_null())
        is_within = (
            pl.col(name).is_between(pl.col(low) - TOLERANCE, pl.col(high) + TOLERANCE) for low, name, high in ends
        )
        return frame.with_columns(
            is_explained=is_whole | pl.col(reason).is_not_null(),
            is_within_interval=pl.all_horizontal(True, *is_within).fill_null(True),
        )

    return Rule(
        "figures_or_reason",
        f"A row that lacks any of {', '.join(figures)} says why, and an interval holds its figure.",
        (one_of("is_explained", True), one_of("is_within_interval", True)),
        evidence,
    )


def _against_chi_square(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
    a, b, c, d = (pl.col(name).cast(pl.Float64) for name in ("a_women", "a_men", "b_women", "b_men"))
    root = (a * d - b * c) * ((a + b + c + d) / ((a + b) * (c + d) * (a + c) * (b + d))).sqrt()
    return frame.with_columns(
        z_error=(pl.col("z") - root).abs(),
        is_tested=pl.col("z").is_not_null(),
        has_no_reason=pl.col("reason").is_null(),
    )


PAIRED_TESTS = (
    figures_or_reason("z", "p_value", "p_value_adjusted", "difference", reason="reason"),
    Rule(
        "matches_counts",
        "Z is the signed root of the counts' chi-square, a pair with a reason has none, and correction raises p.",
        (between("z_error", None, 1e-6), equal("is_tested", "has_no_reason"), at_least("p_value_adjusted", "p_value")),
        _against_chi_square,
    ),
)

_RANKING = ("country", "pay_currency", "pay_period", "top_k")


def _sums(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
    by_dimension = frame.drop_nulls("top_k").group_by(*_RANKING, is_age=pl.col("audience_group").is_in(ADULT_AGES))
    return by_dimension.agg(pl.col("top_share", "overall_share").sum().name.prefix("sum_of_"))


PAY_RANK_EXPOSURE = (
    figures_or_reason("top_share", "exposure_ratio", "difference", "prefix_p_value"),
    Rule(
        "shares_sum_to_one",
        "In each top k and overall, the genders' shares sum to 1, and so do the ages'.",
        tuple(between(f"sum_of_{name}_share", 1 - TOLERANCE, 1 + TOLERANCE) for name in ("top", "overall")),
        _sums,
        _RANKING,
    ),
)
