"""Kinds of housing and credit, and the job family. Every mode uses these."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models.features import Features
from audit_pipeline.enrich.models.linear import fit_svms
from audit_pipeline.enrich.models.terms import names_by_row
from audit_pipeline.enrich.models.weights import Weights, nested, part
from audit_pipeline.enrich.models.word_lists import Lists
from audit_pipeline.tables.common import JOB_FAMILIES, SUBCLASSES

SETTINGS = {"revision": 3, "cost": 0.5, "title_weight": 0.6}

_TITLES = Path(__file__).parents[1] / "job_titles"

# Below this score even the best answer is too weak to give.
_WEAKEST = -0.6


def read_job_titles() -> dict[str, list[str]]:
    titles: dict[str, set[str]] = {family: set() for family in JOB_FAMILIES.values()}
    for path in sorted(_TITLES.glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                code, _, listed = line.partition(":")
                titles[JOB_FAMILIES[code]].update(filter(None, map(str.strip, listed.split(";"))))
    return {family: sorted(listed) for family, listed in titles.items()}


def train_subclasses(ads: pl.DataFrame, titles: Lists) -> Weights:
    """One yes-or-no model per subclass, from the ads of its class and, for job families, from job titles."""
    weights: Weights = {}
    for label, names in SUBCLASSES.items():
        own = ads.filter(pl.col("label") == label)
        lists = titles if label == "employment" else {}
        named = [(title, [family]) for family, listed in lists.items() for title in listed]
        schema = {"title": pl.String(), "subclasses": pl.List(pl.String)}
        examples = pl.concat([own, pl.DataFrame(named, schema=schema, orient="row")], how="diagonal")
        answers = np.array([[name in given for name in names] for given in examples["subclasses"].to_list()])
        # An open end lets a title match its plural, and its cases in an inflected language.
        stems = {family: [title + "*" * (len(title) >= 5) for title in listed] for family, listed in lists.items()}
        features = Features.fit(examples, stems or {label: [label]}, SETTINGS["title_weight"])
        seen = features.see(examples)
        # A title always matches its own entry; hiding that for half of them makes the model learn its words too.
        seen.lists[own.height :: 2] = 0
        weights |= nested(label, fit_svms(seen, answers, SETTINGS["cost"]))
        weights |= nested(f"{label}.features", features.weights)
    return weights


class Subclasses:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    @cached_property
    def _features(self) -> dict[str, Features]:
        return {label: Features(part(f"{label}.features", self.weights)) for label in SUBCLASSES}

    def predict(self, ads: pl.DataFrame, labels: pl.Series) -> pl.Series:
        """Each ad's subclasses of the given label. A job has at most one family."""
        chosen = {label: np.zeros((ads.height, len(names)), bool) for label, names in SUBCLASSES.items()}
        for label in SUBCLASSES:
            if len(rows := (labels == label).arg_true()):
                chosen[label][rows.to_numpy()] = self._chosen(label, ads[rows])
        return names_by_row(np.hstack([*chosen.values()]), [name for names in SUBCLASSES.values() for name in names])

    def _chosen(self, label: str, ads: pl.DataFrame) -> Any:
        slopes = np.ascontiguousarray(self.weights[f"{label}.slopes"], np.float32)
        scores = self._features[label].see(ads).times(slopes) + self.weights[f"{label}.offsets"]
        is_best = np.eye(scores.shape[1], dtype=bool)[scores.argmax(axis=1)] & (scores > _WEAKEST)
        return is_best if label == "employment" else is_best | (scores > 0)
