"""Texts a second for each mode, on texts made distinct, beside scikit-learn's usual Naive Bayes pipeline.

usage: classifier_speed.py ADS.jsonl COUNT [MODE...]
"""

import sys
import time
from pathlib import Path

import polars as pl
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.loose_ads import read_loose_ads
from audit_pipeline.enrich.predictions import classify_once
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus


def main(path: str, count: str, *modes: str) -> None:
    ads = read_loose_ads(Path(path).read_bytes(), path)[1].sample(int(count), with_replacement=True, seed=0)
    ads = ads.with_columns(pl.format("{} x{}", pl.col("text").fill_null(""), pl.int_range(pl.len())).alias("text"))
    baseline = make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB())
    baseline.fit(read_corpus()["text"], read_corpus()["label"].to_list())
    began = time.perf_counter()
    baseline.predict(ads["text"])
    print(f"baseline: {ads.height / (time.perf_counter() - began):,.0f} texts a second")
    for mode in modes or ("default",):
        classifier = Classifier(Training(ClassifierSettings(mode=mode)).run())
        classifier.classify(read_corpus().head(20))  # Loads what is loaded on first use.
        began = time.perf_counter()
        labels = classify_once(ads, classifier)
        rate = ads.height / (time.perf_counter() - began)
        encoded = labels["encoded_on"].is_not_null().mean()
        print(f"{mode}: {rate:,.0f} texts a second, {encoded!s:.4} of them encoded")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else sys.exit(__doc__)
