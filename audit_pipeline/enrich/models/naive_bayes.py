"""The `naive_bayes` mode, of Kingsley et al. 2020: multinomial Naive Bayes on the body's unigrams and bigrams."""

from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import calibration
from audit_pipeline.enrich.models.terms import Vocabulary, strongest_terms, tokens, with_pairs
from audit_pipeline.enrich.models.weights import Weights, nested, packed, part, unpacked

_ALPHA = 0.1
SETTINGS = {"revision": 1, "alpha": _ALPHA, "priors": calibration.PRIORS}


def train_naive_bayes(ads: pl.DataFrame) -> Weights:
    from sklearn.naive_bayes import MultinomialNB

    found = with_pairs(tokens(ads["text"]))
    vocabulary = Vocabulary.of(found)
    counts, classes = vocabulary.counts(found, ads.height), calibration.class_numbers(ads["label"])

    def fit(rows: Any, known: Any = slice(None)) -> Any:
        importance = ads["importance"].to_numpy()[rows]
        return MultinomialNB(alpha=_ALPHA).fit(counts[rows][:, known], classes[rows], importance)

    def score(seen: Any, unseen: Any) -> Any:
        known = counts[seen].getnnz(axis=0) > 0
        return _tempered(fit(seen, known).predict_joint_log_proba(counts[unseen][:, known]))

    fitted, held_out = fit(np.arange(ads.height)), calibration.held_out_scores(ads.height, score)
    return {
        "terms": packed(vocabulary.terms),
        "slopes": fitted.feature_log_prob_.T.astype(np.float32),
        "offsets": fitted.class_log_prior_,
        "held_out": held_out,
        **nested("calibration", calibration.fit_calibration(held_out, classes)),
    }


def _tempered(log_odds: Any) -> Any:
    """Naive Bayes grows ever surer with a text's length, far beyond its accuracy."""
    return -np.log1p(log_odds.max(axis=1, keepdims=True) - log_odds)


class NaiveBayes:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.vocabulary = Vocabulary(unpacked(weights["terms"]))

    def score(self, ads: pl.DataFrame, *, explain: bool = True) -> tuple[Any, pl.Series]:
        """The scores, and the terms behind the best if asked; NULL where the body has no term that speaks for it."""
        counts, slopes = self.vocabulary.counts_with_pairs(tokens(ads["text"]), ads.height), self.weights["slopes"]
        scores = _tempered(counts @ slopes + self.weights["offsets"])
        leads, best = slopes - slopes.mean(axis=1, keepdims=True), scores.argmax(axis=1)
        if not explain:
            has_term = pl.Series((counts @ (leads > 0))[np.arange(ads.height), best] > 0)
            return scores, pl.select(pl.when(has_term).then(pl.lit(""))).to_series()
        return scores, "Naive Bayes terms: " + strongest_terms(counts, leads, best, self.vocabulary.terms) + "."

    def predict(self, ads: pl.DataFrame) -> pl.DataFrame:
        return self.verdicts(*self.score(ads))

    def verdicts(self, scores: Any, reason: pl.Series) -> pl.DataFrame:
        probabilities = calibration.calibrated(scores, part("calibration", self.weights))
        return calibration.verdicts(probabilities, scores.argmax(axis=1)).with_columns(reason=reason)
