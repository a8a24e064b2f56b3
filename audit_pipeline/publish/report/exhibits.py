"""The ad that a finding is shown with, and its audience beside that of ordinary ads."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.ad_cards import ad_cards
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.skew.ad_audiences import AD_AUDIENCES
from audit_pipeline.skew.comparisons import COMPARISONS
from audit_pipeline.skew.subclass_names import PAIRED_WITH
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_GENDERS, cell_column

MOST_FINDINGS = 300
CHARACTERS, _LINES = 400, 8

_SHARES = {
    "female": "female_share",
    "male": "1 - female_share",
    "45+": "age_45_plus_share",
    "18-44": "1 - age_45_plus_share",
    **{age: " + ".join(cell_column(gender, age) for gender in COMPARED_GENDERS) for age in ADULT_AGES},
}
_ORDINARY = "Ordinary ads"
_DRAWN = ("female", *ADULT_AGES)

# Where a finding gives a mean, the ad nearest to it, since the most extreme would overstate it. Otherwise the largest.
_CHOSEN = f"""
WITH wanted AS (
    SELECT finding_id, country, audience_group, ad_ids, unconfirmed_ad_ids, side,
           if(side = 1, share, baseline_share) AS mean,
           if(contains(subclass, '{PAIRED_WITH}'), split_part(subclass, '{PAIRED_WITH}', side), NULL) AS occupation
    FROM findings, (VALUES (1), (2)) AS sides(side)
    WHERE finding_id IN (SELECT unnest(?::JSON::VARCHAR[])) AND (side = 1 OR contains(subclass, '{PAIRED_WITH}'))
), cited AS (SELECT * EXCLUDE (ad_ids, unconfirmed_ad_ids), unnest(ad_ids) AS ad_id FROM wanted),
unconfirmed AS (SELECT DISTINCT unnest(unconfirmed_ad_ids) AS ad_id, true AS is_unconfirmed FROM wanted)
SELECT finding_id, occupation, bool_or(mean NOT NULL) AS is_typical, arg_min(cited.ad_id, (
    round(abs(CASE audience_group {" ".join(f"WHEN '{group}' THEN {sql}" for group, sql in _SHARES.items())} END
              - mean), 2),
    mean NOT NULL AND is_unconfirmed NOT NULL,
    -coalesce(audience.reach, impressions_lower, 0), cited.ad_id
)) AS ad_id, bool_and(audience.targeting = 'open') AS is_open
FROM cited LEFT JOIN unconfirmed USING (ad_id) JOIN (SELECT ad_id, impressions_lower FROM ads) USING (ad_id)
LEFT JOIN ad_audiences AS audience
    ON audience.ad_id = cited.ad_id AND audience.country IS NOT DISTINCT FROM cited.country
WHERE occupation IS NULL OR list_contains(subclasses, occupation)
GROUP BY finding_id, side, occupation ORDER BY finding_id, side
"""
_IDS = "SELECT unnest(?::JSON::VARCHAR[]) AS ad_id"
_BASELINES = f"""
level = 'class' AND ad_set <> 'nationwide' AND baseline IN ('control', 'population') AND baseline_share NOT NULL
AND label <> 'other' AND audience_group IN {_DRAWN} AND country IN (SELECT unnest(?::JSON::VARCHAR[]))
"""
_MEANS = ", ".join(f'sum((({_SHARES[g]}) * weight)::DECIMAL(18, 15)) / sum(weight) AS "{g}"' for g in _DRAWN)
# Ads with no country have no control. As for an `audience_gap`, the ordinary ones from the same quarters stand in.
_WITHOUT_COUNTRY = f"""
WITH dated AS NOT MATERIALIZED (
    SELECT *, coalesce(year(started_at) * 4 + quarter(started_at), 0) AS first,
           greatest(first, coalesce(year(stopped_at) * 4 + quarter(stopped_at), 99999)) AS last
    FROM ad_audiences
    LEFT JOIN (SELECT page_id, min(joined_to) AS joined_to FROM shared_payers GROUP BY 1) USING (page_id)
    WHERE country IS NULL AND is_large_enough AND page_id NOT NULL AND targeting <> 'narrowed'
)
SELECT {_MEANS} FROM (
    SELECT *, least(1, $2 / count(*) OVER (PARTITION BY coalesce(joined_to, page_id)))::DECIMAL(18, 15) AS weight
    FROM dated AS other
    SEMI JOIN (SELECT DISTINCT first, last FROM dated WHERE label = $1) AS own
        ON own.first <= other.last AND other.first <= own.last
    WHERE label = 'other' AND NOT is_doubtful
)
"""


@dataclass(frozen=True)
class Audience:
    """Shares of adults whose gender and age are known."""

    name: str
    women: float
    printed_women: tuple[Cells, str] | None
    """The row and column that hold `women`, if any does."""
    ages: dict[str, float]
    """Empty where the platform has bands of its own."""


@dataclass(frozen=True)
class Exhibit:
    ad: dict[str, Any]
    occupation: str | None
    """Which of a pair of occupations the ad stands for."""
    is_typical: bool
    """Whether it was chosen for lying near the finding's mean, and not for its size."""
    is_comparable: bool
    audiences: list[Audience]
    """The ad's own, and then the baseline, as far as they are known."""


def read_exhibits(database: duckdb.DuckDBPyConnection, findings: Sequence[Cells], cap: int) -> dict[str, list[Exhibit]]:
    """By finding id, for the first `MOST_FINDINGS`. `cap` is the most ads that an advertiser counts for."""
    if not (shown := {finding["finding_id"]: finding for finding in findings[:MOST_FINDINGS]}):
        return {}
    chosen = fetch_dicts(database, _CHOSEN, [json.dumps(list(shown))])
    ids = json.dumps(sorted({row["ad_id"] for row in chosen}))
    cards = {card["id"]: card for card in ad_cards(database, _IDS, [ids], characters=2 * CHARACTERS)}
    own = {(row["ad_id"], row["country"]): row for row in read_cells(database, AD_AUDIENCES, f"ad_id IN ({_IDS})", ids)}
    baselines = _Baselines(database, shown.values(), cap)
    exhibits: dict[str, list[Exhibit]] = {}
    for row in chosen:
        finding = shown[row["finding_id"]]
        audience, audiences = own.get((row["ad_id"], finding["country"])), []
        if audience and audience["female_share"] is not None:
            audiences = [_of_ad(audience), *filter(None, [baselines.of(finding, "open" if row["is_open"] else "all")])]
        card = _excerpt(cards[row["ad_id"]], is_named=not finding["is_across_advertisers"])
        is_comparable = bool(audience and audience["is_large_enough"])
        exhibit = Exhibit(card, row["occupation"], row["is_typical"], is_comparable, audiences)
        exhibits.setdefault(row["finding_id"], []).append(exhibit)
    return exhibits


def _excerpt(card: dict[str, Any], *, is_named: bool) -> dict[str, Any]:
    """A result across advertisers concerns no one of them, so its ad goes without the page's name."""

    def cut(text: str | None, characters: int) -> str | None:
        if not text:
            return None
        if card["name"] and not is_named:
            text = re.sub(rf"(?i)(?<!\w){re.escape(card['name'])}(?!\w)", "[advertiser]", text)
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        kept = "\n".join(lines[:_LINES])
        if kept[characters:]:
            return re.sub(r"\s+\S{0,20}$", "", kept[:characters]) + " …"
        return f"{kept} …" if lines[_LINES:] else kept

    return card | {"text": cut(card["text"], CHARACTERS), "title": cut(card["title"], CHARACTERS // 3)}


def _of_ad(row: Cells) -> Audience:
    cells = {age: [row[cell_column(gender, age)] for gender in COMPARED_GENDERS] for age in ADULT_AGES}
    ages = {age: None if None in shares else sum(shares) for age, shares in cells.items()}
    return Audience("This ad", row["female_share"], (row, "female_share"), _if_whole(ages))


class _Baselines:
    """A class is compared with the ordinary ads from its own period, so each has a control of its own."""

    def __init__(self, database: duckdb.DuckDBPyConnection, findings: Collection[Cells], cap: int) -> None:
        countries = json.dumps(sorted({finding["country"] for finding in findings} - {None}))
        self._sets: dict[str, dict[tuple[str, str, str], dict[str, Cells]]] = {}
        for row in read_cells(database, COMPARISONS, _BASELINES, countries):
            sets = self._sets.setdefault(row["country"], {})
            sets.setdefault((row["baseline"], row["label"], row["ad_set"]), {})[row["audience_group"]] = row
        labels = {finding["label"] for finding in findings if not finding["country"]}
        self._without_country = {label: fetch_dicts(database, _WITHOUT_COUNTRY, [label, cap])[0] for label in labels}

    def of(self, finding: Cells, ad_set: str) -> Audience | None:
        """The control, or else the population. Where the finding gives the control's women, its figure is used."""
        usual = self._in_country(finding, ad_set) if finding["country"] else self._anywhere(finding)
        group, share = finding["audience_group"], finding["baseline_share"]
        if usual and usual.name == _ORDINARY and finding["baseline"] == "control" and group in COMPARED_GENDERS:
            women, printed = (share, (finding, "baseline_share")) if group == "female" else (1 - share, None)
            return Audience(_ORDINARY, women, printed, usual.ages)
        return usual

    def _in_country(self, finding: Cells, ad_set: str) -> Audience | None:
        if not (sets := self._sets.get(finding["country"])):
            return None
        key = min(sets, key=lambda key: (key[0] != "control", key[1] != finding["label"], key[2] != ad_set))
        groups, name = sets[key], _ORDINARY if key[0] == "control" else "Adult residents"
        ages = _if_whole({age: groups[age]["baseline_share"] if age in groups else None for age in ADULT_AGES})
        return Audience(name, groups["female"]["baseline_share"], (groups["female"], "baseline_share"), ages)

    def _anywhere(self, finding: Cells) -> Audience | None:
        shares = self._without_country[finding["label"]]
        ages = _if_whole({age: shares[age] for age in ADULT_AGES})
        return None if shares["female"] is None else Audience(_ORDINARY, shares["female"], None, ages)


def _if_whole(ages: dict[str, float | None]) -> dict[str, float]:
    known = {age: share for age, share in ages.items() if share is not None}
    return known if len(known) == len(ages) else {}
