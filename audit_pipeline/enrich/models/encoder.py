"""The `encoder` mode: the default model, with a second opinion from the nearest training ads by meaning."""

from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import calibration
from audit_pipeline.enrich.models.features import whole_text
from audit_pipeline.enrich.models.linear import Linear
from audit_pipeline.enrich.models.sentence_encoder import SentenceEncoder
from audit_pipeline.enrich.models.weights import Weights, nested, packed, part, unpacked
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress
from audit_pipeline.tables.common import AUDITED_CLASSES, CLASSES

_RIDGE, _SHARPNESS = 0.5, 4.0
SETTINGS = {"revision": 1, "kernel": (_RIDGE, _SHARPNESS), "priors": calibration.PRIORS}

SCREEN = 0.02
"""A text that the default model gives less than this chance of an audited class is not encoded."""

_EXAMPLES_NAMED = 3


def train_encoder(ads: pl.DataFrame, vectors: Any, linear: Weights) -> Weights:
    """Kernel ridge regression on the ads' vectors, calibrated together with the default model's scores."""
    from sklearn.kernel_ridge import KernelRidge

    stored = np.round(vectors / np.abs(vectors).max(axis=1, keepdims=True) * 127).astype(np.int8)
    kernel = _kernel(_unit(stored) @ _unit(stored).T)
    classes, importance = calibration.class_numbers(ads["label"]), ads["importance"].to_numpy()
    answers = np.eye(len(CLASSES), dtype=np.float32)[classes]

    def fit(rows: Any) -> Any:
        ridge = KernelRidge(alpha=_RIDGE, kernel="precomputed")
        return ridge.fit(kernel[np.ix_(rows, rows)], answers[rows], importance[rows].astype(np.float32)).dual_coef_

    held_out = calibration.held_out_scores(ads.height, lambda seen, unseen: kernel[np.ix_(unseen, seen)] @ fit(seen))
    return {
        "vectors": stored,
        "slopes": fit(np.arange(ads.height)).astype(np.float32),
        "classes": classes.astype(np.int8),
        "ids": packed(ads["corpus_id"]),
        **nested("calibration", calibration.fit_calibration(np.column_stack([linear["held_out"], held_out]), classes)),
    }


def _unit(stored: Any) -> Any:
    vectors = stored.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _kernel(cosines: Any) -> Any:
    return np.exp(_SHARPNESS * (cosines - 1))


class Encoder:
    def __init__(self, linear: Linear, encoder: SentenceEncoder, weights: Weights, progress: Progress) -> None:
        self.linear, self.encoder, self.weights, self.progress = linear, encoder, weights, progress
        self.examples, self.ids = _unit(weights["vectors"]), unpacked(weights["ids"]).to_list()

    def predict(self, ads: pl.DataFrame) -> pl.DataFrame:
        """The screen cannot rule out a text in a language that it does not know, so `is_foreign` ones are encoded."""
        scores, seen = self.linear.score(ads)
        probabilities = self.linear.probabilities(scores)
        is_open = (probabilities[:, : len(AUDITED_CLASSES)].sum(axis=1) >= SCREEN) | ads["is_foreign"].to_numpy()
        rows = np.flatnonzero(is_open)
        cosines = np.zeros((0, len(self.ids)))
        if len(rows):
            if self.encoder.fingerprint != unpacked(self.weights["fingerprint"]).item():
                raise AuditError(
                    f"The encoder {self.encoder.name} has changed since the study's model was trained. "
                    f"Delete derived/models and run again."
                )
            cosines = self.encoder.encode(whole_text(ads[rows]).to_list(), self.progress) @ self.examples.T
            both = np.column_stack([scores[rows], _kernel(cosines) @ self.weights["slopes"]])
            probabilities[rows] = calibration.calibrated(both, part("calibration", self.weights))
        verdicts = self.linear.explained(calibration.cautious_verdicts(probabilities), seen)
        nearest = [""] * ads.height
        for row, closeness in zip(rows, cosines, strict=True):
            named = (
                f"{self.ids[n]} ({CLASSES[self.weights['classes'][n]]})"
                for n in np.argsort(-closeness)[:_EXAMPLES_NAMED]
            )
            nearest[row] = f" Nearest training ads: {', '.join(named)}."
        return verdicts.with_columns(reason=pl.col("reason") + pl.Series(nearest))
