"""The study's blind samples, with the weight that each reviewed ad carries."""

from dataclasses import dataclass

import polars as pl

from audit_pipeline.enrich.corrections import latest_corrections
from audit_pipeline.enrich.retraining import checked_and_learnt
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.sql import Source, run_sql
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted

NO_SAMPLE = (
    "No blind sample has been reviewed, so the model's error here is unmeasured. Run `adaudit review --sample 200`."
)

_ITEM = dict.fromkeys(("ad_id", "text_sha256", "stratum", "actual"), pl.String())
_PRESENT = "FROM drawn SEMI JOIN ad_labels USING (ad_id, text_sha256) ORDER BY ad_id"
_ELIGIBLE = "SELECT count(text_sha256) FROM ad_labels WHERE text_sha256 NOT IN (FROM learnt)"


@dataclass(frozen=True)
class Sample:
    sample_id: str
    reviewed: pl.DataFrame
    """`ad_id`, the `actual` label that a person gave, and `weight`: how many ads of its stratum it stands for."""
    weights: dict[str, float]
    """By stratum."""
    learnt: frozenset[str] = frozenset()
    """Texts that could not be drawn, since the model had learned their labels."""
    unreviewed: int = 0
    empty_strata: tuple[str, ...] = ()
    is_outdated: bool = False

    @property
    def caveat(self) -> str | None:
        """Why it does not stand for all the study's ads."""
        if self.empty_strata:
            return f"No sampled ad predicted as {' or '.join(self.empty_strata)} is reviewed yet: finish the sample."
        if self.is_outdated:
            return "The study's ads have changed since the sample was drawn. Draw another, with a new --seed."
        return None

    @property
    def warning(self) -> str | None:
        if self.unreviewed:
            return f"The sample has {counted(self.unreviewed, 'unreviewed ad')}. Skipping hard ones flatters the model."
        return None


def samples_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([entry["hash"] for entry in ledger if entry["kind"] in ("sample", "correction", "retraining")])


def reviewed_samples(ledger: list[Entry], labels: Source) -> list[Sample]:
    """Those with any blind label for an ad that `ad_labels` still has."""
    samples = {
        entry["sample_id"]: _sample(entry, ledger[:place], ledger, labels)
        for place, entry in enumerate(ledger)
        if entry["kind"] == "sample"
    }
    return [sample for sample in samples.values() if sample.reviewed.height]


def _sample(entry: Entry, before: list[Entry], ledger: list[Entry], labels: Source) -> Sample:
    given = {text: item["label"] for text, item in latest_corrections(ledger, entry["sample_id"]).items()}
    drawn = pl.DataFrame([{**item, "actual": given.get(item["text_sha256"])} for item in entry["items"]], _ITEM)
    present = run_sql(_PRESENT, drawn=drawn, ad_labels=labels)
    # Ads are shown in random order, so those reviewed so far are a smaller random sample.
    answered = dict(drawn.drop_nulls("actual")["stratum"].value_counts().iter_rows())
    weights = {name: entry["strata"][name]["population"] / count for name, count in answered.items()}
    learnt = checked_and_learnt(before)
    eligible = run_sql(_ELIGIBLE, ad_labels=labels, learnt=pl.Series("text", list(learnt), pl.String).to_frame()).item()
    return Sample(
        entry["sample_id"],
        present.drop_nulls("actual").select(
            "ad_id", "actual", weight=pl.col("stratum").replace_strict(weights, default=None, return_dtype=pl.Float64)
        ),
        weights,
        learnt,
        drawn["actual"].null_count(),
        tuple(sorted(entry["strata"].keys() - weights.keys())),
        present.height < drawn.height or eligible != sum(size["population"] for size in entry["strata"].values()),
    )
