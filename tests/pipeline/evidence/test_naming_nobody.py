"""The platform's dossier and the aggregates hold no page and no search, nor the aggregates a topic, in any spelling."""

import io
import json
import zipfile

import polars as pl
import pytest

from audit_pipeline.publish.dossier import platform_dossier
from audit_pipeline.storage.manifest import read_manifest
from tests.pipeline.evidence.support import edit_database, forge_ledger
from tests.support import adaudit, copy_of, query

# The demo's own terms are everyday words, so they are marked. It has no imported search, and no failed pull.
MARKED = """
UPDATE robustness SET variant = variant || ' zebra' WHERE variation = 'without_query'
    AND variant IN (SELECT country || ': ' || search_terms FROM api_slices WHERE kind = 'terms');
UPDATE api_slices SET search_terms = search_terms || ' zebra' WHERE kind = 'terms';
INSERT INTO robustness SELECT * REPLACE ('without_query' AS variation, 'imported zebra' AS variant)
    FROM robustness WHERE variation = 'headline';
UPDATE api_slices SET status = 'incomplete', reason = 'The API gave error 100 for zebra' WHERE kind = 'control';
UPDATE subclass_skew SET subclass = 'zebra' WHERE subclass = 'rent';
UPDATE subclass_years SET subclass = 'zebra' WHERE subclass = 'rent';
"""
PRIVATE = """
SELECT page_id FROM ads UNION SELECT page_name FROM ads UNION SELECT query_id[-8:] FROM api_slices UNION SELECT 'zebra'
"""


@pytest.fixture(scope="module")
def shared(demo, tmp_path_factory):
    """The study, and the text of each file that would be shared."""
    study = copy_of(demo, (folder := tmp_path_factory.mktemp("shared")) / "study")
    edit_database(study, MARKED)
    forge_ledger(study)
    study.ledger.chmod(0o444)  # So that it is packed as it is.
    adaudit(study, "bundle", "--aggregates-only", "--out", folder / "public.zip")
    texts = {"dossier": platform_dossier(study)}
    with zipfile.ZipFile(folder / "public.zip") as archive:
        for name in archive.namelist():
            data = archive.read(name)
            text = pl.read_parquet(data).write_json() if name.endswith(".parquet") else data.decode("utf-8-sig")
            texts[name.rpartition("/")[2]] = text
    return study, texts


def test_nothing_shared_holds_a_page_or_a_search(shared):
    study, texts = shared
    private = [word for (word,) in query(study, PRIVATE) if word]
    assert len(private) > 100
    assert "comparisons.parquet" in texts
    found = pl.Series(list(texts.values())).str.extract_many([*private, "page_id"])
    assert {name: words[0] for name, words in zip(texts, found.to_list(), strict=True) if words} == {}


def test_every_repeat_and_class_figure_stays_and_a_search_has_one_number(shared, demo):
    study, texts = shared
    repeats, comparisons = (pl.read_csv(io.StringIO(texts[f"{name}.csv"])) for name in ("robustness", "comparisons"))
    assert query(study, "select count(*) from robustness") == [(repeats.height,)]
    assert query(study, "select count(*) from comparisons where page_id is null") == [(comparisons.height,)]
    ((searches,),) = query(study, "select count(distinct variant) from robustness where variant like '%zebra'")
    names = set(repeats.filter(pl.col("variant").str.contains("withheld"))["variant"])
    assert len(names) == searches > 1
    assert all(name in texts["dossier"] for name in names)
    hashes = json.loads(texts["provenance.json"])["tables"]
    assert ("robustness" in hashes, hashes["trends"]) == (False, read_manifest(demo).published["trends"].data_version)


def test_a_topic_has_one_number_and_its_tables_no_hash(shared):
    _, texts = shared
    assert all(",withheld topic 1," in texts[f"{name}.csv"] for name in ("subclass_skew", "subclass_years"))
    hashes = json.loads(texts["provenance.json"])["tables"]
    assert ("subclass_skew" in hashes, "subclass_top_groups" in hashes) == (False, True)
