"""A baseline: what a researcher might do in a notebook, with no checks, provenance, intervals or report.

usage: pandas_notebook.py PAGES_DIR OUT_DIR
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

CORPUS = Path(__file__).parents[1] / "audit_pipeline" / "enrich" / "corpus"
COUNTS = "age_country_gender_reach_breakdown"
CHILDREN = {"shares": ["demographic_distribution"], "regions": ["delivery_by_region"]}
CHILDREN["counts"] = [COUNTS, "age_gender_breakdowns"]


def flatten(pages: Path) -> dict[str, pd.DataFrame]:
    ads = {}
    for page in sorted(pages.glob("*.json")):
        ads.update((ad["id"], ad) for ad in json.loads(page.read_text(encoding="utf-8"))["data"])
    tables = {
        name: pd.json_normalize([ad for ad in ads.values() if ad.get(path[0])], record_path=path, meta="id")
        for name, path in CHILDREN.items()
    }
    nested = [path[0] for path in CHILDREN.values()]
    return tables | {"ads": pd.DataFrame(ads.values()).drop(columns=nested, errors="ignore").set_index("id")}


def labels(ads: pd.DataFrame) -> pd.Series:
    corpus = pd.concat(pd.read_json(path, lines=True) for path in sorted(CORPUS.glob("*.jsonl")))
    words = CountVectorizer(ngram_range=(1, 2))
    model = MultinomialNB().fit(words.fit_transform(corpus["text"].fillna("")), corpus["label"])
    return pd.Series(model.predict(words.transform(ads["ad_creative_bodies"].str[0].fillna(""))), ads.index)


def female_shares(shares: pd.DataFrame, counts: pd.DataFrame) -> pd.Series:
    people = counts.reindex(columns=["id", "female", "male", "unknown"]).groupby("id").sum()
    cells = shares.reindex(columns=["id", "gender", "percentage"]).astype({"percentage": float})
    stated = cells["percentage"].where(cells["gender"] == "female", 0).groupby(cells["id"]).sum()
    return (people["female"] / people.sum(axis=1)).combine_first(stated)


def main(pages: Path, out: Path) -> None:
    began = time.perf_counter()
    out.mkdir(parents=True, exist_ok=True)
    tables = flatten(pages)
    for name, table in tables.items():
        table.to_parquet(out / f"{name}.parquet")
    print(f"snapshots {time.perf_counter() - began:.2f} s")
    women = female_shares(tables["shares"], tables["counts"])
    women.groupby(labels(tables["ads"])).mean().to_csv(out / "female_share.csv")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
