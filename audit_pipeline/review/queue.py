"""Which texts are offered for review, and in what order."""

from audit_pipeline.enrich.corrections import latest_corrections
from audit_pipeline.review.items import Item, select_ads, select_items
from audit_pipeline.skew.findings.kinds import ACROSS_ADVERTISERS
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES

_ORDER = """
    is_doubtful DESC,
    CASE WHEN is_doubtful THEN abs(audited_probability - 0.5) ELSE confidence END NULLS LAST,
    ads DESC,
    ad_id
"""


WITH_LEAD_RANK = f"""
    LEFT JOIN (
        SELECT ad_id, min(rank) AS lead_rank
        FROM (SELECT unnest(unconfirmed_ad_ids) AS ad_id, rank FROM findings WHERE kind NOT IN {ACROSS_ADVERTISERS})
        GROUP BY ad_id
    ) USING (ad_id)
"""
"""Adds the rank of the first lead on an advertiser that waits for the ad's label."""


def lead_queue(study: Study) -> list[Item]:
    """The texts that leads on advertisers wait for, those of the largest lead first."""
    return _unchecked(study, f"{WITH_LEAD_RANK} WHERE lead_rank IS NOT NULL", "lead_rank, ad_id")


def review_queue(study: Study, label: str | None = None) -> list[Item]:
    """The most doubtful texts first."""
    if label is None:
        wanted, classes = "is_doubtful OR label IN $1", list(AUDITED_CLASSES)
    else:
        wanted, classes = "label IN $1 OR (is_doubtful AND suggested_label IN $1)", [label]
    return _unchecked(study, f"WHERE {wanted}", _ORDER, classes)


def selected_texts(study: Study) -> set[str]:
    """Those whose place in a queue comes from a label or a model that a selection may have fed."""
    differs = "CASE WHEN is_doubtful THEN 'unclear' ELSE label END <> unselected_label"
    return {text for (text,) in select_ads(study, ["text_sha256"], f"WHERE {differs}")}


def _unchecked(study: Study, chosen: str, order: str, *values: object) -> list[Item]:
    """One item per text that no person has labelled. The ledger may be ahead of the database."""
    first_of_each_text = f"row_number() OVER (PARTITION BY text_sha256 ORDER BY {order}) = 1"
    items = select_items(study, f"{chosen} QUALIFY {first_of_each_text} ORDER BY {order}", *values)
    corrected = latest_corrections(read_ledger(study))
    return [item for item in items if item.text_sha256 not in corrected]
