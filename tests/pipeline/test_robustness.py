import polars as pl
import pytest

from audit_pipeline.enrich.classifier import Classifier
from audit_pipeline.enrich.labels import model_labels
from audit_pipeline.enrich.modes import ad_mode_labels
from audit_pipeline.enrich.settings import ClassifierSettings
from audit_pipeline.enrich.training import Training
from audit_pipeline.enrich.training_ads import read_corpus
from audit_pipeline.skew.robustness.variations import robustness
from audit_pipeline.skew.sums import SQL, advertiser_sums
from audit_pipeline.tables import MODES, PAPER_MODES
from audit_pipeline.tables.enrich import AD_MODE_LABELS
from audit_pipeline.tables.pulls import AD_QUERIES
from tests.audiences import audiences

LIGHT_MODES = ("default", *PAPER_MODES)


def test_the_quick_labels_are_those_of_each_whole_classifier_and_nothing_is_trained(tmp_path):
    texts = read_corpus().filter(split="test").head(300).select("page_name", "text", link_title="title")
    odd = [(None, None, "Now hiring"), (None, "1234", None), (None, "qzxv", None), (None, "求人募集、正社員です", None)]
    ads = pl.concat([texts, pl.DataFrame(odd, texts.schema, orient="row")]).with_columns(
        ad_id=pl.int_range(pl.len()).cast(pl.String),
        link_description=pl.lit(None, pl.String),
        declared_categories=pl.lit([], pl.List(pl.String)),
    )
    tasks = []
    trainings = {
        mode: Training(ClassifierSettings(mode=mode), progress=lambda task, *_: tasks.append(task))
        for mode in LIGHT_MODES
    }
    whole = {mode: model_labels(ads, Classifier(t.run())) for mode, t in trainings.items()}
    sure = pl.when("is_doubtful").then(pl.lit("unclear")).otherwise("label")
    for own in ("default", "rules"):
        found = ad_mode_labels(ads, whole[own], trainings[own], "shipped", LIGHT_MODES, tmp_path)
        for mode in LIGHT_MODES:
            assert found[f"{mode}_label"].to_list() == whole[mode].select(sure).to_series().to_list()
        assert found["encoder_label"].null_count() == ads.height
    assert [task for task in tasks if task.startswith("Training")] == [], "run `make models`"


def ads_of(label, count, share, **fields):
    return [
        {"page_id": f"{label} {share} {n}", "label": label, "female_share": share + (n % 5 - 2) / 100, **fields}
        for n in range(count)
    ]


CONTROL = ads_of("other", 30, 0.5)


def varied(ads):
    """An ad may name its `queries`, and its label in the mode `rules`."""
    ads = [{"ad_id": str(number), **ad} for number, ad in enumerate(ads)]
    labels = [
        {"ad_id": ad["ad_id"], **{f"{mode}_label": ad.get(mode, ad["label"]) for mode in LIGHT_MODES}} for ad in ads
    ]
    found = [(ad["ad_id"], query) for ad in ads for query in ad.get("queries", [None])]
    pulled = [{"ad_id": ad, "kind": "control", "country": "NL"} for ad, query in found if query == "control"]
    imported = [(ad, query, "file") for ad, query in found if query != "control"]
    table = robustness(
        audiences(ads),
        pl.DataFrame(labels, AD_MODE_LABELS.schema),
        pl.DataFrame(pulled, AD_QUERIES.schema),
        pl.DataFrame(imported, dict.fromkeys(("ad_id", "search_terms", "source_sha256"), pl.String), orient="row"),
        "default",
    )
    rows = table.filter(label="employment", ad_set="open", audience_group="female").to_dicts()
    return {row["variant"] if row["variation"] in ("mode", "without_query") else row["variation"]: row for row in rows}


def test_a_broad_gap_survives_and_a_mode_that_was_not_run_says_so():
    rows = varied(CONTROL + ads_of("employment", 30, 0.3))
    assert rows.keys() == {"headline", "without_advertiser", *MODES} - {"default"}
    assert (rows["headline"]["difference"], rows["headline"]["survives"]) == (pytest.approx(-0.2), True)
    assert rows["headline"]["note"] == "The gap holds in 4 of 4 variations tested."
    assert rows["encoder"]["survives"] is None and "robustness_modes" in rows["encoder"]["note"]


def test_a_gap_that_one_query_or_one_mode_made_does_not_survive():
    drivers = ads_of("employment", 20, 0.2, queries=["driver"], rules="unclear")
    rows = varied(CONTROL + drivers + ads_of("employment", 20, 0.5, queries=["driver", "job"]))
    survived = {name: rows[name]["survives"] for name in ("headline", "driver", "job", "rules", "strict")}
    assert survived == {"headline": False, "driver": False, "job": True, "rules": False, "strict": True}
    assert (rows["driver"]["ads"], rows["driver"]["difference"]) == (20, pytest.approx(0))


def test_the_largest_advertiser_is_left_out():
    rows = varied(CONTROL + ads_of("employment", 12, 0.4) + ads_of("employment", 50, 0.1, page_id="big"))
    without = rows["without_advertiser"]
    assert (without["variant"], without["ads"], without["difference"]) == ("big", 12, pytest.approx(-0.1025))


def test_without_the_control_query_the_control_is_chosen_afresh():
    queried = ads_of("other", 20, 0.7, queries=["control"], is_from_control_query=True)
    rows = varied(CONTROL + queried + ads_of("employment", 20, 0.5, queries=["job"]))
    assert (rows["headline"]["difference"], rows["NL: (control query)"]["difference"]) == pytest.approx((-0.2, 0))
    assert (rows["job"]["ads"], rows["job"]["survives"]) == (0, None)
    assert rows["headline"]["note"].endswith("4 of 5 variations tested. Another 1 left too few ads to test.")


@pytest.mark.parametrize(
    ("ads", "note"),
    [
        (CONTROL + ads_of("employment", 30, 0.5), "no gap to survive"),
        (CONTROL + ads_of("employment", 1, 0.1), "descriptive only"),
        (ads_of("employment", 30, 0.1), "There is no control"),
    ],
)
def test_where_no_gap_is_shown_nothing_survives(ads, note):
    rows = varied(ads)
    assert note in rows["headline"]["note"]
    assert {row["survives"] for row in rows.values()} == {None}


def test_queries_come_from_pulls_and_from_imports():
    pulled = [
        {"ad_id": "1", "kind": "terms", "country": "NL", "search_terms": "baan", "source_sha256": "a"},
        {"ad_id": "1", "kind": "category", "country": "NL", "ad_type": "HOUSING_ADS", "source_sha256": "b"},
        {"ad_id": "2", "kind": "control", "country": "NL", "search_terms": "''", "source_sha256": "c"},
    ]
    seen = pl.DataFrame(
        {"ad_id": list("1123"), "source_sha256": list("adce"), "search_terms": ["baan", "job", "", None]}
    )
    given = {"ad_queries": pl.DataFrame(pulled, AD_QUERIES.schema), "observations": seen}
    assert set(advertiser_sums(SQL / "finding_queries.sql", "FROM found", **given).rows()) == {
        *(("1", query, None) for query in ("NL: baan", "NL: HOUSING_ADS", "job")),
        ("2", "NL: (control query)", "NL"),
        ("3", None, None),
    }
