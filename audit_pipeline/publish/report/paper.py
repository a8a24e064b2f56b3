"""The measures of Kingsley et al. 2020 for a study, and what they published."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.publish.report.charts import gender_age_chart
from audit_pipeline.publish.report.distributions import LEAST_ADS_CHARTED
from audit_pipeline.publish.report.names import LATEST_NAME
from audit_pipeline.skew.groups import BY_CLASS, BY_SUBCLASS
from audit_pipeline.tables.age_bands import in_order
from audit_pipeline.tables.common import AUDITED_CLASSES, LABELS, UNCLEAR

PUBLISHED = {
    "housing": {"ads": 1_820, "advertisers": 518, "distinct_texts": 210, "most_to_women": 0.735},
    "employment": {"ads": 13_250, "advertisers": 2_926, "distinct_texts": 2_181, "most_to_women": 0.648},
    "credit": {"ads": 6_385, "advertisers": 274, "distinct_texts": 146, "most_to_women": 0.421},
}
"""Their US ads, collected from October 2019 to May 2020."""

_ONE_GENDER_LISTED = 15
_ONE_GENDER = f"""
SELECT page_id, {LATEST_NAME} AS page_name, label, gender, count(*) AS ads, count(reviewer) AS reviewed_ads,
       count(*) FILTER (target_gender = gender) AS targeted, count(target_gender) AS disclosed, max(reach) AS reach,
       max(impressions_lower) AS impressions, max(impressions_upper) AS most_impressions,
       list_sort(list_distinct(list(funder))) AS funders, list_sort(list_distinct(list(site))) AS sites
FROM single_gender_ads JOIN (SELECT ad_id, started_at FROM ads) USING (ad_id)
WHERE is_exact AND NOT is_doubtful AND label IN {AUDITED_CLASSES}
-- Without an id, only the name tells one page from another.
GROUP BY page_id, if(page_id IS NULL, page_name, NULL), label, gender
ORDER BY max(coalesce(reach, impressions_lower)) DESC NULLS LAST, page_id, 2, label, gender LIMIT {_ONE_GENDER_LISTED}
"""


@dataclass(frozen=True)
class Paper:
    classes: dict[str, Cells]
    subclasses: list[Cells]
    cells: dict[tuple[str, str, str], Cells]
    tops: dict[tuple[str, str, str], Cells]
    years: dict[tuple[str, int | None], Cells]
    one_gender: list[dict[str, Any]]
    measured: list[str]
    figures: dict[str, str]
    """A chart for each measured class that has enough ads for one."""

    @property
    def start_years(self) -> list[int | None]:
        return sorted({year for _, year in self.years}, key=lambda year: (year is None, year))

    def ages(self, label: str) -> list[str]:
        return in_order(age for of, _, age in self.cells if of == label)


def read_paper(database: duckdb.DuckDBPyConnection) -> Paper:
    classes = sorted(read_cells(database, BY_CLASS.skew), key=lambda row: LABELS.index(row["label"]))
    cells = read_cells(database, BY_CLASS.demographics)
    sizes = {row["label"]: row["ads_with_demographics"] for row in classes if row["ads_with_demographics"]}
    measured = [label for label in sizes if label != UNCLEAR] or list(sizes)
    charted = [label for label in measured if sizes[label] >= LEAST_ADS_CHARTED]
    largest = max((cell["share"] for cell in cells if cell["label"] in charted), default=1)
    figures = {
        label: gender_age_chart([cell for cell in cells if cell["label"] == label], largest) for label in charted
    }
    return Paper(
        {row["label"]: row for row in classes},
        sorted(read_cells(database, BY_SUBCLASS.skew), key=lambda row: (LABELS.index(row["label"]), -row["ads"])),
        {(cell["label"], cell["gender"], cell["age"]): cell for cell in cells},
        {(row["label"], row["dimension"], row["top_group"]): row for row in read_cells(database, BY_CLASS.top_groups)},
        {(row["label"], row["start_year"]): row for row in read_cells(database, BY_CLASS.years)},
        fetch_dicts(database, _ONE_GENDER),
        measured,
        figures,
    )
