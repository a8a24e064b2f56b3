"""Which texts are offered for review, and in what order."""

from audit_pipeline.enrich.corrections import latest_corrections
from audit_pipeline.review.items import Item, select_items
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES

_ORDER = """
    is_doubtful DESC,
    CASE WHEN is_doubtful THEN abs(audited_probability - 0.5) ELSE confidence END NULLS LAST,
    ads DESC,
    ad_id
"""


def review_queue(study: Study, label: str | None = None) -> list[Item]:
    """One item per uncorrected text, the most doubtful first. The ledger may be ahead of the database."""
    if label is None:
        wanted, classes = "is_doubtful OR label IN $1", list(AUDITED_CLASSES)
    else:
        wanted, classes = "label IN $1 OR (is_doubtful AND suggested_label IN $1)", [label]
    first_of_each_text = f"row_number() OVER (PARTITION BY text_sha256 ORDER BY {_ORDER}) = 1"
    items = select_items(study, f"WHERE {wanted} QUALIFY {first_of_each_text} ORDER BY {_ORDER}", classes)
    corrected = latest_corrections(read_ledger(study))
    return [item for item in items if item.text_sha256 not in corrected]
