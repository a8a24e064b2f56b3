"""Scores occupation coding on real job titles and ads, against the model-labelled occupation_labels.csv.

That file holds a hash of each text, and its named occupation or sub-major group. The label is empty where the text
offers jobs of several groups, or does not tell. The texts themselves are looked up in the paths given.

usage: score_occupations.py PATH...   (job-titles.csv, labelled ads as .jsonl, and study folders)
"""

import hashlib
import sys
from dataclasses import asdict
from pathlib import Path

import polars as pl
from scipy.stats import binomtest

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.details import FAMILY_CODES
from audit_pipeline.enrich.language import CORPUS_LANGUAGES, identify_languages, own_words
from audit_pipeline.enrich.occupations.catalogue import OCCUPATIONS
from audit_pipeline.enrich.occupations.coder import code_ad
from audit_pipeline.enrich.training import Training

LABELS = Path(__file__).with_name("occupation_labels.csv")


def texts_in(path: Path) -> pl.DataFrame:
    if path.suffix == ".csv":
        return pl.read_csv(path, encoding="utf8-lossy").select(title="jobtitle")
    if path.suffix == ".jsonl":
        return pl.read_ndjson(path, infer_schema_length=None).select("title", "text")
    ads, audiences = (pl.read_parquet(path / "derived/tables" / name / "*.parquet") for name in ("ads", "ad_audiences"))
    ads = ads.join(audiences.filter("is_main_country"), on="ad_id", how="left")
    return ads.select("text", "female_share", title="link_title")


def share(hits: pl.Series) -> str:
    if hits.is_empty():
        return "none"
    count = int(hits.sum())
    low, high = binomtest(count, hits.len()).proportion_ci(method="wilson")
    return f"{count}/{hits.len()} = {count / hits.len():.2f} ({low:.2f} to {high:.2f})"


def report(name: str, rows: pl.DataFrame) -> None:
    coded, named = rows.drop_nulls("isco_sub_major"), rows.drop_nulls("occupation")
    codable, nameable = rows.drop_nulls("group"), rows.filter(pl.col("model_label").is_in(list(OCCUPATIONS)))
    left = rows.filter(pl.col("isco_sub_major").is_null(), pl.col("family_group").str.len_chars() == 2)
    print(f"{name}\n  given a group     {share(rows['isco_sub_major'].is_not_null())}")
    print(f"  group, precision  {share(coded['isco_sub_major'].eq_missing(coded['group']))}")
    print(f"  group, recall     {share(codable['isco_sub_major'].eq_missing(codable['group']))}")
    print(f"  named, precision  {share(named['occupation'].eq_missing(named['model_label']))}")
    print(f"  named, recall     {share(nameable['occupation'].eq_missing(nameable['model_label']))}")
    print(f"  the job family's group, where none was given  {share(left['family_group'].eq_missing(left['group']))}")


def main(paths: list[str]) -> None:
    texts = pl.concat([texts_in(Path(path)) for path in paths], how="diagonal_relaxed")
    keys = [
        hashlib.sha256(f"{title or ''}\n{text or ''}".encode()).hexdigest()[:12]
        for title, text in texts.select("title", "text").iter_rows()
    ]
    texts = texts.group_by(pl.Series("key", keys)).agg(pl.first("title", "text"), pl.mean("female_share"))
    labels = pl.read_csv(LABELS, infer_schema=False)
    rows = labels.join(texts, on="key").with_columns(page_name=pl.lit(None, pl.String))
    print(f"Found {rows.height} of the {labels.height} labelled texts.")
    rows = rows.with_columns(identify_languages(own_words(rows), CORPUS_LANGUAGES)["language"])
    families = Classifier(Training().run()).subclasses.predict(rows, pl.repeat("employment", rows.height, eager=True))
    nearest = {family: codes["isco_code"] for family, codes in FAMILY_CODES.items()}
    rows = rows.with_columns(
        pl.DataFrame(asdict(code_ad(*row)) for row in rows.select("text", "title", "language").iter_rows()),
        group=pl.col("model_label").replace({name: each.sub_major for name, each in OCCUPATIONS.items()}),
        family_group=families.list.first().replace(nearest),
    )
    for (kind, half), part in rows.sort("kind", "half").group_by("kind", "half", maintain_order=True):
        report(f"{kind}, {half}", part)
    held_out = rows.filter(kind="ads", half="held_out")
    report("ads, held_out, most of the audience women", held_out.filter(pl.col("female_share") > 0.5))
    report("ads, held_out, the others with an audience", held_out.filter(pl.col("female_share") <= 0.5))


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
