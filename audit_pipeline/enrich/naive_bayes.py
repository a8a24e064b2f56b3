"""The model of Kingsley et al. 2020: multinomial Naive Bayes on the body's unigrams and bigrams."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.terms import Vocabulary, tokens, with_pairs
from audit_pipeline.storage.files import sha256_json
from audit_pipeline.tables.common import SUBCLASSES, UNCLEAR

MODE = "naive_bayes"
_SETTINGS = {"mode": MODE, "ngram_range": (1, 2), "alpha": 0.1}


@dataclass(frozen=True)
class NaiveBayes:
    model_id: str
    terms: list[str]
    heads: dict[str, list[str]]
    """What each head chooses between: `label` the classes, and each audited class its subclasses."""
    arrays: dict[str, Any]

    @classmethod
    def train(cls, ads: pl.DataFrame) -> "NaiveBayes":
        from sklearn.naive_bayes import MultinomialNB

        found = with_pairs(tokens(ads["text"]))
        vocabulary = Vocabulary.of(found)
        counts = vocabulary.counts(found, ads.height)
        examples = {"label": ads.with_row_index().select("index", answer="label")}
        tagged = ads.with_row_index().explode("subclasses").drop_nulls("subclasses")
        examples |= {label: tagged.filter(label=label).select("index", answer="subclasses") for label in SUBCLASSES}
        heads, arrays = {}, {}
        for head, rows in examples.items():
            fitted = MultinomialNB(alpha=_SETTINGS["alpha"]).fit(
                counts[rows["index"].to_numpy()], rows["answer"].to_list()
            )
            heads[head] = fitted.classes_.tolist()
            arrays[f"{head}_weights"] = fitted.feature_log_prob_.T.astype(np.float32)
            arrays[f"{head}_priors"] = fitted.class_log_prior_
        model_id = sha256_json([_SETTINGS, ads.select("text", "label", "subclasses").rows()])[:16]
        return cls(model_id, vocabulary.terms.to_list(), heads, arrays)

    def save(self, path: Path) -> None:
        """Plain arrays, never a pickle: opening a stranger's study must run no code."""
        header = json.dumps({"model_id": self.model_id, "terms": self.terms, "heads": self.heads}).encode()
        with path.open("wb") as file:
            np.savez(file, header=np.frombuffer(header, np.uint8), **self.arrays)

    @classmethod
    def load(cls, path: Path) -> "NaiveBayes":
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        return cls(**json.loads(arrays.pop("header").tobytes()), arrays=arrays)

    def predict(self, texts: list[str]) -> pl.DataFrame:
        """`label`, `subclasses` and `confidence` for each text. One with no known term is unclear."""
        from scipy.special import softmax

        counts = Vocabulary(pl.Series(self.terms)).counts(with_pairs(tokens(pl.Series(texts))), len(texts))
        scores = {head: counts @ self.arrays[f"{head}_weights"] + self.arrays[f"{head}_priors"] for head in self.heads}
        best = {head: np.array(names)[scores[head].argmax(axis=1)].tolist() for head, names in self.heads.items()}
        confidence = softmax(scores["label"], axis=1).max(axis=1).round(6).tolist()
        rows = [
            (label, [best[label][row]] if label in SUBCLASSES else [], confidence[row])
            if known
            else (UNCLEAR, [], None)
            for row, (label, known) in enumerate(zip(best["label"], counts.getnnz(axis=1), strict=True))
        ]
        schema = {"label": pl.String(), "subclasses": pl.List(pl.String), "confidence": pl.Float64()}
        return pl.DataFrame(rows, schema=schema, orient="row")
