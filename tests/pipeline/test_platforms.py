"""Nothing said about one platform rests on another's ads or policy. The ads are model-written."""

import random
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.gate.validate import enforce
from audit_pipeline.publish.dossier import advertiser_dossier, platform_dossier
from audit_pipeline.skew.plan import register_plan
from audit_pipeline.skew.rank import pay_rank_exposure
from audit_pipeline.skew.regions import region_skew
from audit_pipeline.skew.robustness.corrected import corrected_estimates
from audit_pipeline.skew.robustness.samples import reviewed_samples
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from tests.analysis import Analysis, advertisers, eu_ad
from tests.audiences import audiences
from tests.blind_samples import labelled_ads, ledger_with_sample
from tests.records import as_page
from tests.support import ROOT, Given, adaudit, query, saved
from tests.unit.frames import imported

CASE = ROOT / "tests/cases/platforms"
MAPPING = (CASE / "study.toml").read_text(encoding="utf-8")
HEADER = "No,Advertiser,Copy,Sex,Age,Reached,Land,Start,Stop,TG,TA\n"
METAS = dict.fromkeys(("18-24", "25-34", "35-44", "45-54", "55-64", "65+"), 1)
WIDE = {"18-34": 2, "35-54": 2, "55+": 2}
COMPUTED = [name for name, step in STEPS.items() if step.table.stage == "skew" and "platform" in step.table.names]
NOT_ANALYSED = ("robustness", "corrected_estimates", "pay_rank_exposure", "class_years", "subclass_years")


def clip(number, label, women, bands=METAS, page=None, gender="All", ages="18-65", text=None):
    """An ad on the mapped platform, which reached 6,000 people."""
    text, people = text or f"Clip {number}", {band: 6000 * part / sum(bands.values()) for band, part in bands.items()}
    rows = "".join(
        f"{number},Firm {page or number},{text},{sex},{band},{round(count * part)},NL,2024-03-15,2024-03-20,"
        f"{gender},{ages}\n"
        for band, count in people.items()
        for sex, part in (("female", women), ("male", 1 - women))
    )
    return {"id": f"clips:{number}", "label": label, "ad_creative_bodies": [text], "rows": rows}


def clips(first, label, women, bands=METAS, count=20):
    draws = random.Random(first)
    return [
        clip(
            first + n, label, women + (n % 5 - 2) / 50, {b: part * draws.uniform(0.9, 1.1) for b, part in bands.items()}
        )
        for n in range(count)
    ]


def configured(folder, more=""):
    study = Study.at(folder).create()
    study.config.write_text(MAPPING + more, encoding="utf-8")
    return study


def as_table(ads):
    return (HEADER + "".join(ad["rows"] for ad in ads)).encode()


def analysed(folder, on_clips=(), on_meta=()):
    study = configured(folder / "study")
    files = [saved(folder / "clips.csv", as_table(on_clips))] if on_clips else []
    files += [saved(folder / "meta.json", as_page(on_meta))] if on_meta else []
    return Analysis([*on_clips, *on_meta], study, found=imported(study, *files))


def test_a_platforms_rows_are_the_same_whatever_else_the_study_holds(tmp_path):
    on_clips = [*clips(1, "employment", 0.3, WIDE), *clips(101, "other", 0.6, WIDE), *clips(201, "housing", 0.58, WIDE)]
    on_clips += [clip(301, "employment", 0.01, WIDE, text="Twin"), clip(302, "employment", 0.2, WIDE, 301, text="Twin")]
    on_meta = [*advertisers(1, "employment", 0.3, subclasses=["sales"]), *advertisers(101, "other", 0.45)]
    on_meta += [eu_ad(201, "housing", 1, target_gender="Women"), eu_ad(202, "employment", 0.01)]
    both = analysed(tmp_path / "both", on_clips, on_meta)
    alone = {"clips": analysed(tmp_path / "clips", on_clips), "meta": analysed(tmp_path / "meta", (), on_meta)}
    for name in (
        name for name in COMPUTED if name not in NOT_ANALYSED and not re.match(r"(?!like|single).*_ads", name)
    ):
        for platform, study in alone.items():
            together, apart = (s.read(name).filter(platform=platform).drop("rank", strict=False) for s in (both, study))
            assert_frame_equal(together, apart, check_exact=True)
    found = {row["platform"]: row for row in both.findings("platform_skew")}
    assert {platform: round(row["baseline_share"], 2) for platform, row in found.items()} == {
        "clips": 0.6,
        "meta": 0.45,
    }
    assert found["clips"]["sentence"].startswith("Unconfirmed lead: 22 ads on Clips from 21 advertisers")
    assert both.one("like_ads", platform="clips")["total_variation"] == pytest.approx(0.19)
    for name in ("findings", "finding_checks", "event_effects", "comparisons"):
        assert not re.search("Meta|Facebook|Ad Library", str(both.read(name).filter(platform="clips").rows()))


def test_pay_ranks_regions_and_corrected_estimates_keep_to_their_platform():
    ads = labelled_ads(0, 300).with_columns(
        platform=pl.when(pl.col("page_id").cast(pl.Int64) % 2 == 0).then(pl.lit("clips")).otherwise(pl.lit("meta")),
        pay_lower=pl.int_range(pl.len()).cast(pl.Float64),
    )
    cut = pl.col("age_45_plus_share", "^.*male_(35_44|45_54)$")
    rows = audiences(ads).with_columns(pl.when(pl.col("platform") == "meta").then(cut))
    jobs = ads.select(
        "ad_id", "pay_lower", pay_upper="pay_lower", pay_currency=pl.lit("EUR"), pay_period=pl.lit("month")
    )
    regions = ads.select("ad_id", region="platform", share=1.0)
    samples = reviewed_samples(ledger_with_sample(ads, 200, 0), ads)
    measures = {
        "pay_rank_exposure": lambda own: pay_rank_exposure(Given(ad_audiences=own, ad_jobs=jobs)),
        "region_skew": lambda own: region_skew(own, regions, 5),
        "corrected_estimates": lambda own: corrected_estimates(samples, own, ads, 5),
    }
    for name, measure in measures.items():
        table = STEPS[name].table
        together = table.arrange(measure(rows))
        enforce(table, together, STEPS[name].rules, Given())
        apart = [table.arrange(measure(rows.filter(platform=platform))) for platform in ("clips", "meta")]
        assert_frame_equal(together, pl.concat(apart), check_exact=True)
        assert min(map(len, apart)) > 0
        if "audience_group" in table.names:
            assert [bool({"45+", "45-54"} & set(own["audience_group"])) for own in apart] == [False, True]


def test_a_hypothesis_on_one_platform_foresees_nothing_on_another(tmp_path):
    stated = '[analysis]\nhypotheses = [{ kind = "platform_skew", label = "housing", platform = "Clips" }]'
    register_plan(planned := configured(tmp_path / "plan", stated))
    on_meta = [*advertisers(1, "housing", 0.7), *advertisers(101, "other", 0.5)]
    study = analysed(tmp_path, [*clips(1, "housing", 0.7), *clips(101, "other", 0.5)], on_meta)
    study.study, study.ledger = planned, read_ledger(planned)
    assert {row["platform"]: row["is_exploratory"] for row in study.findings("platform_skew")} == {
        "clips": False,
        "meta": True,
    }


def test_another_platforms_ordinary_ads_are_no_control(tmp_path):
    study = analysed(tmp_path, clips(1, "employment", 0.1), advertisers(101, "other", 0.5))
    assert study.read("findings").is_empty()
    assert (study.women("control")["control_ads"], study.women("control")["baseline_share"]) == (0, None)
    check = study.one("finding_checks", platform="clips", kind="platform_skew", label="employment")
    assert (check["status"], "the control 0." in check["note"]) == ("too_little_data", True)


def test_metas_exception_for_credit_ads_is_not_another_platforms(tmp_path):
    on_clips = [clip(1, "credit", 0.5, {"18-34": 1}, ages="18-34"), clip(2, "credit", 0.5, WIDE, ages="18-55+")]
    study = analysed(tmp_path, on_clips, [eu_ad(1, "credit", 0.5, target_ages=["18", "34"])])
    assert [row["ad_ids"] for row in study.findings("age_targeted")] == [["clips:1"]]


def test_people_in_a_platforms_own_bands_are_adults_and_keep_their_band(tmp_path):
    rows = "".join(
        f"1,Firm,x,{cell},NL,,,Women,18-65\n"
        for cell in ("female,13-17,500", "female,18 - 34,100", "female,35–44,200", "female,55 and over,700")
    )
    ad = {"id": "clips:1", "label": "employment", "ad_creative_bodies": ["x"], "rows": rows}
    study = analysed(tmp_path, [ad, clip(2, "employment", 0.25, {"55+": 1}, text="x")])
    assert study.read("ad_demographics").filter(ad_id="clips:1")["age"].to_list() == ["13-17", "18-34", "35-44", "55+"]
    audience = study.one("ad_audiences", ad_id="clips:1")
    assert (audience["reach"], audience["female_share"], audience["age_45_plus_share"]) == (1000, 1, 0.7)
    assert (audience["female_35_44"], audience["female_25_34"], audience["female_65_plus"]) == (0.2, None, None)
    skew = study.one("ad_skew", ad_id="clips:1")
    assert (skew["top_age"], skew["age_40_plus_share_low"], skew["age_40_plus_share_high"]) == (
        "55+",
        pytest.approx(7 / 15),
        pytest.approx(9 / 15),
    )
    assert set(study.read("class_demographics")["age"]) == {"13-17", "18-34", "35-44", "45-54", "55+", "unknown"}
    (found,) = study.findings("gender_targeted")
    assert "(1,000 adult accounts reached" in found["sentence"]
    assert found["shortfall"] == round(1000 * (1 - study.women("population")["baseline_share"]))
    assert study.women("population")["share"] == 0.625


@pytest.mark.parametrize(
    ("bands", "by_age", "has_45", "has_population"),
    [
        (("18-34", "35-54", "55+"), ["18-34", "35-54", "55+"], False, True),
        (("18-24", "25-44", "45+"), ["18-24", "25-44", "45+"], True, True),
        (("18-29", "30-44", "45+"), ["18-29", "30-44", "45+"], True, False),
        (("18-20", "21-24", "65-74"), list(METAS), True, True),
        (("16-24", "25-44", "45+"), [], False, False),
    ],
)
def test_ages_are_compared_wherever_the_bands_allow(bands, by_age, has_45, has_population, tmp_path):
    young, even = dict(zip(bands, (5, 4, 1), strict=True)), dict(zip(bands, (3, 3, 4), strict=True))
    study = analysed(tmp_path, [*clips(1, "employment", 0.5, young), *clips(101, "other", 0.5, even)])
    rows = study.read("comparisons").filter(level="class", label="employment", ad_set="open")
    ages = rows.filter(dimension="age", baseline="control")
    assert ages["audience_group"].to_list() == by_age
    population = rows.filter(dimension="age", baseline="population")["baseline_share"].sum()
    assert population == pytest.approx(int(has_population))
    for name in ("trends", "advertiser_tests", "gap_split"):
        assert ("45+" in study.read(name)["audience_group"]) == has_45
    assert study.read("distances")["dimension"].n_unique() == 1 + has_45 + 2 * bool(by_age)
    note = study.one("finding_checks", kind="platform_skew", label="employment")["note"]
    assert ("no test by age" in note) == (not by_age)
    if by_age:
        assert ages.select("share", "baseline_share").row(-1) == pytest.approx((0.1, 0.4), abs=0.02)
        assert [row["difference"] for row in study.findings("platform_skew")] == [pytest.approx(-0.3, abs=0.02)]


def test_a_platform_whose_files_differ_is_compared_by_the_bands_that_they_share(tmp_path):
    ads = [clip(1, "housing", 0.5, {"18-34": 1, "35+": 3}), clip(2, "housing", 0.5, {"18-24": 1, "25-34": 2, "55+": 1})]
    rows = analysed(tmp_path, ads).read("comparisons").filter(level="class", ad_set="all", baseline="population")
    assert rows.filter(dimension="age").select("audience_group", "share").rows() == [("18-34", 0.5), ("35+", 0.5)]


@pytest.mark.parametrize(
    ("bands", "reason"),
    [({"18+": 2, "18-34": 1}, "bands 18-34 and 18+ overlap"), ({"young": 1}, "'young' is not an age band")],
)
def test_bands_that_overlap_or_say_no_years_set_the_ad_aside(bands, reason, tmp_path):
    table = as_table([clip(1, "other", 0.5, bands), *clips(2, "other", 0.5, count=2)])
    assert (
        reason in imported(configured(tmp_path / "study"), saved(tmp_path / "a.csv", table)).rejected["reason"].item()
    )


def test_a_whole_study_of_three_platforms(tmp_path):
    job = "We are hiring truck drivers. Full time and paid weekly. Apply now."
    pizza = "Fresh pizza delivered in thirty minutes. Order tonight and get a free dessert."
    ads = [clip(n, "", 0.2 + n / 200, {"18-34": 9 + n % 3, "35-54": 4, "55+": 1}, text=job) for n in range(1, 13)]
    ads += [clip(n, "", 0.4 + n / 200, WIDE, text=pizza) for n in range(21, 33)]
    third = MAPPING.partition("\n")[2].replace("clips", "snaps").replace('"No"', '"Snap"')
    study = configured(tmp_path / "study", third)
    snaps = saved(tmp_path / "snaps.csv", as_table(ads).replace(b"No,", b"Snap,", 1))
    said = adaudit(study, "run", CASE / "clips.csv", CASE / "meta.json", snaps).stdout
    assert query(study, "select distinct platform, audience_group from findings where page_id is null order by 2") == [
        ("snaps", "55+"),
        ("snaps", "female"),
    ]
    assert query(study, "select count(*) from findings where platform <> 'snaps'") == [(0,)]
    ordinary = "select platform, round(female_share, 1) from class_skew where label = 'other' order by 1"
    assert query(study, ordinary) == [("clips", 0.3), ("meta", 0.5), ("snaps", 0.5)]
    gap = "select round(difference, 1) from robustness where variation = 'headline' and audience_group = 'female'"
    assert query(study, f"{gap} and ad_set = 'open' order by platform") == [(0,), (-0.3,)]
    assert re.findall(r"On (\w+): .* Women were", said) == ["Snaps", "Clips", "Meta"]
    assert "Women were" not in said.partition("On Snaps")[0]
    page = study.report.read_text(encoding="utf-8")
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"?]+)', page)) <= {*ids, "everything"}
    sections = dict(re.findall(r'(?s)<section id="([^"]+)">(.*?)</section>', page))
    assert not [name for name, text in sections.items() if "-" in name and re.search("Meta|Facebook", text)]
    assert all('<th scope="row">55+</th>' in sections[f"{name}-snaps"] for name in ("against", "paper"))
    assert not re.search("Meta|Facebook|Clips", advertiser_dossier(study, "snaps:firm 1"))
    assert "Job ads on Clips" in platform_dossier(study)
    assert "clips:employment or snaps:employment" in adaudit(study, "trace", "employment", exit_code=1).stderr
    assert "Class employment on Snaps: 12 ads" in adaudit(study, "trace", "snaps:employment", "--limit", "1").stdout
