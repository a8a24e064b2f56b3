"""Like ads, like audiences: how far apart the audiences of ads with the same text and targeting lie."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.gate.rules import Tables
from audit_pipeline.skew.intervals import Array
from audit_pipeline.skew.measures import total_variation
from audit_pipeline.skew.own_bands import pooled_cells
from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, PLATFORM
from audit_pipeline.tables.comparisons import COMPARED_CELLS, COUNTRY, PAGE_ID
from audit_pipeline.tables.schema import Column, Table, count

SQL = Path(__file__).with_name("sql")

LIKE_ADS = Table(
    "like_ads",
    "skew",
    "One advertiser's housing, employment or credit ads with the same text and targeting. One row per such set.",
    ("first_ad_id", "country"),
    (
        Column("first_ad_id", "text", "One of the two ads whose audiences lie farthest apart.", required=True),
        Column("second_ad_id", "text", "The other.", required=True),
        COUNTRY,
        LABEL,
        replace(PAGE_ID, required=True),
        Column("ad_ids", "texts", "Every ad in the set.", required=True),
        Column("total_variation", "share", "The distance between the two, by gender and age.", required=True),
        Column("is_far_apart", "flag", "Whether that reaches the study's threshold.", required=True),
        *(
            column
            for which in ("first", "second")
            for column in (
                Column(f"{which}_female_share", "share", f"Women's part of the {which} ad's audience.", True),
                count(f"{which}_reach", "Its size, where Meta gives counts.", required=False),
            )
        ),
        Column("is_targeting_disclosed", "flag", "If not, the ads may have been targeted differently.", True),
        Column("ran_together", "flag", "Whether the two ads' dates overlap, if known."),
        PLATFORM,
    ),
    lineage={
        "*ad_id ad_ids": "ad_audiences.ad_id",
        "total_variation is_far_apart": "CELLS",
        "*_female_share": "ad_audiences.female_share",
        "*_reach": "ad_audiences.reach",
        "ran_together": "ad_audiences.started_at ad_audiences.stopped_at",
        "platform label country page_id": "ad_audiences.=",
    },
)

# The distance between two audiences is their largest gap in some subset of cells, so in a large set of ads it is
# quicker to try every subset than every pair.
_SUBSETS = (np.arange(2 ** (len(COMPARED_CELLS) - 1))[:, None] >> np.arange(len(COMPARED_CELLS))) & 1
_MOST_PAIRED = 300


def farthest_pair(cells: Array) -> tuple[int, int]:
    """The two rows with the largest total variation between them."""
    if len(cells) <= _MOST_PAIRED:
        pair = divmod(int(total_variation(cells[:, None], cells).round(12).argmax()), len(cells))
    else:
        sums = (cells[:, subset == 1].sum(1).round(12) for subset in _SUBSETS)
        pair = max((np.ptp(part), (int(part.argmin()), int(part.argmax()))) for part in sums)[1]
    return (0, 1) if pair[0] == pair[1] else (min(pair), max(pair))


def like_ads(tables: Tables, size_floor: int, far_apart: float) -> pl.DataFrame:
    ads = tables.sql(SQL / "like_ads.sql", audited_classes=AUDITED_CLASSES, size_floor=size_floor)
    if ads.is_empty():
        return LIKE_ADS.schema.to_frame()
    sets = (
        ads.with_row_index().group_by("platform", "label", "page_id", "country", "set_id").agg("index", ad_ids="ad_id")
    )
    cells = pooled_cells(ads.select(list(COMPARED_CELLS)).to_numpy(), ads["female_share"].to_numpy())
    pairs = np.array([[rows[place] for place in farthest_pair(cells[rows])] for rows in sets["index"].to_list()])
    first, second = ads[pairs[:, 0]], ads[pairs[:, 1]]
    distance = total_variation(cells[pairs[:, 0]], cells[pairs[:, 1]]).round(12).clip(0, 1)
    return sets.with_columns(
        *(first[name].alias(f"first_{name}") for name in ("ad_id", "female_share", "reach")),
        *(second[name].alias(f"second_{name}") for name in ("ad_id", "female_share", "reach")),
        total_variation=distance,
        is_far_apart=distance >= far_apart,
        is_targeting_disclosed=first["targeting"] != "undisclosed",
        ran_together=(first["started_at"] <= second["stopped_at"]) & (second["started_at"] <= first["stopped_at"]),
    )
