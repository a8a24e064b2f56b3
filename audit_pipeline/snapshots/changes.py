"""What changed between the observations of an ad."""

import polars as pl

from audit_pipeline.snapshots.observations import RECORD_KEY
from audit_pipeline.tables.history import CHANGING_FIELDS

_PLACE = pl.concat_str(
    pl.when(pl.element().struct.field("is_excluded")).then(pl.lit("not")),
    pl.element().struct.field("location"),
    separator=" ",
    ignore_nulls=True,
)
_COUNTED = pl.col("cells").list.eval(pl.element().struct.field("reach")).list.sum()
_DERIVED = {
    "counted_reach": pl.when(_COUNTED > 0).then(_COUNTED),
    "target_locations": pl.col("locations").list.eval(_PLACE).list.sort().list.join("; ").replace("", None),
    # A source that holds no text says nothing of it. One that says "removed" does.
    "text_status": pl.col("text_status").replace("missing", None),
    **{name: pl.col(name).dt.date() for name in ("started_at", "stopped_at")},  # Some exports give only the day.
}


def ad_changes(records: pl.LazyFrame, observations: pl.DataFrame) -> pl.DataFrame:
    """A field that an observation lacks is unknown, and no change: exports differ in what they hold."""
    repeated = observations.filter(pl.len().over("ad_id") > 1).select(*RECORD_KEY, "rank", "requested_at")
    fields = [name for names in CHANGING_FIELDS.values() for name in names]
    values = [_DERIVED.get(name, pl.col(name)).alias(name) for name in fields]
    seen = (
        (records if repeated.height else records.head(0))
        .join(repeated.lazy(), on=RECORD_KEY)
        .select("ad_id", *repeated.columns, *values)
        .sort("ad_id", "rank", descending=[False, True])
        .collect()
    )
    changes = pl.concat(_changes(seen, kind, name) for kind, names in CHANGING_FIELDS.items() for name in names)
    return changes.sort("ad_id", "rank", "field", descending=[False, True, False]).with_columns(
        change_number=pl.int_range(1, pl.len() + 1).over("ad_id"),
        is_order_known=(pl.col("requested_at") > pl.col("earlier_requested_at")).fill_null(False),
    )


def _changes(seen: pl.DataFrame, kind: str, field: str) -> pl.DataFrame:
    value, placed = pl.col(field), (*RECORD_KEY, "requested_at")
    return (
        seen.lazy()
        .drop_nulls(field)
        .select(
            "ad_id",
            "rank",
            *placed,
            *(pl.col(name).shift().alias(f"earlier_{name}") for name in placed),
            kind=pl.lit(kind),
            field=pl.lit(field),
            earlier_value=value.shift().cast(pl.String),
            later_value=value.cast(pl.String),
            growth=value.diff() if kind == "reach" else pl.lit(None, pl.Int64),
        )
        .filter(pl.col("ad_id") == pl.col("ad_id").shift(), pl.col("earlier_value") != pl.col("later_value"))
        .collect()
    )
