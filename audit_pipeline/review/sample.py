"""A blind random sample of ads, stratified by predicted class, for measuring the model's error."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from audit_pipeline.enrich.corrections import all_corrections, labels_by_reviewer, reviewer_key
from audit_pipeline.enrich.retraining import checked_and_learnt
from audit_pipeline.errors import AuditError
from audit_pipeline.review.items import Item, items_of_texts, select_ads
from audit_pipeline.storage.files import sha256_bytes, sha256_json
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study


def open_sample(study: Study, size: int, seed: int) -> Entry:
    """The ledger's sample of this size and seed. It is drawn if there is none, or if all its ads have left."""
    with study.open().lock("sample"):
        ledger = read_ledger(study)
        for entry in reversed(ledger):
            if entry["kind"] == "sample" and (entry["size"], entry["seed"]) == (size, seed) and _items(study, entry):
                return entry
        return append_entry(study, "sample", _draw(study, ledger, size, seed))


def unlabelled_items(study: Study, sample: Entry, by: str | None = None) -> list[Item]:
    """Those that this reviewer, or else anybody, has yet to label, in the order drawn."""
    labelled = _labelled(study, sample, by)
    return [item for item in _items(study, sample) if item.text_sha256 not in labelled]


def labelled_items(study: Study, sample: Entry, by: str) -> list[Item]:
    """Those that the reviewer has labelled, so that a slip can be put right within the sample."""
    labelled = _labelled(study, sample, by)
    return [item for item in _items(study, sample) if item.text_sha256 in labelled]


def sample_command(ledger: list[Entry], sample_id: str) -> str | None:
    """What opens that sample again."""
    drawn = (entry for entry in ledger if entry["kind"] == "sample" and entry["sample_id"] == sample_id)
    return next((f"adaudit review --sample {entry['size']} --seed {entry['seed']}" for entry in drawn), None)


def _labelled(study: Study, sample: Entry, by: str | None) -> set[str]:
    """A correction made outside the sample was not blind, so it does not count."""
    blind = (item for item in all_corrections(read_ledger(study)) if item["sample_id"] == sample["sample_id"])
    return {text for text, labels in labels_by_reviewer(blind).items() if by is None or reviewer_key(by) in labels}


def allocate(size: int, populations: Mapping[str, int]) -> dict[str, int]:
    """Equal shares, so that rare classes are measured too. What a small stratum cannot fill goes to the others."""
    drawn: dict[str, int] = {}
    for stratum in sorted(populations, key=lambda name: (populations[name], name)):
        share = (size - sum(drawn.values())) // (len(populations) - len(drawn))
        drawn[stratum] = min(share, populations[stratum])
    return drawn


def _draw(study: Study, ledger: list[Entry], size: int, seed: int) -> dict[str, Any]:
    learnt = checked_and_learnt(ledger)
    ads = select_ads(study, ("ad_id", "text_sha256", "model_label", "model_id"), "")
    strata = defaultdict(list)
    for ad_id, text, stratum, _ in ads:
        if text not in learnt:
            strata[stratum].append({"ad_id": ad_id, "text_sha256": text, "stratum": stratum})
    if not strata:
        raise AuditError("There is nothing to sample: no ad has a text that the model has not learned from.")
    if size < len(strata):
        raise AuditError(f"A sample needs an ad from each predicted class. Give --sample {len(strata)} or more.")
    drawn = allocate(size, {stratum: len(members) for stratum, members in strata.items()})
    items = [
        item
        for stratum, members in strata.items()
        for item in heapq.nsmallest(drawn[stratum], members, key=lambda ad: _lot("draw", seed, ad["ad_id"]))
    ]
    # New lots: the first ones run lower in a large stratum, so their order would give the class away.
    items.sort(key=lambda ad: _lot("order", seed, ad["ad_id"]))
    draw = {
        "size": size,
        "seed": seed,
        "model_id": min(model_id for *_, model_id in ads),
        "strata": {name: {"population": len(strata[name]), "drawn": drawn[name]} for name in sorted(strata)},
        "items": items,
    }
    return {"sample_id": sha256_json(draw)[:12], **draw}


def _lot(purpose: str, seed: int, ad_id: str) -> str:
    """A hash, unlike a generator, gives the same draw in every Python and for any order of rows."""
    return sha256_bytes(f"{purpose} {seed} {ad_id}".encode())


def _items(study: Study, sample: Entry) -> list[Item]:
    """Each drawn text that the study still has, once, shown through a drawn ad if one still has it."""
    texts = list(dict.fromkeys(item["text_sha256"] for item in sample["items"]))
    found = items_of_texts(study, texts, [item["ad_id"] for item in sample["items"]])
    # Only ads that the model suspects are given a gloss, so having one would be a hint.
    return [replace(item, hints=None, gloss=None, selection=None) for item in found]
