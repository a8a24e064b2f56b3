"""The figures of a dossier's one chart: pairs of bars, for these ads and for what they are set against."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells
from audit_pipeline.publish.report.names import country_in_prose, name_of
from audit_pipeline.skew.findings.phrases import NOUNS, people
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.skew.subclass_names import PAIRED_WITH, subclass_name
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_GENDERS, DIMENSIONS, cell_column
from audit_pipeline.wording import counted, name_of_platform

_MOST_PAIRS = 4
_SHARES = {
    "female": "female_share",
    "male": "1 - female_share",
    "18-44": "1 - age_45_plus_share",
    "45+": "age_45_plus_share",
    **{age: " + ".join(cell_column(gender, age) for gender in COMPARED_GENDERS) for age in ADULT_AGES},
}
_PROFILE = f"""
SELECT count(*) AS ads, {", ".join(f'sum(weight * ({share})) / sum(weight) AS "{g}"' for g, share in _SHARES.items())}
FROM (SELECT *, least(1, ? / count(*) OVER (PARTITION BY {{advertiser}})) AS weight FROM ad_audiences
      WHERE female_share NOT NULL AND platform = ? AND country IS NOT DISTINCT FROM ? AND {{which}})
"""
_OWN = _PROFILE.format(
    advertiser="NULL",
    which="ad_id IN (SELECT ad_id FROM ad_skew WHERE audience_doubt IS NULL AND ad_id IN (SELECT unnest(?::TEXT[])))",
)
_ORDINARY = _PROFILE.format(
    advertiser="page_id", which="label = 'other' AND is_large_enough AND NOT is_doubtful AND targeting <> 'narrowed'"
)
_BASELINES = """
SELECT baseline, ad_set, any_value(control_ads) AS ads, map(list(audience_group), list(baseline_share)) AS shares
FROM comparisons
WHERE level = 'class' AND platform = ? AND country = ? AND label = ? AND baseline IN ('control', 'population')
      AND dimension IN ('gender', 'age', 'age_45') AND baseline_share NOT NULL AND ad_set IN ('all', ?)
GROUP BY ALL ORDER BY baseline, ad_set DESC LIMIT 1
"""
_OUTSIDE_TARGET = """
SELECT ad_id FROM ad_demographics JOIN ad_targeting USING (ad_id) WHERE ad_id IN (SELECT unnest(?::TEXT[])) AND (
    (target_gender <> 'all' AND gender NOT IN (target_gender, 'unknown'))
    OR try_cast(age[:2] AS INT) > target_age_max OR try_cast(age[4:] AS INT) < target_age_min)
GROUP BY ad_id HAVING sum(share) > 0.05
"""
_ALL_OPEN = "SELECT bool_and(targeting = 'open') FROM ad_audiences WHERE ad_id IN (SELECT unnest(?::TEXT[]))"


@dataclass(frozen=True)
class Pair:
    name: str
    share: float
    baseline: float | None
    against: str = ""
    """What the second bar is, where that is not what the chart says."""


@dataclass(frozen=True)
class Chart:
    title: str
    ours: str
    theirs: str
    groups: list[list[Pair]]
    note: str
    is_outside_targeting: bool = False


def audience_chart(database: duckdb.DuckDBPyConnection, about: dict[str, Any], cap: int) -> Chart | None:
    """By gender and by age. `about` has the `ad_ids`, `platform`, `country` and `label` of a finding."""
    place = [about["platform"], about["country"]]
    (own,) = fetch_dicts(database, _OWN, [cap, *place, about["ad_ids"]])
    if not own["ads"]:
        return None
    where = f" in {country_in_prose(about['country'])}" if about["country"] else ""
    note = f"Shares of the adults of known gender and age{where}"
    note += f", as a mean over {own['ads']:,} ads." if own["ads"] > 1 else "."
    ((is_open,),) = database.execute(_ALL_OPEN, [about["ad_ids"]]).fetchall()
    ages: tuple[str, ...] = ADULT_AGES
    theirs, shares, basis = "", {}, ""
    for row in fetch_dicts(database, _BASELINES, [*place, about["label"], "open" if is_open else "all"]):
        theirs, shares = name_of(row["baseline"]), row["shares"]
        if row["baseline"] == "control":
            basis = f" The comparison is with {counted(row['ads'], 'ad')} on other subjects in that country."
    if not shares:
        (ordinary,) = fetch_dicts(database, _ORDINARY, [cap, *place])
        if ordinary["ads"]:
            theirs, shares = name_of("control"), ordinary
            basis = f" The comparison is with the study’s {counted(ordinary['ads'], 'ad')} on other subjects"
            basis += f"{where or ', for which no country is given either'}, from any period."
    # A finding may have a narrower control than this. The chart must then show that one, and no other.
    for sides in (COMPARED_GENDERS, DIMENSIONS["age_45"]):
        if about.get("baseline") == "control" and (group := about["audience_group"]) in sides:
            stated = about["baseline_share"]
            if abs((shares.get(group) or 0) - stated) > 1e-6:
                shares = {side: stated if side == group else 1 - stated for side in sides}
                theirs, basis = name_of("control"), f" The comparison is that of {about['title']}."
                ages = ages if sides == COMPARED_GENDERS else sides
    is_outside = bool(database.execute(_OUTSIDE_TARGET, [about["ad_ids"]]).fetchall())
    groups = [
        [Pair(name(group), own[group], shares.get(group)) for group in of if own[group] is not None]
        for of, name in ((COMPARED_GENDERS, name_of), (ages, lambda band: band.replace("-", " to ")))
    ]
    if about.get("ground") == "age":
        groups.reverse()
    ads = len(about["ad_ids"])
    which = f"the {ads:,} ads in {about['title']}" if "title" in about else f"its {ads:,} ads of the same class"
    title, ours = (f"Who was shown {which}", "These ads") if ads > 1 else ("Who was shown this ad", "This ad")
    return Chart(title, ours, theirs, list(filter(None, groups)), note + basis, is_outside)


def gaps_chart(findings: list[Cells], comparisons: list[Cells], *, with_platform: bool) -> Chart | None:
    """Across advertisers: the findings that set a share against another, or else the largest comparisons."""
    rows = [row for row in findings if row["share"] is not None and row["baseline_share"] is not None]
    if not rows:
        # A few advertisers' ads must not stand for the platform's, while there is anything broader to show.
        rows = [row for row in comparisons if row["advertisers"] >= LEAST_ADVERTISERS] or comparisons
        rows = sorted(rows, key=lambda row: (row["baseline_share"] is None, -row["advertisers"], -row["ads"]))
    pairs = []
    for row in rows[:_MOST_PAIRS]:
        kind, _, second = (row["subclass"] or "").partition(PAIRED_WITH)
        name = f"{people(row['audience_group']).capitalize()}, in {NOUNS[row['label']]} ads"
        name += f" ({_short(kind)})" * bool(kind) + f" on {name_of_platform(row['platform'])}" * with_platform
        name += f" in {country_in_prose(row['country'])}" if row["country"] else ""
        against = _short(second) if second else name_of(row["baseline"]).lower() * (row["baseline"] != "control")
        name = f"{row['title']}: {name}" if "title" in row else f"{name}: {_size(row)}"
        pairs.append(Pair(name, row["share"], row["baseline_share"], against))
    if not pairs:
        return None
    theirs = name_of("control") * any(pair.baseline is not None and not pair.against for pair in pairs)
    note = "Mean shares of the adults of known gender and age. The annex gives any intervals."
    if any(pair.baseline is None for pair in pairs):
        note += " A bar that stands alone has no baseline."
    return Chart("Who was shown the ads", "These ads", theirs, [[pair] for pair in pairs], note)


def _size(row: Cells) -> str:
    return f"{counted(row['ads'], 'ad')} from {counted(row['advertisers'], 'advertiser')}"


def _short(subclass: str) -> str:
    return subclass_name(subclass).partition(", ISCO-08")[0]
