"""Rules that every table gets from its declaration, and patterns that several suites use."""

from audit_pipeline.gate.rules import Expect, Rule, not_null, sum_to_one, unique
from audit_pipeline.tables.schema import Table

TOLERANCE = 1e-9
ONE = (1 - TOLERANCE, 1 + TOLERANCE)


def declared_rules(table: Table) -> tuple[Rule, ...]:
    required = [column.name for column in table.columns if column.required]
    sets = {column.name: column.values for column in table.columns if column.values}
    patterns = {column.name: column.pattern for column in table.columns if column.pattern}
    ranges = {column.name: column.limits for column in table.columns if column.limits}
    of_columns = (
        Expect("ExpectColumnsToNotBeNull", {"column_list": required}, "a required value is missing"),
        Expect(
            "ExpectColumnsToBeInSets",
            {"column_list": list(sets), "value_sets": sets, "patterns": patterns},
            "a value is not among those declared",
        ),
        Expect(
            "ExpectColumnsToBeInRanges",
            {"column_list": list(ranges), "ranges": ranges},
            "a value is outside its declared range",
        ),
    )
    return (
        Rule(
            "schema",
            "Every column has its type, required values are present, and all are within their sets and ranges.",
            tuple(expect for expect in of_columns if expect.columns),
        ),
        Rule("unique_key", f"No two rows have the same {', '.join(table.key)}.", (unique(*table.key),)),
    )


def has_parent(parent: str, *on: str) -> Rule:
    key, parents_id = ", ".join(on), f"{on[0]}_in_{parent}"
    evidence = f"""
        select {key}, parent.{on[0]} as {parents_id}
        from (select distinct {key} from this) left join (select distinct {key} from {parent}) as parent using ({key})
    """
    return Rule(f"has_parent_in_{parent}", f"Each {key} is in `{parent}`.", (not_null(parents_id),), evidence, on)


def same_ads_as(other: str, description: str, where: str = "true") -> Rule:
    """The table has exactly the ads of another, or those of its rows that meet a condition."""
    evidence = f"""
        select ad_id, here.ad_id as ad_id_here, due.ad_id as ad_id_in_{other}
        from (select distinct ad_id from this) as here
        full join (select distinct ad_id from {other} where {where}) as due using (ad_id)
    """
    return Rule("complete", description, (not_null("ad_id_here", f"ad_id_in_{other}"),), evidence, ("ad_id",))


def shares_sum_to_one(*per: str, columns: tuple[str, ...] = ("share",)) -> Rule:
    description = f"The shares of each {', '.join(per)} sum to 1."
    return Rule("shares_sum_to_one", description, (sum_to_one(*columns, per=per, tolerance=TOLERANCE),))
