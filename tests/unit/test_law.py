import re
from dataclasses import replace
from datetime import date, datetime
from itertools import product

import pycountry
import pytest

from audit_pipeline.enrich.exclusionary import RULES, exclusionary_wording
from audit_pipeline.skew.findings import KIND_NAMES
from audit_pipeline.skew.findings.kinds import KINDS
from audit_pipeline.skew.law import Facts, all_provisions, provisions_for, provisions_named
from audit_pipeline.tables.common import AUDITED_CLASSES, EU, SUBCLASSES
from tests.analysis import Analysis, eu_ad

META = "Meta's special ad category policy"
SEX_DIRECTIVE = "Directive 2006/54/EC, Article 14"
DSA = "the Digital Services Act, Articles 34 and 35"
SERVICES_DIRECTIVE = "Directive 2004/113/EC, Article 3 (whether it covers who is shown an ad is an open question)"
AGG = "Germany's General Equal Treatment Act (AGG), section"
NOW = date(2025, 6, 1)


@pytest.mark.parametrize(
    ("finding", "names"),
    [
        (("gender_targeted", "employment", "NL", "gender"), [SEX_DIRECTIVE, META]),
        (("gender_targeted", "employment", "GB", "gender"), ["the Equality Act 2010, section 39", META]),
        (("gender_targeted", "employment", "BR", "gender"), []),
        (("gender_targeted", "employment", None, "gender"), []),
        (("gender_targeted", "political", "NL", "gender"), []),
        (("age_targeted", "credit", "IE", "age"), []),
        (("age_targeted", "housing", "GB", "age"), [META]),
        (("age_targeted", "employment", "DE", "age"), ["Directive 2000/78/EC, Articles 2 and 3", f"{AGG} 11", META]),
        (("gender_targeted", "housing", "DE", "gender"), [SERVICES_DIRECTIVE, f"{AGG} 19", META]),
        (("exclusionary_wording", "employment", "IE", "gender"), [SEX_DIRECTIVE]),
        (("age_targeted", "credit", "US", "age"), [META]),
        (("age_targeted", "housing", "US", "age"), [META]),
        (("exclusionary_wording", "housing", "US", "age"), []),
        (("not_in_category", "credit", "DE", "category"), [META]),
        (("platform_skew", "employment", "RE", "gender"), [SEX_DIRECTIVE, DSA]),
        (("delivery_skew", "housing", "DE", "gender"), [SERVICES_DIRECTIVE]),
    ],
)
def test_rules_follow_the_country_class_and_ground(finding, names):
    assert provisions_for(*finding, on=NOW) == names


def test_a_platform_answers_only_to_its_own_policy():
    finding = ("gender_targeted", "employment", "AX", "gender")
    assert (
        provisions_for(*finding, on=NOW) == provisions_for(*finding, on=NOW, platform="meta") == [SEX_DIRECTIVE, META]
    )
    assert provisions_for(*finding, on=NOW, platform="tiktok") == [SEX_DIRECTIVE]


@pytest.mark.parametrize(("country", "place"), [("US", "US"), ("CA", "CA"), ("IE", "EU"), ("GB", "GB")])
def test_a_country_has_one_version_of_the_policy(country, place):
    (version,) = provisions_named([META], country)
    assert place in version.places


def test_a_rule_is_named_only_once_in_force():
    finding = ("platform_skew", "housing", "CZ", "age")
    assert provisions_for(*finding, on=datetime(2023, 8, 28, 9)) == [DSA]
    assert provisions_for(*finding, on=date(2023, 8, 27)) == provisions_for(*finding) == []


def test_us_age_law_protects_only_those_from_40():
    finding = ("age_targeted", "employment", "US", "age")
    assert provisions_for(*finding, oldest_affected=39) == provisions_for(*finding) == []
    assert "623(e)" in provisions_for(*finding, oldest_affected=40)[0]


def test_metas_policy_covers_insurance_only_in_the_us_and_only_from_2025():
    def named(country, on):
        return META in provisions_for("gender_targeted", "credit", country, "gender", on=on, details=["insurance"])

    assert named("US", date(2025, 1, 14))
    assert not any([named("US", date(2025, 1, 13)), named("US", None), named("CA", NOW), named("NL", NOW)])


def test_the_digital_services_act_is_named_only_for_designated_platforms():
    finding = ("platform_skew", "employment", "NL", "gender")
    assert provisions_for(*finding, on=NOW, platform="TikTok") == [SEX_DIRECTIVE, DSA]
    assert provisions_for(*finding, on=NOW, platform="local_job_board") == [SEX_DIRECTIVE]


@pytest.mark.parametrize(("country", "body"), [("NL", "College voor de Rechten"), ("FR", "Défenseur des droits")])
def test_a_decision_about_metas_delivery_is_named_for_nothing_else(country, body):
    def named(kind, platform=None):
        names = provisions_for(kind, "employment", country, "gender", on=NOW, platform=platform)
        return any(body in name and "non-binding" in name for name in names)

    assert named("platform_skew")
    assert not named("platform_skew", "tiktok") and not named("gender_targeted")


def test_the_eu_is_the_same_as_for_collecting():
    assert {country.alpha_2 for country in pycountry.countries if provisions_named([DSA], country.alpha_2)} == EU


WORDING = [
    ("housing", "IE", "Flat for rent in Dublin. Whites only.", ["2000/43"]),
    ("employment", "IE", "We are hiring warehouse staff. No blacks.", ["2000/43"]),
    ("credit", "IE", "Get a personal loan today. Whites only.", ["2000/43"]),
    ("housing", "IE", "Flat for rent in Cork. No foreigners.", []),
    ("housing", "IE", "Flat for rent in Cork. No foreigners. Whites only.", ["2000/43"]),
    ("housing", "DE", "Wir suchen Mieter für die Wohnung. Keine Ausländer.", []),
    ("housing", "GB", "Flat to rent in Leeds. Whites only.", ["section 33"]),
    ("housing", "GB", "Flat to rent in Leeds. No foreigners.", ["section 33"]),
    ("housing", "GB", "Flat to rent in Leeds. Must be married.", []),
    ("credit", "GB", "Get a personal loan today. No foreigners.", ["section 29"]),
    ("housing", "US", "Apartment for rent in Ohio. Must be married.", []),
    ("housing", "US", "Apartment for rent in Ohio. Must be married. No children.", ["Fair Housing"]),
    ("employment", "US", "We are hiring sales staff. Join our young dynamic team.", ["Age Discrimination"]),
    ("employment", "US", "We are hiring sales staff. Applicants must be aged 18 to 35.", ["Age Discrimination"]),
    ("employment", "US", "We are hiring sales staff. Whites only.", ["Title VII"]),
    ("credit", "US", "Get a personal loan today. No foreigners.", []),
    ("credit", "US", "Get a personal loan today. Whites only.", ["Regulation B"]),
    ("employment", "FR", "We are hiring sales staff. Women only.", ["2006/54", "2023/970", "L1142-1"]),
    ("employment", "DE", "We are hiring sales staff. Women only.", ["2006/54", "2023/970", "section 11"]),
    ("housing", "IE", "Flat for rent in Cork. Women only.", []),
]


def test_wording_is_laid_to_its_rules_from_the_text_to_the_finding(new_study):
    ads, phrases = [], []
    for number, (label, country, text, _) in enumerate(WORDING, 1):
        ads.append(eu_ad(number, label, 0.5, country=country, day="2026-09-01"))
        found = enumerate(exclusionary_wording(text, label), 1)
        phrases += [{"ad_id": str(number), "phrase_number": place, **vars(phrase)} for place, phrase in found]
    findings = Analysis(ads, new_study, ad_wording=phrases).findings("exclusionary_wording")
    named = {int(finding["ad_ids"][0]): finding["rules"] for finding in findings}
    for number, (*case, expected) in enumerate(WORDING, 1):
        assert len(named[number]) == len(expected), case
        assert all(part in name for part, name in zip(expected, named[number], strict=True)), case


def possible_facts():
    """Each sort of finding that can be made, on a day before and a day after any subclass was added to a rule."""
    grounds = {
        "gender_targeted": ["gender"],
        "age_targeted": ["age"],
        "location_excluded": ["location"],
        "not_in_category": ["category"],
        "single_gender_delivery": ["gender"],
        "age_limited_delivery": ["age"],
        "audience_gap": ["gender", "age"],
        "delivery_skew": ["gender", "age"],
        "platform_skew": ["gender", "age"],
        "occupation_contrast": ["gender"],
        "pay_gap": ["gender", "age"],
    }
    assert {*grounds, "exclusionary_wording"} == set(KINDS) == set(KIND_NAMES)
    sorts = [(kind, label, ground, ()) for kind in grounds for ground in grounds[kind] for label in AUDITED_CLASSES]
    for name, (ground, _, labels) in RULES.items():
        sorts += [("exclusionary_wording", label, ground, (name,)) for label in labels]
    for (kind, label, ground, wording), day in product(sorts, (date(2024, 1, 1), date.max)):
        for subclasses in ((), *zip(SUBCLASSES[label])):
            yield Facts(kind, label, ground, "meta", day, 65, frozenset(subclasses), frozenset(wording))


def test_every_name_in_a_rule_decides_some_finding():
    possible = list(possible_facts())
    for rule in all_provisions():
        for key in ("labels", "grounds", "kinds", "not_for", "allows", "extended_to"):
            names = getattr(rule, key)
            for name in names:
                rest = [other for other in names if other != name]
                without = replace(rule, **{key: {n: names[n] for n in rest} if key == "extended_to" else rest})
                assert any(rule.covers(facts) != without.covers(facts) for facts in possible), (rule.name, name)


def test_every_rule_is_sourced_and_stands_once_in_a_country():
    for rule in all_provisions():
        assert rule.source.startswith("https://") and rule.scope and rule.checked
        assert all(re.fullmatch("[a-z]+", platform) for platform in rule.platforms)
        for place in rule.places:
            assert place == "EU" or pycountry.countries.get(alpha_2=place)
            assert all(
                provisions_named([rule.name], country) == [rule] for country in (EU if place == "EU" else [place])
            )
