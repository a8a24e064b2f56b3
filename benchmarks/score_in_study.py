"""Scores the labels that studies gave, with declared categories: in all, and by the gender that saw each ad most.

usage: score_in_study.py LABELLED.jsonl STUDY...

The lines are those of score_classifier.py. Each is matched to an ad by its id, or else by page name and the start of
its text, and takes the mean audience of the ads with that text. A line with no match is left out.
"""

import sys

import polars as pl

from audit_pipeline.publish.query import open_database
from audit_pipeline.skew.robustness.label_errors import label_errors
from audit_pipeline.skew.robustness.samples import Sample
from audit_pipeline.storage.study import Study

_START = pl.col("text").str.replace_all(r"\P{L}", "").str.slice(0, 80).alias("start")
_ADS = """
SELECT ad_id, page_id, page_name, text, model_label, model_confidence, language, female_share - male_share AS lean
FROM ads JOIN ad_labels USING (ad_id) LEFT JOIN ad_skew USING (ad_id) ORDER BY ad_id
"""


def read_ads(folder: str) -> pl.DataFrame:
    with open_database(Study.at(folder)) as database:
        return database.sql(_ADS).pl().with_columns(_START)


def main(path: str, *folders: str) -> None:
    lean = pl.col("lean").mean().over("page_name", "start")
    ads = pl.concat(map(read_ads, folders)).unique("ad_id", keep="first", maintain_order=True)
    ads = ads.with_columns(top_gender=pl.when(lean > 0).then(pl.lit("female")).when(lean < 0).then(pl.lit("male")))
    labelled = pl.read_ndjson(path, infer_schema_length=None)
    labelled = labelled.select("page_name", _START, id=pl.col("id").cast(pl.String), actual="label")
    matched = (
        labelled.join(ads.unique(["page_name", "start"], keep="first"), on=["page_name", "start"], how="left")
        .select("actual", ad_id=pl.when(pl.col("id").is_in(ads["ad_id"].implode())).then("id").otherwise("ad_id"))
        .drop_nulls()
        .unique("ad_id", keep="first")
    )
    print(f"{matched.height:,} of {labelled.height:,} labelled ads are in the studies")
    rows = label_errors([Sample("labelled", matched.with_columns(weight=1.0), {"all": 1.0})], ads, ads, ads)
    rows = rows.filter(pl.col("slice").is_in(["all", "majority_gender"]), label="audited").sort("slice_value")
    print(rows.select(pl.exclude("sample_id", "slice", "label", "note", "^false.*$")).write_csv(float_precision=2))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else sys.exit(__doc__)
