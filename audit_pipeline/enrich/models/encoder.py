"""The `encoder` mode: the default model, joined with a sentence encoder that was fine-tuned on the corpus."""

from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import calibration
from audit_pipeline.enrich.models.features import whole_text
from audit_pipeline.enrich.models.fine_tuning import Recipe, apply_updates, fine_tune
from audit_pipeline.enrich.models.linear import Linear
from audit_pipeline.enrich.models.sentence_encoder import FIRST_TOKENS, LAST_TOKENS, SentenceEncoder
from audit_pipeline.enrich.models.weights import Weights, packed, unpacked
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.tables.common import AUDITED_CLASSES, CLASSES

HEAD_ONLY = Recipe(layers=0, epochs=1, learning_rate=1e-2)
"""For an encoder of the user's own, which would take hours to fine-tune."""

SETTINGS = {"revision": 2, "tokens": (FIRST_TOKENS, LAST_TOKENS), "recipe": astuple(HEAD_ONLY)}

SCREEN = 0.02
"""A text that the default model gives less than this chance of an audited class is not encoded."""

_ENCODER_WEIGHT = 0.4
_SHARPNESS, _AUDITED_OFFSETS = 1.46, np.array([0.3 * (name in AUDITED_CLASSES) for name in CLASSES])
"""The mean of two opinions is too cautious. Both figures were fitted on the corpus's development split, and the
offset was then halved, since real ads are harder."""

_GPU_BATCH = 64


def train_encoder(encoder: SentenceEncoder, ads: pl.DataFrame, recipe: Recipe, progress: Progress) -> Weights:
    return fine_tune(encoder, ads, recipe, progress) | {"fingerprint": packed([encoder.fingerprint])}


def text_key(text: str) -> str:
    return sha256_bytes(text.encode())[:16]


class Encoder:
    def __init__(self, linear: Linear, encoder: SentenceEncoder, weights: Weights, progress: Progress) -> None:
        self.linear, self.encoder, self.tuned = linear, encoder, TunedEncoder(encoder, weights, progress)

    def predict(self, ads: pl.DataFrame) -> pl.DataFrame:
        """The screen cannot rule out a text in a language that it does not know, so `is_foreign` ones are encoded."""
        from scipy.special import softmax

        scores, seen = self.linear.score(ads)
        chances, is_foreign = self.linear.probabilities(scores), ads["is_foreign"].to_numpy()
        rows = np.flatnonzero((chances[:, : len(AUDITED_CLASSES)].sum(axis=1) >= SCREEN) | is_foreign)
        opinion = pl.repeat(None, ads.height, dtype=pl.String, eager=True)
        if len(rows):
            encoded = self.tuned.scores(whole_text(ads[rows]).to_list())
            mean = _ENCODER_WEIGHT * encoded + (1 - _ENCODER_WEIGHT) * np.log(chances[rows].clip(1e-12))
            joined = np.where(is_foreign[rows, None], encoded, _SHARPNESS * mean + _AUDITED_OFFSETS)
            chances[rows] = softmax(joined, axis=1)
            opinion = opinion.scatter(rows, pl.Series(CLASSES).gather(encoded.argmax(axis=1)))
        return self.linear.explained(calibration.cautious_verdicts(chances), seen).with_columns(
            reason=pl.concat_str("reason", " The encoder reads it as " + opinion + ".", ignore_nulls=True),
            encoded_on=pl.when(opinion.is_not_null()).then(pl.lit(self.encoder.device if len(rows) else None)),
        )


class TunedEncoder:
    def __init__(self, encoder: SentenceEncoder, weights: Weights, progress: Progress) -> None:
        self.encoder, self.weights, self.progress = encoder, weights, progress

    def scores(self, texts: list[str]) -> Any:
        keys = list(map(text_key, texts))
        known = (
            dict(zip(unpacked(self.weights["keys"]), self.weights["scores"], strict=True))
            if "keys" in self.weights
            else {}
        )
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            known.update(zip(new, self._encoded(list(new.values())), strict=True))
        return np.array([known[key] for key in keys])

    def _encoded(self, texts: list[str]) -> Any:
        """On a CPU each text is encoded alone, so that its score cannot depend on its neighbours."""
        encoder = self._tuned
        import torch

        tokens, size = encoder.tokens(texts), 1 if encoder.device == "cpu" else _GPU_BATCH
        vectors = []
        for start in range(0, len(tokens), size):
            with torch.inference_mode():
                vectors.append(encoder.vectors(tokens[start : start + size]).cpu().numpy())
            self.progress("Encoding texts", min(start + size, len(tokens)), len(tokens))
        scores = np.vstack(vectors).astype(np.float64) @ self.weights["slopes"] + self.weights["offsets"]
        # Later digits differ between processors.
        return scores.round(2)

    @cached_property
    def _tuned(self) -> SentenceEncoder:
        if self.encoder.fingerprint != unpacked(self.weights["fingerprint"]).item():
            raise AuditError(
                f"The encoder {self.encoder.name} has changed since the study's model was trained. "
                f"Delete derived/models and run again."
            )
        apply_updates(self.encoder, self.weights)
        return self.encoder
