"""Scores a study's model on labelled ads, by the gender that each ad was shown to most.

usage: score_by_gender.py LABELLED.jsonl STUDY

The lines are those of score_classifier.py. Each is matched to the study's ads by page name and the start of its text,
and takes their mean audience. A line with no match is left out.
"""

import sys

import polars as pl

from audit_pipeline.publish.query import open_database
from audit_pipeline.skew.robustness.label_errors import label_errors
from audit_pipeline.skew.robustness.samples import Sample
from audit_pipeline.storage.study import Study

_START = pl.col("text").str.replace_all(r"\P{L}", "").str.slice(0, 80)


def main(path: str, folder: str) -> None:
    with open_database(Study.at(folder)) as database:
        shown = database.sql("FROM ads JOIN ad_skew USING (ad_id) JOIN ad_labels USING (ad_id) ORDER BY ad_id").pl()
    leaning = (pl.col("female_share") - pl.col("male_share")).mean()
    texts = shown.group_by("page_name", start=_START).agg(
        pl.col("ad_id", "page_id", "model_label", "model_confidence", "language").first(),
        top_gender=pl.when(leaning > 0).then(pl.lit("female")).when(leaning < 0).then(pl.lit("male")),
    )
    labelled = pl.read_ndjson(path, infer_schema_length=None).select("page_name", start=_START, actual="label")
    matched = labelled.join(texts, on=["page_name", "start"]).unique("ad_id", keep="first")
    sample = Sample("labelled", matched.select("ad_id", "actual", weight=1.0), {"all": 1.0})
    print(f"{matched.height:,} of {labelled.height:,} labelled ads have an audience in the study")
    rows = label_errors([sample], texts).filter(slice="majority_gender").sort("label", "slice_value")
    columns = pl.exclude("sample_id", "slice", "note")
    print(rows.select(columns).write_csv(float_precision=3))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
