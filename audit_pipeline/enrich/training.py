"""Trains a mode's models. Each is named by a hash of its data and settings, and none is trained twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import encoder, linear, naive_bayes, rules, subclasses
from audit_pipeline.enrich.models.features import whole_text
from audit_pipeline.enrich.models.sentence_encoder import SentenceEncoder
from audit_pipeline.enrich.models.weights import Weights, load_weights, nested, packed, unpacked
from audit_pipeline.enrich.models.word_lists import read_word_lists
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training_ads import read_corpus, training_examples
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_json

SHIPPED = Path(__file__).parent / "models" / "shipped"
"""What training gives on the shipped corpus and lists, so that a first run need not wait for it."""


@dataclass
class Training:
    settings: ClassifierSettings = field(default_factory=ClassifierSettings)
    examples: pl.DataFrame = field(default_factory=lambda: training_examples(read_corpus()))
    word_lists: dict[str, list[str]] = field(default_factory=read_word_lists)
    progress: Progress = no_progress
    may_use_shipped: bool = True
    parts: dict[str, Weights] = field(default_factory=dict)

    def run(self) -> Weights:
        """The weights of the whole classifier."""
        ads, lists, mode = self.examples, self.word_lists, self.settings.mode
        data, titles = sha256_json(ads.rows()), subclasses.read_job_titles()
        self._part("subclasses", [data, titles, subclasses.SETTINGS], lambda: subclasses.train_subclasses(ads, titles))
        if mode in ("default", "encoder"):
            self._part("linear", [data, lists, linear.SETTINGS], lambda: linear.train_linear(ads, lists))
        if mode == "encoder":
            model = SentenceEncoder(self.settings.encoder)
            recipe = [self._id("linear"), model.fingerprint, encoder.SETTINGS]
            self._part("encoder", recipe, lambda: self._train_encoder(model))
        if mode in ("naive_bayes", "strict"):
            self._part("naive_bayes", [data, naive_bayes.SETTINGS], lambda: naive_bayes.train_naive_bayes(ads))
        if mode in ("rules", "strict"):
            self._part("rules", [data, lists, rules.SETTINGS], lambda: rules.train_rules(ads, lists))
        if mode == "strict":
            both = ("naive_bayes", "rules")
            self._part(
                "strict", [*map(self._id, both)], lambda: rules.train_strict(ads, *map(self.parts.__getitem__, both))
            )
        model_id = sha256_json([mode, {name: self._id(name) for name in self.parts}])[:16]
        weights = {key: array for name, found in self.parts.items() for key, array in nested(name, found).items()}
        return weights | {"identity": packed([mode, model_id])}

    def _part(self, name: str, recipe: Sequence[object], train: Callable[[], Weights]) -> None:
        part_id = sha256_json([name, *recipe])[:16]
        found = _shipped(name) if self.may_use_shipped else {}
        if not found or unpacked(found["id"]).item() != part_id:
            self.progress(f"Training the {name} model", 0, 1)
            found = train() | {"id": packed([part_id])}
            self.progress(f"Training the {name} model", 1, 1)
        self.parts[name] = found

    def _id(self, name: str) -> str:
        return str(unpacked(self.parts[name]["id"]).item())

    def _train_encoder(self, model: SentenceEncoder) -> Weights:
        """Encoding the corpus takes minutes, so the shipped vectors are used for the texts that they cover."""
        texts = whole_text(self.examples).to_list()
        keys = [sha256_json([model.fingerprint, text])[:12] for text in texts]
        shipped = _shipped("encoder")
        known = dict(zip(unpacked(shipped["keys"]), shipped["vectors"], strict=True)) if shipped else {}
        new = [row for row, key in enumerate(keys) if key not in known]
        known.update(
            zip((keys[row] for row in new), model.encode([texts[row] for row in new], self.progress), strict=True)
        )
        vectors = np.array([known[key] for key in keys], np.float32)
        return encoder.train_encoder(self.examples, vectors, self.parts["linear"]) | {
            "keys": packed(keys),
            "fingerprint": packed([model.fingerprint]),
        }


def _shipped(name: str) -> Weights:
    path = SHIPPED / f"{name}.npz"
    return load_weights(path) if path.exists() else {}
