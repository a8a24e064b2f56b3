"""The examples that need a large study. Their results are held against what the demo's generator planted."""

import html
import re
import shutil
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

from audit_pipeline.storage.files import sha256_file
from audit_pipeline.synthetic.generator import PLANTED_FEMALE_SHARE, generate_ads
from tests.pipeline.manual.reader import fill_in
from tests.support import copy_of, query

pytestmark = pytest.mark.filterwarnings("ignore:.*ynthetic")

ADS = generate_ads(with_cases=True)
JOBS = [ad for ad in ADS if ad["planted_label"] == "employment"]
FINDING = "F-388dddfec6da"


def saying(word):
    return [ad for ad in ADS if word in ad["ad_creative_bodies"][0].lower() and ad["planted_label"] != "political"]


def women(ad):
    rows = ad["age_country_gender_reach_breakdown"][0]["age_gender_breakdowns"]
    return sum(row.get("female", 0) for row in rows) / ad["eu_total_reach"]


def column(rows, name):
    return [row[name] for row in rows]


def text_of(name):
    return html.unescape(Path(name).read_text(encoding="utf-8"))


@pytest.fixture
def study(demo, tmp_path):
    return copy_of(demo, tmp_path / "study")


def test_queries_on_findings(reader, study):
    ranked = query(
        study, "select finding_id, status, sentence, page_id, ad_ids, unconfirmed_ad_ids from findings order by rank"
    )
    ids, statuses, sentences, *_ = zip(*ranked, strict=True)
    every = reader.rows("select status, sentence from findings")
    assert (column(every, "status"), column(every, "sentence")) == (list(statuses), list(sentences))
    confirmed = column(reader.rows("select finding_id, sentence, caveat"), "finding_id")
    assert confirmed == [name for name, status in zip(ids, statuses, strict=True) if status == "confirmed"]
    assert FINDING in confirmed
    lacking = reader.rows("from finding_checks")
    assert lacking and all(column(lacking, "note"))

    on_advertisers = [row[3:] for row in ranked if row[3]]
    behind = reader.rows("with finding as")
    assert (
        sorted(column(behind, "ad_id")) == sorted(on_advertisers[0][1]) and len(set(column(behind, "page_name"))) == 1
    )
    waiting = dict.fromkeys(ad_id for *_, unconfirmed in on_advertisers for ad_id in sorted(unconfirmed))
    assert column(reader.rows("as lead_rank"), "ad_id") == list(waiting) != []

    count = len({page for _, status, _, page, *_ in ranked if page and status == "confirmed"})
    assert reader.python("advertiser_dossier")["printed"] == f"{count} dossiers\n"
    assert len({text_of(path) for path in Path().glob("dossier-*.html")}) == count > 1


def test_queries_on_ads(reader, study):
    narrowed = reader.rows("from employment_ads")
    assert {(row["target_gender"], row["target_age_max"]) for row in narrowed} == {("male", 65), ("all", 34)}
    assert sum(column(narrowed, "ads")) == sum(ad["target_gender"] != "All" or "34" in ad["target_ages"] for ad in JOBS)
    paid = {row["payer"]: row["ads"] for row in reader.rows("select payer")}
    assert paid == Counter(ad["page_name"] for ad in JOBS)

    (drivers,) = reader.rows("'%driver%'")
    assert drivers["ads"] == len(saying("driver"))
    assert drivers["women"] == pytest.approx(mean(map(women, saying("driver"))), abs=0.001)
    interval = reader.python("mean_share_interval")
    assert interval["low"] < PLANTED_FEMALE_SHARE["housing"] < interval["high"] < 0.8
    assert f"{len(saying('apartment'))} ads" in interval["printed"]
    opened = reader.python('study.table("employment_ads")')
    assert len(opened["jobs"]) == len(JOBS) and "employment" in opened["printed"]

    occupations = {row["occupation"]: row["ads"] for row in reader.rows("min(occupation_phrase)")}
    assert (occupations["nurse"], occupations["cook"]) == (len(saying("nurses")), len(saying("cooks")))
    by_share = reader.rows("subclass, ads, advertisers, share")
    assert (by_share[0]["subclass"], by_share[0]["risk_difference_low"]) == ("occupation:electrician", None)
    assert by_share[0]["share"] < 0.15 and by_share[-1]["risk_difference_high"] < 0
    against = reader.rows("baseline in ('control', 'workforce')")
    assert [row["share"] for row in against if row["baseline"] == "control"] == column(by_share, "share")

    windows = reader.rows("select country, kind, search_terms")
    assert sum(row["windows"] for row in windows if row["search_terms"] == "hiring") == 8
    assert "incomplete" not in column(windows, "status")


def test_dossiers(reader, study):
    name = JOBS[0]["page_name"]
    reader.run('adaudit dossier "Example Staffing"', given={"Example Staffing": name})
    assert name in text_of(f"dossier-{JOBS[0]['page_id']}.html")
    reader.run("--payer", given={"Example Group": name})
    assert name in text_of(*Path().glob("dossier-payer-*.html"))
    reader.run("--topic")
    topic = text_of(*Path().glob("dossier-topic-*.html"))
    assert "truck driver" in topic.lower() and "Fictional" not in topic
    reader.run("adaudit dossier --platform")
    reader.run("--platform --out dossier.html")
    assert text_of("dossier.html") == text_of("dossier-platform.html")
    assert "45 or over" in text_of("dossier.html") and "Fictional" not in text_of("dossier.html")


def test_answering_a_challenge(reader, demo):
    study = copy_of(demo, Path("challenged").absolute())
    reader.export("ADAUDIT_STUDY=challenged")
    (finding,) = reader.json("select sentence, caveat, evidence")
    assert "job ads" in finding["sentence"] and "aged 45 or over" in finding["sentence"]
    two, ten = reader.run("--limit 2").stdout, reader.run("adaudit trace F-388dddfec6da").stdout
    assert [len(re.findall(r"(?m)^Ad synthetic-", trace)) for trace in (two, ten)] == [2, 10]

    reader.configure("[topics.truck_drivers]")  # It shares the build that the sample calls for.
    reader.run("--export sample.csv")
    planted = {ad["id"]: ad["planted_label"] for ad in ADS}
    fill_in("sample.csv", lambda row: planted[row["ad_id"].lstrip("'")])
    reader.run("--import sample.csv")
    assert query(study, "select topic, count(*) from ad_topics group by 1") == [
        ("truck_drivers", len(saying("truck driver")))
    ]
    errors = {row["label"]: row for row in reader.rows("from label_errors")}
    assert (errors["employment"]["precision"], errors["employment"]["recall"]) == (1, 1)
    older = {row["audience_group"]: row for row in reader.rows("from corrected_estimates")}["45+"]
    assert older["difference_low"] < older["model_difference"] < older["difference_high"] < 0

    repeats = reader.rows("from robustness")
    assert len(set(column(repeats, "variation"))) > 2 and False not in column(repeats, "survives")
    gaps = {row["baseline"]: row["risk_difference_high"] for row in reader.rows("select baseline, share")}
    assert max(gaps["control"], gaps["population"]) < -0.1
    (split,) = reader.rows("from gap_split")
    assert split["delivery_gap"] < -0.2 < split["targeting_gap"] < 0

    fingerprint = re.search(r"[0-9a-f]{64}", reader.run("adaudit bundle --out evidence.zip").output)[0]
    shutil.unpack_archive("evidence.zip", "bundle")
    assert fingerprint in {sha256_file(path) for path in Path("bundle").rglob("*manifest*.txt")}
