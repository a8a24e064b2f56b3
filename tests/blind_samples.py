"""A synthetic study whose classifier misses men's job ads, and a blind sample of it."""

import numpy as np
import polars as pl

from audit_pipeline.review.sample import allocate
from audit_pipeline.skew.robustness.corrected import corrected_estimates
from audit_pipeline.skew.robustness.label_errors import label_errors
from audit_pipeline.skew.robustness.samples import reviewed_samples
from tests.audiences import audiences


def labelled_ads(seed, advertisers=600):
    """Job ads and ordinary ones truly reach the same share of women, but half of men's job ads are missed."""
    random = np.random.default_rng(seed)
    sizes = random.zipf(2, advertisers).clip(1, 40)
    is_job = (random.random(advertisers) < 0.3).repeat(sizes)
    lean = random.beta(3, 3, advertisers).repeat(sizes)
    share = (lean + random.normal(0, 0.04, sizes.sum())).clip(0, 1)
    # An advertiser's ads are much alike, and so are the model's errors on them.
    is_wrong = random.random(advertisers).repeat(sizes) < np.where(is_job, np.where(lean < 0.5, 0.5, 0.05), 0.03)
    ids = np.arange(sizes.sum()).astype(str)
    model_label = np.where(is_job != is_wrong, "employment", "other")
    return pl.DataFrame(
        {
            "ad_id": ids,
            "text_sha256": ids,
            "page_id": np.arange(advertisers).repeat(sizes).astype(str),
            "truth": np.where(is_job, "employment", "other"),
            "model_label": model_label,
            "label": model_label,
            "female_share": share,
            "top_gender": np.where(share > 0.5, "female", "male"),
        }
    ).with_columns(model_confidence=0.9, language=pl.lit("nl"))


def ledger_with_sample(ads, size, seed):
    populations = dict(ads["model_label"].value_counts().sort("model_label").iter_rows())
    drawn = allocate(size, populations)
    chosen = pl.concat(ads.filter(model_label=name).sample(count, seed=seed) for name, count in drawn.items())
    strata = {name: {"population": populations[name], "drawn": drawn[name]} for name in drawn}
    items = chosen.select("ad_id", "text_sha256", stratum="model_label").to_dicts()
    labels = chosen.select("text_sha256", label="truth", sample_id=pl.lit("s")).to_dicts()
    return [
        {"kind": "sample", "sample_id": "s", "strata": strata, "items": items},
        {"kind": "correction", "at": "2026-01-01T00:00:00", "reviewer": "ana", "corrections": labels},
    ]


def errors(ads, ledger):
    return label_errors(reviewed_samples(ledger, ads), ads, ads, ads)


def estimates(ads, ledger, cap=5):
    table = corrected_estimates(reviewed_samples(ledger, ads), audiences(ads), ads, cap)
    return table.filter(pl.col("ad_set").ne_missing("open"), pl.col("audience_group").ne_missing("45+"))


def coverage(seeds, size):
    """How often each 95% interval holds the truth, and the mean gap by the model and after correction."""
    rows = []
    for seed in seeds:
        ads = labelled_ads(seed)
        ledger = ledger_with_sample(ads, size, seed)
        gap = estimates(ads, ledger).row(0, named=True)
        rates = errors(ads, ledger).filter(slice="all", label="employment").row(0, named=True)
        right = pl.col("model_label") == pl.col("truth")
        truth = {
            "precision": ads.filter(model_label="employment").select(right.mean()).item(),
            "recall": ads.filter(truth="employment").select(right.mean()).item(),
        }
        rows.append(
            {name: rates[f"{name}_low"] <= value <= rates[f"{name}_high"] for name, value in truth.items()}
            | {
                "difference": gap["difference_low"] <= 0 <= gap["difference_high"],
                "model_gap": gap["model_difference"],
                "corrected_gap": gap["difference"],
                "width": gap["difference_high"] - gap["difference_low"],
            }
        )
    return pl.DataFrame(rows).mean().row(0, named=True)
