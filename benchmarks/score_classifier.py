"""Scores `adaudit classify` on labelled ads, with 95% intervals from resampling advertisers.

usage: score_classifier.py LABELLED.jsonl [MODE...]

Each line has `id`, `text`, `label`, and optionally `title`, `page_name` and `subclasses`. Ads labelled `unclear` are
left out. An ad that the model calls `unclear` counts as missed.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from audit_pipeline.tables.common import AUDITED_CLASSES, UNCLEAR

RESAMPLES = 2000

Ad = dict[str, Any]


def with_interval(parts: list[float], wholes: list[float], advertisers: list[str]) -> str:
    numbers = np.unique(advertisers, return_inverse=True)[1]
    part, whole = np.bincount(numbers, parts), np.bincount(numbers, wholes)
    if not whole.sum():
        return "-"
    draws = np.random.default_rng(0).integers(len(part), size=(RESAMPLES, len(part)))
    draws = draws[whole[draws].sum(axis=1) > 0]
    low, high = np.quantile(part[draws].sum(axis=1) / whole[draws].sum(axis=1), [0.025, 0.975])
    return f"{part.sum() / whole.sum():.2f} ({low:.2f} to {high:.2f})"


def report(pairs: list[tuple[Ad, Ad]]) -> None:
    advertisers = [ad.get("page_name") or f"ad {ad['id']}" for ad, _ in pairs]
    for name, classes in {"audited": AUDITED_CLASSES, **{label: (label,) for label in AUDITED_CLASSES}}.items():
        right = [float(ad["label"] == said["label"] in classes) for ad, said in pairs]
        precision = with_interval(right, [said["label"] in classes for _, said in pairs], advertisers)
        recall = with_interval(right, [ad["label"] in classes for ad, _ in pairs], advertisers)
        print(f"  {name}: precision {precision}, recall {recall}")

    political = [
        (ad["label"] == "political", said["label"] == "political", ad["label"] not in AUDITED_CLASSES)
        for ad, said in pairs
    ]
    both = [2.0 * (actual and called) for actual, called, _ in political]
    f1 = with_interval(both, [(actual + called) * counts for actual, called, counts in political], advertisers)
    print(f"  political against other: F1 {f1}")

    queued = [ad["label"] in AUDITED_CLASSES for ad, said in pairs if said["is_doubtful"]]
    print(f"  doubtful: {len(queued)} of {len(pairs)} ads, {sum(queued)} of them of an audited class")
    for name, kinds in (("audited", AUDITED_CLASSES), ("political and other", ("political", "other"))):
        for low, high in ((0, 0.8), (0.8, 0.95), (0.95, 1)):
            band = [
                (said["confidence"], ad["label"] == said["label"])
                for ad, said in pairs
                if said["label"] in kinds and low <= said["confidence"] < high
            ]
            if band:
                stated, found = np.mean(band, axis=0)
                print(f"  {name}, confidence {low} to {high}: {len(band)} ads, stated {stated:.2f}, right {found:.2f}")

    tally: Counter[str] = Counter()
    for ad, said in pairs:
        if ad["label"] == said["label"] in ("housing", "credit") and ad.get("subclasses"):
            tally.update(
                both=len({*ad["subclasses"]} & {*said["subclasses"]}),
                given=len(said["subclasses"]),
                due=len(ad["subclasses"]),
            )
    print(
        f"  subclasses of rightly labelled ads: {tally['both']} right of {tally['given']} given and {tally['due']} due"
    )


def main(path: str, *modes: str) -> None:
    ads = [json.loads(line) for line in Path(path).read_bytes().splitlines() if line.strip()]
    for mode in modes or ("default",):
        command = [sys.executable, "-m", "audit_pipeline", "classify", path, "--mode", mode]
        answers = map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines())
        print(mode)
        report([(ad, said) for ad, said in zip(ads, answers, strict=True) if ad["label"] != UNCLEAR])


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
