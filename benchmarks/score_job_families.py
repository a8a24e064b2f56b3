"""Scores job families on job titles with the category that each poster chose.

usage: score_job_families.py TITLES.csv   (columns: category, jobtitle)
"""

import sys

import polars as pl
from scipy.stats import binomtest

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.training import Training
from audit_pipeline.tables.common import JOB_FAMILIES

# Craigslist's categories are not occupations, so some span several major groups.
ACCEPTED = {
    "accounting": "13 43",
    "administrative": "43",
    "customerservice": "41 43",
    "education": "25",
    "foodbeverage": "35",
    "labor": "37 45 47 49 51 53",
}


def share(count: int, whole: int) -> str:
    low, high = binomtest(count, whole).proportion_ci(method="wilson")
    return f"{count / whole:.2f} ({low:.2f} to {high:.2f})"


def main(path: str) -> None:
    titles = pl.read_csv(path, encoding="utf8-lossy").unique().drop_nulls()
    ads = titles.select(page_name=pl.lit(None, pl.String), title="jobtitle", text=pl.lit(None, pl.String))
    families = Classifier(Training().run()).subclasses.predict(ads, pl.repeat("employment", ads.height, eager=True))
    accepted = [f"{name} {JOB_FAMILIES[code]}" for name, codes in ACCEPTED.items() for code in codes.split()]
    titles = titles.with_columns(is_right=(titles["category"] + " " + families.list.first()).is_in(accepted))
    for name, rows in {"all": titles, **{name: titles.filter(category=name) for name in ACCEPTED}}.items():
        given, right = rows["is_right"].count(), int(rows["is_right"].sum())
        print(
            f"{name}: {rows.height} distinct titles, family given {share(given, rows.height)}, "
            f"agreeing {share(right, given)}"
        )


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__)
