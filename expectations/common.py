"""Rules that every table gets from its declaration, and patterns that several suites use."""

import sys

import polars as pl

from audit_pipeline.gate.rules import Rule, Tables, between, equal, not_null, one_of, unique
from audit_pipeline.tables.schema import Column, Table

TOLERANCE = 1e-9
ONE = (1 - TOLERANCE, 1 + TOLERANCE)

_PROFILE = {
    **dict.fromkeys(("column", "declared_type", "type"), pl.String()),
    **dict.fromkeys(("missing_values", "values_not_allowed"), pl.Int64()),
}


def declared_rules(table: Table) -> tuple[Rule, ...]:
    by_row = Rule(
        "values",
        "Names the rows behind a failure of `schema`.",
        (
            *(not_null(column.name) for column in table.columns if column.required),
            *(one_of(column.name, *column.values) for column in table.columns if column.values),
            *(between(column.name, *column.limits) for column in table.columns if column.limits),
        ),
        lambda frame, _: _without_nan(frame),
    )
    # An exact profile of every row costs a fifth of what one expectation per column does.
    by_column = Rule(
        "schema",
        "Every column has its type, required values are present, and all are within their sets and ranges.",
        (
            equal("type", "declared_type"),
            one_of("missing_values", 0),
            one_of("values_not_allowed", 0),
        ),
        lambda frame, _: pl.DataFrame([_profile(column, frame) for column in table.columns], schema=_PROFILE),
        ("column",),
        detail=by_row,
    )
    unique_key = Rule(
        "unique_key",
        f"No two rows have the same {', '.join(table.key)}.",
        (one_of("repeated_keys", 0),),
        lambda frame, _: pl.DataFrame({"repeated_keys": frame.height - frame.select(table.key).n_unique()}),
        (),
        detail=Rule("duplicates", "Names the rows behind a failure of `unique_key`.", (unique(*table.key),)),
    )
    return by_column, unique_key


def _without_nan(frame: pl.DataFrame) -> pl.DataFrame:
    """NaN would be taken for an unknown value, which passes a range check."""
    return frame.with_columns(pl.col(pl.Float64).fill_nan(float("-inf")))


def _profile(column: Column, frame: pl.DataFrame) -> dict[str, object]:
    found = frame.schema.get(column.name, "absent")
    profile: dict[str, object] = {"column": column.name, "declared_type": str(column.dtype), "type": str(found)}
    if found == column.dtype:
        values = frame[column.name]
        if column.required:
            profile["missing_values"] = values.null_count()
        if column.values:
            profile["values_not_allowed"] = (~values.is_in(column.values)).sum()
        if column.limits:
            numbers = values.cast(pl.Float64).fill_nan(float("-inf"))
            least, most = column.limits
            profile["values_not_allowed"] = (
                ~numbers.is_between(least, sys.float_info.max if most is None else most)
            ).sum()
    return profile


def has_parent(parent: str, *on: str) -> Rule:
    def evidence(frame: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        parents = tables.read(parent, list(on)).unique().with_columns(has_parent=True)
        children = frame.select(on).unique().join(parents, on=on, how="left")
        return children.with_columns(pl.col("has_parent").fill_null(False))

    return Rule(
        f"has_parent_in_{parent}",
        f"Each {', '.join(on)} is in `{parent}`.",
        (one_of("has_parent", True),),
        evidence,
        on,
    )


def same_ads_as(other: str, description: str, where: pl.Expr | None = None) -> Rule:
    """The table has exactly the ads of another, or those of its rows that meet a condition."""

    def evidence(frame: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        expected = tables.read(other, ["ad_id"]) if where is None else tables.read(other).filter(where)
        return (
            expected.select("ad_id", is_expected=True)
            .unique()
            .join(frame.select("ad_id", is_present=True).unique(), on="ad_id", how="full", coalesce=True)
            .fill_null(False)
        )

    return Rule("complete", description, (equal("is_present", "is_expected"),), evidence, ("ad_id",))


def shares_sum_to_one(*per: str, columns: tuple[str, ...] = ("share",)) -> Rule:
    def evidence(frame: pl.DataFrame, _: Tables) -> pl.DataFrame:
        sums = (pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(f"sum_of_{name}") for name in columns)
        return frame.group_by(per).agg(sums)

    expectations = tuple(between(f"sum_of_{name}", *ONE) for name in columns)
    return Rule("shares_sum_to_one", f"The shares of each {', '.join(per)} sum to 1.", expectations, evidence, per)
