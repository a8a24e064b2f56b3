"""Which texts are offered for review, and in what order."""

from collections.abc import Iterable
from dataclasses import replace

from audit_pipeline.enrich.corrections import agreed, all_corrections, labels_by_reviewer, reviewer_key
from audit_pipeline.errors import AuditError
from audit_pipeline.review.items import Item, Selection, items_of_ads, items_of_texts, select_ads, select_items
from audit_pipeline.review.possible_leads import possible_leads
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import quoted

_BY_DOUBT = """
    is_doubtful DESC,
    CASE WHEN is_doubtful THEN abs(audited_probability - 0.5) ELSE confidence END NULLS LAST,
    ads DESC,
    ad_id
"""

WITH_LEAD_RANK = """
    LEFT JOIN (
        SELECT ad_id, min(rank) AS lead_rank FROM (
            SELECT unnest(unconfirmed_ad_ids) AS ad_id, rank FROM findings
            WHERE NOT is_across_advertisers AND NOT is_dismissed
        )
        GROUP BY ad_id
    ) USING (ad_id)
"""
"""Adds the rank of the first open lead on an advertiser that waits for the ad's label."""

_DEPENDS_ON_SELECTION = "CASE WHEN is_doubtful THEN 'unclear' ELSE label END <> unselected_label"


def consequence_queue(study: Study) -> list[Item]:
    """The texts behind leads, those in dispute, those that could make a lead, and then the most doubtful.

    All are selected, even the last: those are what is left once the narrowed and the one-sided ads are taken out.
    """
    could_lead = items_of_ads(study, possible_leads(study, labels_by_reviewer(all_corrections(read_ledger(study)))))
    parts = (lead_queue(study), dispute_queue(study), _chosen_as("possible_lead", could_lead), doubt_queue(study))
    first: dict[str, Item] = {}
    for part in parts:
        for item in part:
            first.setdefault(item.text_sha256, replace(item, selection=item.selection or "left_over"))
    return list(first.values())


def lead_queue(study: Study) -> list[Item]:
    """The texts that leads on advertisers wait for, those of the strongest lead first."""
    items = _each_text(study, f"{WITH_LEAD_RANK} WHERE lead_rank IS NOT NULL", "lead_rank, ads DESC, ad_id")
    given = labels_by_reviewer(all_corrections(read_ledger(study)))
    settled = {text for text, labels in given.items() if agreed(labels.values())}
    return _chosen_as("lead", (item for item in items if item.text_sha256 not in settled))


def doubt_queue(study: Study, label: str | None = None) -> list[Item]:
    """The texts that nobody has labelled, the most doubtful first. The ledger may be ahead of the database."""
    if label is None:
        wanted, classes = "is_doubtful OR label IN $1", list(AUDITED_CLASSES)
    else:
        wanted, classes = "label IN $1 OR (is_doubtful AND suggested_label IN $1)", [label]
    given = labels_by_reviewer(all_corrections(read_ledger(study)))
    selected = {text for (text,) in select_ads(study, ["text_sha256"], f"WHERE {_DEPENDS_ON_SELECTION}")}
    return [
        replace(item, selection="earlier_selection" if item.text_sha256 in selected else None)
        for item in _each_text(study, f"WHERE {wanted}", _BY_DOUBT, classes)
        if item.text_sha256 not in given
    ]


def dispute_queue(study: Study) -> list[Item]:
    """The texts on whose class reviewers are tied."""
    given = labels_by_reviewer(all_corrections(read_ledger(study)))
    return _again(study, (text for text, labels in given.items() if not agreed(labels.values())))


def second_queue(study: Study, reviewer: str) -> list[Item]:
    """The texts that others have labelled and this reviewer has not, with no sign of any label."""
    given = labels_by_reviewer(all_corrections(read_ledger(study)))
    items = _again(study, (text for text, labels in given.items() if reviewer_key(reviewer) not in labels))
    return [replace(item, hints=None) for item in items]


def ad_queue(study: Study, ad_ids: list[str]) -> list[Item]:
    items = items_of_ads(study, ad_ids)
    for ad_id in sorted({*ad_ids} - {item.ad_id for item in items}):
        raise AuditError(f"This study has no ad {quoted(ad_id)} with a text to label.")
    return list({item.text_sha256: item for item in items}.values())


def finding_queue(study: Study, finding_id: str) -> list[Item]:
    """All its texts, those that it waits for first."""
    own, waiting = (
        f"ad_id IN (SELECT unnest({ads}) FROM findings WHERE finding_id = $1)"
        for ads in ("ad_ids", "unconfirmed_ad_ids")
    )
    items = _each_text(study, f"WHERE {own}", f"{waiting} DESC, reviewer IS NULL DESC, ads DESC, ad_id", finding_id)
    return _chosen_as("lead", items)


def advertiser_queue(study: Study, page_id: str) -> list[Item]:
    """All its texts: those behind its leads, then the unchecked, by their chance of being of an audited class."""
    order = "lead_rank NULLS LAST, reviewer IS NULL DESC, audited_probability DESC NULLS LAST, ads DESC, ad_id"
    return _each_text(study, f"{WITH_LEAD_RANK} WHERE page_id = $1", order, page_id)


def _again(study: Study, texts: Iterable[str]) -> list[Item]:
    """Texts that have a label. They are selected if they were then, and come in their hashes' order, as if shuffled."""
    items = all_corrections(read_ledger(study))
    selected = {item["text_sha256"] for item in items if item["label_source"] == "person" and item["is_selected"]}
    return [
        replace(item, selection="earlier_selection" if item.text_sha256 in selected else None)
        for item in items_of_texts(study, sorted(texts))
    ]


def _chosen_as(selection: Selection, items: Iterable[Item]) -> list[Item]:
    return [replace(item, selection=selection) for item in items]


def _each_text(study: Study, chosen: str, order: str, *values: object) -> list[Item]:
    first_of_each_text = f"row_number() OVER (PARTITION BY text_sha256 ORDER BY {order}) = 1"
    return select_items(study, f"{chosen} QUALIFY {first_of_each_text} ORDER BY {order}", *values)
