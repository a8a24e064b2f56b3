"""The compared ads as they would be without the labels and job titles that may have been sought for their audience."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import polars as pl

from audit_pipeline.enrich.details import ad_jobs
from audit_pipeline.enrich.occupations.table import CORRECTION_COLUMNS
from audit_pipeline.skew.findings.evidence import Evidence
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.storage.sql import Source
from audit_pipeline.tables.enrich import CORRECTIONS, WORDS

T = TypeVar("T")

_ANY_SELECTED = """
SELECT 1 FROM ad_labels LEFT JOIN ad_jobs USING (ad_id)
WHERE platform_of(ad_id) = getvariable('platform') AND ad_id IN (SELECT ad_id FROM ad_audiences)
      AND (occupation_source = 'correction' OR if(is_doubtful, unselected_label <> 'unclear',
                                                  (label, subclasses) <> (unselected_label, unselected_subclasses)))
LIMIT 1
"""
_JOBS_TO_READ = f"""
SELECT ad_id, unselected_label AS label, unselected_subclasses AS subclasses, language, ad_labels.text_sha256,
       {", ".join(WORDS)}
FROM ad_labels JOIN ads USING (ad_id)
WHERE ads.platform = getvariable('platform') AND unselected_label = 'employment'
      AND ad_id NOT IN (SELECT ad_id FROM ad_jobs WHERE occupation_source IS DISTINCT FROM 'correction')
"""
_JOBS_READ = """
SELECT ad_jobs.* FROM ad_jobs JOIN ad_labels USING (ad_id)
WHERE unselected_label = 'employment' AND occupation_source IS DISTINCT FROM 'correction'
"""
_AUDIENCES = Path(__file__).with_name("kinds") / "unselected_audiences.sql"


def without_selected_labels(evidence: Evidence, measure: Callable[[Source, Source], T]) -> T | None:
    """A measure of `ad_audiences` and `ad_jobs` as `unselected_label` makes them. None if they are the study's own."""
    if evidence.sql(_ANY_SELECTED).is_empty():
        return None
    tables, unread = evidence.tables, evidence.sql(_JOBS_TO_READ)
    no_titles = CORRECTIONS.schema.to_frame().select(CORRECTION_COLUMNS)
    jobs = pl.concat([evidence.sql(_JOBS_READ), ad_jobs(unread, unread, no_titles)], how="vertical_relaxed")
    with TemporaryDirectory(dir=tables.scratch) as folder:
        target = Path(folder) / "audiences.parquet"
        given = {name: tables.files(name) for name in ("ad_audiences", "ad_labels", "ad_topics")}
        scripts = SQL / "added_subclasses.sql", _AUDIENCES
        advertiser_sums(*scripts, platform=evidence.platform, target=str(target), jobs=jobs, **given)
        return measure([target], jobs)
