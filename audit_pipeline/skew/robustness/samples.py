"""The study's blind samples, with the weight that each reviewed ad carries."""

from dataclasses import dataclass

import polars as pl
from scipy.special import bdtr

from audit_pipeline.enrich.corrections import agreed, all_corrections, labels_by_reviewer
from audit_pipeline.enrich.models.calibration import SURE
from audit_pipeline.enrich.retraining import checked_and_learnt
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.storage.ledger import Entry
from audit_pipeline.storage.sql import Source, run_sql
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.common import AUDITED_CLASSES, UNCLEAR
from audit_pipeline.wording import counted

NO_SAMPLE = (
    "No blind sample has been reviewed, so the model's error here is unmeasured. Run `adaudit review --sample 200`."
)

LEAST_PRECISION = 0.8
"""What the lower 95% bound of its labels' precision must reach, for a result across advertisers."""

_ITEM = dict.fromkeys(("ad_id", "text_sha256", "stratum", "actual"), pl.String())
_PRESENT = """
SELECT drawn.*, model_label, model_confidence FROM drawn JOIN ad_labels USING (ad_id, text_sha256) ORDER BY ad_id
"""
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
    disputed: int = 0
    """Those of the unreviewed ads on which reviewers disagree."""
    failed: tuple[str, ...] = ()
    """The audited classes in which the model is plainly right less often than LEAST_PRECISION."""
    failed_when_sure: tuple[str, ...] = ()
    """Those of them in which that is not the fault of its doubtful labels alone."""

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
        if self.disputed:
            return f"The sample leaves out {counted(self.disputed, 'ad')} in dispute: run `adaudit review --disputes`."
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
    given = _answers(ledger, entry["sample_id"])
    drawn = pl.DataFrame([{**item, "actual": given.get(item["text_sha256"])} for item in entry["items"]], _ITEM)
    present = run_sql(_PRESENT, drawn=drawn, ad_labels=labels)
    # Ads are shown in random order, so those reviewed so far are a smaller random sample.
    answered = dict(drawn.drop_nulls("actual")["stratum"].value_counts().iter_rows())
    weights = {name: entry["strata"][name]["population"] / count for name, count in answered.items()}
    learnt = checked_and_learnt(before)
    eligible = run_sql(_ELIGIBLE, ad_labels=labels, learnt=pl.Series("text", list(learnt), pl.String).to_frame()).item()
    scored = present.filter(pl.col("actual") != UNCLEAR, pl.col("model_label").is_in(AUDITED_CLASSES))
    failed = _failed(scored)
    sure = scored.filter(pl.col("model_confidence") >= SURE)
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
        drawn.filter(pl.col("actual").is_null(), pl.col("text_sha256").is_in(list(given))).height,
        failed,
        tuple(label for label in failed if _is_short(sure.filter(model_label=label))),
    )


def _answers(ledger: list[Entry], sample_id: str) -> dict[str, str | None]:
    """Each text's blind label, and None while it is in dispute. Tied blind labels go as their dispute was settled."""
    items = all_corrections(ledger)
    everywhere = labels_by_reviewer(items)
    answers = {}
    for text, blind in labels_by_reviewer(item for item in items if item["sample_id"] == sample_id).items():
        settled = agreed(everywhere[text].values())
        answers[text] = (agreed(blind.values()) or settled)["label"] if settled else None
    return answers


def _failed(scored: pl.DataFrame) -> tuple[str, ...]:
    """A class with few sampled ads can show little alone, so it also fails if the three classes do together."""
    classes = {label: scored.filter(model_label=label) for label in AUDITED_CLASSES}
    return tuple(
        label for label, own in classes.items() if _is_short(own) and (_is_far_short(own) or _is_far_short(scored))
    )


def _right(ads: pl.DataFrame) -> int:
    return ads.filter(pl.col("model_label") == pl.col("actual")).height


def _is_short(ads: pl.DataFrame) -> bool:
    return _right(ads) < LEAST_PRECISION * ads.height


def _is_far_short(ads: pl.DataFrame) -> bool:
    """Whether the upper end of Clopper and Pearson's 95% interval is under LEAST_PRECISION."""
    return bool(bdtr(_right(ads), ads.height, LEAST_PRECISION) < 0.025)
