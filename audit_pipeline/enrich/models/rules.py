"""The `rules` and `strict` modes, of Kingsley et al. 2020, on the body alone."""

from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models import calibration
from audit_pipeline.enrich.models.naive_bayes import NaiveBayes
from audit_pipeline.enrich.models.terms import Vocabulary, folded, names_by_row, strongest_terms, tokens, with_pairs
from audit_pipeline.enrich.models.weights import Weights, nested, packed, part, unpacked
from audit_pipeline.enrich.models.word_lists import Lists, Matcher, quoted_matches
from audit_pipeline.tables.common import CLASSES, UNCLEAR

LEAST_ADS = 6
LEAST_PURITY = 0.9
"""A term joins a class's vector if that many of its ads have it, and they are that part of all that do."""

POINTS_TO_MATCH = 3
"""A learned term is worth one point. An entry of the class's word list is worth all three."""

SETTINGS = {"revision": 1, "vector": (LEAST_ADS, LEAST_PURITY, POINTS_TO_MATCH), "priors": calibration.PRIORS}

_RULED = CLASSES[:-1]


def train_rules(ads: pl.DataFrame, lists: Lists) -> Weights:
    plain, classes = folded(ads["text"]), calibration.class_numbers(ads["label"])
    found = with_pairs(tokens(plain)).unique()
    vocabulary, matcher = Vocabulary.of(found, LEAST_ADS), Matcher.of({name: lists[name] for name in _RULED})
    present, listed = vocabulary.counts(found, ads.height), matcher.counts(matcher.matches(plain), ads.height)
    membership = np.eye(len(CLASSES))[classes] * ads["importance"].to_numpy()[:, None]

    def vectors(rows: Any) -> Any:
        ads_with_term = present[rows].T @ membership[rows]
        is_telling = (ads_with_term >= LEAST_ADS) & (
            ads_with_term >= LEAST_PURITY * ads_with_term.sum(axis=1, keepdims=True)
        )
        return is_telling[:, : len(_RULED)]

    held_out = calibration.held_out_scores(
        ads.height, lambda seen, unseen: _scores(present[unseen], vectors(seen), listed[unseen])
    )
    return {
        "terms": packed(vocabulary.terms),
        "vectors": vectors(slice(None)),
        "held_out": held_out,
        **nested("matcher", matcher.weights()),
        **nested("calibration", calibration.fit_calibration(held_out, classes)),
    }


def _scores(present: Any, vectors: Any, listed: Any) -> Any:
    """Points per class, on a log scale. `other` has just too few to match, so it wins when no rule does."""
    points = present @ vectors.astype(np.float32) + POINTS_TO_MATCH * listed
    return np.log1p(np.column_stack([points, np.full(len(points), POINTS_TO_MATCH - 0.5)]))


class TermClassifier:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        is_telling = weights["vectors"].any(axis=1)
        self.vocabulary = Vocabulary(unpacked(weights["terms"]).filter(is_telling))
        self.vectors = weights["vectors"][is_telling]
        self.matcher = Matcher.load(part("matcher", weights))

    def score(self, ads: pl.DataFrame, *, explain: bool = True) -> tuple[Any, pl.DataFrame]:
        """The scores; and each ad's `rule_labels` and `reason`, which names terms if asked."""
        plain, vectors = folded(ads["text"]), self.vectors
        present = self.vocabulary.counts_with_pairs(tokens(plain), ads.height).sign()
        matches = self.matcher.matches(plain)
        scores = _scores(present, vectors, self.matcher.counts(matches, ads.height))
        matched = scores[:, :-1] > scores[:, -1:]
        reasons: list[pl.Expr] = [pl.lit(None, pl.String)]
        for number, name in enumerate(_RULED if explain else ()):
            learned = strongest_terms(present, vectors, np.full(ads.height, number), self.vocabulary.terms)
            terms = pl.concat_str(
                quoted_matches(matches.filter(list=number), ads.height), learned, separator=", ", ignore_nulls=True
            )
            reasons.append(pl.when(pl.Series(matched[:, number])).then(f"Rule for {name}: " + terms + "."))
        labels = names_by_row(matched, _RULED)
        reason = pl.concat_str(reasons, separator=" ", ignore_nulls=True).replace("", "No rule matched.")
        return scores, labels.to_frame("rule_labels").with_columns(reason=pl.when(plain != "").then(reason))

    def predict(self, ads: pl.DataFrame) -> pl.DataFrame:
        return self.verdicts(*self.score(ads))

    def verdicts(self, scores: Any, grounds: pl.DataFrame) -> pl.DataFrame:
        probabilities = calibration.calibrated(scores, part("calibration", self.weights))
        return calibration.verdicts(probabilities, scores.argmax(axis=1)).hstack(grounds)


def train_strict(ads: pl.DataFrame, naive_bayes: Weights, rules: Weights) -> Weights:
    held_out = np.column_stack([naive_bayes["held_out"], rules["held_out"]])
    return calibration.fit_calibration(held_out, calibration.class_numbers(ads["label"]))


class Strict:
    """Naive Bayes' label, if a rule gives it too; `other`, if that is its label and no rule matches."""

    def __init__(self, whole: Weights) -> None:
        self.naive_bayes, self.rules = NaiveBayes(part("naive_bayes", whole)), TermClassifier(part("rules", whole))
        self.weights = part("strict", whole)

    def predict(self, ads: pl.DataFrame) -> pl.DataFrame:
        return self.verdicts(*self.naive_bayes.score(ads), *self.rules.score(ads))

    def verdicts(
        self, bayes_scores: Any, bayes_reason: pl.Series, rule_scores: Any, grounds: pl.DataFrame
    ) -> pl.DataFrame:
        probabilities = calibration.calibrated(np.column_stack([bayes_scores, rule_scores]), self.weights)
        labels = pl.col("rule_labels").list
        agree = labels.contains(pl.col("label")) | ((pl.col("label") == CLASSES[-1]) & (labels.len() == 0))
        return (
            calibration.verdicts(probabilities, bayes_scores.argmax(axis=1))
            .hstack(grounds)
            .with_columns(
                label=pl.when(agree).then("label").otherwise(pl.lit(UNCLEAR)),
                is_doubtful=pl.col("is_doubtful") | ~agree,
                reason=pl.concat_str(bayes_reason, "reason", separator=" "),
            )
        )
